"""Every selector and classifier that has a name."""

from collections.abc import Callable
from typing import Any

from sklearn.base import clone
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from cloudidsd.errors import InputError
from cloudidsd.training.base import Classifier
from cloudidsd.training.classifiers.against_rest import BoostedForest, KernelMachine
from cloudidsd.training.classifiers.bayes import BinnedBayes
from cloudidsd.training.classifiers.elm import ExtremeLearningMachine
from cloudidsd.training.classifiers.encoded import Encoded
from cloudidsd.training.classifiers.hybrid import Hybrid
from cloudidsd.training.classifiers.kmeans_elm import KMeansElm
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.selectors.base import LVQ_PAPER, PCA_PAPER, FixedSelector
from cloudidsd.training.selectors.lvq import LvqSelector
from cloudidsd.training.selectors.pca import PcaProjection, PcaSelector

SELECTORS: dict[str, Callable[[], Any]] = {
    "none": FixedSelector,
    "alo": AntLionSelector,
    "lvq": LvqSelector,
    "pca": PcaSelector,
    "pca-project": PcaProjection,
    "lvq-paper": lambda: FixedSelector(LVQ_PAPER),
    "pca-paper": lambda: FixedSelector(PCA_PAPER),
}
CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "forest": BoostedForest,
    "nb": BinnedBayes,
    "gaussian-nb": lambda: Encoded(GaussianNB(var_smoothing=1e-2), scaled=True),
    "svm": KernelMachine,
    "dt": lambda: Encoded(DecisionTreeClassifier(criterion="entropy")),
    "elm": ExtremeLearningMachine,
    "relm": lambda: ExtremeLearningMachine(ridge=0.01),
    "spelm": lambda: ExtremeLearningMachine(rounds=5),
    "elm-vote": lambda: ExtremeLearningMachine(subsets=5, ridge=0.001),
    "hybrid": Hybrid,
    "kmeans-elm": KMeansElm,
}


def make_selector(method: Any) -> Any:
    """A fresh estimator, from a name or from a configured one."""
    return _make(method, SELECTORS, "selector")


def make_classifier(method: Any) -> Classifier:
    """The same. One of scikit-learn's own classifiers is given one-hot categories."""
    estimator = _make(method, CLASSIFIERS, "classifier")
    return estimator if isinstance(estimator, Classifier) else Encoded(estimator)


def _make(method: Any, named: dict[str, Callable[[], Any]], what: str) -> Any:
    if not isinstance(method, str):
        return clone(method)
    if method not in named:
        raise InputError(f"there is no {what} {method!r}; choose from {', '.join(named)}")
    return named[method]()
