"""What selectors share, and those that need no data."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.training.base import Estimator

# Tables 1 and 3 of Bagyalakshmi and Samundeeswari 2020, in their order.
LVQ_PAPER = (
    "same_srv_rate", "dst_host_same_srv_rate", "dst_host_srv_count", "dst_bytes", "dst_host_srv_rerror_rate",
    "dst_host_rerror_rate", "rerror_rate", "logged_in", "srv_rerror_rate", "count",
    "dst_host_srv_serror_rate", "serror_rate", "dst_host_serror_rate", "srv_serror_rate", "dst_host_count",
    "service", "srv_diff_host_rate", "diff_srv_rate", "dst_host_diff_srv_rate", "dst_host_srv_diff_host_rate",
)  # fmt: skip
PCA_PAPER = (
    "srv_serror_rate", "serror_rate", "dst_host_srv_serror_rate", "dst_host_srv_rerror_rate",
    "dst_host_serror_rate", "dst_host_rerror_rate", "srv_rerror_rate", "rerror_rate", "same_srv_rate",
    "num_root", "num_compromised", "hot", "dst_host_same_srv_rate", "su_attempted", "logged_in",
    "dst_host_srv_count", "srv_count", "protocol_type", "count", "num_file_creations",
    "dst_host_same_src_port_rate",
)  # fmt: skip


class Selector(SelectorMixin, Estimator):  # type: ignore[misc]
    support_: Array
    """Which features are kept."""
    scores_: Array
    """Each feature's merit, by the selector's own measure."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        X, y, weights = self._start_fit(X, y, sample_weight)
        self._fit(X, y, weights, None if groups is None else np.asarray(groups))
        return self

    def _fit(self, X: Array, y: Array, weights: Array, groups: Array | None) -> None:
        raise NotImplementedError

    def _keep_best(self, count: int) -> None:
        self.support_ = np.zeros(len(self.scores_), bool)
        self.support_[np.argsort(-self.scores_, kind="stable")[:count]] = True

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        if input_features is None and self.columns:
            input_features = [feature.name for feature in self.columns]
        names: Array = super().get_feature_names_out(input_features)
        return names

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class FixedSelector(Selector):
    """Keeps those of `names` that the data has, or every feature."""

    def __init__(
        self, names: Sequence[str] | None = None, *, columns: Sequence[Feature] | None = None
    ) -> None:
        self.names = names
        self.columns = columns

    def _fit(self, X: Array, y: Array, weights: Array, groups: Array | None) -> None:
        present = [feature.name for feature in self.columns_]
        names = list(present if self.names is None else self.names)
        self.scores_ = np.array([1 - names.index(n) / len(names) if n in names else 0.0 for n in present])
        self.support_ = self.scores_ > 0
