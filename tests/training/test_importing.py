import joblib
import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from cloudidsd.errors import InputError
from cloudidsd.training.evaluation import classify
from cloudidsd.training.importing import convert, import_pipeline
from tests.training.rows import cells, traffic
from tests.training.test_train import blurred

DATA, TEST = blurred(traffic(500)), traffic(300, seed=1)
TEXT, NUMBERS = [1, 2, 3], [0, *range(4, 28)]


def table(data):
    """As users hold the rows: categories as text."""
    rows = np.array(cells(data), object)[:, :-1]
    rows[:, NUMBERS] = data.X[:, NUMBERS].astype(float)
    return rows


def columns(encoder=None, scaler=None):
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    return make_column_transformer((encoder, TEXT), remainder=scaler or StandardScaler(), sparse_threshold=0)


def logarithms():
    return make_pipeline(FunctionTransformer(np.log1p, validate=True), MinMaxScaler(), StandardScaler())


PIPELINES = {
    "tree": lambda: [columns(OrdinalEncoder(), "passthrough"), DecisionTreeClassifier()],
    "random forest": lambda: [columns(scaler="passthrough"), RandomForestClassifier(5)],
    "extra trees": lambda: [columns(scaler=MaxAbsScaler()), ExtraTreesClassifier(5)],
    "boosting": lambda: [columns(), HistGradientBoostingClassifier(max_iter=10)],
    "logistic": lambda: [
        columns(OneHotEncoder(drop="first"), logarithms()),
        LogisticRegression(max_iter=500),
    ],
    "gaussian": lambda: [columns(), VarianceThreshold(), PCA(6, whiten=True), GaussianNB()],
    "linear svm": lambda: [columns(scaler=RobustScaler()), "passthrough", LinearSVC()],
    "svm": lambda: [columns(), SVC(C=100, gamma=1)],
    "svm with a linear kernel": lambda: [columns(), SVC(kernel="linear")],
}


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("name", PIPELINES)
def test_an_imported_pipeline_gives_its_own_verdicts(name, binary):
    model = make_pipeline(*PIPELINES[name]()).fit(table(DATA), (DATA.binary() if binary else DATA).labels)
    bundle = convert(model, "mine")
    scores = bundle.bind(TEST.columns).score(TEST.X)
    if hasattr(model, "predict_proba"):
        order = [model.classes_.tolist().index(label) for label in bundle.classes]
        assert (np.abs(scores - model.predict_proba(table(TEST))[:, order]).max(axis=1) < 1e-3).mean() > 0.98
    else:
        assert (np.array(bundle.classes)[scores.argmax(axis=1)] == model.predict(table(TEST))).all()


def test_numbered_classes_and_unnamed_columns_must_be_explained():
    data = traffic().select(["count", "src_bytes"])
    model = DecisionTreeClassifier().fit(data.X, data.labels == "normal")
    with pytest.raises(InputError, match="takes 2 columns; name them in order with --columns"):
        convert(model, "mine")
    with pytest.raises(InputError, match="classes 'False, True' are with --classes"):
        convert(model, "mine", data.features)
    bundle = convert(model, "mine", data.features, ["attack", "normal"])
    assert (classify(bundle, TEST)[0] == TEST.binary().labels).all()


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda: {"a": 1}, "holds a dict, not a classifier"),
        (DecisionTreeClassifier, "has not been fitted"),
        (
            lambda: DecisionTreeClassifier().fit(DATA.X, DATA.labels),
            "protocol_type was turned into numbers outside",
        ),
        (
            lambda: make_pipeline(columns(), KNeighborsClassifier()).fit(table(DATA), DATA.labels),
            "KNeighbors.* not supp",
        ),
        (lambda: make_pipeline(columns(), SVC(kernel="poly")).fit(table(DATA), DATA.labels), "poly kernel"),
    ],
)
def test_what_cannot_be_converted_is_refused(model, cause, tmp_path):
    joblib.dump(model(), tmp_path / "model")
    with pytest.raises(InputError, match=cause):
        import_pipeline(tmp_path / "model", "mine")
