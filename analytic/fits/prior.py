"""A Gaussian prior on the weights, written as extra rows of a least squares problem."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import linalg

from conjugant.analytic.linalg.triangles import log_determinant, triangle_of
from conjugant.core.arrays import EPS, Array
from conjugant.core.errors import InputError
from conjugant.core.validation import as_matrix, as_vector


@dataclass(frozen=True, eq=False)
class Prior:
    """A prior that is normal in the row space of `rows`, and of density one across it.

    Attributes:
        rows: (rank, weights) L, where L'L is the precision.
        mean: (weights, outputs).
        flat: (weights, weights - rank), orthonormal directions that are left flat.
        log_determinant: half the log of the product of the precision's positive eigenvalues.
    """

    rows: Array
    mean: Array
    flat: Array
    log_determinant: float

    @staticmethod
    @lru_cache(maxsize=1)
    def none(weights: int) -> Prior:
        return Prior(np.empty((0, weights)), np.zeros((weights, 1)), np.eye(weights), 0.0)

    @classmethod
    def of(cls, precision: Any, mean: Any, weights: int, outputs: int = 1) -> Prior:
        """The prior of a precision given as a number, a vector or a matrix."""
        centre = mean_columns(mean, weights, outputs)
        if np.ndim(precision) == 2:
            matrix = as_matrix(precision, weights, "prior_precision")
            precision = matrix.diagonal()
            if np.count_nonzero(matrix) > np.count_nonzero(precision):
                return cls._of_matrix(matrix, centre)
        roots = np.sqrt(as_vector(precision, weights, "prior_precision"))
        positive = roots > 0
        rows, flat = np.diag(roots)[positive], np.eye(weights)[:, ~positive]
        return cls(rows, centre, flat, float(np.log(roots[positive]).sum()))

    @classmethod
    def _of_matrix(cls, matrix: Array, centre: Array) -> Prior:
        # Rank is judged at unit diagonal, so that the weights' units do not matter.
        used = matrix.diagonal() > 0
        sizes = np.sqrt(matrix.diagonal()[used])
        values, vectors = linalg.eigh(matrix[np.ix_(used, used)] / np.outer(sizes, sizes))
        # An eigenvalue's rounding is a small multiple of EPS times the matrix's size.
        positive = values > 16 * len(matrix) * EPS
        rows = np.zeros((positive.sum(), len(matrix)))
        rows[:, used] = (vectors[:, positive] * np.sqrt(values[positive])).T * sizes
        null = np.zeros((len(matrix), (~positive).sum()))
        null[used] = vectors[:, ~positive] / sizes[:, None]
        # The pseudo-determinant by complementary minors, which stay accurate in mixed units.
        volume = np.log(values[positive]).sum() / 2 + np.log(sizes).sum()
        if null.size:
            volume += log_determinant(triangle_of(null))
        flat = np.hstack([np.eye(len(matrix))[:, ~used], np.linalg.qr(null)[0]])
        return cls(rows, centre, flat, float(volume))

    @property
    def rank(self) -> int:
        return len(self.rows)

    @property
    def flat_count(self) -> int:
        return len(self.mean) - self.rank

    @property
    def proper(self) -> bool:
        return not self.flat_count

    def scaled(self, by: float) -> Prior:
        """The prior whose precision is `by` times this one's."""
        volume = self.log_determinant + self.rank * float(np.log(by)) / 2
        return replace(self, rows=self.rows * np.sqrt(by), log_determinant=volume)


def mean_columns(mean: Any, weights: int, outputs: int) -> Array:
    """A prior mean given as a number, one for each weight or a matrix, as (weights, outputs)."""
    if np.ndim(mean) < 2:
        return np.repeat(as_vector(mean, weights, "prior_mean")[:, None], outputs, axis=1)
    if np.shape(mean) != (weights, outputs):
        raise InputError(
            f"A matrix prior_mean must be {weights} by {outputs}, not of shape {np.shape(mean)}."
        )
    return np.asarray(mean, dtype=np.float64)
