"""Expectations from independent sets of draws, and what their spread says of the error."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from conjugant.checks.draws.sequential import UNREPEATABLE
from conjugant.checks.expectation import Rule
from conjugant.core.arrays import Array

REPLICATES, DRAWS = 16, 256
"""Enough sets to estimate their error, and the draws in each."""
SKEW = 4
"""A set's mean follows its one largest draw, so it is skewed and t understates its tail. For means
of exp(2z), the heaviest that `heavy_tailed` allows, a gap of this many times `chance` is as rare as
t says that one of `chance` is."""
_LARGEST_K = 0.7
"""As in Pareto-smoothed importance sampling: beyond it, a mean's error cannot be estimated."""


def rule_of_draws(columns: NDArray[np.intp], draws: Array) -> Rule:
    """The rows of `draws` as `REPLICATES` sets, one after another."""
    each = len(draws) // REPLICATES
    return Rule(columns, draws, np.repeat(np.eye(REPLICATES), each, axis=0) / each)


def standard_error(replicates: Array) -> Array:
    """Of the mean of the replicates, (..., REPLICATES)."""
    return np.asarray(replicates.std(axis=-1, ddof=1) / np.sqrt(REPLICATES))


def chance(replicates: Array, tests: int = 1) -> Array:
    """What chance allows between that mean and the truth, in any of so many tests."""
    return np.asarray(
        -stdtrit(REPLICATES - 1, UNREPEATABLE / 2 / tests) * standard_error(replicates)
    )


def heavy_tailed(values: Array, rounding: float) -> bool:
    """Whether the mean of any row of draws may lie in a tail that they miss, by Hill's Pareto k."""
    values = np.where(np.isfinite(values), values, np.nan)
    sizes = np.nan_to_num(np.abs(values - np.nanmedian(values, axis=1, keepdims=True))) + rounding
    tail = np.sort(sizes)[:, -1 - int(np.sqrt(sizes.shape[1])) :]
    return bool((np.log(tail[:, 1:] / tail[:, :1]).mean(axis=1) > _LARGEST_K).any())
