"""Principal components: as a ranking of the original features, and as a projection."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils.validation import validate_data

from cloudidsd.features.catalog import Feature
from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.training.base import Estimator, check_weights
from cloudidsd.training.encoding import Encoder, standardised
from cloudidsd.training.export import dense
from cloudidsd.training.selectors.base import Selector

_CHUNK_ROWS = 16_384
_ALL_BUT_ROUNDING = 1 - 1e-9


class Components(NamedTuple):
    mean: Array
    variances: Array
    """Largest first."""
    axes: Array
    """One row for each component."""

    def leading(self, share: float) -> int:
        """How many components explain this share of the variance."""
        return min(
            1 + int(np.searchsorted(self.variances.cumsum(), share * self.variances.sum())), len(self.axes)
        )

    @property
    def rank(self) -> int:
        """How many components vary at all."""
        return self.leading(_ALL_BUT_ROUNDING)

    def contributions(self, count: int, encoder: Encoder) -> Array:
        """The variance that each feature brings to the first `count` components."""
        return np.bincount(
            encoder.sources, self.variances[:count] @ self.axes[:count] ** 2, len(encoder.features)
        )


def principal_components(values: Array, weights: Array) -> Components:
    """scikit-learn's PCA takes no row weights."""
    chunks = [slice(start, start + _CHUNK_ROWS) for start in range(0, len(values), _CHUNK_ROWS)]
    shares = weights / weights.sum()
    mean = np.sum([shares[rows] @ values[rows] for rows in chunks], axis=0)
    spreads = ((values[rows] - mean) * np.sqrt(shares[rows])[:, None] for rows in chunks)
    variances, axes = np.linalg.eigh(np.sum([spread.T @ spread for spread in spreads], axis=0))
    axes = axes.T[::-1]
    # An axis's sign is arbitrary; fixing it makes bundles repeatable.
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    return Components(mean, np.maximum(variances[::-1], 0), axes * signs[:, None])


class PcaSelector(Selector):
    """Keeps the `count` features (half, by default) that contribute most to the leading components, which are
    those that explain the share `variance`. Labels play no part.
    """

    def __init__(
        self, count: int | None = None, *, variance: float = 0.8, columns: Sequence[Feature] | None = None
    ) -> None:
        self.count = count
        self.variance = variance
        self.columns = columns

    def _fit(self, X: Array, y: Array, weights: Array, groups: Array | None) -> None:
        encoder = standardised(X, self.columns_, weights)
        components = principal_components(encoder(X), weights)
        self.scores_ = components.contributions(components.leading(self.variance), encoder)
        self._keep_best(self.count or (X.shape[1] + 1) // 2)


class PcaProjection(TransformerMixin, Estimator):  # type: ignore[misc]
    """Replaces the features with their first `count` principal components."""

    def __init__(self, count: int = 11, *, columns: Sequence[Feature] | None = None) -> None:
        self.count = count
        self.columns = columns

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        X = validate_data(self, X, dtype=np.float32, order="C")
        self._name_columns(X)
        weights = check_weights(sample_weight, len(X))
        encoder = standardised(X, self.columns_, weights)
        components = principal_components(encoder(X), weights)
        axes = components.axes[: min(self.count, components.rank)]
        self.scores_ = components.contributions(self.count, encoder)
        self.projection_ = dense(axes, -axes @ components.mean)
        self.encoder_ = encoder
        return self

    def transform(self, X: Any) -> Array:
        rows = self._rows(X)
        return self.encoder_.then(self.projection_)(rows)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array([f"pc{index + 1}" for index in range(len(self.projection_.bias))], object)

    def before(self, part: Part) -> Part:
        """A part that was fitted on components, as one that reads the original features."""
        names = self.get_feature_names_out().tolist()
        used = [names.index(column.feature) for column in part.columns]
        projection = dense(self.projection_.weights[used], self.projection_.bias[used])
        stages = (*self.encoder_.stages, projection, *part.stages)
        return msgspec.structs.replace(part, columns=self.encoder_.columns, stages=stages)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
