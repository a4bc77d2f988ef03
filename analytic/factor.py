"""The triangular factor of [design, targets]: all that a linear model needs of its rows.

If there is a constant column it is placed first, and a typical value is taken from every other
column before any arithmetic. A far offset, such as a timestamp's, then costs no digits.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from conjugant.analytic.triangles import Order, blocks, stack, triangle_of
from conjugant.arrays import Array
from conjugant.data import Coding, Data
from conjugant.errors import InputError
from conjugant.limits import DESIGN_CELLS, WEIGHTS

OUT_OF_RANGE = "The squares of these values leave double precision: change their units."
_FEW_CELLS = 16_384
_GRAM_CONDITION = 4096
"""The most by which a Gram matrix may magnify rounding, which leaves it twelve digits."""


@dataclass(frozen=True, eq=False)
class Factor:
    """Rows reduced to a square, whose size does not depend on how many there were.

    Attributes:
        shifted: upper triangular factor of [design[:, order], targets] - shift.
        shift: (weights + outputs,), zero without an intercept.
        levels: (weights,), the value of each constant column and nan for the others.
        intercept: the first constant column that is not zero.
    """

    shifted: Array
    shift: Array
    levels: Array
    intercept: int | None
    rows: int
    names: tuple[str, ...]
    target_names: tuple[str, ...]
    coding: Coding | None

    @classmethod
    def of(cls, data: Data) -> Factor:
        WEIGHTS.enforce(data.weights + data.outputs - 1, "The fit")
        DESIGN_CELLS.enforce(data.design.size, "The fit")
        design, targets = data.design, target_columns(data)
        levels, intercept = _levels(design)
        order, width = _order(intercept, data.weights), data.weights + data.outputs
        small = design.size <= _FEW_CELLS
        shift = np.zeros(width)
        if intercept is not None:
            sample = slice(None, None, 1 + data.rows // (8 if small else 128))
            typical = np.sort(_join(design[sample], targets[sample], order), axis=0)
            shift[1:] = typical[len(typical) // 2, 1:]
            quarter = len(typical) // 4
            if not small and (np.abs(shift) <= (typical[~quarter] - typical[quarter]) / 2).all():
                shift[:] = 0
        triangle = None
        if not small and data.rows > 2 * width:
            triangle = _by_gram(design, targets, order, shift)
        if triangle is None:
            triangle = np.zeros((width, width), order="F")
            for block in blocks(data.rows, width):
                triangle = stack(triangle, _join(design[block], targets[block], order) - shift)
        if not np.abs(triangle).max() < 1e150:
            raise InputError(OUT_OF_RANGE)
        labels = data.names, data.target_names, data.coding
        return cls(triangle, shift, levels, intercept, data.rows, *labels)

    @property
    def weights(self) -> int:
        return len(self.names)

    @property
    def outputs(self) -> int:
        return len(self.target_names)

    @property
    def order(self) -> Order:
        """The design's columns as the triangle has them: the intercept first."""
        return _order(self.intercept, self.weights)

    @cached_property
    def triangle(self) -> Array:
        """The upper triangular factor of [design[:, order], targets]."""
        if self.intercept is None:
            return self.shifted
        triangle = self.shifted.copy(order="F")
        triangle[0] += triangle[0, 0] / self.levels[self.intercept] * self.shift
        return triangle

    @property
    def design(self) -> Array:
        """(weights + outputs, weights) rows that, with `targets`, stand in for the data's own."""
        return self.triangle[:, np.argsort(np.arange(self.weights)[self.order])]

    @property
    def targets(self) -> Array:
        """(weights + outputs, outputs)."""
        return self.triangle[:, self.weights :]

    def absorb(self, data: Data) -> Factor:
        """The factor of the earlier rows and these."""
        if self.rows and data.design.size <= _FEW_CELLS:
            constant = (data.design == self.levels).all(axis=0)
            if self.intercept is None or constant[self.intercept]:
                rows = _join(data.design, target_columns(data), self.order) - self.shift
                levels = np.where(constant, self.levels, np.nan)
                triangle = stack(self.shifted, rows)
                return self._grown(triangle, self.shift, levels, self.intercept, data.rows)
        return self.merge(Factor.of(data))

    def merge(self, other: Factor) -> Factor:
        """The factor of both factors' rows."""
        if not (self.rows and other.rows):
            full = self if self.rows else other
            return self._grown(full.shifted, full.shift, full.levels, full.intercept, other.rows)
        levels = np.where(self.levels == other.levels, self.levels, np.nan)
        intercept = next(map(int, np.flatnonzero(np.abs(levels) > 0)), None)
        shifts = (part.shift for part in (self, other) if part.intercept == intercept)
        shift = next(shifts, np.zeros_like(self.shift))
        rows = np.vstack([part._reframed(intercept, shift) for part in (self, other)])
        return self._grown(triangle_of(rows), shift, levels, intercept, other.rows)

    def _reframed(self, intercept: int | None, shift: Array) -> Array:
        if intercept == self.intercept:
            rows, change = self.shifted, self.shift - shift
        else:
            rows = _join(self.design, self.targets, _order(intercept, self.weights))
            change = -shift
        if intercept is None:
            return rows
        return rows + np.outer(rows[:, 0] / self.levels[intercept], change)

    def _grown(
        self, shifted: Array, shift: Array, levels: Array, intercept: int | None, added: int
    ) -> Factor:
        labels = self.names, self.target_names, self.coding
        return Factor(shifted, shift, levels, intercept, self.rows + added, *labels)


def target_columns(data: Data) -> Array:
    """The targets as (rows, outputs), also when there is one output."""
    return data.targets if data.targets.ndim == 2 else data.targets[:, None]


def _join(design: Array, targets: Array, order: Order) -> Array:
    return np.concatenate((design[:, order], targets), axis=1)


def _order(intercept: int | None, weights: int) -> Order:
    if not intercept:
        return slice(None)
    return np.concatenate(([intercept], np.delete(np.arange(weights), intercept)))


def _levels(design: Array) -> tuple[Array, int | None]:
    levels, intercept = np.full(design.shape[1], np.nan), None
    if len(design):
        first = design[0]
        for column in (design[:: 1 + len(design) // 4] == first).all(axis=0).nonzero()[0].tolist():
            if (design[:, column] == first[column]).all():
                levels[column] = first[column]
                if intercept is None and first[column]:
                    intercept = column
    return levels, intercept


def _by_gram(design: Array, targets: Array, order: Order, shift: Array) -> Array | None:
    """The factor from one matrix product, or None if the columns are too dependent for that."""
    weights, width = design.shape[1], len(shift)
    columns = np.concatenate((np.arange(weights)[order], np.arange(weights, width)))
    offset = shift[np.argsort(columns)] if shift.any() else None

    def rows(block: slice) -> tuple[Array, Array]:
        if offset is None:
            return design[block], targets[block]
        return design[block] - offset[:weights], targets[block] - offset[weights:]

    gram = np.zeros((width, width))
    with np.errstate(all="ignore"):
        for left, right in map(rows, blocks(len(design), width)):
            gram[:weights, :weights] += left.T @ left
            gram[:weights, weights:] += left.T @ right
            gram[weights:, weights:] += right.T @ right
    gram[weights:, :weights] = gram[:weights, weights:].T
    gram = gram[np.ix_(columns, columns)]
    if (triangle := _safe_cholesky(gram)) is not None:
        return triangle
    if (root := _safe_cholesky(gram[:weights, :weights])) is None:
        return None
    # The targets are fitted closely, so their residuals must be formed, not found by subtraction.
    solution = lapack.dpotrs(root, gram[:weights, weights:])[0]
    restored = solution[np.argsort(columns[:weights])]
    gradient, residual = np.zeros_like(solution), np.zeros((width - weights,) * 2, order="F")
    for left, right in map(rows, blocks(len(design), width)):
        misfit = right - left @ restored
        gradient += left.T @ misfit
        residual = stack(residual, misfit)
    triangle = np.zeros((width, width), order="F")
    triangle[:weights, :weights], triangle[weights:, weights:] = root, residual
    triangle[:weights, weights:] = root @ (solution + lapack.dpotrs(root, gradient[order])[0])
    return triangle


def _safe_cholesky(gram: Array) -> Array | None:
    sizes = np.sqrt(gram.diagonal())
    if not ((sizes > 1e-140) & (sizes < 1e140)).all():
        return None
    unit, failed = lapack.dpotrf(gram / sizes / sizes[:, None])
    if failed or lapack.dpocon(unit, 1.0)[0] * _GRAM_CONDITION < 1:
        return None
    triangle: Array = unit * sizes
    return triangle
