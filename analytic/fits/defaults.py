"""Settings that were left out, chosen from the data's scale so that units change no conclusion."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from conjugant.analytic.fits.prior import mean_columns
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.triangles import RANK_TOLERANCE, Root, lengths, unit_columns
from conjugant.core.arrays import EPS, Array
from conjugant.core.errors import InputError
from conjugant.core.settings import Variant
from conjugant.core.validation import as_matrix, as_vector

WIDTH = 10.0
"""A default prior's sd, over the largest value that least squares could give the weight.

At ten, the prior moves no weight by 0.01 posterior sd on Pontius, Longley or Filip.
"""


class _LeastSquares(NamedTuple):
    """Least squares at any rank. `loadings` is S, where SS' inverts design'design."""

    loadings: Array
    estimate: Array
    misfit: Array
    rank: int


@dataclass(frozen=True, eq=False)
class DataScales:
    """The sizes of the noise and of the weights, worked out only if a default asks for them.

    `least_noise_sd` is what the given settings imply, however little the targets vary.
    """

    factor: TriangularFactor
    prior_mean: Any = 0.0
    least_noise_sd: float = 0.0

    @classmethod
    def given(cls, variant: Any, factor: TriangularFactor, prior_mean: Any = 0.0) -> DataScales:
        """The scales for a prior on the weights that does not scale with the noise."""
        if hasattr(variant, "noise_precision"):
            return cls(factor, prior_mean, (variant.noise_precision or np.inf) ** -0.5)
        shape = (variant.shape or 1.0) + factor.rows / 2
        return cls(factor, prior_mean, ((variant.rate or 0.0) / shape) ** 0.5)

    @cached_property
    def _least_squares(self) -> _LeastSquares:
        factor, weights = self.factor, self.factor.weights
        if not factor.rows:
            raise InputError("Without rows no setting can be chosen from the data: give them all.")
        root = Root(factor.triangle[:weights, :weights], factor.order)
        unit, sizes = unit_columns(root.triangle)
        # LAPACK only estimates the condition number, so a margin leaves close cases to the SVD.
        if lapack.dtrcon(unit)[0] > 8 * RANK_TOLERANCE:
            estimate = root.solve(factor.targets[:weights])
            return _LeastSquares(root.inverse, estimate, lengths(factor.targets[weights:]), weights)
        # Dependent columns: take the shortest solution in centred columns of unit length.
        first = int(factor.intercept is not None)
        rank = int((np.linalg.svdvals(unit[first:, first:]) > RANK_TOLERANCE).sum())
        centred = lengths(unit[first:, first:])
        centred[centred <= RANK_TOLERANCE] = 1
        left, values, right = np.linalg.svd(unit[first:, first:] / centred)
        values[rank:] = 1
        loadings = np.eye(weights)
        loadings[first:, first:] = right.T / values / centred[:, None]
        if first:
            loadings[0, 1:] = -(unit[0, 1:] @ loadings[1:, 1:]) / unit[0, 0]
        loadings, fitted = root.restore(loadings / sizes[:, None]), rank + first
        rotated = factor.targets.copy()
        rotated[first:weights] = left.T @ rotated[first:weights]
        estimate = loadings[:, :fitted] @ rotated[:fitted]
        return _LeastSquares(loadings, estimate, lengths(rotated[fitted:]), fitted)

    @property
    def residual_dof(self) -> int:
        return self.factor.rows - self._least_squares.rank

    @cached_property
    def noise_sd(self) -> Array:
        """(outputs,): the least squares estimate, or the targets' spread if no residual is left."""
        factor = self.factor
        rounding: Array = np.array([rounding_length(column) for column in factor.targets.T])
        if self.residual_dof > 0:
            misfit: Array = np.maximum(self._least_squares.misfit, rounding)
            return misfit / float(np.sqrt(self.residual_dof))
        spread = lengths(factor.targets[int(factor.intercept is not None) :])
        spread = np.where(spread > rounding, spread, rounding / EPS)
        return spread / float(np.sqrt(factor.rows))

    @property
    def _assumed_noise_sd(self) -> Array:
        return np.maximum(self.noise_sd, self.least_noise_sd)

    @cached_property
    def prior_scale(self) -> Array:
        """(weights, outputs): how far from the prior mean least squares could put each weight.

        It is the Cauchy-Schwarz bound. The targets' level counts for the intercept alone.
        """
        factor = self.factor
        spreads = lengths(self._least_squares.loadings.T)
        centre = mean_columns(self.prior_mean, factor.weights, factor.outputs)
        left = factor.targets - factor.design @ centre
        first = int(factor.intercept is not None)
        prior_scale = np.outer(spreads, np.maximum(lengths(left[first:]), self._assumed_noise_sd))
        if first:
            prior_scale[factor.intercept] += np.abs(left[0] / factor.triangle[0, 0])
        return prior_scale

    @property
    def typical_squares(self) -> Array:
        """(weights,): each least squares weight squared, plus its variance."""
        loadings, estimate, _, _ = self._least_squares
        squares: Array = (
            estimate[:, 0] ** 2 + (self._assumed_noise_sd[0] * lengths(loadings.T)) ** 2
        )
        return squares

    @property
    def prior_sd(self) -> Array:
        return WIDTH * self.prior_scale[:, 0]

    @property
    def prior_rate(self) -> Array:
        """The Laplace rate that shrinks as much as the default Gaussian does at `prior_scale`."""
        return self.prior_scale[:, 0] / self.prior_sd**2

    @property
    def relative_precision(self) -> Array:
        """A weak prior precision, as a multiple of the noise precision."""
        precision: Array = (WIDTH * self.prior_scale / self.noise_sd).max(axis=1) ** -2.0
        return precision

    @property
    def noise_precision(self) -> float:
        return float(self.noise_sd[0] ** -2.0)


def rounding_length(targets: Array) -> float:
    """Residuals shorter than this are lost in the rounding of one output's targets."""
    return EPS * float(blas.dnrm2(targets) or 1)


def noise_prior(variant: Any, scales: DataScales) -> dict[str, float]:
    """The Gamma prior's settings: by default worth two rows, at the estimated noise."""
    shape = variant.shape or 1.0
    return {"shape": shape, "rate": variant.rate or shape / scales.noise_precision}


def with_flat_intercept(
    penalty: Any, flat_intercept: bool, factor: TriangularFactor, name: str
) -> Any:
    """A precision or a rate, with zero for the intercept if `flat_intercept` asks for it."""
    if not flat_intercept:
        return penalty
    column = intercept_of(factor)
    if np.ndim(penalty) < 2:
        penalty = as_vector(penalty, factor.weights, name)
    else:
        penalty = as_matrix(penalty, factor.weights, name).copy()
    penalty[column] = penalty[..., column] = 0
    return penalty


def intercept_of(factor: TriangularFactor) -> int:
    if factor.intercept is None:
        raise InputError("flat_intercept needs a constant column, and the design has none.")
    return factor.intercept


def with_prior[V: Variant](variant: V, scales: DataScales, *, relative: bool, **others: Any) -> V:
    """`variant` with `prior_precision` filled in, `flat_intercept` folded in, and `others` set."""
    given: Any = variant
    precision = given.prior_precision
    if precision is None:
        precision = scales.relative_precision if relative else scales.prior_sd**-2.0
    precision = with_flat_intercept(
        precision, given.flat_intercept, scales.factor, "prior_precision"
    )
    filled: V = replace(given, prior_precision=precision, flat_intercept=False, **others)
    return filled
