"""Penalised least squares from the triangular factor, refined where rounding would show."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from conjugant.analytic.factor import OUT_OF_RANGE, Factor, target_columns
from conjugant.analytic.fit import counted
from conjugant.analytic.prior import Prior
from conjugant.analytic.refinement import refine
from conjugant.analytic.triangles import RANK_TOLERANCE, Root, lengths, stack, unit_columns
from conjugant.arrays import EPS, Array
from conjugant.data import Data
from conjugant.errors import InputError

_CHEAP_CELLS = 100_000


class ImproperError(InputError):
    """The rows do not make up for what an improper prior leaves open."""


@dataclass(frozen=True, eq=False)
class Solution:
    """The minimum of |targets - design w|² + |prior.rows (w - prior.mean)|².

    Attributes:
        root: a square root of design'design plus the prior's precision.
        mean: (weights, outputs), the minimiser.
        residual: (outputs, outputs) triangle T; T'T holds the minimum's sums of squares.
    """

    root: Root
    mean: Array
    residual: Array

    @property
    def squares(self) -> float:
        """The minimum, for one output."""
        return float(self.residual[0, 0] ** 2)


def solve(factor: Factor, prior: Prior | None = None, data: Data | None = None) -> Solution:
    """Least squares, with `prior` as a penalty. Given the factor's `data`, it can be refined."""
    weights, triangle = factor.weights, factor.triangle
    parts = []
    if prior is not None and prior.rank:
        if not prior.proper:
            require_identified(factor, prior.flat)
        parts.append((prior.rows, prior.rows @ prior.mean))
        triangle = stack(triangle, np.concatenate((prior.rows[:, factor.order], parts[0][1]), 1))
    root = Root(triangle[:weights, :weights], factor.order)
    with np.errstate(all="ignore"):
        all_sizes, spreads = lengths(triangle), lengths(root.inverse.T)
        sizes = root.restore(all_sizes[:weights])
        inflation = sizes * spreads
        condition = math.sqrt(inflation @ inflation)
    if not parts and not condition * RANK_TOLERANCE < 1:
        require_identified(factor, np.eye(weights))
    if not math.isfinite(condition + all_sizes[-1]):
        raise InputError(OUT_OF_RANGE)
    mean, residual = root.solve(triangle[:weights, weights:]), triangle[weights:, weights:]
    if data is not None and data.rows and condition * RANK_TOLERANCE < 1:
        # Small problems are refined to get every weight right, large ones only the weights' norm.
        each = data.design.size <= _CHEAP_CELLS and condition**2 > 2 * weights
        for column, misfit in zip(mean.T, lengths(residual).tolist(), strict=True):
            terms = sizes * column
            signal = math.sqrt(terms @ terms)
            error = EPS * (2 * signal + condition * misfit)
            if (
                condition * error > 1e-11 * (signal + misfit)
                or EPS * signal > 1e-11 * misfit
                or (each and (error * spreads > 1e-13 * np.abs(column)).any())
            ):
                parts.append((data.design, target_columns(data)))
                return Solution(root, *refine(parts, root, mean, condition))
    return Solution(root, mean, residual)


def require_identified(factor: Factor, flat: Array) -> None:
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
        names = [factor.names[j] for j in np.flatnonzero(lengths(null) > 1e-8)]
        shown = ", ".join(names[:12]) + (f" and {len(names) - 12} more" if names[12:] else "")
        fault = (
            f"columns {shown} are linearly dependent" if names[1:] else f"column {shown} is zero"
        )
        raise ImproperError(
            f"The {fault}, so a flat prior leaves the weights undetermined: "
            "drop a column or use a proper prior."
        )
