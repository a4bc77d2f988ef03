"""Each variant's fast form."""

from dataclasses import replace
from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.core.settings import (
    Flat,
    Gaussian,
    GaussianProcess,
    GPrior,
    Hierarchical,
    Lasso,
    MultiOutput,
    NormalGamma,
    Reference,
    SemiConjugate,
)
from conjugant.core.validation import settled
from conjugant.models.fast.known_noise import KnownNoise
from conjugant.models.fast.laplace_prior import LaplacePrior
from conjugant.models.fast.latent_values import LatentValues
from conjugant.models.fast.scaled_prior import ScaledPrior
from conjugant.models.fast.separate_precisions import SeparatePrecisions
from conjugant.models.fast.system import System
from conjugant.models.fast.wishart_noise import WishartNoise
from conjugant.models.variants.g_prior import zellner_root
from conjugant.models.variants.gaussian_process import prior_covariance
from conjugant.models.variants.multi_output import matrices
from conjugant.models.variants.priors import mean_and_precision, penalties


def flat(settings: Flat, data: Data) -> KnownNoise:
    return KnownNoise(System.of(data), settled(settings.noise_precision))


def g_prior(settings: GPrior, data: Data) -> ScaledPrior:
    system = System.of(data)
    # The factor has the design's own inner products, in far fewer rows.
    root = zellner_root(system.data[:, :-1], data.intercept, settled(settings.g))
    prior = np.column_stack([root, np.zeros(len(root))])
    return ScaledPrior(replace(system, prior=prior), shape=0, rate=0)


def gaussian(settings: Gaussian, data: Data) -> KnownNoise:
    mean, precision = mean_and_precision(settings, data)
    return KnownNoise(System.of(data, precision, mean), settled(settings.noise_precision))


def gaussian_process(
    settings: GaussianProcess, data: Data, rows: Any, new_design: Array
) -> LatentValues:
    """The latent function at some of the training rows, then at new ones."""
    gram = prior_covariance(settings, np.vstack([data.design, new_design]))
    kept = np.r_[rows, data.rows + np.arange(len(new_design))]
    mean, noise = settled(settings.prior_mean), settled(settings.noise_precision)
    return LatentValues(gram, data.targets, mean, noise, kept)


def hierarchical(settings: Hierarchical, data: Data) -> SeparatePrecisions:
    return SeparatePrecisions(
        System.of(data, np.diag(penalties(1.0, settings, data))),
        noise=(settled(settings.shape), settled(settings.rate)),
        hyper=(settled(settings.hyper_shape), settled(settings.hyper_rate)),
    )


def lasso(settings: Lasso, data: Data) -> LaplacePrior:
    rates = penalties(settings.prior_rate, settings, data)
    return LaplacePrior(System.of(data), rates, settled(settings.noise_precision))


def multi_output(settings: MultiOutput, data: Data) -> WishartNoise:
    mean, precision, scale = matrices(settings, data)
    return WishartNoise(System.of(data, precision, mean), settled(settings.dof), scale)


def normal_gamma(settings: NormalGamma, data: Data) -> ScaledPrior:
    mean, precision = mean_and_precision(settings, data)
    system = System.of(data, precision, mean)
    return ScaledPrior(system, settled(settings.shape), settled(settings.rate))


def reference(settings: Reference, data: Data) -> ScaledPrior:
    return ScaledPrior(System.of(data), shape=-0.5 if settings.flat_on == "sigma" else 0, rate=0)


def semi_conjugate(settings: SemiConjugate, data: Data) -> SeparatePrecisions:
    mean, precision = mean_and_precision(settings, data)
    noise = settled(settings.shape), settled(settings.rate)
    return SeparatePrecisions(System.of(data, precision, mean), noise)


empirical_bayes = gaussian
