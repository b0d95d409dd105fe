"""A small network over the features' logarithms, with an output for each action.

A candidate's odds are mostly products of rates. In logarithms those are sums, which trees can only approach in steps.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nextcart.kernels import kernel
from nextcart.names import Action
from nextcart.sparse import ALL

ONE = 0x3F800000  # The bits of 1.0.
FEW_UNITS = 32  # BLAS shares a larger product among threads, which on a busy machine wait milliseconds for each other.


class Perceptron(NamedTuple):
    scaling: np.ndarray
    """For each feature: the size below which it is as good as zero; then, of its logarithm in training, the mean,
    the deviation, the lowest and the highest. Like a tree, the network does not guess beyond those two."""
    layers: list[np.ndarray]
    """Each has a row for each of its units, whose last weight is the bias."""

    @classmethod
    def from_json(cls, text: str) -> "Perceptron":
        scaling, layers = json.loads(text).values()
        return cls(np.array(scaling, np.float32), [np.array(layer, np.float32) for layer in layers])

    def to_json(self) -> str:
        return json.dumps({"scaling": self.scaling.tolist(), "layers": [layer.tolist() for layer in self.layers]})

    def inputs(self, matrix: np.ndarray) -> np.ndarray:
        """From a matrix with a row for each feature."""
        return _logarithms(matrix, self.scaling)

    def activations(self, inputs: np.ndarray, units_at_once: int = ALL) -> list[np.ndarray]:
        """The inputs and each layer's outputs, a row for each unit. Any axes before the rows are separate products."""
        values = [inputs]
        for layer in self.layers:
            sums = np.empty((*inputs.shape[:-2], len(layer), inputs.shape[-1]), np.result_type(layer, inputs))
            for first in range(0, len(layer), units_at_once):
                units = slice(first, first + units_at_once)
                np.matmul(layer[units, :-1], values[-1], out=sums[..., units, :])
            sums += layer[:, -1:]
            values.append(sums if layer is self.layers[-1] else np.maximum(sums, 0, out=sums))
        return values

    def scores(self, matrix: np.ndarray, targets: Sequence[Action]) -> np.ndarray:
        """From features by session and candidate. A product for each session keeps its last digits its own."""
        by_session = self.inputs(matrix.reshape(len(matrix), -1)).reshape(matrix.shape).swapaxes(0, 1)
        return np.ascontiguousarray(self.activations(by_session, FEW_UNITS)[-1].swapaxes(0, 1)[list(targets)])


@kernel
def _logarithms(matrix: np.ndarray, scaling: np.ndarray) -> np.ndarray:
    """`sign(x) log2(1 + |x| / floor)`, standardised. A float's bits are its logarithm, to within 0.09."""
    result = np.empty(matrix.shape, np.float32)
    for feature in range(len(matrix)):
        values, row = matrix[feature], result[feature]
        floor, mean, deviation, lowest, highest = scaling[feature]
        per_floor, per_deviation = np.float32(1 / floor), np.float32(1 / deviation)
        for at in range(len(values)):
            bits = np.float32(np.float32(1) + abs(values[at]) * per_floor).view(np.int32)
            size = np.float32(np.int32(bits - ONE)) * np.float32(2.0**-23)
            signed = size if values[at] > 0 else -size if values[at] < 0 else np.float32(0)  # Missing is 0.
            row[at] = (min(max(signed, lowest), highest) - mean) * per_deviation
    return result
