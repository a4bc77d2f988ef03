"""Draws laid out as emcee gives them, put back into chains."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy import fft

from conjugant.core.arrays import Array

_FEWEST_STEPS = 50
"""A shorter axis cannot show its autocorrelation, and is no run of an ensemble sampler."""
_PLAIN = 6.0
"""In standard errors: independent series show such a correlation once in 500 million."""
_INSPECTED = 20
"""Scalars that are looked at. The layout is the same for all."""


def as_chains(values: Mapping[str, Array], *, labelled: bool) -> Callable[[Array], Array]:
    """What makes (chain, draw, ...) of these draws, if they are (step, walker, ...) or flattened.

    Separate chains are independent, so the draws that are correlated are those of one chain.
    Judged in the wrong layout, they would seem to have far less Monte Carlo error than they do.
    """
    first, second = next(iter(values.values())).shape[:2]
    scalars = [s for v in values.values() for s in v.reshape(first, second, -1).T[:_INSPECTED]]
    series = np.array([s.T for s in scalars if np.isfinite(s).all() and np.ptp(s)][:_INSPECTED])
    plain = _PLAIN / np.sqrt(first * second)
    if len(series) and first == 1 and (walkers := _walkers(series, plain)):
        return lambda v: v.reshape(-1, walkers, *v.shape[2:]).swapaxes(0, 1)
    if len(series) and not labelled and first >= _FEWEST_STEPS and second > 1:
        across, along = (abs(_autocorrelation(s)[1]) for s in (series.mT, series))
        if across > along + plain:
            return lambda v: v.swapaxes(0, 1)
    return lambda v: v


def _walkers(series: Array, plain: float) -> int | None:
    """How many chains take turns in what is given as one: no nearer lag shows much correlation."""
    length = series.shape[-1]
    correlation = _autocorrelation(series)[: length // _FEWEST_STEPS + 1]
    if len(correlation) < 3:
        return None
    lag = 2 + int(correlation[2:].argmax())
    alone = correlation[lag] > 3 * np.abs(correlation[1:lag]).max() + plain
    return lag if alone and length % lag == 0 else None


def _autocorrelation(series: Array) -> Array:
    """Along the last axis of (scalars, rows, length), by lag, averaged over the others."""
    # Sides of the median, which heavy tails and units leave alone.
    sides = series > np.median(series, axis=(1, 2), keepdims=True)
    centred = sides - sides.mean(axis=(1, 2), keepdims=True)
    power = np.abs(fft.rfft(centred, 2 * series.shape[-1])) ** 2
    covariance = fft.irfft(power.mean(axis=(0, 1)))
    return np.asarray(covariance / (covariance[0] or 1))
