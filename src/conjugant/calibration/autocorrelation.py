"""Effective sample sizes of a simulation's short chains."""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

from conjugant.checks.draws.effective_size import effective_size, halves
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
    split = halves(series)
    # The spread of a variable with two values can be constant, and then has no memory.
    varies = np.ptp(split, axis=(1, 2), keepdims=True) > 1e-10
    return np.asarray(np.minimum(effective_size(split * varies), split[0].size))
