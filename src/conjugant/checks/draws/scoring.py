"""Draws set against a claim. Each factor is judged given the drawn values of its parents."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from conjugant.checks.curves import marginal_curves
from conjugant.checks.draws.quantities import (
    Quantities,
    against_distribution,
    against_sample,
    already_scored,
)
from conjugant.core.arrays import Array, Points
from conjugant.core.draws import Draws
from conjugant.core.errors import FAILURES
from conjugant.core.plot_data import Marginal
from conjugant.densities.batching import distributions_at, draw_factor, each_point
from conjugant.densities.distributions import Distribution, Independent, MultivariateNormal
from conjugant.densities.factors import Density, Factor, listed

_REFERENCE = 40_000
_IMPOSSIBLE = 8.0
"""The score of a draw at which the claim cannot even be formed."""
_MIXED = 200
_MOST_CROSSED = 16
MOST_PANELS = 12
TOGETHER = ", taken together"


@dataclass(frozen=True, eq=False)
class Scored:
    """`independent` are scores, (chain, draw, entries), that are independent if all is right."""

    groups: list[Quantities]
    independent: Array | None = None


def score_factor(factor: Factor, draws: Draws, rng: np.random.Generator) -> Scored:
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
    return np.clip(np.nan_to_num(scores, nan=_IMPOSSIBLE), -_IMPOSSIBLE, _IMPOSSIBLE)


def marginals(claim: Density, draws: Draws, rng: np.random.Generator) -> list[Marginal]:
    """The claim's density of each entry. With parents, its average over draws of them."""
    picks = rng.integers(math.prod(draws.shape), size=_MIXED)
    columns = {name: values[picks] for name, values in draws.points.items()}
    curves: list[Marginal] = []
    with suppress(*FAILURES):
        for factor in claim.factors:
            if len(curves) < MOST_PANELS:
                curves += _factor_marginals(factor, columns)
                columns |= {} if claim.given else draw_factor(factor, columns, _MIXED, rng)
    return curves[:MOST_PANELS]


def _factor_marginals(factor: Factor, columns: Points) -> list[Marginal]:
    dists = (
        [dist for _, dist in distributions_at(factor, each_point(columns))]
        if factor.parents
        else [factor.distribution({})]
    )
    batches = [dist.batch() for dist in dists if isinstance(dist, Independent | MultivariateNormal)]
    if not batches or len(batches) < len(dists):
        return []
    discrete = isinstance(dists[0], Independent) and dists[0].discrete
    if not factor.parents and not discrete:
        return marginal_curves(factor.entries, batches[0])
    low, high = (
        np.median(np.reshape([batch.ppf(p) for batch in batches[:20]], (-1, *factor.shape)), axis=0)
        for p in (1e-4, 1 - 1e-4)
    )
    grid = np.rint(np.linspace(low, high, 121)) if discrete else np.linspace(low, high, 121)
    density = np.mean([batch.pdf(grid[:, None]).mean(axis=1) for batch in batches], axis=0)
    curves = []
    by_entry = (
        array.reshape(len(grid), -1).T for array in (grid, np.nan_to_num(density, posinf=0))
    )
    for entry, x, y in zip(factor.entries, *by_entry, strict=True):
        x, first = np.unique(x, return_index=True)
        curves.append(Marginal(entry, x.tolist(), y[first].tolist(), discrete))
    return curves
