"""The claim and the model in the plane of two entries, which shows a wrong correlation."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from conjugant.checks.curves import contour_lines
from conjugant.checks.exact.log_densities import LogDensities
from conjugant.core.arrays import Array
from conjugant.core.optimise import coordinate_ascent, evenly_spaced, maximise
from conjugant.core.plot_data import Entry, Pair, PairSlice
from conjugant.densities.factors import Factor
from conjugant.diagnosis.conditional import held_still

_MOST_ENTRIES = 300
"""Each costs four evaluations of both densities."""
GRID = 31
"""A step of a third of a width, which draws a smooth contour in a thousand evaluations."""
_REACH = 5.0
_PROBABILITIES = [0.5, 0.9]
_SLIGHT = 1e-3
"""An error in a correlation that is smaller than this would not show."""


def pair_slices(found: LogDensities) -> tuple[PairSlice, ...]:
    """Two entries whose dependence the claim gets most wrong, with all else held still."""
    model, claim = found.model, found.claim
    names = [name for name in claim.names if name not in model.discrete | model.constrained]
    if not found.bases or not names or len((block := Factor.over(model, names)).entries) < 2:
        return ()
    base = found.bases[0]
    centre = block.get(base).ravel()
    typical = [block.get(found.points[i]).ravel() for i in np.flatnonzero(found.typical)]
    steps = np.median(np.abs(np.reshape(typical, (-1, len(centre))) - centre), axis=0)
    steps = np.where(steps > 0, steps, 1.0)

    def gap(moved: Array) -> float:
        point = block.put(base, centre + moved * steps)
        return model.logp(point) - claim.log_density(point)

    if (pair := _most_entangled(gap, len(centre))) is None:
        return ()
    x, y = (block.entries[j] for j in pair)
    sides = []
    for density in (claim.log_density, model.logp):

        def in_plane(at: Array, density: Callable[..., float] = density) -> float:
            value = centre.copy()
            value[pair] = at
            return density(block.put(base, value))

        with suppress(np.linalg.LinAlgError):
            sides.append(_contours(x, y, in_plane, centre[pair], steps[pair]))
    if len(sides) < 2 or not all(side.probabilities for side in sides):
        return ()
    return (PairSlice(sides[0], sides[1], held_still(model, base, [x, y])),)


def _most_entangled(gap: Callable[[Array], float], count: int) -> list[int] | None:
    """The entry whose error changes most as all the others move, and the one that changes it."""
    entries = evenly_spaced(range(count), _MOST_ENTRIES)
    alone, start = {j: gap(np.eye(1, count, j)[0]) for j in entries}, gap(np.zeros(count))

    def interaction(j: int, others: Array) -> float:
        unit = np.eye(1, count, j)[0]
        others = others * (1 - unit)
        change = gap(unit + others) - gap(others) - alone[j] + start
        return abs(change) if np.isfinite(change) else 0.0

    # Unequal moves keep errors from cancelling, and upward ones stay inside most supports.
    first = max(entries, key=lambda j: interaction(j, np.linspace(0.5, 1, count)))
    sizes = {j: interaction(j, np.eye(1, count, first)[0]) for j in entries if j != first}
    second = max(sizes, key=sizes.__getitem__)
    return sorted([first, second]) if sizes[second] > _SLIGHT else None


def _contours(
    x: Entry, y: Entry, density: Callable[[Array], float], start: Array, steps: Array
) -> Pair:
    """On a grid that follows the curvature at the peak, so that a thin ridge is resolved."""
    peak, widths = coordinate_ascent(density, start, steps=steps)
    peak = maximise(density, peak, widths)
    axes = np.diag(widths)
    # Each pass measures the curvature along the axes that the last one found.
    for _ in range(2):
        curvature = [
            [
                density(peak + a - b)
                + density(peak - a + b)
                - density(peak + a + b)
                - density(peak - a - b)
                for b in axes / 8
            ]
            for a in axes / 8
        ]
        if np.isfinite(curvature).all() and np.linalg.eigvalsh(curvature)[0] > 0:
            axes = np.linalg.solve(np.linalg.cholesky(16 * np.array(curvature)), axes)
    along = np.linspace(-_REACH, _REACH, GRID)
    grid = peak + np.stack(np.meshgrid(along, along), axis=-1) @ axes
    heights = np.apply_along_axis(density, -1, grid)
    ordered = np.sort(heights[np.isfinite(heights)])[::-1]
    if not ordered.size:
        return Pair(x, y, [], [], [])
    masses = np.exp(ordered - ordered[0])
    levels = np.interp(_PROBABILITIES, (np.cumsum(masses) - masses / 2) / masses.sum(), ordered)
    return contour_lines(x, y, grid, heights, dict(zip(_PROBABILITIES, levels, strict=True)))
