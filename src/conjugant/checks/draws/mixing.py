"""Whether draws are healthy enough to be judged. This looks at no exact answer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import ndtri

from conjugant.core.arrays import Array
from conjugant.core.draws import Draws
from conjugant.core.records import Mixing, number

LARGEST_RHAT = 1.01
FEWEST_EFFECTIVE = 400
FEWEST_RUNS = 8
FEWEST_A_RUN = 100
"""An SMC run is biased by about one over its own ESS, which the spread of the runs cannot show."""
_SHORTEST_CHAIN = 20


@dataclass(frozen=True)
class Health:
    """`problem` says why the draws cannot be judged, or is None. `effective` is the least ESS."""

    problem: str | None
    effective: float
    mixing: tuple[Mixing, ...] = ()


def examine(draws: Draws, labels: Sequence[str], values: Array) -> Health:
    """Judge `values`, (quantities, chain, draw), by what this kind of draws allows."""
    chains, length = draws.shape
    total = chains * length
    if not np.isfinite(values).all():
        return Health("some draws are not finite, or are no possible values", 0)
    if total < FEWEST_EFFECTIVE or (draws.kind == "chains" and length < _SHORTEST_CHAIN):
        swapped = "; the axes must be (chain, draw)" * (chains > length)
        return Health(f"{chains} x {length} draws are too few{swapped}", 0)
    if draws.kind == "independent":
        return Health(None, total)
    scores = _rank_scores(values)
    if draws.kind == "particles":
        return _examine_runs(scores)

    # With one chain, its halves stand in for two, so that drift still shows.
    if chains == 1:
        scores = scores[..., : length // 2 * 2].reshape(len(scores), 2, -1)
    tails = np.stack([scores < ndtri(0.05), scores > ndtri(0.95)]).astype(np.float64)
    with np.errstate(all="ignore"):
        rhat = np.fmax(*(array_stats.rhat(s, method="split") for s in (scores, np.abs(scores))))
        bulk = array_stats.ess(scores, method="mean")
        tail = array_stats.ess(tails, method="mean").min(axis=0)
    # ArviZ counts a chain that never moved as perfectly efficient.
    frozen = np.ptp(values, axis=(1, 2)) == 0
    bulk[frozen] = tail[frozen] = 0
    mixing = tuple(
        Mixing(label, *map(number, figures))
        for label, *figures in zip(labels, rhat, bulk, tail, strict=True)
    )
    least = np.nan_to_num(np.minimum(bulk, tail))
    problem = None
    if frozen.any():
        problem = f"the chains never moved in {labels[int(frozen.argmax())]}"
    elif not rhat.max() <= LARGEST_RHAT:
        problem = f"R-hat is {rhat.max():.3f} for {labels[int(rhat.argmax())]}"
    elif least.min() < FEWEST_EFFECTIVE:
        problem = f"{labels[int(least.argmin())]} has only {least.min():.0f} effective draws"
    elif draws.divergences:
        problem = f"{draws.divergences} transition{'s' * (draws.divergences > 1)} diverged"
    return Health(problem, float(least.min()), mixing)


def _examine_runs(scores: Array) -> Health:
    _, runs, length = scores.shape
    if runs < FEWEST_RUNS:
        return Health(f"{runs} SMC runs are too few to show their own error", 0)
    variance = scores.mean(axis=2).var(axis=1, ddof=1).max() / runs
    effective = float(min(1 / variance, runs * length)) if variance else 0.0
    few = f"each run is worth only {effective / runs:.0f} effective draws"
    return Health(few if effective < FEWEST_A_RUN * runs else None, effective)


def _rank_scores(values: Array) -> Array:
    """Normal scores of the pooled ranks, which are free of units. Ties share their mean rank."""
    flat = values.reshape(len(values), -1)
    count = flat.shape[1]
    half_steps = ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4))
    scores = np.empty_like(flat)
    for score, row in zip(scores, flat, strict=True):
        order = np.argsort(row)
        starts = np.flatnonzero(np.r_[True, np.diff(row[order]) != 0])
        ties = np.diff(starts, append=count)
        score[order] = np.repeat(half_steps[2 * starts + ties - 1], ties)
    return scores.reshape(values.shape)
