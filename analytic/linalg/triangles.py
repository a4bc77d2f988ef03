"""Upper triangular square roots, and the few LAPACK calls made on them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from conjugant.core.arrays import EPS, Array

type Order = slice | NDArray[np.intp]
"""An arrangement of columns; a slice when they stay as they are."""

RANK_TOLERANCE = 256 * EPS
"""Columns of unit length are dependent if a combination of them is shorter than this.

It leaves room for the rounding of a QR factorisation, and accepts Filip's design.
"""
CANCELLATION = 1e-4
"""A difference this small, relative to its terms, keeps under twelve digits."""


def stack(triangle: Array, rows: Array) -> Array:
    """The triangular factor of `triangle` with `rows` beneath it, by Householder reflections."""
    if not len(rows):
        return triangle
    width = len(triangle)
    # LAPACK's block size changes only the speed; wider triangles repay wider blocks.
    panel = min(width, 4 if width < 48 else 16 if width < 400 else 32)
    stacked: Array = lapack.dtpqrt(0, panel, triangle, rows)[0]
    return stacked


def triangle_of(rows: Array) -> Array:
    """Square R with R'R = rows'rows, however few the rows."""
    return stack(np.zeros((rows.shape[1],) * 2, order="F"), rows)


def log_determinant(triangle: Array) -> float:
    return float(np.log(np.abs(triangle.diagonal())).sum())


def lengths(matrix: Array) -> Array:
    """The Euclidean length of each column."""
    squares: Array = np.vecdot(matrix.T, matrix.T)
    return np.sqrt(squares)


def unit_columns(matrix: Array) -> tuple[Array, Array]:
    """The matrix with columns of length one (or zero), and what each was divided by."""
    sizes = lengths(matrix)
    sizes[sizes == 0] = 1
    return matrix / sizes, sizes


def blocks(rows: int, width: int, cells: int = 32_768, least: int = 1024) -> Iterator[slice]:
    """Runs of rows that fit in cache, yet are long enough for matrix products to pay."""
    step = max(cells // width, least)
    return (slice(start, start + step) for start in range(0, rows, step))


@dataclass(frozen=True, eq=False)
class Root:
    """A square root of a precision matrix, triangular once the weights are put in `order`."""

    triangle: Array
    order: Order

    def restore(self, arranged: Array) -> Array:
        """Undo `order` along the first axis."""
        return arranged if isinstance(self.order, slice) else arranged[np.argsort(self.order)]

    @cached_property
    def inverse(self) -> Array:
        """(weights, weights) S, such that SS' is the covariance.

        LAPACK's inverse is accurate only as a left inverse. Rows times S need a right inverse, and
        with one are as accurate as by substitution, so it is the transpose that is inverted.
        """
        inverse, singular = lapack.dtrtri(self.triangle.T, lower=True)
        return self.restore(np.full_like(inverse, np.inf) if singular else inverse.T)

    @cached_property
    def variances(self) -> Array:
        """(weights,): the diagonal of the covariance."""
        return np.asarray(np.vecdot(self.inverse, self.inverse))

    @property
    def log_determinant(self) -> float:
        return log_determinant(self.triangle)

    def whiten(self, deviations: Array) -> Array:
        """(..., weights) deviations from the mean, as independent standard values."""
        return deviations[..., self.order] @ self.triangle.T

    def solve(self, white: Array) -> Array:
        """The (weights, k) deviations that whiten to the columns of `white`."""
        return self.restore(blas.dtrsm(1.0, self.triangle, white))

    def project(self, design: Array) -> Array:
        """(rows, weights) G, such that GG' is the covariance of design @ w."""
        # By NumPy, like the work around it: SciPy's BLAS has threads of its own to compete.
        return design @ self.inverse

    def leverages(self, design: Array) -> Array:
        """(rows,): the variance of each entry of design @ w."""
        values = np.empty(len(design))
        for block in blocks(*design.shape):
            projected = self.project(design[block])
            values[block] = np.vecdot(projected, projected)
        return values
