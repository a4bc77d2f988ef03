"""Search a model's density for its separate peaks, and fit a preconditioner to each."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.newton import MOST_DENSE, Peak, along, whiten_on_average
from conjugant.models.pymc.compiled import LogDensity
from conjugant.models.samplers.funnel import ROUGH, Indices, Marginal, rough_peak, strength
from conjugant.models.samplers.preconditioner import Preconditioner

_FAINTEST = np.log(1e-4)
"""A peak with less of the mass holds a draw or two in a run of the default length."""
_MOST_PEAKS = 4
"""One for each of the usual four chains."""
_APART = 2.0
"""Peaks fewer sds apart than this are one lump, which a chain crosses freely."""
_LARGE = 64
"""Above this size a search costs a good share of the sampling, so fewer are made."""
_WEAK_FUNNEL = 0.02
"""Below this `strength`, a linear map gives as many effective draws."""
_SCALE_JUMP = 10.0
"""In a log scale: enough to hand the fit from the prior to the data, or back."""
_WEAK_CORRELATION = 1.5
"""Correlations that change no variance by more than this factor do not repay a dense matrix."""
_NEARLY_NORMAL = 0.1
"""A mean squared error in the slope. The log of a Gamma variable of shape 8 has about this."""
_TEST_PAIRS = 32
"""Pairs of normal draws that show which of two preconditioners fits better."""


class _Fitted(NamedTuple):
    log_mass: float
    preconditioner: Preconditioner


@np.errstate(all="ignore")
def preconditioners(density: LogDensity, start: Array, scales: Indices) -> list[Preconditioner]:
    """One for each peak found, the heaviest first; none if the density has no peak.

    Args:
        scales: the coordinates that may set the others' scale.
    """
    first = rough_peak(density, start)
    origin = first if first.converged else Peak(start, np.ones(len(start)), False, first.height)
    few = len(start) <= _LARGE
    others = islice(_other_starts(origin, start, scales), None if few else 2)
    peaks = [first, *(rough_peak(density, other, origin.axes) for other in others)]
    smooth = _separate([_linear(peak) for peak in peaks if peak.converged], -np.inf)
    found = [_improved(density, fitted, scales) for fitted in smooth]
    if not first.converged:
        # The search ended in a funnel's neck, or among kinks.
        found += _at_marginal_peak(density, start, scales) or [
            fitted for peak in peaks[: None if few else 1] for fitted in _averaged(density, peak)
        ]
    return [_thinned(fitted.preconditioner) for fitted in _separate(found, _FAINTEST)]


def nearly_normal(density: LogDensity, preconditioner: Preconditioner) -> bool:
    """Whether the gradient in z is about that of a standard normal, wherever draws will fall."""
    z = _test_draws(preconditioner)
    heights, slopes = preconditioner.apply(density)(z)
    return bool(np.isfinite(heights).all() and np.square(slopes + z).mean(0).max() < _NEARLY_NORMAL)


def _other_starts(origin: Peak, start: Array, scales: Indices) -> Iterator[Array]:
    """Opposite pairs: along each scale, then in the model's units, then in the peak's."""
    rng = np.random.default_rng(0)
    for scale in scales[:2]:
        jump = _SCALE_JUMP * (np.arange(len(start)) == scale)
        yield from (origin.centre + jump, origin.centre - jump)
    for centre, axes, distance in (
        (start, np.ones(len(start)), 3),
        (origin.centre, origin.axes, 100),
    ):
        jump = distance * along(axes.T, np.sign(rng.standard_normal(len(start))))
        jump[scales] = jump[scales].clip(-_SCALE_JUMP, _SCALE_JUMP)
        yield from (centre + jump, centre - jump)


def _linear(peak: Peak) -> _Fitted:
    return _Fitted(peak.log_mass, Preconditioner(peak.centre, peak.axes))


def _as_peak(preconditioner: Preconditioner) -> Peak:
    return Peak(preconditioner.centre, preconditioner.axes, True, 0.0)


def _improved(density: LogDensity, linear: _Fitted, scales: Indices) -> _Fitted:
    """The better of the map at the peak and one that allows for a funnel, or for kinks and skew."""
    peak = _as_peak(linear.preconditioner)
    if len(scales) and strength(density, peak, scales) >= _WEAK_FUNNEL:
        rivals = _at_marginal_peak(density, peak.centre, scales, peak)
    elif peak.axes.ndim == 2 and not nearly_normal(density, linear.preconditioner):
        rivals = _averaged(density, peak)
    else:
        return linear
    return max([linear, *rivals], key=lambda fitted: _elbo(density, fitted.preconditioner))


def _averaged(density: LogDensity, peak: Peak) -> list[_Fitted]:
    if len(peak.centre) > MOST_DENSE:
        return []
    averaged = whiten_on_average(density, peak, ROUGH / 2)
    return [_linear(averaged)] if averaged.converged else []


def _at_marginal_peak(
    density: LogDensity, start: Array, scales: Indices, joint: Peak | None = None
) -> list[_Fitted]:
    if not len(scales):
        return []
    marginal = Marginal(density, start, scales)
    sds = joint and np.linalg.norm(joint.axes.reshape(len(start), -1)[scales], axis=1)
    peak = rough_peak(marginal, start[scales], sds)
    return [_Fitted(peak.log_mass, marginal.preconditioner(peak))] if peak.converged else []


def _elbo(density: LogDensity, preconditioner: Preconditioner) -> float:
    """Up to a constant. It is highest where z is nearest to standard normal."""
    heights = preconditioner.apply(density)(_test_draws(preconditioner))[0]
    return float(heights.mean() + _as_peak(preconditioner).log_mass)


def _test_draws(preconditioner: Preconditioner) -> Array:
    z = np.random.default_rng(0).standard_normal((_TEST_PAIRS, len(preconditioner.centre)))
    return np.vstack([z, -z])


def _separate(found: list[_Fitted], faintest: float) -> list[_Fitted]:
    kept: list[_Fitted] = []
    for fitted in sorted(found, key=lambda each: -each.log_mass):
        heavy = not kept or fitted.log_mass > kept[0].log_mass + faintest
        centre = fitted.preconditioner.centre
        if heavy and all(_distance(other.preconditioner, centre) > _APART for other in kept):
            kept.append(fitted)
    return kept[:_MOST_PEAKS]


def _distance(preconditioner: Preconditioner, point: Array) -> float:
    axes, offset = preconditioner.axes, point - preconditioner.centre
    return float(np.linalg.norm(np.linalg.solve(axes, offset) if axes.ndim == 2 else offset / axes))


def _thinned(preconditioner: Preconditioner) -> Preconditioner:
    """With diagonal axes, if they do nearly as well."""
    axes = preconditioner.axes
    if axes.ndim == 1 or preconditioner.funnel is not None:
        return preconditioner
    sds = np.linalg.norm(axes, axis=1)
    variances = np.linalg.svdvals(axes / sds[:, None]) ** 2
    weak = len(axes) > _LARGE and max(variances[0], 1 / variances[-1]) < _WEAK_CORRELATION
    return Preconditioner(preconditioner.centre, sds) if weak else preconditioner
