"""The conjugate prior for unknown noise: the weights and the predictive are Student."""

from conjugant.analytic.fits.conjugate import UnknownNoiseFit
from conjugant.analytic.fits.defaults import DataScales, noise_prior, with_prior
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.core.data import Data
from conjugant.core.settings import NormalGamma


def fit(variant: NormalGamma, data: Data) -> UnknownNoiseFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(
    variant: NormalGamma, factor: TriangularFactor, data: Data | None = None
) -> UnknownNoiseFit:
    scales = DataScales(factor, variant.prior_mean)
    noise = noise_prior(variant, scales)
    variant = with_prior(variant, scales, relative=True, **noise)
    prior = Prior.of(variant.prior_precision, variant.prior_mean, factor.weights)
    return UnknownNoiseFit(variant, factor, data, prior, (noise["shape"], noise["rate"]))
