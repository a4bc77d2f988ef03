"""Exact densities and contours, for drawing over the draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from contourpy import contour_generator

from conjugant.core.arrays import Array
from conjugant.core.plot_data import Entry, Marginal, Pair

_GRID = 121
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
    contours = contour_generator(grid[..., 0], grid[..., 1], np.ma.masked_invalid(density))
    lines: list[tuple[float, Array]] = [
        (probability, np.asarray(line))
        for probability, height in zip(_CONTOURS, heights, strict=True)
        for line in contours.lines(height)
    ]
    xs, ys = ([line[:, axis].tolist() for _, line in lines] for axis in (0, 1))
    return Pair(x, y, [probability for probability, _ in lines], xs, ys)
