"""Draws set against a claim. Each factor is judged given the drawn values of its parents."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.quantities import (
    Quantities,
    against_distribution,
    against_sample,
    already_scored,
    joined,
)
from conjugant.core.arrays import Array
from conjugant.core.draws import Draws
from conjugant.core.errors import FAILURES
from conjugant.densities.batching import distributions_at, each_point
from conjugant.densities.distributions import Distribution, Independent, MultivariateNormal
from conjugant.densities.factors import Density, Factor, listed
from conjugant.densities.fit import Joint

_REFERENCE = 40_000
"""Exact draws that stand in for a missing CDF: twice a default run, so they add little error."""
_CERTAIN = 0.05
"""A value of probability near one has scores, with ties broken at random, of sd this near 1."""
_IMPOSSIBLE = 8.0
"""The score of a draw at which the claim cannot even be formed."""
_MOST_CROSSED = 16
"""Beyond this many entries, every pair would cost more than the rest of the checks."""
TOGETHER = ", taken together"


@dataclass(frozen=True, eq=False)
class Scored:
    """`independent` are scores, (chain, draw, entries), that are independent if all is right."""

    groups: list[Quantities]
    independent: Array | None = None


def observe(claim: Density, rng: np.random.Generator, draws: Draws) -> Observation:
    """Set a run against a claimed posterior: each entry alone, and then all together."""
    if isinstance(joint := claim.factors[0].source, Joint):
        return _observe_joint(joint, draws)
    entries = [entry.label for factor in claim.factors for entry in factor.entries]
    values = [f.get(draws.values, draws.shape).reshape(*draws.shape, -1) for f in claim.factors]
    scored = [(factor, score_factor(factor, draws, rng)) for factor in claim.factors]
    apart = [(f, s.independent) for f, s in scored if s.independent is not None]
    labels = [f"whitened {entry.label}" for factor, _ in apart for entry in factor.entries]
    white = [already_scored(labels, joined([s for _, s in apart]))] if apart else []
    # Draws that were scored as they are have been laid out by entry already.
    by_entry = [
        np.moveaxis(each.groups[0].values, 0, -1) if not factor.parents else value
        for (factor, each), value in zip(scored, values, strict=True)
    ]
    monitored = already_scored(entries, joined(by_entry))
    # An entry that never moves is no sign of a stuck chain if it is all but certain.
    if (certain := np.ptp(monitored.values, axis=(1, 2)) == 0).any():
        scores = joined([each.groups[0].scores for _, each in scored], axis=0)
        certain[certain] = np.abs(scores[certain].std(axis=(1, 2)) - 1) < _CERTAIN
        kept = np.where(certain[:, None, None], scores, monitored.values)
        monitored = already_scored(entries, np.moveaxis(kept, 0, -1))
    groups = [group for _, each in scored for group in each.groups]
    return Observation(draws, groups, white, monitored=[monitored])


def _observe_joint(joint: Joint, draws: Draws) -> Observation:
    groups = [
        against_distribution([entry.label for entry in entries], values, exact)
        for entries, values, exact in joint.marginals(draws.values)
    ]
    if not joint.possible(draws.points):
        return Observation(
            draws, [replace(group, values=group.values * np.nan) for group in groups]
        )
    scores = _bounded(joint.source.scores(draws.points)).reshape(*draws.shape, -1)
    labels = [f"whitened coordinate {j + 1}" for j in range(scores.shape[2])]
    return Observation(draws, groups, [already_scored(labels, scores)], monitored=groups)


def score_factor(factor: Factor, draws: Draws, rng: np.random.Generator) -> Scored:
    """The draws of one factor's variables, each given the same draw of its parents."""
    labels = [entry.label for entry in factor.entries]
    values = factor.get(draws.values, draws.shape)
    if not factor.parents:
        return score_distribution(factor.distribution({}), labels, values, rng)
    points = each_point(draws.points)
    values = values.reshape(len(points), *factor.shape)
    scores = np.full((2, len(points), len(labels)), _IMPOSSIBLE)
    independent = True
    for rows, dist in distributions_at(factor, points):
        flat = values[rows].reshape(-1, len(labels))
        with suppress(*FAILURES):
            scores[:, rows] = dist.scores(values[rows], rng).reshape(flat.shape)
        if isinstance(dist, MultivariateNormal):
            scores[1, rows] = dist.whiten(flat)
        independent &= isinstance(dist, MultivariateNormal | Independent)
    alone, white = _bounded(scores).reshape(2, *draws.shape, -1)
    given = [f"{label} given {listed(factor.parents)}" for label in labels]
    return Scored([already_scored(given, alone)], white if independent else None)


def score_distribution(
    dist: Distribution, labels: Sequence[str], values: Array, rng: np.random.Generator
) -> Scored:
    """`values` is (chain, draw, *dist.shape)."""
    flat = values.reshape(*values.shape[:2], -1)
    if isinstance(dist, MultivariateNormal):
        white = dist.whiten(flat.reshape(-1, len(labels))).reshape(flat.shape)
        return Scored([against_distribution(labels, values, dist.batch())], _bounded(white))
    if isinstance(dist, Independent) and not dist.discrete:
        group = against_distribution(labels, values, dist.batch())
        return Scored([group], np.moveaxis(group.scores, 0, -1))
    if isinstance(dist, Independent):
        scores = _bounded(dist.scores(values, rng)).reshape(flat.shape)
        batch = dist.batch()
        group = replace(
            already_scored(labels, scores),
            values=np.moveaxis(flat, -1, 0),
            mean=np.ravel(batch.mean()),
            sd=np.ravel(batch.std()),
            quantiles=np.full((3, len(labels)), np.nan),
        )
        return Scored([group], scores)
    reference = dist.draw(_REFERENCE, rng).reshape(_REFERENCE, -1)
    groups = [against_sample(labels, flat, reference, rng)]
    if len(labels) > 1 and not dist.entrywise and not np.array_equal(reference, np.rint(reference)):
        # Sums and differences show a wrong dependence, which marginals cannot.
        scale = np.ptp(np.quantile(reference, [0.25, 0.75], axis=0), axis=0)
        unit = np.diag(1 / np.where(scale > 0, scale, 1))
        pairs = _pairs(len(labels))
        mixing = np.column_stack([unit[j] + s * unit[i] for s in (0.7, -0.7) for i, j in pairs])
        names = [f"{labels[j]} {sign} {labels[i]}{TOGETHER}" for sign in "+-" for i, j in pairs]
        groups.append(against_sample(names, flat @ mixing, reference @ mixing, rng))
    return Scored(groups)


def dependence(factor: Factor, white: Array) -> Quantities:
    """Mixtures of scores, (chain, draw, entries), that are N(0, 1) if those are independent."""
    labels = [entry.label for entry in factor.entries]
    first, second = np.transpose(_pairs(len(labels)))
    pairs = [f"{labels[i]} and {labels[j]}" for i, j in zip(first, second, strict=True)]
    sums, differences = (white[..., second] + sign * white[..., first] for sign in (1, -1))
    total = white.sum(axis=-1, keepdims=True) / np.sqrt(len(labels))
    mixed = np.concatenate([white[..., 1:], sums / np.sqrt(2), differences / np.sqrt(2), total], -1)
    names = [f"{label} and the entries before it" for label in labels[1:]]
    names += [f"{sign} {pair}" for sign in ("the sum of", "the difference of") for pair in pairs]
    return already_scored([name + TOGETHER for name in (*names, f"all of {factor.label}")], mixed)


def _pairs(count: int) -> list[tuple[int, int]]:
    """Every pair of a few entries, and the neighbours among many."""
    entries = range(count)
    return list(combinations(entries, 2) if count <= _MOST_CROSSED else pairwise(entries))


def _bounded(scores: Array) -> Array:
    bounded = np.fmin(scores, _IMPOSSIBLE)  # NaN too.
    return np.asarray(np.maximum(bounded, -_IMPOSSIBLE, out=bounded))
