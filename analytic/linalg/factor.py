"""The triangular factor of [design, targets]: all that a linear model needs of its rows.

If there is a constant column it is placed first, and a typical value is taken from every other
column before any arithmetic. A far offset, such as a timestamp's, then costs no digits.

Row weights enter here. A row times the root of its weight has the common noise precision, so every
formula holds for the scaled rows, and the density of the targets as given gains a Jacobian.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.analytic.linalg.reduction import joined, reduce_rows
from conjugant.analytic.linalg.triangles import Order, lengths, stack, triangle_of
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Coding, Data
from conjugant.core.errors import InputError
from conjugant.core.groups import refuse_groups
from conjugant.core.limits import DESIGN_CELLS, WEIGHTS

OUT_OF_RANGE = "The squares of these values leave double precision: change their units."
_FEW_CELLS = 16_384
"""A design this small fits in cache, and is factored in one piece."""


@dataclass(frozen=True, eq=False)
class TriangularFactor:
    """R in the QR factorisation of [design, targets]. Its size does not depend on the rows.

    Attributes:
        shifted: upper triangular factor of [design[:, order], targets] - shift.
        shift: (weights + outputs,), zero without an intercept.
        levels: (weights,), the value of each constant column and nan for the others.
        intercept: the first constant column that is not zero.
        log_jacobian: what the row weights add to the log evidence.
    """

    shifted: Array
    shift: Array
    levels: Array
    intercept: int | None
    rows: int
    names: tuple[str, ...]
    target_names: tuple[str, ...]
    coding: Coding | None
    log_jacobian: float = 0.0

    @classmethod
    def of(cls, data: Data) -> TriangularFactor:
        refuse_groups(data.groups, "This method")
        design, targets = data.design, target_columns(data)
        rows, weights = design.shape
        width, small = weights + targets.shape[1], design.size <= _FEW_CELLS
        WEIGHTS.enforce(width - 1, "The fit")
        DESIGN_CELLS.enforce(design.size, "The fit")
        # A few rows give a shift. A preconditioner needs several for each column.
        sample = slice(None, None, 1 + rows // (8 if small else max(128, 4 * width)))
        ranked = np.concatenate((design[sample], targets[sample]), axis=1)
        ranked.sort(axis=0)
        levels, intercept = _levels(design, ranked)
        order = _order(intercept, weights)
        shift = np.zeros(width) if intercept is None else _typical(ranked, intercept, small)
        if small:
            triangle = triangle_of(weighted(joined(design, targets, order) - shift, data))
        else:
            triangle = reduce_rows(design, targets, order, shift, sample, data.row_weights)
        # Squares of larger entries, summed, would overflow.
        if not lapack.dlange("M", triangle) < 1e150:
            raise InputError(OUT_OF_RANGE)
        labels = data.names, data.target_names, data.coding
        return cls(triangle, shift, levels, intercept, rows, *labels, _log_jacobian(data))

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
        # The intercept's column times the shift is added back, which changes only the first row.
        scale = 1 / self.levels.item(self.intercept)
        triangle: Array = blas.dger(scale, self.shifted[:, 0], self.shift, a=self.shifted)
        return triangle

    @property
    def design(self) -> Array:
        """(weights + outputs, weights) rows that, with `targets`, stand in for the data's own."""
        return self.triangle[:, np.argsort(np.arange(self.weights)[self.order])]

    @property
    def targets(self) -> Array:
        """(weights + outputs, outputs)."""
        return self.triangle[:, self.weights :]

    def fewest_rows(self, data: Data | None) -> tuple[Array, Array]:
        """A design and one output's targets that stand in for the factor's `data`."""
        if data is not None and 0 < data.rows < self.weights:
            return weighted(data.design, data), weighted(data.targets, data)
        return self.design, self.targets[:, 0]

    def residual_rounding(self, weights: Array) -> float:
        """How long a residual the factor's own rounding can leave at these exact weights."""
        terms = lengths(self.shifted) * np.append(np.abs(weights[self.order]), 1)
        # The shift takes the intercept's part, and each absorbed row adds an independent error.
        return (
            2 * EPS * math.sqrt(self.rows) * float(terms[int(self.intercept is not None) :].sum())
        )

    def absorb(self, data: Data) -> TriangularFactor:
        """The factor of the earlier rows and these."""
        if self.rows and data.design.size <= _FEW_CELLS:
            same = data.design == self.levels
            constant = same[0] if data.rows == 1 else same.all(axis=0)
            if self.intercept is None or constant[self.intercept]:
                rows = joined(data.design, target_columns(data), self.order) - self.shift
                levels = np.where(constant, self.levels, np.nan)
                triangle = stack(self.shifted, weighted(rows, data))
                return self._grown(triangle, self.shift, levels, self.intercept, data)
        return self.merge(TriangularFactor.of(data))

    def merge(self, other: TriangularFactor) -> TriangularFactor:
        """The factor of both factors' rows."""
        if not (self.rows and other.rows):
            full = self if self.rows else other
            return self._grown(full.shifted, full.shift, full.levels, full.intercept, other)
        levels = np.where(self.levels == other.levels, self.levels, np.nan)
        intercept = next(map(int, np.flatnonzero(np.abs(levels) > 0)), None)
        shifts = (part.shift for part in (self, other) if part.intercept == intercept)
        shift = next(shifts, np.zeros_like(self.shift))
        rows = np.vstack([part._reframed(intercept, shift) for part in (self, other)])
        return self._grown(triangle_of(rows), shift, levels, intercept, other)

    def _reframed(self, intercept: int | None, shift: Array) -> Array:
        if intercept == self.intercept:
            rows, change = self.shifted, self.shift - shift
        else:
            rows = joined(self.design, self.targets, _order(intercept, self.weights))
            change = -shift
        if intercept is None:
            return rows
        return np.asarray(rows + np.outer(rows[:, 0] / self.levels[intercept], change))

    def _grown(
        self,
        shifted: Array,
        shift: Array,
        levels: Array,
        intercept: int | None,
        added: Data | TriangularFactor,
    ) -> TriangularFactor:
        labels = self.names, self.target_names, self.coding
        more = _log_jacobian(added) if isinstance(added, Data) else added.log_jacobian
        rows, jacobian = self.rows + added.rows, self.log_jacobian + more
        return TriangularFactor(shifted, shift, levels, intercept, rows, *labels, jacobian)


def weighted(values: Array, data: Data) -> Array:
    """(rows, ...) values, each row times the root of its weight in `data`."""
    return values if data.row_weights is None else (values.T * np.sqrt(data.row_weights)).T


def equal_noise(data: Data) -> Data:
    """The rows, scaled so that they need no weights."""
    if data.row_weights is None:
        return data
    refuse_groups(data.groups, "This method")
    return Data(weighted(data.design, data), weighted(data.targets, data))


def log_jacobians(data: Data) -> Array:
    """(rows,): the log density of each row's targets as given, less that of its scaled ones."""
    return data.outputs / 2 * np.log(data.relative_precisions)


def _log_jacobian(data: Data) -> float:
    if data.row_weights is None:
        return 0.0
    return data.outputs / 2 * float(np.log(data.row_weights).sum())


def target_columns(data: Data) -> Array:
    """The targets as (rows, outputs), also when there is one output."""
    return data.targets if data.targets.ndim == 2 else data.targets[:, None]


def _order(intercept: int | None, weights: int) -> Order:
    if not intercept:
        return slice(None)
    return np.concatenate(([intercept], np.delete(np.arange(weights), intercept)))


def _levels(design: Array, ranked: Array) -> tuple[Array, int | None]:
    """The constant columns' values and the intercept. `ranked` is a sample, sorted by column."""
    weights, intercept = design.shape[1], None
    levels = np.array([np.nan] * weights)
    if len(design):
        for column in (ranked[0, :weights] == ranked[-1, :weights]).nonzero()[0].tolist():
            level = design.item(0, column)
            if not np.count_nonzero(design[:, column] != level):
                levels[column] = level
                if intercept is None and level:
                    intercept = column
    return levels, intercept


def _typical(ranked: Array, intercept: int, small: bool) -> Array:
    """The shift: each column's median, unless the rows are many and all are near zero already."""
    medians: Array = ranked[len(ranked) // 2].copy()
    medians[intercept] = 0
    if not small:
        quarter = len(ranked) // 4
        if (np.abs(medians) <= (ranked[~quarter] - ranked[quarter]) / 2).all():
            medians[:] = 0
    return medians[_order(intercept, len(medians))] if intercept else medians
