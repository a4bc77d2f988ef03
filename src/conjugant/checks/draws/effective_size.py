"""Split R-hat and effective sample sizes of many series at once, as ArviZ gives them one by one."""

import numpy as np
from scipy import fft

from conjugant.core.arrays import Array

_NEAR_LAGS = 16
"""Good chains forget within these, and so few sums cost less than a Fourier transform."""


def halves(series: Array) -> Array:
    """(quantities, chain, draw), with each chain split in two."""
    half = series.shape[2] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=1)


def rhat(chains: Array) -> Array:
    length = chains.shape[2]
    between, within = chains.mean(axis=2).var(axis=1, ddof=1), chains.var(axis=2, ddof=1).mean(1)
    return np.asarray(np.sqrt(between / within + (length - 1) / length))


def effective_size(chains: Array, lags: int = _NEAR_LAGS) -> Array:
    """By Geyer's initial monotone sequence. A series that is constant counts in full."""
    _, count, length = chains.shape
    means = chains.mean(axis=2)
    centred, most = chains - means[..., None], max(length - 1, 2) // 2 * 2
    if (lags := min(lags, most)) <= _NEAR_LAGS:
        sums = [np.vecdot(centred[..., k:], centred[..., : length - k]) for k in range(lags)]
        covariance = np.mean(sums, axis=2).T / length
    else:
        padded = fft.next_fast_len(2 * length, real=True)
        power = np.abs(fft.rfft(centred, padded)) ** 2
        covariance = fft.irfft(power.mean(axis=1), padded)[:, :lags] / length
    overall = covariance[:, :1] + means.var(axis=1, ddof=1, keepdims=True)
    varies = overall > 0
    within = covariance[:, :1] * length / (length - 1)
    correlation = 1 - (within - covariance) / np.where(varies, overall, 1)
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    kept = (pairs > 0).sum(axis=1)
    last = np.minimum(kept, lags // 2 - 1)
    # The next even lag steadies the estimate for antithetic chains.
    extra = np.maximum(correlation[np.arange(len(last)), 2 * last], 0)
    memory = 2 * pairs.sum(axis=1, where=np.arange(lags // 2) < last[:, None]) - 1 + extra
    total = count * length
    sizes = np.where(varies[:, 0], total / np.maximum(memory, 1 / np.log10(total)), total)
    if lags < most and (slow := (kept > last) & varies[:, 0]).any():
        sizes[slow] = effective_size(chains[slow], length)
    return np.asarray(sizes)
