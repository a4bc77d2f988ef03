"""Exact densities and contours, for drawing over the draws."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from contourpy import contour_generator
from scipy.stats import Covariance, multivariate_normal, rankdata

from conjugant.core.arrays import EPS, Array, Points
from conjugant.core.draws import Draws
from conjugant.core.errors import FAILURES, NoClosedFormError
from conjugant.core.optimise import evenly_spaced
from conjugant.core.plot_data import Entry, Marginal, Pair, PlotData
from conjugant.densities.batching import distributions_at, draw_factor, each_point
from conjugant.densities.distributions import Independent, MultivariateNormal
from conjugant.densities.factors import Density, Factor
from conjugant.densities.fit import Joint

_GRID = 121
_MOST_PAIRS = 3
"""A row of panels on a page."""
RANKED = 1000
"""Draws from which pairs are chosen: they show a correlation that is off by 0.1."""
_AT_ONCE = 50
"""So many entries' densities, over the grid and the parents' draws, take 10 MB."""
_MIXED = 200
"""Draws of its parents that a conditional density is averaged over, for a smooth curve."""
_CONTOURS = [0.5, 0.9, 0.99]
_REFERENCE_DRAWS = 4000


def marginal_curves(entries: Sequence[Entry], exact: Any) -> list[Marginal]:
    """`exact` is a continuous SciPy-style batch with one member for each entry."""
    batch = np.shape(exact.mean())
    ends = np.array([0.002, 0.998]).reshape(-1, *(1,) * len(batch)) + np.zeros(batch)
    low, high = exact.ppf(ends)
    grid = np.linspace(low, high, _GRID)
    density = np.nan_to_num(exact.pdf(grid), posinf=0)
    columns = zip(entries, grid.reshape(_GRID, -1).T, density.reshape(_GRID, -1).T, strict=True)
    return [Marginal(entry, x.tolist(), y.tolist()) for entry, x, y in columns]


def pair_contours(x: Entry, y: Entry, exact: Any, rng: np.random.Generator) -> Pair | None:
    """Highest-density contours of a two-dimensional distribution, or None if it is degenerate."""
    sample = exact.rvs(_REFERENCE_DRAWS, rng)
    heights = np.quantile(exact.logpdf(sample), 1 - np.array(_CONTOURS))
    # A grid sheared along the draws resolves even a correlation of 0.999999.
    centre = np.median(sample, axis=0)
    first, second = (sample - centre).T
    slope = np.median(second / first)
    reach = 1.5 * np.quantile(np.abs([first, second - slope * first]), 0.997, axis=1)
    u, v = np.meshgrid(*(np.linspace(-far, far, 71) for far in reach))
    grid = centre + np.stack([u, v + slope * u], axis=-1)
    density = exact.logpdf(grid.reshape(-1, 2)).reshape(u.shape)
    if not (np.isfinite(heights).all() and reach.all()):
        return None
    return contour_lines(x, y, grid, density, dict(zip(_CONTOURS, heights, strict=True)))


def contour_lines(
    x: Entry, y: Entry, grid: Array, density: Array, heights: Mapping[float, float]
) -> Pair:
    """`heights` is the level of `density` for each probability, and `grid` is (rows, rows, 2)."""
    contours = contour_generator(grid[..., 0], grid[..., 1], np.ma.masked_invalid(density))
    lines: list[tuple[float, Array]] = [
        (probability, np.asarray(line))
        for probability, height in heights.items()
        for line in contours.lines(height)
    ]
    xs, ys = ([line[:, axis].tolist() for _, line in lines] for axis in (0, 1))
    return Pair(x, y, [probability for probability, _ in lines], xs, ys)


def curves(claim: Density, rng: np.random.Generator, draws: Draws) -> PlotData:
    """The claim's density of each entry, and of pairs of a fit's weights or a normal's entries."""
    if not isinstance(joint := claim.factors[0].source, Joint):
        entries = tuple(entry for factor in claim.factors for entry in factor.entries)
        if not claim.drawable:
            return PlotData(entries)
        return PlotData(
            entries, tuple(_averaged(claim, draws, rng)), _normal_pairs(claim, draws, rng)
        )
    parts = [(entries, exact) for entries, _, exact in joint.marginals(draws.values)]
    weights = joint.source.rvs(RANKED, rng)[joint.block.names[0]]
    return PlotData(
        tuple(entry for entries, _ in parts for entry in entries),
        tuple(curve for part in parts for curve in marginal_curves(*part)),
        worst_pairs(parts[0][0], draws, weights, joint.source.pair, rng),
    )


def worst_pairs(
    entries: Sequence[Entry],
    draws: Draws,
    exact: Array,
    pair: Callable[[int, int], Any],
    rng: np.random.Generator,
) -> tuple[Pair, ...]:
    """The contours of the pairs whose rank correlation differs most from that of `exact` draws."""
    if len(entries) < 2:
        return ()
    points: Any = draws.points
    rows = evenly_spaced(range(math.prod(draws.shape)), len(exact))
    drawn = np.column_stack([points[e.variable][:, *e.index][rows] for e in entries])
    first, second = np.triu_indices(len(entries), 1)
    # On Fisher's scale, chance moves every correlation about equally.
    theirs, right = (
        np.arctanh(np.corrcoef(rankdata(values, axis=0).T)[first, second] * (1 - EPS))
        for values in (drawn, exact.reshape(len(exact), -1))
    )
    pairs = []
    for k in np.sort(np.argsort(-np.abs(theirs - right))[:_MOST_PAIRS]):
        i, j = int(first[k]), int(second[k])
        # Two latent values at the same input have no joint density, and some pairs no exact one.
        with suppress(*FAILURES, NoClosedFormError):
            pairs.append(pair_contours(entries[i], entries[j], pair(i, j), rng))
    return tuple(replace(each, among=len(first)) for each in pairs if each)


def _normal_pairs(claim: Density, draws: Draws, rng: np.random.Generator) -> tuple[Pair, ...]:
    """Of the first factor that is a multivariate normal without parents."""
    for factor in claim.factors:
        if not factor.parents and isinstance(dist := factor.distribution({}), MultivariateNormal):

            def pair(*both: int, dist: MultivariateNormal = dist) -> Any:
                root = np.linalg.qr(dist.root[list(both)].T, mode="r").T
                covariance = Covariance.from_cholesky(root * np.sign(np.diag(root)))
                return multivariate_normal(dist.mean[list(both)], covariance)

            return worst_pairs(factor.entries, draws, dist.draw(RANKED, rng), pair, rng)
    return ()


def _averaged(claim: Density, draws: Draws, rng: np.random.Generator) -> list[Marginal]:
    """The claim's density of each entry. With parents, its average over draws of them."""
    picks = rng.integers(math.prod(draws.shape), size=_MIXED)
    columns = {name: values[picks] for name, values in draws.points.items()}
    found: list[Marginal] = []
    with suppress(*FAILURES):
        for factor in claim.factors:
            found += _factor_marginals(factor, columns)
            columns |= {} if claim.given else draw_factor(factor, columns, _MIXED, rng)
    return found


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
    grid = np.rint(np.linspace(low, high, _GRID)) if discrete else np.linspace(low, high, _GRID)
    pieces = np.array_split(grid, min(_GRID, len(factor.entries) // _AT_ONCE + 1))
    density = np.concatenate(
        [np.mean([b.pdf(piece[:, None]).mean(axis=1) for b in batches], axis=0) for piece in pieces]
    )
    found = []
    by_entry = (
        array.reshape(len(grid), -1).T for array in (grid, np.nan_to_num(density, posinf=0))
    )
    for entry, x, y in zip(factor.entries, *by_entry, strict=True):
        x, first = np.unique(x, return_index=True)
        found.append(Marginal(entry, x.tolist(), y[first].tolist(), discrete))
    return found
