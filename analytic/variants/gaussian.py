"""A Gaussian prior and known noise: the posterior is normal, about the ridge solution."""

from conjugant.analytic.fits.conjugate import KnownNoiseFit
from conjugant.analytic.fits.defaults import DataScales, with_prior
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.core.data import Data
from conjugant.core.settings import Gaussian


def fit(variant: Gaussian, data: Data) -> KnownNoiseFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: Gaussian, factor: TriangularFactor, data: Data | None = None
) -> KnownNoiseFit:
    scales = DataScales.given(variant, factor, variant.prior_mean)
    precision = variant.noise_precision or scales.noise_precision
    variant = with_prior(variant, scales, relative=False, noise_precision=precision)
    prior = Prior.of(variant.prior_precision, variant.prior_mean, factor.weights)
    return KnownNoiseFit(variant, factor, data, prior.scaled(1 / precision), precision)
