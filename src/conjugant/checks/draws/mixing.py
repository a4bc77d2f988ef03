"""Whether draws are healthy enough to be judged. This looks at no exact answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from conjugant.checks.draws.effective_size import effective_size, halves, rhat
from conjugant.checks.draws.quantities import in_parts
from conjugant.core.arrays import Array
from conjugant.core.draws import Draws
from conjugant.core.records import Mixing, number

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
    only_diverged: bool = False


def examine(draws: Draws, labels: Sequence[str], values: Array | Sequence[Array]) -> Health:
    """Judge `values`, (quantities, chain, draw), by what this kind of draws allows."""
    chains, length = draws.shape
    total = chains * length
    if not all(np.isfinite(part).all() for part in in_parts(values)):
        return Health("some draws are not finite, or are no possible values", 0)
    if total < FEWEST_EFFECTIVE or (draws.kind == "chains" and length < _SHORTEST_CHAIN):
        swapped = "; the axes must be (chain, draw)" * (chains > length)
        return Health(f"{chains} x {length} draws are too few{swapped}", 0)
    if draws.kind == "independent":
        return Health(None, total)
    if draws.kind == "particles":
        means = np.concatenate([_rank_scores(part).mean(axis=2) for part in in_parts(values)])
        return _examine_runs(means, length)

    rhats, bulk, tail = np.concatenate([_diagnostics(part) for part in in_parts(values)], axis=1)
    # A chain that never moved would count as perfectly efficient.
    frozen = np.array([np.ptp(row) == 0 for row in values])
    bulk[frozen] = tail[frozen] = 0
    mixing = tuple(
        Mixing(label, *map(number, figures))
        for label, *figures in zip(labels, rhats, bulk, tail, strict=True)
    )
    least = np.nan_to_num(np.minimum(bulk, tail))
    problem = None
    if frozen.any():
        problem = f"the chains never moved in {labels[int(frozen.argmax())]}"
    elif not rhats.max() <= _largest_rhat(chains):
        problem = f"R-hat is {rhats.max():.3f} for {labels[int(rhats.argmax())]}"
    elif least.min() < FEWEST_EFFECTIVE:
        problem = f"{labels[int(least.argmin())]} has only {least.min():.0f} effective draws"
    elif draws.divergences:
        problem = f"{draws.divergences} transition{'s' * (draws.divergences > 1)} diverged"
        return Health(problem, float(least.min()), mixing, only_diverged=True)
    return Health(problem, float(least.min()), mixing)


def _largest_rhat(chains: int) -> float:
    """Chains that have converged give about 1 + chains / ESS. The usual 1.01 is that for four."""
    return float(np.clip(1 + chains / FEWEST_EFFECTIVE, 1.01, 1.05))


@np.errstate(all="ignore")
def _diagnostics(values: Array) -> Array:
    """Rank-normalised R-hat, and the bulk and the tail ESS: (3, quantities)."""
    scores = halves(_rank_scores(values))
    # With one chain, its halves stand in for two, so that drift still shows.
    if values.shape[1] == 1:
        scores = halves(scores)
    tails = (side.astype(np.float64) for side in (scores < ndtri(0.05), scores > ndtri(0.95)))
    worst = np.fmax(rhat(scores), rhat(np.abs(scores)))
    return np.array([worst, effective_size(scores), np.minimum(*map(effective_size, tails))])


def _examine_runs(means: Array, length: int) -> Health:
    """`means` holds each run's mean score, (quantities, runs)."""
    runs = means.shape[1]
    if runs < FEWEST_RUNS:
        return Health(f"{runs} SMC runs are too few to show their own error", 0)
    variance = means.var(axis=1, ddof=1).max() / runs
    effective = float(min(1 / variance, runs * length)) if variance else 0.0
    few = f"each run is worth only {effective / runs:.0f} effective draws"
    return Health(few if effective < FEWEST_A_RUN * runs else None, effective)


@lru_cache(maxsize=1)
def _half_steps(count: int) -> Array:
    return np.asarray(ndtri((np.arange(2 * count - 1) / 2 + 5 / 8) / (count + 1 / 4)))


def _rank_scores(values: Array) -> Array:
    """Normal scores of the pooled ranks, which are free of units. Ties share their mean rank."""
    flat = values.reshape(len(values), -1)
    count = flat.shape[1]
    half_steps = _half_steps(count)
    scores = np.empty_like(flat)
    for score, row in zip(scores, flat, strict=True):
        order = np.argsort(row)
        ordered = row[order]
        starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
        ties = np.diff(starts, append=count)
        score[order] = np.repeat(half_steps[2 * starts + ties - 1], ties)
    return scores.reshape(values.shape)
