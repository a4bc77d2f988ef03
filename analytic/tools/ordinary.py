"""Ordinary least squares, for one output or many."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import linalg

from conjugant.analytic.fit import coded_rows
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError, Solution, solve
from conjugant.analytic.linalg.triangles import RANK_TOLERANCE, unit_columns
from conjugant.analytic.tools.arguments import require_data
from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data
from conjugant.core.errors import InputError


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The maximum likelihood fit.

    Attributes:
        weights: (weights,), or (weights, outputs).
        rank: how many of the design's columns are independent.
    """

    weights: Array
    rank: int
    data: Data = field(repr=False)
    _span: Data = field(repr=False)
    _solution: Solution = field(repr=False)

    @cached_property
    def fitted(self) -> Array:
        """The targets' projection onto the span of the columns."""
        return self.data.design @ self.weights

    @property
    def residuals(self) -> Array:
        return self.data.targets - self.fitted

    @property
    def noise_covariance(self) -> Array:
        """(outputs, outputs): the maximum likelihood value, which divides by the rows."""
        triangle = self._solution.residual
        return triangle.T @ triangle / self.data.rows

    @property
    def noise_sd(self) -> float:
        """The maximum likelihood value of one sd that all the outputs share."""
        return float(np.sqrt(self.noise_covariance.diagonal().mean()))

    @property
    def exact(self) -> bool:
        """Whether the residuals are nothing but rounding."""
        rounding = RANK_TOLERANCE * np.abs(self.data.targets).max()
        return bool(self.rank == self.data.rows or self.noise_sd <= rounding)

    @cached_property
    def leverages(self) -> Array:
        """(rows,): the diagonal of the projection matrix."""
        return self._solution.root.leverages(self._span.design)

    @property
    def slopes(self) -> Array:
        """A in Y = AX + b: (outputs, inputs), the weights of all but the constant column."""
        weights, constant = self.weights.reshape(self.data.weights, -1), self.data.intercept
        return (weights if constant is None else np.delete(weights, constant, axis=0)).T

    @property
    def intercept(self) -> Array:
        """b in Y = AX + b: (outputs,), zero if the design has no constant column."""
        if (constant := self.data.intercept) is None:
            return np.zeros(self.data.outputs)
        return np.array(self.weights[constant] * self.data.design[0, constant], ndmin=1)

    def project(self, vectors: ArrayLike) -> Array:
        """Project (rows,) or (rows, k) vectors onto the span of the columns."""
        values = finite_array(vectors, "The vectors")
        return least_squares(Data(self._span.design, values)).fitted.reshape(values.shape)

    def predict(self, new_rows: Any) -> Array:
        """The fitted function at new inputs, coded as the training data were."""
        return coded_rows(new_rows, self.data) @ self.weights


def least_squares(data: Data, *, minimum_norm: bool = False) -> LeastSquares:
    """Minimise the squared residuals.

    Dependent columns, or fewer rows than columns, are refused. With `minimum_norm` they give the
    shortest of the many solutions instead.
    """
    require_data(data, one_output=False)
    factor, span = TriangularFactor.of(data), data
    try:
        solution = solve(factor, None, data)
        weights = solution.mean
    except ImproperError as error:
        if not minimum_norm:
            cause = str(error).rpartition(":")[0]
            raise InputError(f"{cause}: change the design, or pass minimum_norm=True.") from None
        kept, expansion = _independent_columns(factor)
        span = Data(data.design[:, kept], data.targets)
        solution = solve(TriangularFactor.of(span), None, span)
        basis, triangle = linalg.qr(expansion.T, mode="economic")
        weights = basis @ linalg.solve_triangular(triangle, solution.mean, trans="T")
    weights = weights[:, 0] if data.outputs == 1 else weights
    return LeastSquares(weights, span.weights, data, span, solution)


def _independent_columns(factor: TriangularFactor) -> tuple[NDArray[np.intp], Array]:
    """Columns that span the design, and (rank, weights) C with design = design[:, those] @ C."""
    unit, sizes = unit_columns(factor.design)
    rank = min(int((linalg.svdvals(unit) >= RANK_TOLERANCE).sum()), factor.rows)
    if not rank:
        raise InputError("Every column of the design is zero.")
    triangle, order = linalg.qr(unit, mode="r", pivoting=True)
    expansion = linalg.solve_triangular(triangle[:rank, :rank], triangle[:rank])
    # Rounding left in a column that takes no part would be magnified by a change of units.
    expansion[np.abs(expansion) < RANK_TOLERANCE] = 0
    return order[:rank], expansion[:, np.argsort(order)] * sizes / sizes[order[:rank], None]
