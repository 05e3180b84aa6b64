"""What our scikit-learn estimators share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.scorer import NORMAL


class Estimator(BaseEstimator):  # type: ignore[misc]
    """Takes raw features. The parameter `columns` names them and tells which are categorical."""

    columns: Sequence[Feature] | None

    def _start_fit(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array]:
        """Checked rows, each row's position in `classes_`, and weights."""
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        self.classes_, y = np.unique(y, return_inverse=True)
        self._name_columns(X)
        return X, y, check_weights(sample_weight, len(X))

    def _name_columns(self, X: Array) -> None:
        self.columns_ = tuple(self.columns or (Feature(f"x{index}", "") for index in range(X.shape[1])))
        if len(self.columns_) != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features, but `columns` names {len(self.columns_)}")

    def _rows(self, X: Any) -> Array:
        check_is_fitted(self)
        rows: Array = validate_data(self, X, dtype=np.float32, order="C", reset=False)
        return rows

    @property
    def _normal(self) -> int:
        """The position in `classes_` of the class that is no attack."""
        return int(np.argmax(self.classes_.astype(str) == NORMAL))


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """A dataclass's fields are the parameters that scikit-learn clones. It compares and prints by itself."""

    columns: Sequence[Feature] | None = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._start_fit(X, y, sample_weight)
        if len(np.unique(y[weights > 0])) < 2:
            raise ValueError("cannot learn from one class")
        self._fit(X, y, weights)
        return self

    def predict_proba(self, X: Any) -> Array:
        probabilities = self._probabilities(self._rows(X)).astype(np.float64)
        shares: Array = probabilities / probabilities.sum(axis=1, keepdims=True)
        return shares

    def predict(self, X: Any) -> Array:
        best = self.predict_proba(X).argmax(axis=1)
        labels: Array = self.classes_[best]
        return labels

    def for_search(self) -> Any:
        """An unfitted copy that is quick enough for a selector to fit hundreds of times."""
        return clone(self)

    def export(self) -> tuple[Part, ...]:
        """The fitted model as parts of a bundle."""
        raise NotImplementedError

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        raise NotImplementedError

    def _probabilities(self, X: Array) -> Array:
        raise NotImplementedError

    @property
    def _class_names(self) -> tuple[str, ...]:
        return tuple(map(str, self.classes_))


def check_weights(sample_weight: Any, rows: int) -> Array:
    weights = np.ones(rows) if sample_weight is None else np.array(sample_weight, float)
    if weights.shape != (rows,) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("sample_weight needs one finite weight of at least 0 for each row")
    if not weights.any():
        raise ValueError("every sample weight is zero")
    return weights


def floats(values: Any) -> Array:
    """A contiguous float32 copy, as stages hold their arrays."""
    return np.array(values, np.float32, order="C")
