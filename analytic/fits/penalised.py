"""What the conjugate fits share, for one output or many."""

from __future__ import annotations

import numpy as np

from conjugant.analytic.fits.linear import CANCELLATION, LinearFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor, target_columns
from conjugant.analytic.linalg.solve import Solution, solve
from conjugant.analytic.linalg.triangles import Order, blocks, lengths
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.settings import Variant


class PenalisedFit(LinearFit):
    """A fit that is one penalised least squares problem; `prior` is relative to the noise."""

    def __init__(
        self, variant: Variant, factor: TriangularFactor, data: Data | None, prior: Prior
    ) -> None:
        super().__init__(variant, factor, data)
        self.prior = prior
        self.solution = self._solve()

    def _solve(self) -> Solution:
        return solve(self.factor, self.prior, self.data)

    @property
    def evidence_comparable(self) -> bool:
        return self.prior.proper

    @property
    def informative_rows(self) -> int:
        """The rows that are left for the noise, once the flat weights have taken theirs."""
        return self.rows - self.factor.weights + self.prior.rank

    @property
    def log_occam_factor(self) -> float:
        """ln of the weights' posterior volume over their prior volume."""
        return self.prior.log_determinant - self.solution.root.log_determinant

    def leverages(self, design: Array) -> Array:
        """The latent variance at each row, in units of the noise variance."""
        values = np.empty(len(design))
        for block in blocks(*design.shape):
            projected = self.solution.root.project(design[block])
            values[block] = np.vecdot(projected, projected)
        return values

    def loo_terms(self, data: Data) -> tuple[Array, Array]:
        """(rows, outputs) residuals, and one minus the leverages (`nan` where that cancels)."""
        one_minus_h = 1 - self.leverages(data.design)
        residuals = target_columns(data) - data.design @ self.solution.mean
        doubtful = np.flatnonzero(~(one_minus_h > CANCELLATION))
        one_minus_h[doubtful] = np.nan
        if data is self.data and self.prior.rank and len(doubtful) > 1:
            residuals[doubtful], one_minus_h[doubtful] = self._summed_loo_terms(
                data, doubtful, residuals
            )
        return residuals, one_minus_h

    def _summed_loo_terms(
        self, data: Data, indices: Order, residuals: Array
    ) -> tuple[Array, Array]:
        """The same without subtracting from one, for wide data, where every leverage is near it.

        The slack is the penalised sum of squares left by fitting the row's own indicator, and the
        residual is the inner product of that fit's residuals with the targets'.
        """
        root, prior = self.solution.root, self.prior
        weights = root.solve(root.project(data.design[indices]).T)
        errors, penalties = -data.design @ weights, prior.rows @ weights
        errors[indices, np.arange(weights.shape[1])] += 1
        one_minus_h = lengths(errors) ** 2 + lengths(penalties) ** 2
        own = errors.T @ residuals + penalties.T @ (prior.rows @ (self.solution.mean - prior.mean))
        rounding = EPS * lengths(root.triangle) @ np.abs(weights[root.order])
        return own, np.where(np.sqrt(one_minus_h) > 1e10 * rounding, one_minus_h, np.nan)
