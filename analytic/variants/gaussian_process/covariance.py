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
from conjugant.core.validation import as_vector, settled
from conjugant.kernels import (
    Combined,
    Induced,
    Linear,
    Matern,
    Periodic,
    RationalQuadratic,
    Stationary,
    Sum,
)

_VARIANCES = 1e-6, 64.0
"""A kernel variance's range, over the targets': from no signal to a nearly straight line."""
_LONGEST = 64.0
"""In the inputs' own spread, a lengthscale at which the function is nearly straight."""
_ALPHAS = 1e-3, 1e5
"""A rational quadratic's: from nearly constant to a squared exponential."""
_ON_A_CIRCLE = 0.05, 64.0
"""A periodic kernel's lengthscale: from a hundredth of the period to a plain sine wave."""
_PERIOD_STEP = 1 / 64
"""An error in a period adds up over the cycles, so it is sought on a finer scale."""
_STEP = 1e-4
"""Of the central differences of a kernel in a log setting, which then have eight digits."""
_IGNORED = 1e9
"""A constant column's lengthscale, as a multiple of its value: its squared effect is below EPS."""


class Range(NamedTuple):
    """Where to seek a setting that was left out: `unit` times exp(`step` u), low ≤ u ≤ high.

    Multiplying all of a kernel's `amplitude` settings by a number must multiply the kernel by it.
    A scan tries only the `starts`, if there are any.
    """

    name: str
    unit: Any
    low: float
    high: float
    amplitude: bool = False
    step: float = 1.0
    starts: tuple[float, ...] = ()


def covariances(kernel: Any, left: Array, right: Array) -> Array:
    """(left rows, right rows) prior covariances."""
    if isinstance(kernel, Combined):
        values, other = (covariances(part, left, right) for part in (kernel.left, kernel.right))
        return doubles(_combine(kernel)(values, other, out=values))
    scales = as_vector(kernel.lengthscale, right.shape[1], "lengthscale")
    # Subtracting before scaling keeps the differences of timestamps exact.
    origin = right[0] if len(right) else 0.0
    left, right = left - origin, right - origin
    if isinstance(kernel, Periodic):
        # On a unit circle the squared distance is 4 sin²(π (x − x') / period).
        periods = as_vector(kernel.period, right.shape[1], "period")
        angles = (2 * np.pi * (np.fmod(rows, periods) / periods) for rows in (left, right))
        left, right = (np.hstack([np.cos(each), np.sin(each)]) for each in angles)
        scales = np.tile(scales, 2)
    left, right = left / scales, right / scales
    values = np.empty((len(left), len(right)))
    for block in blocks(len(left), len(right) + 1, least=8):
        part = cdist(left[block], right, "sqeuclidean", out=values[block])
        if isinstance(kernel, Matern):
            r = np.sqrt(2 * kernel.smoothness * part)
            order = kernel.smoothness
            part[:] = np.exp(-r) * (1 if order < 1 else 1 + r if order < 2 else 1 + r + r * r / 3)
        elif isinstance(kernel, RationalQuadratic):
            alpha = settled(kernel.alpha)
            np.exp(-alpha * np.log1p(part / (2 * alpha)), out=part)
        else:
            part *= -0.5
            np.exp(part, out=part)
        # Products of such values would be subnormal, which slows a factorisation many times over.
        part[part < 1e-100] = 0
        part *= kernel.variance
    return values


def slopes(asked: Any, kernel: Any, left: Array, right: Array, weights: Array) -> Iterator[float]:
    """The derivative of Σ weights * covariances by the log of each setting that `asked` left out.

    `kernel` is `asked` filled in. Only the part that holds a setting is evaluated for it.
    """
    if isinstance(kernel, Combined):
        parts = (asked.left, kernel.left, kernel.right), (asked.right, kernel.right, kernel.left)
        for part, own, other in parts:
            times = 1.0 if isinstance(kernel, Sum) else covariances(other, left, right)
            yield from slopes(part, own, left, right, weights * times)
        return

    def total(**changes: Any) -> float:
        return float(np.vdot(weights, covariances(replace(kernel, **changes), left, right)))

    for name in asked.estimated:
        if name == "variance":
            yield total()
        else:
            step = _STEP * (_PERIOD_STEP if name == "period" else 1)
            up, down = (total(**{name: getattr(kernel, name) * np.exp(h)}) for h in (step, -step))
            yield (up - down) / (2 * step)


def _combine(kernel: Combined) -> np.ufunc:
    return np.add if isinstance(kernel, Sum) else np.multiply


def prior_variance(kernel: Any) -> float:
    """k(x, x). A variance that was left out counts as 1."""
    if isinstance(kernel, Combined):
        return float(_combine(kernel)(prior_variance(kernel.left), prior_variance(kernel.right)))
    return float(kernel.variance or 1)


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


def ranges(kernel: Any, design: Array, deviations: Array, power: float) -> list[Range]:
    """The range of each setting that was left out, for a kernel whose variance is near `power`."""
    if isinstance(kernel, Combined):
        parts = [kernel.left, kernel.right]
        if isinstance(kernel, Sum):
            spans = [span for part in parts for span in ranges(part, design, deviations, power)]
            return [s._replace(amplitude=s.amplitude and _scalable(kernel)) for s in spans]
        # One factor carries the product's scale.
        lead = int(not _scalable(parts[0]))
        own = ranges(parts[lead], design, deviations, power / prior_variance(parts[1 - lead]))
        other = ranges(parts[1 - lead], design, deviations, 1.0)
        if first := next((k + 1 for k, span in enumerate(other) if span.amplitude), 0):
            other[first - 1] = other[first - 1]._replace(low=0.0, high=0.0)
        other = [span._replace(amplitude=False) for span in other]
        return other + own if lead else own + other
    every = {
        "variance": Range("variance", power, *_logs(_VARIANCES), amplitude=True),
        "alpha": Range("alpha", 1.0, *_logs(_ALPHAS)),
        "lengthscale": _lengthscales(design),
    }
    if isinstance(kernel, Periodic):
        if kernel.period is None:
            every["period"] = _periods(every["lengthscale"], design, deviations)
        every["lengthscale"] = Range("lengthscale", 1.0, *_logs(_ON_A_CIRCLE))
    return [every[name] for name in kernel.estimated]


def _logs(ends: tuple[float, float]) -> tuple[float, float]:
    return float(np.log(ends[0])), float(np.log(ends[1]))


def _scalable(kernel: Any) -> bool:
    """Whether the variances that were left out can multiply the whole kernel by a number."""
    if isinstance(kernel, Combined):
        return (all if isinstance(kernel, Sum) else any)(
            map(_scalable, (kernel.left, kernel.right))
        )
    return kernel.variance is None


def filled(kernel: Any, values: Iterator[Any]) -> Any:
    """The kernel with the next `values` for what was left out, in the order of `ranges`."""
    if isinstance(kernel, Combined):
        return replace(kernel, left=filled(kernel.left, values), right=filled(kernel.right, values))
    return replace(kernel, **{name: next(values) for name in kernel.estimated})


def _periods(lengthscales: Range, design: Array, deviations: Array) -> Range:
    """From two gaps between rows, with starts at the periodogram's peaks.

    The evidence's peaks in the period are too narrow for a scan to hit.
    """
    inputs = (design - design[0]) / lengthscales.unit
    inputs -= inputs.mean(axis=0)
    span, shortest = float(np.ptp(inputs, axis=0).max()) or 1.0, 8 * np.exp(lengthscales.low)
    trend = np.hstack([np.ones((len(inputs), 1)), inputs, inputs**2])
    wiggles = deviations - trend @ np.linalg.lstsq(trend, deviations)[0]
    cycles = np.arange(0.5, np.clip(span / shortest, 2, len(inputs)), 1 / 16)
    heights = np.zeros(len(cycles))
    for column in inputs.T[np.ptp(inputs, axis=0) > 0]:
        for run in blocks(len(cycles), len(inputs), least=16):
            waves = np.exp(2j * np.pi / span * np.outer(cycles[run], column))
            heights[run] += np.abs(waves @ wiggles) ** 2
    beside = np.r_[-1, heights, -1]
    peaks = np.flatnonzero((heights >= beside[:-2]) & (heights >= beside[2:]))
    best = span / cycles[peaks[np.argsort(-heights[peaks], kind="stable")[:3]]]
    # The strongest wave may be a harmonic, or the trend may have hidden one long cycle.
    starts = np.log([best[0], *best, 2 * best[0], 2 * span]) / _PERIOD_STEP
    low, high = np.log([min(shortest, span / 2), _LONGEST]) / _PERIOD_STEP
    return Range("period", lengthscales.unit, low, high, step=_PERIOD_STEP, starts=tuple(starts))


def _lengthscales(design: Array) -> Range:
    """One multiple of the columns' sds, from well below the gap between neighbouring rows."""
    varies = np.ptp(design, axis=0) > 0
    spreads = (design - design[0]).std(axis=0) * np.sqrt(varies.sum())
    unit = np.where(varies, spreads, _IGNORED * np.where(design[0] != 0, np.abs(design[0]), 1))
    points = np.unique((design - design[0]) / unit, axis=0)
    gap = np.median(KDTree(points).query(points, k=2)[0][:, 1]) if len(points) > 1 else 1.0
    return Range("lengthscale", unit, float(np.log(gap / 4)), float(np.log(_LONGEST)))
