"""Flat weights and an improper prior on the noise: by default, least squares t intervals."""

from conjugant.analytic.conjugate import UnknownNoiseFit
from conjugant.analytic.factor import Factor
from conjugant.analytic.prior import Prior
from conjugant.data import Data
from conjugant.settings import Reference


def fit(variant: Reference, data: Data) -> UnknownNoiseFit:
    return from_factor(variant, Factor.of(data), data)


def from_factor(variant: Reference, factor: Factor, data: Data | None = None) -> UnknownNoiseFit:
    # Density 1 in sigma is x ** -1.5 / 2 in the precision x.
    shape, constant = (-0.5, 0.5) if variant.flat_on == "sigma" else (0.0, 1.0)
    prior = Prior.none(factor.weights)
    return UnknownNoiseFit(variant, factor, data, prior, (shape, 0.0), constant)
