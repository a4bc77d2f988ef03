"""Settings that were left out, chosen from the data's scale so that units change no conclusion.

Where least squares has rows to spare, the default priors are weak. Where it has not, they shrink as
much as the evidence favours.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from conjugant.analytic.fits.prior import Prior, mean_columns
from conjugant.analytic.fits.ridge import Ridge, column_scales, only_repeats, rounding_length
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
_MANY_WEIGHTS = 20
"""From this many weights, the evidence finds their spread to about a sixth."""
_MANY_DOF = 30
"""From this many residual degrees of freedom, a 95% interval that claims more still covers 94%."""


class _LeastSquares(NamedTuple):
    """Least squares at any rank. `loadings` is S, where SS' inverts design'design.

    `residuals` has the residuals' sums of squares and products, in few rows. `determined` says
    which weights the rows fix.
    """

    loadings: Array
    residuals: Array
    rank: int
    determined: np.ndarray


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
            every = np.ones(weights, dtype=bool)
            return _LeastSquares(root.inverse, factor.targets[weights:], weights, every)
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
        determined = np.append([True] * first, lengths(right[rank:]) < np.sqrt(EPS))
        return _LeastSquares(loadings, rotated[fitted:], fitted, root.restore(determined) > 0)

    @property
    def residual_dof(self) -> int:
        return self.factor.rows - self._least_squares.rank

    @cached_property
    def _spread(self) -> Array:
        """(outputs,): the length of the targets, about their mean if there is an intercept."""
        return lengths(self.factor.targets[int(self.factor.intercept is not None) :])

    @cached_property
    def _rounding(self) -> Array:
        return np.array([rounding_length(column) for column in self.factor.targets.T])

    @cached_property
    def shrinks(self) -> bool:
        """Whether least squares is too poor a guide, and the evidence can be a better one.

        With fewer rows to spare than weights, its errors at least double the predictive variance.
        """
        factor, (_, residuals, rank, _) = self.factor, self._least_squares
        if rank <= (factor.intercept is not None) or (self._spread <= self._rounding).any():
            return False
        return factor.rows > 1 and (
            factor.rows <= factor.weights
            or max(self.residual_dof + 1, _MANY_WEIGHTS) <= rank
            or only_repeats(factor, rank, float(lengths(residuals)[0]))
        )

    def ridge(self, column_scale: Array) -> Ridge:
        """The evidence's choice of an isotropic prior on the weights times `column_scale`."""
        factor = self.factor
        prior = Prior.of(column_scale**2, self.prior_mean, factor.weights, factor.outputs)
        return Ridge.of(factor, prior)

    @cached_property
    def _standardised(self) -> Ridge:
        factor = self.factor
        flat = factor.intercept is not None
        return self.ridge(with_flat_intercept(column_scales(factor), flat, factor, "column_scale"))

    def weight_sd(self, ridge: Ridge) -> Array:
        """(outputs,): the ridge's prior sd, but no less than the noise leaves in a weight."""
        least = self._assumed_noise_sd / np.sqrt(ridge.information)
        return np.asarray(np.maximum(ridge.noise_sd / np.sqrt(ridge.ratio), least))

    @property
    def standardised_sd(self) -> Array:
        """(outputs,): the prior sd that the evidence favours for slopes on standardised columns."""
        return self.weight_sd(self._standardised)

    @cached_property
    def noise_sd(self) -> Array:
        """(outputs,): by least squares or the ridge, or else the targets' own size."""
        if self.shrinks:
            return np.asarray(np.maximum(self._standardised.noise_sd, self._rounding))
        if self.residual_dof > 0:
            misfit: Array = np.maximum(lengths(self._least_squares.residuals), self._rounding)
            return misfit / float(np.sqrt(self.residual_dof))
        spread = np.where(self._spread > self._rounding, self._spread, self._rounding / EPS)
        return spread / float(np.sqrt(self.factor.rows))

    @property
    def noise_precision(self) -> float:
        return float(self.noise_sd[0] ** -2.0)

    @property
    def noise_covariance(self) -> Array:
        """(outputs, outputs), by least squares, which must have a residual."""
        residuals = self._least_squares.residuals
        return residuals.T @ residuals / self.residual_dof

    @property
    def _assumed_noise_sd(self) -> Array:
        return np.maximum(self.noise_sd, self.least_noise_sd)

    @cached_property
    def _prior_sds(self) -> Array:
        """(weights, outputs). A weak one is `WIDTH` times as far as least squares could go.

        That is the Cauchy-Schwarz bound. The targets' level counts for the intercept alone.
        """
        factor = self.factor
        spreads = lengths(self._least_squares.loadings.T)
        centre = mean_columns(self.prior_mean, factor.weights, factor.outputs)
        left = factor.targets - factor.design @ centre
        first = int(factor.intercept is not None)
        weak = WIDTH * np.outer(spreads, np.maximum(lengths(left[first:]), self._assumed_noise_sd))
        sds = np.outer(1 / column_scales(factor), self.standardised_sd) if self.shrinks else weak
        if first:
            level = WIDTH * np.abs(left[0] / factor.triangle[0, 0])
            sds[factor.intercept] = weak[factor.intercept] + level
        return sds

    @property
    def prior_sd(self) -> Array:
        return self._prior_sds[:, 0]

    def relative_precision(self, *, proper: bool) -> Array:
        """The default prior precision, as a multiple of the noise precision.

        A conjugate prior, however weak, counts each weight as one more row's worth of knowledge of
        the noise. So where that would show, the weights that the rows determine are left flat.
        """
        precision: Array = (self._prior_sds / self.noise_sd).max(axis=1) ** -2.0
        _, _, rank, determined = self._least_squares
        # With four rows to spare for each weight, the noise's own interval is a tenth too short.
        if not (proper or self.shrinks) and 0 < self.residual_dof < max(_MANY_DOF, 4 * rank):
            precision[determined] = 0
        return precision

    def uncounted(self, precision: Any) -> int:
        """How many degrees of freedom a default conjugate prior claims without a residual."""
        if self.shrinks or self.residual_dof < 1:
            return 0
        return self._least_squares.rank - int(np.count_nonzero(precision == 0))


def noise_shape(variant: Any, scales: DataScales, penalty: Any, rate: Any) -> float:
    """The default shape of the noise's Gamma prior, given the user's `penalty` and `rate`.

    It is worth two rows. Centred on the rows' own estimate, it counts them twice, so where all of
    the prior is left out it is worth at most a tenth of them. A 95% interval then covers about 94%.
    """
    if penalty is not None or rate is not None or variant.flat_intercept is False or scales.shrinks:
        return 1.0
    return min(1.0, scales.residual_dof / 20) or 1.0


def noise_prior(
    variant: Any, scales: DataScales, penalty: Any, uncounted: int = 0
) -> dict[str, Any]:
    """The Gamma prior's settings, which by default centre the posterior on the estimated noise."""
    shape = variant.shape or noise_shape(variant, scales, penalty, variant.rate)
    return {
        "shape": shape,
        "rate": variant.rate or (shape + uncounted / 2) / scales.noise_precision,
    }


def is_flat(flat_intercept: bool | None, penalty: Any, factor: TriangularFactor) -> bool:
    """`flat_intercept`, filled in: true if there is an intercept and no `penalty` was given."""
    if flat_intercept is None:
        return penalty is None and factor.intercept is not None
    return flat_intercept


def with_flat_intercept(
    penalty: Any, flat_intercept: bool, factor: TriangularFactor, name: str
) -> Any:
    """A precision or a rate, with zero for the intercept if `flat_intercept` asks for it.

    A zero that is in place already stays the only one: other rows may have other constant columns.
    """
    if not flat_intercept:
        return penalty
    if np.ndim(penalty) < 2:
        penalty = diagonal = as_vector(penalty, factor.weights, name)
    else:
        penalty = as_matrix(penalty, factor.weights, name).copy()
        diagonal = penalty.diagonal()
    if diagonal[(np.abs(factor.levels) > 0) | (factor.intercept is None)].all():
        column = intercept_of(factor)
        penalty[column] = penalty[..., column] = 0
    return penalty


def intercept_of(factor: TriangularFactor) -> int:
    if factor.intercept is None:
        raise InputError("flat_intercept needs a constant column, and the design has none.")
    return factor.intercept


def with_prior[V: Variant](variant: V, scales: DataScales, *, relative: bool) -> V:
    """`variant` with `prior_precision` and `flat_intercept` filled in, and the one in the other."""
    given: Any = variant
    precision = given.prior_precision
    flat = is_flat(given.flat_intercept, precision, scales.factor)
    if precision is None and relative:
        precision = scales.relative_precision(proper=given.flat_intercept is False)
    elif precision is None:
        precision = scales.prior_sd**-2.0
    precision = with_flat_intercept(precision, flat, scales.factor, "prior_precision")
    filled: V = replace(given, prior_precision=precision, flat_intercept=flat)
    return filled
