"""Weighted nodes that give a distribution's expectation of a conjugate model's log density.

Each rule is exact for a class of functions only, and is drawn at random within that class. Two
rules therefore agree on a function if it is in the class, and otherwise almost never.
"""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special, stats

from conjugant.core.arrays import Array
from conjugant.densities.distributions import Distribution, Independent, MultivariateNormal, Stacked

type Nodes = tuple[Array, Array]
"""Values, (count, entries), and their weights, which sum to one and may be negative."""

_DIRICHLET = type(stats.dirichlet([1, 1]))
_WISHART, _INVERSE_WISHART = type(stats.wishart(1, 1)), type(stats.invwishart(1, 1))
_STEPS = (0.35, 0.45)
"""In normal scores. The trapezoid rule's error for a gamma's statistics is then below rounding."""
_TAIL = 9.0
"""In normal scores: the mass beyond is 1e-19."""
_MOST_COUNTS = 1000
"""A count that ranges over more values than this is sampled."""


def cubature(
    dist: Distribution, labels: int | None, rng: np.random.Generator, *, additive: bool
) -> Nodes | None:
    """A rule for this distribution, or None if its family has none.

    Args:
        labels: how many labels each entry chooses from, if it is categorical.
        additive: the function is known to be a sum over the entries.
    """
    if (normal := mean_and_root(dist)) and not (additive and dist.entrywise):
        return sigma_points(*normal, rng)
    if isinstance(dist, Stacked):
        rows = [cubature(row, labels, rng, additive=False) for row in dist.source]
        found = [row for row in rows if row]
        return one_at_a_time(found, rng) if len(found) == len(rows) else None
    if dist.entrywise and labels:
        return _summed(dist, np.zeros(dist.shape), labels, rng)
    if isinstance(dist, Independent) and dist.discrete:
        low, high = (dist.batch().ppf(level) for level in (1e-16, 1 - 1e-15))
        count = np.max(high - low) + 1
        return _summed(dist, low, int(count), rng) if count <= _MOST_COUNTS else None
    if isinstance(dist, Independent):
        step = rng.uniform(*_STEPS)
        scores = np.arange(-_TAIL - step * rng.random(), _TAIL + step, step)
        signs = rng.choice([-1, 1], dist.shape).ravel()
        return _quantiles(dist, np.outer(scores, signs)), special.softmax(-(scores**2) / 2)
    if isinstance(dist.source, _DIRICHLET):
        return _dirichlet(dist.source.alpha, rng)
    if isinstance(dist.source, _WISHART | _INVERSE_WISHART):
        inverse = isinstance(dist.source, _INVERSE_WISHART)
        return _wishart(dist.source.df, np.atleast_2d(dist.source.scale), inverse, rng)
    return None


def even_draws(dist: Distribution, count: int, rng: np.random.Generator) -> Array:
    """Draws, (count, entries), from a Sobol sequence if the distribution has quantiles."""
    normal, size = mean_and_root(dist), int(np.prod(dist.shape))
    if not (normal or isinstance(dist, Independent)) or size > stats.qmc.Sobol.MAXDIM:
        return dist.draw(count, rng).reshape(count, size)
    scores = special.ndtri(stats.qmc.Sobol(size, bits=52, rng=rng).random(count))
    if normal:
        return np.asarray(normal[0] + scores @ normal[1].T)
    assert isinstance(dist, Independent)
    return _quantiles(dist, scores)


def mean_and_root(dist: Distribution) -> tuple[Array, Array] | None:
    """The mean and a root of the covariance, if the entries are jointly normal."""
    if isinstance(dist, MultivariateNormal):
        return dist.mean, dist.root
    if isinstance(dist, Independent) and dist.gaussian:
        return np.ravel(dist.batch().mean()), np.diag(np.ravel(dist.batch().std()))
    if isinstance(dist, Stacked):
        rows = [row for row in map(mean_and_root, dist.source) if row]
        if len(rows) == len(dist.source):
            means, roots = zip(*rows, strict=True)
            return np.concatenate(means), linalg.block_diag(*roots)
    return None


def sigma_points(mean: Array, root: Array, rng: np.random.Generator) -> Nodes:
    """A normal's rule for cubics. Its radius varies, since a line cannot be rotated."""
    size, stretch = len(mean), rng.uniform(1, 2)
    moves = np.sqrt(stretch * size) * (root @ np.linalg.qr(rng.normal(size=(size, size))).Q).T
    weights = np.r_[1 - 1 / stretch, np.full(2 * size, 1 / (2 * size * stretch))]
    return mean + np.vstack([np.zeros(size), moves, -moves]), weights


def one_at_a_time(parts: Sequence[Nodes], rng: np.random.Generator) -> Nodes:
    """The rule for a sum over independent parts, each of which moves alone from one anchor."""
    held = [values[rng.choice(len(w), p=np.abs(w) / np.abs(w).sum())] for values, w in parts]
    anchor, start = np.concatenate(held), 0
    nodes, weights = [anchor[None]], []
    for (values, own), value in zip(parts, held, strict=True):
        moved = (values != value).any(axis=1) & (own != 0)
        nodes.append(np.tile(anchor, (moved.sum(), 1)))
        nodes[-1][:, start : start + len(value)] = values[moved]
        weights.append(own[moved])
        start += len(value)
    others = np.concatenate(weights)
    return np.concatenate(nodes), np.r_[1 - others.sum(), others]


def _summed(dist: Distribution, low: Array, count: int, rng: np.random.Generator) -> Nodes:
    values = [np.asarray(low + k) for k in range(count)]
    masses = np.exp([np.ravel(dist.density_of(value)) for value in values])
    columns = np.reshape(values, (count, -1)).T
    return one_at_a_time([(v[:, None], m) for v, m in zip(columns, masses.T, strict=True)], rng)


def _quantiles(dist: Independent, scores: Array) -> Array:
    """The values at these normal scores, (count, entries). Each tail keeps its digits."""
    scores, source = scores.reshape(-1, *dist.shape), dist.source
    values = source.ppf(special.ndtr(scores))
    if hasattr(source, "isf") and not dist.discrete:
        values = np.where(scores > 0, source.isf(special.ndtr(-scores)), values)
    return np.asarray(values, dtype=float).reshape(len(scores), -1)


def _dirichlet(alpha: Array, rng: np.random.Generator) -> Nodes:
    # A concentration near zero would give nodes whose entries underflow.
    nodes = rng.dirichlet(np.maximum(alpha, 1), 8 * len(alpha))
    expected = np.r_[special.digamma(alpha) - special.digamma(alpha.sum()), alpha / alpha.sum()]
    return nodes, _matching(np.c_[np.log(nodes), nodes][:, :-1], expected[:-1])


def _wishart(df: float, scale: Array, inverse: bool, rng: np.random.Generator) -> Nodes:
    """Matches the means of the matrix, of its log determinant and of its inverse, if it has one."""
    size, lower = len(scale), np.tril_indices(len(scale))
    count = 3 * (2 * len(lower[0]) + 2)
    # A standard Wishart, with enough degrees of freedom to be well conditioned.
    white = stats.wishart(max(df, size + 3), np.eye(size)).rvs(count, rng).reshape(-1, size, size)
    log_det = special.digamma((df - np.arange(size)) / 2).sum() + size * np.log(2)
    statistics = np.c_[np.linalg.slogdet(white)[1], white[:, *lower]]
    expected = np.r_[log_det, df * np.eye(size)[lower]]
    if df > size + 1:
        statistics = np.c_[statistics, np.linalg.inv(white)[:, *lower]]
        expected = np.r_[expected, np.eye(size)[lower] / (df - size - 1)]
    root = np.linalg.cholesky(scale)
    nodes = root @ (np.linalg.inv(white) if inverse else white) @ root.T
    return ((nodes + nodes.mT) / 2).reshape(count, -1), _matching(statistics, expected)


def _matching(statistics: Array, expected: Array) -> Array:
    """The least weights that give these statistics, (nodes, count), their expected values."""
    centred = (statistics - expected) / statistics.std(axis=0)
    system = np.c_[np.ones(len(centred)), centred].T
    return np.asarray(np.linalg.lstsq(system, np.eye(len(system))[0])[0])
