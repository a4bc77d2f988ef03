"""Gaussian process kernels: their values, their features, and settings that were left out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg
from scipy.spatial.distance import cdist

from conjugant.analytic.distributions.univariate import doubles
from conjugant.analytic.fits.defaults import DataScales
from conjugant.analytic.linalg.triangles import blocks
from conjugant.core.arrays import Array, finite_array
from conjugant.core.errors import InputError
from conjugant.core.validation import as_vector
from conjugant.kernels import Induced, Linear, Matern, SquaredExponential

type Stationary = SquaredExponential | Matern

_SEARCH_ROWS = 256
"""Each lengthscale costs an eigendecomposition, cubic in the rows that are searched."""
# The grid, in the data's own units: from a rough fit to a nearly linear one, and from nearly no
# noise to nothing but noise.
_STRETCHES = 2.0 ** np.arange(-6, 4.1, 0.5)
_SIGNALS = 2.0 ** np.arange(-6, 7)
_NOISES = 2.0 ** np.arange(-20, 1.1, 0.25)
_IGNORED = 1e9
"""A constant column's lengthscale, as a multiple of its value: its squared effect is below EPS."""


def covariances(kernel: Stationary, left: Array, right: Array) -> Array:
    """(left rows, right rows) prior covariances."""
    scales = as_vector(kernel.lengthscale, right.shape[1], "lengthscale")
    # Subtracting before scaling keeps the differences of timestamps exact.
    origin = right[0] if len(right) else 0.0
    left, right = (left - origin) / scales, (right - origin) / scales
    values = np.empty((len(left), len(right)))
    for block in blocks(len(left), len(right) + 1, least=8):
        part = cdist(left[block], right, "sqeuclidean", out=values[block])
        if isinstance(kernel, Matern):
            r = np.sqrt(2 * kernel.smoothness * part)
            order = kernel.smoothness
            part[:] = np.exp(-r) * (1 if order < 1 else 1 + r if order < 2 else 1 + r + r * r / 3)
        else:
            part *= -0.5
            np.exp(part, out=part)
        # Products of such values would be subnormal, which slows a factorisation many times over.
        part[part < 1e-100] = 0
        part *= kernel.variance
    return values


def features(kernel: Linear | Induced, design: Array) -> Array:
    """(rows, features) values whose weights have the precision `feature_precision`."""
    if isinstance(kernel, Linear):
        return np.column_stack([np.ones(len(design)), design]) if kernel.offset else design
    if kernel.basis is None:
        return design
    values = finite_array(kernel.basis(design), "The basis values")
    if values.ndim != 2 or len(values) != len(design):
        raise InputError(f"The basis must return {len(design)} rows, not shape {values.shape}.")
    return values


def feature_precision(kernel: Linear | Induced, columns: int) -> Any:
    if isinstance(kernel, Induced):
        return kernel.prior_precision
    precision = as_vector(kernel.lengthscale, columns, "lengthscale") ** 2
    if kernel.offset:
        precision = np.concatenate([[1 / kernel.offset], precision])
    return precision / doubles(kernel.variance)


def is_complete(kernel: Stationary | Linear | Induced) -> bool:
    if isinstance(kernel, Induced):
        return kernel.prior_precision is not None
    return kernel.lengthscale is not None and kernel.variance is not None


def complete_finite(kernel: Linear | Induced, scales: DataScales, columns: int) -> Linear | Induced:
    """The kernel of the weak default prior on the features' weights."""
    if is_complete(kernel):
        return kernel
    if isinstance(kernel, Induced):
        return replace(kernel, prior_precision=scales.prior_sd**-2.0)
    sds = scales.prior_sd[-columns:]
    if kernel.lengthscale is None:
        variance = kernel.variance or float(scales.noise_sd[0]) ** 2
        return replace(kernel, variance=variance, lengthscale=np.sqrt(variance) / sds)
    widest = (sds * as_vector(kernel.lengthscale, columns, "lengthscale")).max()
    return replace(kernel, variance=float(widest) ** 2)


def complete_stationary(
    kernel: Stationary, noise_precision: float | None, design: Array, deviations: Array
) -> tuple[Stationary, float]:
    """Fill in what was left out, by the best evidence on a grid in the data's own units.

    Lengthscales are one multiple of the columns' sds. Long data are searched on an even sample.
    """
    if is_complete(kernel) and noise_precision:
        return kernel, noise_precision
    power = float(np.mean(deviations**2)) if len(deviations) else 0.0
    if not power:
        raise InputError(
            "The targets do not vary, so they set no scale: give the kernel's lengthscale and "
            "variance, and noise_precision."
        )
    varies = np.ptp(design, axis=0) > 0
    spreads = (design - design[0]).std(axis=0) * np.sqrt(varies.sum())
    ignored = _IGNORED * np.where(design[0] != 0, np.abs(design[0]), 1)
    candidates: list[Any] = [kernel.lengthscale]
    if kernel.lengthscale is None:
        candidates = [np.where(varies, stretch * spreads, ignored) for stretch in _STRETCHES[::-1]]
    signals = doubles([kernel.variance]) if kernel.variance else power * _SIGNALS
    noises = doubles([1 / noise_precision]) if noise_precision else power * _NOISES[::-1]
    ranked = np.lexsort((deviations, *design.T))
    sample = ranked[np.linspace(0, len(ranked) - 1, min(len(ranked), _SEARCH_ROWS)).astype(int)]
    costs = np.empty((len(candidates), len(signals), len(noises)))
    for cost, lengthscale in zip(costs, candidates, strict=True):
        unit = replace(kernel, lengthscale=lengthscale, variance=1.0)
        values, vectors = linalg.eigh(
            covariances(unit, design[sample], design[sample]), driver="evd"
        )
        totals = (signals[:, None, None] * np.maximum(values, 0) + noises[:, None]) / power
        cost[:] = (np.log(totals) + (deviations[sample] @ vectors) ** 2 / power / totals).sum(-1)
    # Ties go to the smoothest and noisiest fit, not to rounding.
    stretch, signal, noise = np.argwhere(costs < costs.min() + 1e-6)[0]
    best = replace(kernel, lengthscale=candidates[stretch], variance=float(signals[signal]))
    return best, noise_precision or float(1 / noises[noise])
