"""Iterative refinement of least squares, with residuals in about twice the working precision.

Matrices are cut into slices of twenty bits, whose products BLAS then forms without any rounding
(Ozaki, Ogita, Oishi and Rump's error-free transformation).
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from conjugant.analytic.linalg.triangles import Root, lengths, stack
from conjugant.core.arrays import EPS, Array

type Rows = tuple[Array, Array, Array]
"""A design (rows, weights), its targets (rows, outputs) and its row weights (rows, 1)."""

_BITS = 20
"""Two slices' product takes 40 of a double's 53 bits, which leaves 13 for a sum of them."""
_MOST_ROWS = 2048
"""Sums of up to 2 ** (53 - 2 * _BITS) products of slices are exact."""


def refine(parts: Sequence[Rows], root: Root, mean: Array, condition: float) -> tuple[Array, Array]:
    """Better weights, and the triangular factor of their residuals.

    Both the residuals and their products with the design are formed precisely. Without the
    second, a large residual would keep the error at the square of the condition number.
    """
    scales = _power_of_two(root.restore(lengths(root.triangle)))
    pieces = [
        [array[start : start + _MOST_ROWS] for array in part]
        for part in parts
        for start in range(0, len(part[0]), _MOST_ROWS)
    ]
    for _ in range(4):
        total, carry, residuals = np.zeros_like(mean), np.zeros_like(mean), []
        for design, targets, row_weights in pieces:
            # Powers of two scale a row exactly, and leave it a weight between 1 and 4.
            exact = _power_of_two(np.sqrt(row_weights)) / 2
            scaled, rest = design * exact / scales, row_weights / exact**2
            slices = _slices(scaled, 1.0)
            fitted, fitted_low = _product(slices, mean * scales[:, None])
            rough, rough_low = _two_sum(targets * exact, -fitted)
            residual, residual_low = _two_sum(rough, rough_low - fitted_low)
            high, low = _product([part.T for part in slices], rest * residual)
            total, lost = _two_sum(total, high)
            carry += lost + low + scaled.T @ (rest * residual_low)
            residuals.append(residual / exact)
        gradient = (total + carry) * scales[:, None]
        white = root.project(gradient.T).T
        step = root.solve(white)
        mean = mean + step
        # Each pass shrinks the whitened error by about EPS * condition.
        left = 8 * condition * np.outer(np.sqrt(root.variances), lengths(white))
        if (left <= np.maximum(np.abs(mean), EPS * np.abs(step))).all():
            break
    triangle = np.zeros((mean.shape[1],) * 2, order="F")
    for (design, _, row_weights), residual in zip(pieces, residuals, strict=True):
        triangle = stack(triangle, np.sqrt(row_weights) * (residual - design @ step))
    return mean, triangle


def _power_of_two(sizes: Array) -> Array:
    power: Array = np.ldexp(1.0, np.frexp(sizes)[1])
    return power


def _slices(matrix: Array, bound: Array | float) -> list[Array]:
    """Three matrices that sum to `matrix` exactly; `bound` is a power of two above its entries."""
    slices = []
    for bits in (_BITS, 2 * _BITS):
        rounder = bound * 1.5 * 2.0 ** (52 - bits)
        leading = matrix + rounder
        leading -= rounder
        slices.append(leading)
        matrix = matrix - leading
    return [*slices, matrix]


def _product(left: Sequence[Array], right: Array) -> tuple[Array, Array]:
    """A sliced matrix times `right`, as a leading part and the remainder."""
    first, second, third = _slices(right, _power_of_two(np.abs(right).max(axis=0)))
    high, low = _two_sum(left[0] @ first, left[0] @ second)
    high, lost = _two_sum(high, left[1] @ first)
    return high, low + lost + (left[0] @ third + left[1] @ (second + third) + left[2] @ right)


def _two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)
