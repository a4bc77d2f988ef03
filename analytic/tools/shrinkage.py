"""Ridge regression, at one penalty or along a path."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from conjugant.analytic.fits.defaults import with_flat_intercept
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import solve
from conjugant.analytic.linalg.spectrum import graded_svd
from conjugant.analytic.linalg.triangles import blocks, lengths
from conjugant.analytic.tools.arguments import STORED, penalty_list, positive, require_data
from conjugant.analytic.tools.reduced import Reduced
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError

_CANCELLATION = 1e-6
"""Where one minus a leverage is smaller, it has lost too many digits and the row is refitted."""


def ridge(data: Data, penalty: float, *, flat_intercept: bool = False) -> Array:
    """The ridge weights: (weights,), or (weights, outputs)."""
    require_data(data, one_output=False, weighted=True)
    factor = TriangularFactor.of(data)
    each = with_flat_intercept(
        positive(penalty, "penalty", or_zero=True), flat_intercept, factor, "penalty"
    )
    weights = solve(factor, Prior.of(each, 0.0, data.weights, data.outputs), data).mean
    return weights[:, 0] if data.outputs == 1 else weights


@dataclass(frozen=True, eq=False)
class RidgePath:
    """Ridge fits at several penalties.

    Attributes:
        weights: (penalties, weights).
        loo_error: the mean squared error of predicting each row from all the others.
        effective_parameters: the sum of the leverages.
    """

    penalties: Array
    weights: Array
    loo_error: Array
    effective_parameters: Array

    @property
    def best_penalty(self) -> float:
        return float(self.penalties[self.loo_error.argmin()])

    @property
    def best_weights(self) -> Array:
        return np.array(self.weights[self.loo_error.argmin()])


@dataclass(frozen=True, eq=False)
class RidgeSVD:
    """The singular value decomposition from which every penalty's answer follows.

    Attributes:
        directions: (penalised weights, k), the right singular vectors.
        along: (k,), the targets along the left singular vectors.
        complete: (rows, k), the left singular vectors, where they span every possible residual.
    """

    reduced: Reduced
    values: Array
    directions: Array
    along: Array
    complete: Array | None

    @classmethod
    def of(cls, data: Data, flat_intercept: bool) -> RidgeSVD:
        reduced = Reduced.of(data, flat_intercept)
        if data.rows < 2:
            raise InputError("A ridge path needs at least 2 rows.")
        if data.rows > data.weights:
            left, values, right = graded_svd(reduced.design)
            return cls(reduced, values, right, reduced.targets @ left[:, :-1], None)
        frame = linalg.null_space(np.ones((1, data.rows))) if flat_intercept else np.eye(data.rows)
        right, values, left = graded_svd(reduced.centred(data.design).T @ frame)
        left, right = frame @ left, right[:, : len(values)]
        return cls(reduced, values, right, (data.targets - reduced.means[-1]) @ left, left)

    def damping(self, penalties: Array) -> Array:
        """(penalties, k): the eigenvalues of inverse(X'X + penalty)."""
        return 1 / (self.values**2 + penalties[:, None])

    def coordinates(self, penalties: Array) -> Array:
        """(penalties, k): the weights along `directions`."""
        return self.damping(penalties) * (self.values * self.along)

    def weights(self, penalties: Array) -> Array:
        return self.reduced.restore(self.coordinates(penalties) @ self.directions.T)


def ridge_path(
    data: Data, penalties: ArrayLike | None = None, *, flat_intercept: bool = False
) -> RidgePath:
    """Ridge weights and exact leave-one-out error at every penalty, from one decomposition.

    By default, 50 penalties run from hardly any shrinkage to nearly complete shrinkage.
    """
    svd = RidgeSVD.of(data, flat_intercept)
    if penalties is None:
        seen = svd.values[svd.values > EPS * data.weights * svd.values.max()]
        low, high = (seen.min(), seen.max()) if len(seen) else (1, 1)
        penalties = np.geomspace(1e-3 * low**2, 1e2 * high**2, 50)
    penalties = penalty_list(penalties)
    STORED.enforce(len(penalties) * data.weights, "The path")
    damping = svd.damping(penalties)
    if svd.complete is None:
        squares = _loo_squares(svd, data, penalties)
    else:
        # Every leverage tends to one, so what is left of it is summed, not found by subtraction.
        left = svd.complete
        squares = lengths(left @ (damping * svd.along).T / (left**2 @ damping.T)) ** 2
    parameters = damping @ svd.values**2 + flat_intercept
    return RidgePath(penalties, svd.weights(penalties), squares / data.rows, parameters)


def _loo_squares(svd: RidgeSVD, data: Data, penalties: Array) -> Array:
    reduced, flat = svd.reduced, svd.reduced.flat is not None
    # A last row for the targets, and for the one in 1 - leverage, makes each a single product.
    ones = np.ones(len(penalties))
    to_residual = np.column_stack([-svd.coordinates(penalties), ones])
    to_one_minus_h = np.column_stack([-svd.damping(penalties), ones - flat / data.rows])
    gentlest, total = penalties.argmin(), np.zeros(len(penalties))
    for block in blocks(data.rows, data.weights + len(penalties)):
        design = reduced.centred(data.design[block])
        rotated = np.empty((to_one_minus_h.shape[1], len(design)))
        np.matmul(svd.directions.T, design.T, out=rotated[:-1])
        rotated[-1] = data.targets[block] - reduced.means[-1]
        residuals = to_residual @ rotated
        rotated *= rotated
        rotated[-1] = 1
        one_minus_h = to_one_minus_h @ rotated
        for index in np.flatnonzero(one_minus_h[gentlest] < _CANCELLATION):
            row = block.start + index
            others = RidgeSVD.of(data.take(np.arange(data.rows) != row), flat)
            residuals[:, index] = data.targets[row] - others.weights(penalties) @ data.design[row]
            one_minus_h[:, index] = 1
        residuals /= one_minus_h
        total += np.vecdot(residuals, residuals)
    return total
