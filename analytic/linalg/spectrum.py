"""One SVD, after which any ratio of prior precision to noise precision costs only a sum.

In the coordinates found here the weights are independent given both precisions. Coordinate j has
the likelihood Normal(projection_j | singular_value_j * coordinate, 1 / noise precision) and a
standard prior, or a flat one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from conjugant.analytic.distributions.univariate import doubles
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import require_identified
from conjugant.analytic.linalg.triangles import (
    RANK_TOLERANCE,
    blocks,
    lengths,
    log_determinant,
    unit_columns,
)
from conjugant.core.arrays import EPS, Array


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The design's SVD under a prior. A `ratio` multiplies the prior's precision over the noise's.

    Attributes:
        basis: (weights, weights), from coordinates to deviations of the weights.
        inverse_basis: the inverse of `basis`.
        singular_values, projections, penalised: (weights,); the last is False for a flat prior.
        rss: the residual sum of squares of least squares.
        rows: the rows left once the flat weights have taken theirs.
        flat_volume: ln of the volume that the flat directions span in the design.
    """

    basis: Array
    inverse_basis: Array
    singular_values: Array
    projections: Array
    penalised: np.ndarray
    rss: float
    rows: int
    flat_volume: float

    @classmethod
    def of(cls, factor: TriangularFactor, prior: Prior, output: int = 0) -> Spectrum:
        flat, design = prior.flat.shape[1], factor.design
        if flat:
            require_identified(factor, prior.flat)
        free = _right_inverse(prior.rows)
        seen, targets = design @ free, (factor.targets - design @ prior.mean)[:, output]
        rotation, triangle = linalg.qr(design @ prior.flat)
        triangle, sizes = triangle[:flat], unit_columns(seen)[1]
        seen, targets = rotation.T @ seen, rotation.T @ targets
        left, singular_values, right = graded_svd(seen[flat:])
        rank = len(singular_values)
        # Columns of unit length have singular values no smaller than these, over the longest.
        if not singular_values.min(initial=np.inf) > np.sqrt(EPS) * sizes.max(initial=0):
            rank = int((linalg.svdvals(seen[flat:] / sizes) > RANK_TOLERANCE).sum())
        rank = min(rank, factor.rows - flat)
        projections = left.T @ targets[flat:]
        rss = float(projections[rank:] @ projections[rank:]) if factor.rows - flat > rank else 0.0
        singular_values[rank:] = projections[rank:] = 0
        flat_basis = prior.flat @ np.linalg.inv(triangle)
        return cls(
            basis=np.hstack([flat_basis, (free - flat_basis @ seen[:flat]) @ right]),
            inverse_basis=np.vstack([rotation[:, :flat].T @ design, right.T @ prior.rows]),
            singular_values=np.concatenate([np.ones(flat), singular_values]),
            projections=np.concatenate([targets[:flat], projections[: prior.rank]]),
            penalised=np.arange(factor.weights) >= flat,
            rss=rss,
            rows=factor.rows - flat,
            flat_volume=log_determinant(triangle),
        )

    @property
    def seen(self) -> tuple[Array, Array]:
        """Squared singular values and projections of the penalised coordinates that rows inform."""
        chosen = self.penalised & (self.singular_values > 0)
        return self.singular_values[chosen] ** 2, self.projections[chosen] ** 2

    def precisions(self, ratio: Array) -> Array:
        """(..., weights) posterior precisions of the coordinates, over the noise precision."""
        return doubles(self.singular_values**2 + ratio[..., None] * self.penalised)

    def mean_shifts(self, ratio: Array, origin: float) -> Array:
        """(..., weights): the coordinates' means at `ratio`, less their means at `origin`."""
        start = self.singular_values * self.projections / self.precisions(doubles(origin))
        return doubles(
            start * self.penalised * (origin - ratio[..., None]) / self.precisions(ratio)
        )

    def squares(self, ratio: Array) -> Array:
        """The penalised sum of squares at its minimum."""
        return self.rss + self._sum(ratio, lambda snr, explained: explained / (1 + snr))

    def squares_slope(self, ratio: Array) -> Array:
        """The derivative of `squares` in ln ratio."""
        return self._sum(ratio, lambda snr, explained: explained * snr / (1 + snr) / (1 + snr))

    def log_occam_factor(self, ratio: Array) -> Array:
        """ln of the weights' posterior volume over their prior volume."""
        return -self.flat_volume - self._sum(ratio, lambda snr, _: np.log1p(snr)) / 2

    def effective_parameters(self, ratio: Array) -> Array:
        """How many penalised weights the data determine; twice the slope of `log_occam_factor`."""
        return self._sum(ratio, lambda snr, _: snr / (1 + snr))

    def loo_terms(self, design: Array, ratios: Array) -> tuple[Array, Array]:
        """(rows, ratios) residuals of fitted rows, and one minus their leverages, as sums.

        They are `nan` unless the rows are few enough for the coordinates to span them all.
        """
        seen = self.singular_values > 0
        left = design @ self.basis[:, seen] / self.singular_values[seen]
        # A row that the coordinates span has unit length, to the twelve digits of the factor.
        left[(np.abs(lengths(left.T) - 1) > 1e-12) | (self.rows > len(self.seen[0]))] = np.nan
        kept = (ratios[:, None] * self.penalised / self.precisions(ratios))[:, seen].T
        return (left * self.projections[seen]) @ kept, left**2 @ kept

    def _sum(self, ratio: Array, term: Callable[[Array, Array], Array]) -> Array:
        (eigenvalues, explained), ratios = self.seen, np.ravel(ratio)
        sums = np.empty(len(ratios))
        for block in blocks(len(ratios), len(self.singular_values)):
            sums[block] = term(eigenvalues / ratios[block, None], explained).sum(axis=1)
        return sums.reshape(np.shape(ratio))


def _right_inverse(rows: Array) -> Array:
    unit, sizes = unit_columns(rows)
    if np.count_nonzero(rows) > len(rows):
        return doubles(np.linalg.pinv(unit) / sizes[:, None])
    return unit.T / sizes[:, None]


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Full U, values and V of a tall matrix, with small values as accurate as large ones."""
    sizes = lengths(matrix)
    # The usual method's error goes with the longest column, which the others must therefore match.
    # On wide matrices Jacobi's method is so slow that two digits are given up to avoid it.
    if sizes.max(initial=0) <= (4 if len(sizes) <= 200 else 100) * sizes.min(initial=np.inf):
        left, values, right = linalg.svd(matrix)
        return left, values, right.T
    # Jacobi's method is slower, but indifferent to the units of the columns.
    values, left, right, work, _, failed = lapack.dgejsv(matrix, joba=2, jobu=1, jobr=0, jobp=0)
    if failed:
        raise np.linalg.LinAlgError("The singular value decomposition did not converge.")
    return left, values * (work[0] / work[1]), right
