"""Zellner's prior: least squares, with the slopes shrunk by g / (1 + g)."""

from __future__ import annotations

import numpy as np

from conjugant.analytic.fits.conjugate import UnknownNoiseFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import Solution, solve
from conjugant.analytic.linalg.triangles import Root, log_determinant, stack
from conjugant.core.data import Data
from conjugant.core.settings import GPrior


class GPriorFit(UnknownNoiseFit):
    def __init__(self, g: float, factor: TriangularFactor, data: Data | None) -> None:
        self.g, self._least_squares = g, solve(factor, None, data)
        # Below the intercept's row, the triangle is the factor of the centred predictors.
        self._slopes = slopes = slice(int(factor.intercept is not None), factor.weights)
        flat = np.eye(factor.weights)[:, factor.order][:, : slopes.start]
        volume = log_determinant(factor.triangle[slopes, slopes])
        prior = Prior(factor.design[slopes], np.zeros((factor.weights, 1)), flat, volume)
        super().__init__(GPrior(g=g), factor, data, prior.scaled(1 / g), (0.0, 0.0))

    def _solve(self) -> Solution:
        plain, slopes = self._least_squares, self._slopes
        explained = self.factor.targets[slopes]
        triangle = plain.root.triangle.copy(order="F")
        triangle[slopes] *= np.sqrt(1 + 1 / self.g)
        mean = plain.mean * (self.g / (1 + self.g))
        if self.factor.intercept is not None:
            level = self.factor.targets[0] / triangle[0, 0]
            mean[self.factor.intercept] += level / (1 + self.g)
        residual = stack(plain.residual, explained / np.sqrt(1 + self.g))
        return Solution(Root(triangle, plain.root.order), mean, residual)

    def refit(self, factor: TriangularFactor) -> GPriorFit:
        return GPriorFit(self.g, factor, None)

    def refit_same_prior(self, factor: TriangularFactor) -> UnknownNoiseFit:
        return UnknownNoiseFit(self.variant, factor, None, self.prior, self.noise_prior)


def fit(variant: GPrior, data: Data) -> GPriorFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(variant: GPrior, factor: TriangularFactor, data: Data | None = None) -> GPriorFit:
    return GPriorFit(variant.g or float(factor.rows), factor, data)
