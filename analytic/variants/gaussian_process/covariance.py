"""Gaussian process kernels: their values, their features, and settings that were left out."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from conjugant.analytic.distributions.univariate import doubles
from conjugant.analytic.fits.defaults import DataScales
from conjugant.analytic.linalg.triangles import blocks
from conjugant.core.arrays import Array, finite_array
from conjugant.core.errors import InputError
from conjugant.core.validation import as_vector
from conjugant.kernels import Induced, Linear, Matern, SquaredExponential

type Stationary = SquaredExponential | Matern

_VARIANCES = 1e-6, 64.0
"""A kernel variance's range, over the targets': from no signal to a nearly straight line."""
_LONGEST = 64.0
"""In the inputs' own spread, a lengthscale at which the function is nearly straight."""
_IGNORED = 1e9
"""A constant column's lengthscale, as a multiple of its value: its squared effect is below EPS."""


class Range(NamedTuple):
    """Where to seek a setting that was left out: it is `unit` times exp(u), for low ≤ u ≤ high.

    Multiplying all of a kernel's `amplitude` settings by a number must multiply the kernel by it.
    """

    name: str
    unit: Any
    low: float
    high: float
    amplitude: bool = False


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
    return not kernel.estimated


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


def ranges(kernel: Stationary, design: Array, power: float) -> list[Range]:
    """The range of each setting that was left out, for targets whose mean square is `power`."""
    low, high = np.log(_VARIANCES)
    variance = Range("variance", power, low, high, amplitude=True)
    every = {"lengthscale": _lengthscales(design), "variance": variance}
    return [every[name] for name in kernel.estimated]


def filled(kernel: Stationary, values: Iterator[Any]) -> Stationary:
    """The kernel with the next `values` for what was left out, in the order of `ranges`."""
    return replace(kernel, **{name: next(values) for name in kernel.estimated})


def _lengthscales(design: Array) -> Range:
    """One multiple of the columns' sds, from well below the gap between neighbouring rows."""
    varies = np.ptp(design, axis=0) > 0
    spreads = (design - design[0]).std(axis=0) * np.sqrt(varies.sum())
    unit = np.where(varies, spreads, _IGNORED * np.where(design[0] != 0, np.abs(design[0]), 1))
    points = np.unique((design - design[0]) / unit, axis=0)
    gap = np.median(KDTree(points).query(points, k=2)[0][:, 1]) if len(points) > 1 else 1.0
    return Range("lengthscale", unit, float(np.log(gap / 4)), float(np.log(_LONGEST)))
