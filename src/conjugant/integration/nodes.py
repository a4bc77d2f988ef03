"""Integrals with no closed form: quadrature in one or two dimensions, else importance sampling.

Both place a fixed set of weighted nodes over each point's own peak.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from scipy.special import logsumexp, ndtri, stdtrit

from conjugant.core.arrays import Array, Points
from conjugant.core.optimise import Mask
from conjugant.integration.block import Block, Estimate, Integrand, length, taken
from conjugant.integration.gaussian import quadratic

MOST_SAMPLED = 30
"""With more coordinates, a Student's weights are too uneven for any posterior but a Gaussian."""
_GRIDS = {1: (0.08, 90), 2: (0.125, 42)}
"""The step in t, and the steps to each side: 2 sinh(t) then reaches 1,300 sds, or 190."""
_RUNS, _POINTS, _DOF = 16, 512, 4
"""Independent runs of Sobol points, whose spread gives the error, from a Student of heavy tails."""
_CHANCE = 5e-5
"""How often an error may pass its bound: half the promised rate of false disagreement."""
_LEAST_EFFICIENCY = 0.05
"""With weights more uneven than this, their spread says little about the error."""
_ROUNDS, _NEWTON_ROUNDS = 10, 25
"""Of placing the nodes by their own moments, and of finding a peak for the first placing."""
_FINER = 8
"""A last grid in one dimension, for a density with a kink or a sharp feature."""
_MORE, _NEAR = 4, (0.008, 0.02)
"""Times as many Sobol points, for an error so near the 0.01 that a verdict needs."""
_EXACT = 1e-9
"""An error that no better placing would improve on."""
_BULK = 8.0
"""In logs below the peak. Nodes lower than this do not place the next, so heavy tails do not."""
_SECOND_PEAK, _VALLEY = 15.0, 3.0
"""A landmark within the first of the top, and the second above its nearest node, was missed."""


class Nodes(NamedTuple):
    """A rule of integration for a density of unit width.

    Attributes:
        z: (nodes, size).
        error: from each node's share of each integral, and which are unknown, to the error.
    """

    z: Array
    log_weights: Array
    error: Callable[[Array, Array], Array]


def is_sampled(size: int) -> bool:
    return size not in _GRIDS


def by_nodes(block: Block, rng: np.random.Generator) -> Integrand:
    """The rule for any continuous block. All points share its nodes, so their errors are alike."""
    size = len(block.centre)
    rule = cache(partial(_sobol, size, rng)) if is_sampled(size) else partial(_grid, size)
    return partial(_integrate, block, rule(1), rule)


def _integrate(
    block: Block, nodes: Nodes, finer: Callable[[int], Nodes], points: Points
) -> Estimate:
    count, size = length(points), len(block.centre)
    centre, axes = _peaks(block, points) if is_sampled(size) else block.start(count)
    value, own, inherited = np.full(count, np.nan), np.zeros(count), np.zeros(count)

    def integrate(rows: NDArray[np.intp], nodes: Nodes) -> tuple[Array, Array]:
        """Sets these rows' integrals, and returns each node's log density and share."""
        part, free = taken(points, rows), centre[rows, None] + nodes.z @ axes[rows].mT
        heights, errors = block.at_coordinates(part, free)
        unknown = np.isnan(heights) | (heights == np.inf)
        heights = np.where(unknown, -np.inf, heights)
        total = logsumexp(heights + nodes.log_weights, axis=1)
        shares = np.nan_to_num(np.exp(heights + nodes.log_weights - total[:, None]))
        missed = _misses_a_peak(block, part, nodes, heights, centre[rows], axes[rows])
        missed |= _cut_by_overflow(block, part, nodes, heights, free)
        own[rows] = np.where(missed, np.inf, nodes.error(shares, unknown))
        inherited[rows] = (shares * errors).sum(axis=1)
        total[(total == -np.inf) & unknown.any(axis=1)] = np.nan
        value[rows] = total + np.linalg.slogdet(axes[rows])[1]
        return heights, shares

    def improvable(rows: NDArray[np.intp]) -> Mask:
        return np.asarray(np.isfinite(value[rows]) & (own[rows] > _EXACT + inherited[rows]))

    rows = np.arange(count)
    for _ in range(_ROUNDS // 3 if is_sampled(size) else _ROUNDS):
        shift, root = _moments(nodes, *integrate(rows, nodes))
        centre[rows] += np.matvec(axes[rows], shift)
        axes[rows] = axes[rows] @ root
        stretch = np.abs(np.log(np.linalg.svdvals(root))).max(axis=1)
        moved = (np.abs(shift).max(axis=1) > 0.5) | (stretch > 0.4)
        if not len(rows := rows[moved & improvable(rows)]):
            break
    if size == 1 and len(rows := np.flatnonzero(improvable(np.arange(count)))):
        integrate(rows, finer(_FINER))
    if is_sampled(size) and len(rows := np.flatnonzero((_NEAR[0] < own) & (own < _NEAR[1]))):
        integrate(rows, finer(_MORE))
    error = own + inherited
    value[np.isfinite(value) & ~np.isfinite(error)] = np.nan
    return Estimate(value, np.where(np.isfinite(value), error, 0))


def _moments(nodes: Nodes, heights: Array, shares: Array) -> tuple[Array, Array]:
    """The mean in z, and a root of the covariance, which is no finer than the nodes resolve."""
    size = nodes.z.shape[1]
    depth = heights.max(axis=1, keepdims=True) - heights
    weights = np.where(depth < _BULK + size, shares, 0) + np.finfo(float).tiny
    weights /= weights.sum(axis=1, keepdims=True)
    mean = weights @ nodes.z
    offsets = nodes.z - mean[:, None]
    if is_sampled(size):
        floor = size * (weights**2).sum(axis=1, keepdims=True) * np.ones(size)
    else:
        floor = (_GRIDS[size][0] / 4) ** 2 * (4 + mean**2)
    covariance = (offsets * weights[..., None]).mT @ offsets + floor[:, None] * np.eye(size)
    return mean, np.linalg.cholesky(covariance)


def _misses_a_peak(
    block: Block, points: Points, nodes: Nodes, heights: Array, centre: Array, axes: Array
) -> Mask:
    """A second peak far from the first leaves no mark on the nodes, so it is looked for."""
    marks = np.broadcast_to(block.landmarks, (len(centre), *block.landmarks.shape))
    marks = np.concatenate([marks, -centre[:, None]], axis=1)
    seen = block.at_coordinates(points, marks).value
    z = (marks - centre[:, None]) @ np.linalg.pinv(axes, rtol=0).mT
    far = (z**2).sum(axis=-1) > 4 * (z.shape[-1] + 4)
    high = seen > heights.max(axis=1, keepdims=True) - _SECOND_PEAK
    missed = np.zeros(len(centre), dtype=bool)
    for row, k in np.argwhere(far & high):
        missed[row] |= seen[row, k] > heights[row, _nearest(nodes.z, z[row, k])] + _VALLEY
    return missed


def _cut_by_overflow(
    block: Block, points: Points, nodes: Nodes, heights: Array, free: Array
) -> Mask:
    """Where a link rounds to one the integrand is zero, and the mass beyond is lost unseen."""
    cut = np.zeros(len(heights), dtype=bool)
    for row in np.flatnonzero((zero := heights == -np.inf).any(axis=1) & ~zero.all(axis=1)):
        top = heights[row].argmax()
        beyond = _nearest(nodes.z, nodes.z[top], zero[row])
        inside = _nearest(nodes.z, nodes.z[beyond], ~zero[row])
        if heights[row, inside] > heights[row, top] - _SECOND_PEAK:
            pair = taken(points, np.array([row, row]))
            pair |= block.model.place(pair, block.names, free[row, [inside, beyond]])[0]
            before, after = (
                block.model.overflows({n: v[k] for n, v in pair.items()}) for k in (0, 1)
            )
            cut[row] = after > before or after == np.inf
    return cut


def _nearest(z: Array, to: Array, among: Mask | bool = True) -> int:
    return int(np.where(among, ((z - to) ** 2).sum(axis=1), np.inf).argmin())


def _peaks(block: Block, points: Points) -> tuple[Array, Array]:
    """Near each point's peak, by Newton's method with a line search, and the axes there."""
    centre, axes = block.start(length(points))
    rows, lengths = np.arange(len(centre)), np.append(0.5 ** np.arange(10), 0)
    for _ in range(_NEWTON_ROUNDS):
        part, half = taken(points, rows), axes[rows] / 2
        fit = quadratic(block, part, centre[rows], half, np.empty((len(rows), 0, half.shape[1])))
        step, root = fit.newton()
        tried = centre[rows, None] + lengths[:, None] * np.matvec(half, step)[:, None]
        heights = np.nan_to_num(block.at_coordinates(part, tried).value, nan=-np.inf)
        centre[rows] = tried[np.arange(len(rows)), heights.argmax(axis=1)]
        # Where the curvature is far from constant, whole changes of the axes swing to and fro.
        sizes, vectors = np.linalg.eigh(root @ root.mT / 4)
        scales = np.where(fit.finite[:, None], sizes.clip(1e-4, 1e2) ** 0.35, 0.25)
        axes[rows] = axes[rows] @ (vectors * scales[:, None])
        moving = (heights.max(axis=1) > fit.height + 0.1) | (np.abs(np.log(scales)) > 0.1).any(1)
        if not len(rows := rows[moving & np.isfinite(fit.height)]):
            break
    return centre, axes


@cache
def _grid(size: int, finer: int) -> Nodes:
    """The trapezoid rule after z = 2 sinh(t), which converges geometrically whatever the tails."""
    step, side = _GRIDS[size][0] / finer, _GRIDS[size][1] * finer
    index = np.indices((2 * side + 1,) * size).reshape(size, -1).T - side
    weights = np.log(2 * step * np.cosh(step * index)).sum(axis=1)

    def error(shares: Array, unknown: Array) -> Array:
        # Fourier coefficients: what the rule would be off by, with steps 2, 3 and 6 times as long.
        two, three, six = (np.abs(shares @ np.exp(2j * np.pi * index / k)) for k in (2, 3, 6))
        # The second and third have no phase to vanish by, and their ratio is the rate of decay.
        coarse = (two + three * np.fmin(three / six, 1)).sum(axis=1)
        lost = unknown.reshape(-1, *(2 * side + 1,) * size)
        beside = np.any([np.roll(lost, k, a) for k in (1, -1) for a in range(1, size + 1)], axis=0)
        ends = beside.reshape(shares.shape) | (np.abs(index) == side).any(axis=1)
        return np.asarray(4 * (coarse + (shares * ends).sum(axis=1) / step))

    return Nodes(2 * np.sinh(step * index), weights, error)


def _sobol(size: int, rng: np.random.Generator, finer: int) -> Nodes:
    runs = [
        stats.qmc.Sobol(size + 1, bits=52, rng=rng).random(finer * _POINTS) for _ in range(_RUNS)
    ]
    unit = np.concatenate(runs)
    z = ndtri(unit[:, 1:]) * np.sqrt(_DOF / stats.chi2.ppf(unit[:, :1], _DOF))
    weights = -stats.multivariate_t(np.zeros(size), df=_DOF).logpdf(z) - np.log(len(z))

    def error(shares: Array, unknown: Array) -> Array:
        spread = shares.reshape(len(shares), _RUNS, -1).sum(axis=-1).std(axis=1, ddof=1)
        bound = -stdtrit(_RUNS - 1, _CHANCE / 2) * spread * np.sqrt(_RUNS) + unknown.mean(axis=1)
        return np.where(len(z) * (shares**2).sum(axis=1) < 1 / _LEAST_EFFICIENCY, bound, np.inf)

    return Nodes(z, weights, error)
