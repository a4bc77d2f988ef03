"""Effective sample sizes of many short runs at once. ArviZ's loop costs as much as the sampling."""

import numpy as np
from scipy import fft
from scipy.special import ndtri
from scipy.stats import rankdata

from conjugant.core.arrays import Array


def least_effective(chains: Array) -> float:
    """Over (quantities, chain, draw), for the centre and the spread. Unmixed chains lower it."""
    total = chains.shape[1] * chains.shape[2]
    if not len(chains):
        return float(total)
    ranks = rankdata(chains.reshape(len(chains), -1), axis=1).reshape(chains.shape)
    scores = ndtri(ranks / (total + 1))
    return float(effective_sizes(np.concatenate([scores, np.abs(scores)])).min())


def effective_sizes(series: Array) -> Array:
    """Geyer's initial monotone sequence on split chains, and never more than the draws."""
    half = series.shape[2] // 2
    if half < 2:
        return np.zeros(len(series))
    split = series[..., : 2 * half].reshape(len(series), -1, half)
    means = split.mean(axis=2, keepdims=True)
    power = np.abs(fft.rfft(split - means, 2 * half)) ** 2
    covariance = fft.irfft(power.mean(axis=1))[:, : half // 2 * 2] / half
    within = covariance[:, :1] * half / (half - 1)
    overall = covariance[:, :1] + means.var(axis=1, ddof=1)
    # The spread of a variable with two values can be constant, and then has no memory.
    varies = overall > 1e-20
    correlation = varies * (1 - (within - covariance) / np.where(varies, overall, 1))
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)
    memory = 2 * np.maximum(pairs, 0).sum(axis=1) - 1
    return np.asarray(split[0].size / np.maximum(memory, 1))
