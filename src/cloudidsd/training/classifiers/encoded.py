"""scikit-learn's own classifiers, on our features."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from sklearn.base import clone

from cloudidsd.jit import Array
from cloudidsd.model.parts import BoundPart, Part
from cloudidsd.training.base import Classifier
from cloudidsd.training.encoding import one_hot, standardised
from cloudidsd.training.export import export_stages, only_used_columns


@dataclass(eq=False, repr=False)
class Encoded(Classifier):
    """Any classifier that `export` supports, behind one-hot categories and, if `scaled`, standardisation."""

    estimator: Any
    _: KW_ONLY
    scaled: bool = False
    random_state: int | None = None

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        self.encoder_ = standardised(X, self.columns_, weights) if self.scaled else one_hot(X, self.columns_)
        self.estimator_ = clone(self.estimator)
        if self.estimator_.get_params().get("random_state", 0) is None:
            self.estimator_.set_params(random_state=self.random_state)
        self.estimator_.fit(self._values(X), y, sample_weight=weights)

    def _values(self, X: Array) -> Array:
        # GaussianNB computes in the type that it is given, and float32 is too coarse for it.
        return self.encoder_(X).astype(float) if self.scaled else self.encoder_(X)

    def _probabilities(self, X: Array) -> Array:
        if not hasattr(self.estimator_, "predict_proba"):
            return BoundPart(self.export()[0], self.columns_)(X).T
        probabilities: Array = self.estimator_.predict_proba(self._values(X))
        return probabilities

    def export(self) -> tuple[Part, ...]:
        stages = [*self.encoder_.stages, *export_stages(self.estimator_)]
        return (only_used_columns(self.encoder_.columns, stages, self._class_names),)
