"""Newton's method on a log density, in coordinates that it whitens as it goes.

Each round measures the curvature in the last round's coordinates and folds its inverse root into
them. Repeating that copes with a condition number whose square overflows double precision.
"""

from typing import NamedTuple

import numpy as np

from conjugant.core.arrays import EPS, Array
from conjugant.core.base import Gradient

MOST_DENSE = 1000
"""Past this size a round's eigenvectors take seconds, and each axis is only rescaled."""
_PROBES = 4
"""Random directions that tell a diagonal curvature from one that is not."""
_FEWEST_PROBED = 32
"""Below this size the whole curvature costs little more than probing it."""
_STRETCH = 1e4
"""The most that a round rescales an axis: far from a peak the curvature can be anything."""
_ROUNDS = 100
"""NIST's ill-conditioned regressions take about 20 rounds, and units of 1e-18 up to 50."""
_STALLS = 25
"""Rounds without a gain, enough to rescale by 1e100, after which there is taken to be no peak."""
_TRIALS = 40
"""Step lengths in one line search, which then spans twelve powers of ten or more."""
_LEAST_GAIN = 1e-4
"""Armijo's usual share of what the slope promises. It stops a leap far past the peak."""
_FEWEST_PAIRS, _PAIRS_AN_AXIS = 128, 16
"""Draws to average over. At kinks they give each variance to about a tenth."""
_AVERAGED_ROUNDS = 40
"""Each halves the log of an axis's error, so these undo any that rounding leaves in range."""


class Peak(NamedTuple):
    """Near its mode, the density of `centre + axes @ z` is that of a standard normal z.

    Attributes:
        axes: (size, size), or only their diagonal, (size,).
        converged: if not, `centre` is merely the highest point met, and `axes` may mean nothing.
        height: the log density at the centre.
    """

    centre: Array
    axes: Array
    converged: bool
    height: float

    @property
    def matrix(self) -> Array:
        """The axes as (size, size)."""
        return self.axes if self.axes.ndim == 2 else np.diag(self.axes)

    @property
    def log_mass(self) -> float:
        """The Laplace approximation to the log of the density's integral."""
        diagonal = self.axes.ndim == 1
        volume = np.log(self.axes).sum() if diagonal else np.linalg.slogdet(self.axes)[1]
        return float(self.height + volume + len(self.centre) * np.log(2 * np.pi) / 2)

    def at(self, z: Array) -> Array:
        """The points at whitened coordinates (..., size)."""
        return self.centre + along(self.axes.T, z)


def along(axes: Array, rows: Array) -> Array:
    """`rows @ axes`, where `axes` may be only a diagonal."""
    return rows @ axes if axes.ndim == 2 else rows * axes


@np.errstate(all="ignore")
def whiten(
    gradient: Gradient,
    start: Array,
    axes: Array | None = None,
    *,
    step: float = 0.01,
    tolerance: float = 1e-3,
) -> Peak:
    """The mode uphill of `start`, and the axes in which the curvature there is the identity.

    Args:
        axes: a first guess at them.
        step: the curvature is a difference of gradients this many sds to either side. A whole sd
            gives a useful width at a kink as well.
        tolerance: how near the slope must be to zero, and the curvature to the identity. One more
            step is then taken, so a smooth mode is found to about the square of this.
    """
    centre, size = np.array(start, dtype=np.float64), len(start)
    axes = np.ones(size) if axes is None else axes
    height, slope = _evaluate(gradient, centre)
    stalls = 0
    for _ in range(_ROUNDS if np.isfinite(height) else 0):
        axes, left, misfit = _whitened(gradient, centre, slope, axes, step)
        newton = along(axes, slope) / np.fmax(left, 1)
        rise = float(along(axes, slope) @ newton)
        before = height
        centre, height, slope = _line_search(
            gradient, (centre, height, slope), along(axes.T, newton), rise
        )
        # At a kink or a wall the slope stays, but nothing is gained by following it.
        level = height - before <= tolerance**2
        if misfit < tolerance and (rise < tolerance**2 or (level and step >= 1)):
            return Peak(centre, axes, True, height)
        stalls += level
        if stalls > _STALLS or not np.isfinite(axes).all():
            break
    return Peak(centre, axes, False, height)


@np.errstate(all="ignore")
def whiten_on_average(gradient: Gradient, peak: Peak, tolerance: float) -> Peak:
    """The same for the slope and the curvature averaged over the peak's own normal distribution.

    That is the normal with the highest ELBO, which kinks do not disturb. `height` is then the
    one that makes `log_mass` the ELBO.
    """
    centre, axes, size = peak.centre, peak.matrix, len(peak.centre)
    z = normal_draws(max(_FEWEST_PAIRS, _PAIRS_AN_AXIS * size), size, 0)
    for _ in range(_AVERAGED_ROUNDS):
        heights, slopes = gradient(centre + z @ axes.T)
        slopes = slopes @ axes
        if not np.isfinite(heights.sum() + slopes.sum()):
            break
        # Stein's lemma gives the mean curvature from the slopes alone.
        bends, slope = -slopes.T @ z / len(z), slopes.mean(axis=0)
        values, vectors = np.linalg.eigh((bends + bends.T) / 2)
        if max(np.abs(values - 1).max(), np.abs(slope).max()) < tolerance:
            return Peak(centre, axes, True, float(heights.mean() + size / 2))
        # Half steps, since whole ones swing to and fro across a kink.
        root = (vectors * _widths(values) ** 0.5) @ vectors.T
        axes = axes @ root
        centre = centre + axes @ (root @ slope / 2)
    return peak._replace(converged=False)


def normal_draws(pairs: int, size: int, seed: int) -> Array:
    """Normal draws whose first three moments are exact, so that they average a cubic exactly."""
    normal = np.random.default_rng([seed, 1]).normal(size=(pairs, size))
    white = np.linalg.qr(normal).Q * np.sqrt(pairs)
    return np.concatenate([white, -white])


def _evaluate(gradient: Gradient, point: Array) -> tuple[float, Array]:
    (value,), (slope,) = gradient(point[None])
    return (float(value) if np.isfinite(value + slope.sum()) else -np.inf), slope


def _bends(gradient: Gradient, centre: Array, moves: Array, slope: Array) -> Array:
    """How far the gradient falls along each move. Beside a wall, one side and `slope` tell it."""
    values, slopes = gradient(np.concatenate([centre - moves, centre + moves]))
    slopes = np.where(np.isfinite(values)[:, None], slopes, np.nan)
    behind, ahead = slopes[: len(moves)], slopes[len(moves) :]
    bends = (behind - ahead) / 2
    if np.isfinite(bends).all():
        return bends
    one_sided = np.where(np.isfinite(ahead), slope - ahead, behind - slope)
    return np.where(np.isfinite(bends), bends, one_sided)


def _whitened(
    gradient: Gradient, centre: Array, slope: Array, axes: Array, step: float
) -> tuple[Array, Array | float, float]:
    """Better axes, the curvature left along them, and how far from white the old ones were."""
    size = len(centre)
    if axes.ndim == 1 and size >= _FEWEST_PROBED:
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (_PROBES, size))
        diagonals = signs * _bends(gradient, centre, step * signs * axes, slope) * axes / step
        # The root mean square estimates each row's length: the diagonal, if the rest is zero.
        lengths = np.sqrt(np.square(diagonals).mean(axis=0))
        if size > MOST_DENSE or not (np.ptp(diagonals, axis=0) > np.sqrt(EPS) * lengths).any():
            misfit = np.abs(diagonals - 1).max()
            widths = _widths(lengths)
            return axes * widths, lengths * widths**2, float(np.nan_to_num(misfit, nan=np.inf))
    axes = axes if axes.ndim == 2 else np.diag(axes)
    bends = _bends(gradient, centre, step * axes.T, slope) @ axes / step
    widths = _widths(np.where(np.isfinite(bends).all(axis=1), np.diag(bends), np.nan))
    if not (np.isfinite(bends).all() and widths.min() > 1 / _STRETCH and widths.max() < _STRETCH):
        # Differences over steps of the wrong size say nothing about correlations.
        return axes * widths, np.abs(np.diag(bends)) * widths**2, np.inf
    bends = (bends + bends.T) / 2
    values, vectors = np.linalg.eigh(bends * widths * widths[:, None])
    # The symmetric root turns the axes least, so that differences are taken where they were.
    root = (vectors * _widths(values)) @ vectors.T
    misfit = max(np.abs(values - 1).max(), np.abs(np.diag(bends) - 1).max())
    return (axes * widths) @ root, 1.0, float(misfit)


def _widths(curvatures: Array) -> Array:
    """The sds that curvatures imply. A step that left the support on both sides was too long."""
    widths = np.clip(np.abs(curvatures) ** -0.5, 1 / _STRETCH, _STRETCH)
    return np.where(np.isnan(widths), 0.1, widths)


def _line_search(
    gradient: Gradient, here: tuple[Array, float, Array], move: Array, rise: float
) -> tuple[Array, float, Array]:
    """The best point found along `move`, its height and its slope. `rise` is the first slope."""
    start, best, length = here[0], here, 1.0
    rounding = 8 * EPS * abs(here[1])
    for _ in range(_TRIALS):
        point = start + length * move
        height, slope = _evaluate(gradient, point)
        if height > max(best[1], here[1] + _LEAST_GAIN * length * rise) - rounding:
            best = point, height, slope
            # Down an exponential, each Newton step leaves 1/e of the slope: go on while it pays.
            if length < 1 or not slope @ move > (rise / 4 if length == 1 else 0):
                break
            length *= 2
        elif best is not here or length * rise < rounding:
            break
        else:
            length /= 4
    return best
