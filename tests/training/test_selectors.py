import numpy as np
import pytest
from sklearn.decomposition import PCA

from cloudidsd.training.classifiers.against_rest import BoostedForest
from cloudidsd.training.classifiers.bayes import BinnedBayes
from cloudidsd.training.sampling import assign_folds, subsample
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.selectors.antlion import hunt, shrinkage
from cloudidsd.training.selectors.lvq import LvqSelector
from cloudidsd.training.selectors.pca import PcaSelector, principal_components


def sphere(x):
    return (x**2).sum(axis=1)


def ackley(x):
    return (
        20
        + np.e
        - 20 * np.exp(-0.2 * np.sqrt((x**2).mean(axis=1)))
        - np.exp(np.cos(2 * np.pi * x).mean(axis=1))
    )


def rastrigin(x):
    return (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def rosenbrock(x):
    x = x + 1
    return (100 * (x[:, 1:] - x[:, :-1] ** 2) ** 2 + (1 - x[:, :-1]) ** 2).sum(axis=1)


@pytest.mark.parametrize(
    ("function", "bound", "size"),
    [(sphere, 100, 10), (ackley, 32, 3), (rastrigin, 5.12, 2), (rosenbrock, 2, 2)],
)
def test_ant_lions_find_the_known_minimum(function, bound, size):
    # Off centre, since a search that merely drifts to the middle would find the textbook minimum.
    minimum, box = np.linspace(-0.4, 0.3, size) * bound, np.full(size, bound)
    ends = []
    for seed in range(3):
        random = np.random.RandomState(seed)
        elites = list(
            hunt(lambda x: function(x - minimum), -box, box, ants=40, iterations=300, random=random)
        )
        assert (np.diff([elite.cost for elite in elites]) <= 0).all()
        ends.append(elites[-1])
    typical = sorted(ends, key=lambda elite: elite.cost)[1]
    assert typical.cost < 1e-3
    assert typical.position == pytest.approx(minimum, abs=0.05)


def test_traps_shrink_as_the_paper_says():
    assert [shrinkage(t) for t in (0.1, 0.2, 0.6, 0.8, 0.92, 1)] == pytest.approx(
        [1, 21, 601, 8001, 92001, 1000001]
    )


def needles(rows=3000, width=24, useful=4, seed=0):
    """Each of the first `useful` columns marks its own share of the attacks; the rest are noise."""
    random = np.random.RandomState(seed)
    X, kind = random.normal(size=(rows, width)), random.randint(2 * useful, size=rows)
    X[:, :useful] += 8 * (kind[:, None] == np.arange(useful))
    return X, np.where(kind < useful, "dos", "normal")


@pytest.mark.parametrize(
    "selector",
    [AntLionSelector(), AntLionSelector(BoostedForest(), evaluations=60), LvqSelector(4)],
    ids=["alo for bayes", "alo for a forest", "lvq"],
)
def test_the_useful_features_are_found(selector):
    X, y = needles(1500, 16)
    kept = selector.set_params(random_state=0).fit(X, y).get_support()
    assert kept[:4].all()
    assert kept.sum() <= 8


def test_ant_lions_beat_random_search_at_an_equal_budget():
    X, y = needles(width=60, useful=10)
    for seed in range(3):
        alo, chance = (
            AntLionSelector(evaluations=900, search=s, random_state=seed).fit(X, y) for s in ("alo", "random")
        )
        assert alo.evaluations_ == chance.evaluations_ == 900
        assert alo.cost_ < chance.cost_
        assert alo.history_[-1] == (900, alo.cost_)


def test_the_cores_do_not_change_the_selection():
    X, y = needles(300, 8)
    one, two = (
        AntLionSelector(BoostedForest(3), evaluations=10, n_jobs=n, random_state=0).fit(X, y) for n in (1, 2)
    )
    assert one.history_ == two.history_


@pytest.mark.parametrize("estimator", [BinnedBayes(64), BoostedForest(depth=8)], ids=["bayes", "forest"])
def test_a_feature_that_only_names_the_group_is_not_chosen(estimator):
    random = np.random.RandomState(0)
    groups = np.repeat(np.arange(12), 150)
    y = groups % 2
    X = np.column_stack([groups, y ^ (random.uniform(size=len(y)) < 0.03)])
    selector = AntLionSelector(estimator, random_state=0)
    assert selector.fit(X, y).get_support().tolist() == [True, False]
    assert selector.fit(X, y, groups=groups).get_support().tolist() == [False, True]


@pytest.mark.parametrize(
    "selector", [AntLionSelector(random_state=0), LvqSelector(random_state=0)], ids=["alo", "lvq"]
)
def test_weights_decide_which_rows_a_selector_serves(selector):
    random = np.random.RandomState(0)
    y, first = random.randint(2, size=2000), np.arange(2000) < 1000
    X = np.column_stack([np.where(rows, y, random.randint(2, size=2000)) for rows in (first, ~first)])
    assert selector.fit(X, y, np.where(first, 1, 0.001)).get_support().tolist() == [True, False]
    assert selector.fit(X, y, np.where(first, 0.001, 1)).get_support().tolist() == [False, True]


def test_pca_keeps_the_features_that_vary_together():
    random = np.random.RandomState(0)
    X = random.normal(size=(1000, 8))
    X[:, [1, 4, 6]] += 2 * random.normal(size=(1000, 1))
    selector = PcaSelector(3, variance=0.3).fit(X, np.zeros(1000))
    assert selector.get_support(indices=True).tolist() == [1, 4, 6]


def test_weighted_components_are_scikit_learns_on_repeated_rows():
    random = np.random.RandomState(0)
    X, repeats = random.normal(size=(200, 5)) @ random.normal(size=(5, 5)), random.randint(1, 5, 200)
    ours, theirs = principal_components(X, repeats), PCA().fit(X.repeat(repeats, axis=0))
    assert np.abs(ours.axes @ theirs.components_.T) == pytest.approx(np.eye(5), abs=1e-6)
    assert ours.variances / ours.variances.sum() == pytest.approx(theirs.explained_variance_ratio_)


def test_a_subsample_keeps_each_classs_weight_and_a_rare_class():
    random = np.random.RandomState(0)
    y, weights = np.repeat([0, 1, 2], [9000, 990, 10]), random.lognormal(size=10_000)
    rows, new = subsample(y, weights, 500, random)
    assert len(rows) <= 500
    assert np.bincount(y[rows], new) == pytest.approx(np.bincount(y, weights))
    assert (y[rows] == 2).sum() == 10


def test_folds_keep_groups_whole_and_spread_each_class():
    groups = np.repeat(np.arange(30), np.arange(1, 31))
    y = groups % 10 == 0
    fold = assign_folds(y, groups, 3, np.random.RandomState(0))
    assert all(len(set(fold[groups == group])) == 1 for group in range(30))
    assert set(fold[y]) == set(fold[~y]) == {0, 1, 2}
