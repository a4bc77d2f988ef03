"""Flat weights and known noise: w ~ Normal(least squares, inverse(noise_precision * P'P))."""

from conjugant.analytic.fit import counted
from conjugant.analytic.fits.conjugate import KnownNoiseFit
from conjugant.analytic.fits.defaults import DataScales
from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.solve import ImproperError
from conjugant.core.data import Data
from conjugant.core.settings import Flat


def fit(variant: Flat, data: Data) -> KnownNoiseFit:
    return from_factor(variant, TriangularFactor.of(data), data)


def from_factor(variant: Flat, factor: TriangularFactor, data: Data | None = None) -> KnownNoiseFit:
    if variant.noise_precision is None and factor.rows <= factor.weights:
        raise ImproperError(
            f"Estimating the noise with {counted(factor.weights, 'flat weight')} needs at least "
            f"{factor.weights + 1} rows, not {factor.rows}: add rows or give noise_precision."
        )
    precision = variant.noise_precision or DataScales(factor).noise_precision
    filled = Flat(noise_precision=precision)
    return KnownNoiseFit(filled, factor, data, Prior.none(factor.weights), precision)
