"""The integral of a density whose log is quadratic, which its values at a few points fix."""

from functools import cache
from typing import NamedTuple

import numpy as np

from conjugant.core.arrays import EPS, Array, Points
from conjugant.core.optimise import Mask
from conjugant.integration.block import Block, Estimate, length, taken

MOST_COORDINATES = 200
"""A fit takes half the square of this many evaluations."""
_ROUNDS = 6
"""Each rescales an axis by up to `_STRETCH`, so these cross any units that doubles can resolve."""
_STRETCH = 1e4
_WHITE = 4.0
"""A fit is kept if its steps were within this factor of one sd, and as many sds from the peak."""
_RADII = (0.5, 1.0, 1.0, 2.0, 4.0, 10.0)
"""In sds an entry: where the fit is tested. A logistic block looks Gaussian near its peak."""
_ROOM = 8
"""The misfit at a few points only samples the rounding, which may be some times larger."""
_NOT_GAUSSIAN = 1e-3
"""An error beyond this is no longer bounded by the misfit."""


class Gaussian(NamedTuple):
    """For each point, a normal distribution `centre + axes @ z`, and the integral's log."""

    centre: Array
    axes: Array
    integral: Estimate


def integrate_gaussian(block: Block, points: Points) -> Estimate:
    return fit_gaussian(block, points).integral


def fit_gaussian(block: Block, points: Points) -> Gaussian:
    """Fit, centre and whiten until that changes little, since only then is rounding small."""
    count, size = length(points), len(block.centre)
    centre, axes = block.start(count)
    value, error, rows = np.full(count, np.nan), np.zeros(count), np.arange(count)
    for _ in range(_ROUNDS):
        z = _probes(block, centre[rows], axes[rows])
        fit = quadratic(block, taken(points, rows), centre[rows], axes[rows], z)
        step, root = fit.newton()
        rise = (fit.slope * step).sum(axis=1) / 2
        centre[rows] += np.matvec(axes[rows], step)
        axes[rows] = axes[rows] @ root

        bends = ((z @ fit.precision) * z).sum(axis=-1)
        expected = fit.height[:, None] + np.matvec(z, fit.slope) - bends / 2
        misfit = (np.abs(fit.probed - expected) / (1 + np.abs(bends))).max(axis=1)
        roots = np.linalg.eigvalsh(fit.precision)
        white = (roots[:, 0] > _WHITE**-2) & (roots[:, -1] < _WHITE**2) & (rise < size * _WHITE**2)
        volume = np.linalg.slogdet(axes[rows])[1] + size * np.log(2 * np.pi) / 2
        error[rows] = _ROOM * size * (misfit + EPS * np.abs(fit.height)) * (1 + rise / size)
        value[rows] = np.where(
            white & (error[rows] < _NOT_GAUSSIAN), fit.height + rise + volume, np.nan
        )
        value[rows[(fit.probed == -np.inf).all(axis=1) & (fit.height == -np.inf)]] = -np.inf
        if not len(rows := rows[fit.finite & ~white]):
            break
    return Gaussian(centre, axes, Estimate(value, np.where(np.isfinite(value), error, 0)))


class Quadratic(NamedTuple):
    """For each point, the log density's value, slope and minus its curvature along some axes."""

    height: Array
    slope: Array
    precision: Array
    finite: Mask
    probed: Array

    def newton(self) -> tuple[Array, Array]:
        """The step to the peak, and the change of axes that makes the curvature the identity."""
        widths = _widths(np.einsum("...kk->...k", self.precision))
        roots, vectors = np.linalg.eigh(self.precision * widths[:, None] * widths[..., None])
        root = widths[..., None] * (vectors * _widths(roots)[:, None]) @ vectors.mT
        return np.matvec(root, np.vecmat(self.slope, root)), root


def quadratic(block: Block, points: Points, centre: Array, axes: Array, probes: Array) -> Quadratic:
    """From steps of one along the axes. The density is also found at the steps `probes`."""
    count, size = centre.shape
    stencil, (i, j) = _stencil(size), np.triu_indices(size, 1)
    z = np.concatenate([np.broadcast_to(stencil, (count, *stencil.shape)), probes], axis=1)
    heights = block.at_coordinates(points, centre[:, None] + z @ axes.mT).value
    finite = np.isfinite(heights[:, : len(stencil)]).all(axis=1)
    rises = np.where(finite[:, None], heights[:, 1 : len(stencil)] - heights[:, :1], 0)
    up, down, both = np.split(rises, [size, 2 * size], axis=1)
    precision = -(up + down)[:, None] * np.eye(size)
    precision[:, i, j] = precision[:, j, i] = up[:, i] + up[:, j] - both
    return Quadratic(heights[:, 0], (up - down) / 2, precision, finite, heights[:, len(stencil) :])


def _probes(block: Block, centre: Array, axes: Array) -> Array:
    """Steps into the tails, and to where a second peak or a wall would show."""
    count, size = centre.shape
    near = np.random.default_rng(0).normal(size=(len(_RADII), size)) * np.array(_RADII)[:, None]
    near = np.concatenate([near, -near[-1:]])
    marks = np.broadcast_to(block.landmarks, (count, *block.landmarks.shape))
    far = np.concatenate([marks, -centre[:, None]], axis=1) - centre[:, None]
    far = far @ np.linalg.pinv(np.nan_to_num(axes), rtol=0).mT
    return np.concatenate([np.broadcast_to(near, (count, *near.shape)), far], axis=1)


@cache
def _stencil(size: int) -> Array:
    eye, (i, j) = np.eye(size), np.triu_indices(size, 1)
    return np.concatenate([np.zeros((1, size)), eye, -eye, eye[i] + eye[j]])


def _widths(curvatures: Array) -> Array:
    return np.asarray(np.abs(curvatures).clip(_STRETCH**-4, _STRETCH**4) ** -0.5).clip(max=_STRETCH)
