"""Every selector and classifier that has a name."""

from collections.abc import Callable
from typing import Any

from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

from cloudidsd.training.classifiers.against_rest import BoostedForest, KernelMachine
from cloudidsd.training.classifiers.bayes import BinnedBayes
from cloudidsd.training.classifiers.encoded import Encoded
from cloudidsd.training.selectors.alo import AntLionSelector
from cloudidsd.training.selectors.base import LVQ_PAPER, PCA_PAPER, FixedSelector

SELECTORS: dict[str, Callable[[], Any]] = {
    "none": FixedSelector,
    "alo": AntLionSelector,
    "lvq-paper": lambda: FixedSelector(LVQ_PAPER),
    "pca-paper": lambda: FixedSelector(PCA_PAPER),
}
CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "forest": BoostedForest,
    "nb": BinnedBayes,
    "gaussian-nb": lambda: Encoded(GaussianNB(var_smoothing=1e-2), scaled=True),
    "svm": KernelMachine,
    "dt": lambda: Encoded(DecisionTreeClassifier(criterion="entropy")),
}
