"""Flat weights and an improper prior on the noise: by default, least squares t intervals."""

from conjugant.analytic.fits.conjugate import UnknownNoiseFit
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.core.data import Data
from conjugant.core.settings import Reference


def fit(variant: Reference, data: Data) -> UnknownNoiseFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: Reference, factor: TriangularFactor, data: Data | None = None
) -> UnknownNoiseFit:
    # Density 1 in sigma is x ** -1.5 / 2 in the precision x.
    shape, constant = (-0.5, 0.5) if variant.flat_on == "sigma" else (0.0, 1.0)
    prior = Prior.none(factor.weights)
    return UnknownNoiseFit(variant, factor, data, prior, (shape, 0.0), constant)
