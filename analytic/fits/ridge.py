"""The ridge penalty that the evidence favours, which sets the default priors that shrink."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import blas

from conjugant.analytic.fits.prior import Prior
from conjugant.analytic.linalg.factor import TriangularFactor
from conjugant.analytic.linalg.spectrum import Spectrum
from conjugant.analytic.linalg.triangles import RANK_TOLERANCE, lengths
from conjugant.core.arrays import EPS, Array

_LOG_ODDS = np.arange(-80, 20, 0.25)
"""ln of the noise's variance over the signal's: from the targets' rounding to no signal at all."""


class Ridge(NamedTuple):
    """A multiple of a prior's precision, over the noise's, and the (outputs,) noise sd at it.

    `information` is the mean eigenvalue of ΦᵀΦ under that prior.
    """

    ratio: float
    noise_sd: Array
    information: float

    @classmethod
    def of(cls, factor: TriangularFactor, prior: Prior) -> Ridge:
        """At the posterior mean of ln ratio, if the signal's share of the variance is uniform.

        Unlike the evidence's maximum, that never lies at no signal or at no noise.
        """
        spectra = [distinct_spectrum(factor, prior, output) for output in range(factor.outputs)]
        eigenvalues, rows = spectra[0].seen[0], max(spectra[0].rows, 1)
        total = float(eigenvalues.sum()) or 1.0
        ratios = np.exp(_LOG_ODDS) * total / rows
        logs = special.log_expit(_LOG_ODDS) + special.log_expit(-_LOG_ODDS)
        logs += sum(profile_evidence(spectrum, ratios) for spectrum in spectra)
        ratio = np.asarray(np.exp(special.softmax(logs) @ np.log(ratios)))
        variances = [spectrum.squares(ratio) / max(spectrum.rows, 1) for spectrum in spectra]
        return cls(float(ratio), np.sqrt(variances), total / max(len(eigenvalues), 1))


def profile_evidence(spectrum: Spectrum, ratios: Array) -> Array:
    """ln Z at the best β for each ratio α / β: ln |AV| / 2 − (N / 2) ln Q + constant."""
    return spectrum.log_occam_factor(ratios) - spectrum.rows / 2 * np.log(spectrum.squares(ratios))


def distinct_spectrum(factor: TriangularFactor, prior: Prior, output: int = 0) -> Spectrum:
    """The spectrum from which to estimate the noise: repeats do not count, and rounding does."""
    spectrum = Spectrum.of(factor, prior, output)
    eigenvalues, explained = spectrum.seen
    rank = len(eigenvalues) + prior.flat_count
    if explained.any() and only_repeats(factor, rank, spectrum.rss**0.5, output):
        return replace(spectrum, rss=0.0, rows=len(eigenvalues))
    if spectrum.rows > len(eigenvalues) or not explained.any():
        rounding = rounding_length(factor.targets[:, output])
        return replace(spectrum, rss=max(spectrum.rss, rounding**2))
    return spectrum


def only_repeats(factor: TriangularFactor, rank: int, misfit: float, output: int = 0) -> bool:
    """Whether the rows beyond the design's rank look like copies, and so say nothing of the noise.

    The factor cannot tell a copy from a row without noise. A residual of zero is put down to copies
    if those rows are few: no more than the rest where weights are left open, or else a quarter.
    """
    few = rank if rank < factor.weights else rank / 4
    targets = factor.targets[:, output]
    # Interpolation magnifies rounding, so half the digits count as zero.
    zero = np.sqrt(EPS) * blas.dnrm2(targets[int(factor.intercept is not None) :])
    return bool(0 < factor.rows - rank <= few and misfit <= zero)


def rounding_length(targets: Array) -> float:
    """Residuals shorter than this are lost in the rounding of one output's targets."""
    return EPS * float(blas.dnrm2(targets) or 1)


def column_scales(factor: TriangularFactor) -> Array:
    """Each column's root mean square: about its mean if there is an intercept, unless constant."""
    whole = lengths(factor.design)
    centred = lengths(factor.design[int(factor.intercept is not None) :])
    sizes = np.where(centred > RANK_TOLERANCE * whole, centred, whole)
    return np.where(sizes > 0, sizes / np.sqrt(max(factor.rows, 1)), 1.0)
