"""Extreme learning machines: one hidden layer left at random, and outputs fitted by least squares."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import softmax
from sklearn.utils import check_random_state

from cloudidsd.jit import Array
from cloudidsd.model.parts import Part
from cloudidsd.model.stages import Apply, Stage, sigmoid
from cloudidsd.training.base import Classifier, floats
from cloudidsd.training.encoding import standardised
from cloudidsd.training.export import dense
from cloudidsd.training.sampling import assign_folds

_GAIN = 2.0  # the spread of a hidden unit's input; near 0 the layer would be almost linear
_SHARPNESS = 8.0  # log odds between outputs of 0 and 1, since least squares gives no probabilities
_RANK_CUT = 1e-9  # directions weaker than this need weights too large for float32 scoring
_CHUNK_ROWS = 4_096
_VALIDATION_FOLDS = 5


class Network(NamedTuple):
    weights: Array
    bias: Array
    outputs: Array
    """[hidden unit, class], with a last row for the constant."""

    def hidden(self, values: Array) -> Iterator[tuple[slice, Array]]:
        for start in range(0, len(values), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            yield rows, sigmoid(values[rows] @ self.weights + self.bias)

    def __call__(self, values: Array) -> Array:
        chunks = [hidden @ self.outputs[:-1] for _, hidden in self.hidden(values.astype(float))]
        outputs: Array = np.concatenate(chunks) + self.outputs[-1]
        return outputs

    def solved(self, values: Array, targets: Array, weights: Array, ridge: float) -> "Network":
        """With the outputs of least weighted squared error: the pseudo-inverse's, when `ridge` is 0."""
        size = len(self.bias) + 1
        gram, moments = ridge * np.eye(size), np.zeros((size, targets.shape[1]))
        for rows, hidden in self.hidden(values):
            root = np.sqrt(weights[rows])[:, None]
            scaled = np.hstack([hidden * root, root])
            gram += scaled.T @ scaled
            moments += scaled.T @ (targets[rows] * root)
        return self._replace(outputs=np.linalg.pinv(gram, rcond=_RANK_CUT, hermitian=True) @ moments)

    def stages(self) -> tuple[Stage, ...]:
        """To log odds."""
        outputs = _SHARPNESS * self.outputs
        return dense(self.weights.T, self.bias), Apply("sigmoid"), dense(outputs[:-1].T, outputs[-1])


def random_network(values: Array, units: int, random: np.random.RandomState) -> Network:
    spread = np.sqrt(values.var(axis=0).sum()) or 1.0
    weights = random.normal(0, _GAIN / spread, (values.shape[1], units))
    # Each unit bends at some row, so that none is saturated everywhere and rare regions get their units.
    anchors = values[random.randint(len(values), size=units)]
    bias = random.normal(0, 1, units) - np.einsum("uc,cu->u", anchors, weights)
    return Network(floats(weights), floats(bias), np.empty(0))


@dataclass(eq=False, repr=False)
class ExtremeLearningMachine(Classifier):
    """`ridge` above 0 makes it the regularised ELM. With several `rounds` it is the state-preserving ELM: it
    draws a new hidden layer each round and keeps its state unless the new one validates better. With several
    `subsets`, one machine is fitted on each share of the rows, and their outputs are averaged as votes.
    """

    units: int = 200
    _: KW_ONLY
    ridge: float = 0.0
    rounds: int = 1
    subsets: int = 1
    random_state: int | None = None

    def _fit(self, X: Array, y: Array, weights: Array) -> None:
        random = check_random_state(self.random_state)
        live = weights > 0
        X, y, weights = X[live], y[live], weights[live]
        self.encoder_ = standardised(X, self.columns_, weights)
        values, targets = self.encoder_(X), np.eye(len(self.classes_))[y]
        # A machine with fewer rows than units only memorises them.
        subsets = max(1, min(self.subsets, len(X) // (2 * self.units)))
        subset = assign_folds(y, None, subsets, random)
        members = [
            self._machine(values[rows], targets[rows], weights[rows], random)
            for rows in (subset == index for index in range(subsets))
        ]
        # Side by side, the members are one wider network.
        votes = [member.outputs[:-1] for member in members] + [sum(member.outputs[-1] for member in members)]
        self.network_ = Network(
            np.hstack([member.weights for member in members]),
            np.concatenate([member.bias for member in members]),
            np.vstack(votes) / subsets,
        )

    def _machine(
        self, values: Array, targets: Array, weights: Array, random: np.random.RandomState
    ) -> Network:
        networks = [random_network(values, self.units, random) for _ in range(self.rounds)]
        if self.rounds > 1:
            y = targets.argmax(axis=1)
            held = assign_folds(y, None, _VALIDATION_FOLDS, random) == 0

            def error(network: Network) -> float:
                fitted = network.solved(values[~held], targets[~held], weights[~held], self.ridge)
                return float(weights[held] @ (fitted(values[held]).argmax(axis=1) != y[held]))

            networks = [min(networks, key=error)]
        return networks[0].solved(values, targets, weights, self.ridge)

    def _probabilities(self, X: Array) -> Array:
        probabilities: Array = softmax(_SHARPNESS * self.network_(self.encoder_(X)), axis=1)
        return probabilities

    def export(self) -> tuple[Part, ...]:
        stages = (*self.encoder_.stages, *self.network_.stages(), Apply("softmax"))
        return (Part(self.encoder_.columns, stages, self._class_names),)
