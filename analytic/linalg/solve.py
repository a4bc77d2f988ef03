"""Penalised least squares from the triangular factor, refined where rounding would show."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from conjugant.analytic.fit import counted
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import OUT_OF_RANGE, TriangularFactor, target_columns
from conjugant.analytic.linalg.reduction import joined
from conjugant.analytic.linalg.refinement import refine
from conjugant.analytic.linalg.triangles import (
    CANCELLATION,
    RANK_TOLERANCE,
    Order,
    Root,
    lengths,
    stack,
    unit_columns,
)
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError

_CHEAP_CELLS = 100_000
"""Up to this size, a pass of refinement costs only milliseconds."""


class ImproperError(InputError):
    """The rows do not make up for what an improper prior leaves open."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The completed square: |t − Φw|² + (w − m₀)ᵀA(w − m₀) = (w − m)ᵀV⁻¹(w − m) + Q.

    Attributes:
        prior: m₀ and A, which is relative to the noise precision.
        root: a triangular square root of V⁻¹ = A + ΦᵀΦ.
        mean: (weights, outputs), m = V(Am₀ + Φᵀt).
        residual: (outputs, outputs) triangle T, where TᵀT = Q.
    """

    prior: Prior
    root: Root
    mean: Array
    residual: Array

    @property
    def squares(self) -> float:
        """Q, for one output."""
        return float(self.residual.item(0, 0) ** 2)

    @property
    def log_occam_factor(self) -> float:
        """ln |AV| / 2: the weights' posterior volume over their prior volume."""
        return self.prior.log_determinant - self.root.log_determinant

    def loo_terms(self, data: Data, *, all_rows: bool) -> tuple[Array, Array]:
        """(rows, outputs) residuals e, and 1 − h for the leverages h; `nan` where that cancels.

        The other rows predict a target with the error e / (1 − h).
        """
        one_minus_h = 1 - self.root.leverages(data.design)
        residuals = target_columns(data) - data.design @ self.mean
        lost = np.flatnonzero(~(one_minus_h > CANCELLATION))
        one_minus_h[lost] = np.nan
        if all_rows and self.prior.rank and len(lost) > 1:
            residuals[lost], one_minus_h[lost] = self._summed_loo_terms(data, lost, residuals)
        return residuals, one_minus_h

    def _summed_loo_terms(self, data: Data, rows: Order, residuals: Array) -> tuple[Array, Array]:
        """`loo_terms` without subtracting from one, for wide data, where every h is near it.

        1 − h is the penalised sum of squares left by fitting the row's own indicator, and e is
        the inner product of that fit's residuals with the targets'.
        """
        root, prior = self.root, self.prior
        weights = root.solve(root.project(data.design[rows]).T)
        errors, penalties = -data.design @ weights, prior.rows @ weights
        errors[rows, np.arange(weights.shape[1])] += 1
        one_minus_h = lengths(errors) ** 2 + lengths(penalties) ** 2
        own = errors.T @ residuals + penalties.T @ (prior.rows @ (self.mean - prior.mean))
        rounding = EPS * lengths(root.triangle) @ np.abs(weights[root.order])
        ten_digits = np.sqrt(one_minus_h) > 1e10 * rounding
        return own, np.where(ten_digits, one_minus_h, np.nan)


def solve(
    factor: TriangularFactor, prior: Prior | None = None, data: Data | None = None
) -> Solution:
    """Least squares, with `prior` as a penalty. Given the factor's `data`, it can be refined."""
    weights, triangle, order = factor.weights, factor.triangle, factor.order
    prior, parts = prior or Prior.none(weights), []
    if prior.rank:
        if not prior.proper:
            require_identified(factor, prior.flat)
        parts.append((prior.rows, prior.rows @ prior.mean, np.ones((len(prior.rows), 1))))
        triangle = stack(triangle, joined(*parts[0][:2], order))
    root = Root(triangle[:weights, :weights], order)
    mean, residual = root.solve(triangle[:weights, weights:]), triangle[weights:, weights:]
    if parts and (data is None or not data.rows):
        return Solution(prior, root, mean, residual)
    with np.errstate(all="ignore"):
        squares = root.restore(np.vecdot(root.triangle.T, root.triangle.T))
        condition = math.sqrt(squares.dot(root.variances))
        sound = condition * RANK_TOLERANCE < 1
        rough = sound and data and _too_rough(root, mean, residual, squares, condition, data)
    if not parts and not sound:
        require_identified(factor, np.eye(weights))
    if not math.isfinite(condition):
        raise InputError(OUT_OF_RANGE)
    if data and rough:
        parts.append((data.design, target_columns(data), data.relative_precisions[:, None]))
        mean, residual = refine(parts, root, mean, condition)
    return Solution(prior, root, mean, residual)


def _too_rough(
    root: Root, mean: Array, residual: Array, squares: Array, condition: float, data: Data
) -> bool:
    """Whether an estimate of the rounding error calls for refinement."""
    # Small problems are refined to get every weight right, large ones only the weights' norm.
    # The norm and the residual must have eleven digits, and each weight thirteen.
    each = data.design.size <= _CHEAP_CELLS and condition**2 > 2 * len(mean)
    for output in range(len(residual)):
        sizes, misfit = np.square(mean[:, output]), blas.dnrm2(residual[:, output])
        signal = math.sqrt(squares.dot(sizes))
        error = EPS * (2 * signal + condition * misfit)
        if (
            condition * error > 1e-11 * (signal + misfit)
            or EPS * signal > 1e-11 * misfit
            or (each and np.count_nonzero(np.square(1e13 * error) * root.variances > sizes))
        ):
            return True
    return False


def require_identified(factor: TriangularFactor, flat: Array) -> None:
    """Refuse, naming the columns, unless the rows fix all the (weights, k) `flat` directions."""
    count = flat.shape[1]
    if factor.rows < count:
        raise ImproperError(
            f"A flat prior on {counted(count, 'weight')} needs at least {counted(count, 'row')}, "
            f"not {factor.rows}: add rows or use a proper prior."
        )
    unit, sizes = unit_columns(factor.design)
    directions = np.linalg.qr(unit_columns(flat * sizes[:, None])[0])[0]
    _, values, vectors = np.linalg.svd(unit @ directions, full_matrices=False)
    null = vectors[values < RANK_TOLERANCE] @ directions.T
    if len(null):
        # A share below the square root of EPS may be the null vector's own rounding.
        names = [factor.names[j] for j in np.flatnonzero(lengths(null) > 1e-8)]
        shown = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if names[12:] else "")
        fault = (
            f"columns {shown} are linearly dependent" if names[1:] else f"column {shown} is zero"
        )
        raise ImproperError(
            f"The {fault}, so a flat prior leaves the weights undetermined: "
            "drop a column or use a proper prior."
        )
