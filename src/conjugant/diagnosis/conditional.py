"""One factor of a claim against the model, with every other variable held still."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from conjugant.checks.exact.log_densities import LogDensities
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.optimise import LogDensity, Mask, coordinate_ascent
from conjugant.core.plot_data import Entry, Slice
from conjugant.densities.distributions import Distribution
from conjugant.densities.factors import Factor, attempt, listed

_TEST_VALUES = 8
"""As many as show a one-parameter fit to be no chance, even if a few are not finite."""
_FEWEST_VALUES = 5
"""A constant and a multiple fit any two values. Three more make the fit a finding."""
_GRID = 41
"""A step of a quarter of a width, which draws a smooth curve."""
_GRID_WIDTHS = 5.0
"""On each side of the peak. A normal's curve has vanished by then."""
_POLE = 1e-2
"""A peak beside an end of the support, and this narrow for the draws' spread, is a pole."""


@dataclass(frozen=True, eq=False)
class Profile:
    """Both log densities where one entry runs over `grid`. `values` are the factor's there."""

    label: str
    entry: int
    grid: Array
    values: Array
    claim: Array
    truth: Array
    discrete: bool
    given: str = ""

    def only(self, kept: Mask) -> "Profile":
        arrays = self.grid[kept], self.values[kept], self.claim[kept], self.truth[kept]
        return Profile(self.label, self.entry, *arrays, self.discrete, self.given)

    def masses(self, log_density: Array) -> Array:
        height = np.where(np.isfinite(log_density), log_density, -np.inf)
        mass = np.exp(height - height.max()) * np.gradient(self.grid)
        return np.asarray(mass / mass.sum())

    def moments(self, log_density: Array) -> tuple[float, float]:
        mass = self.masses(log_density)
        mean = mass @ self.grid
        return float(mean), float(np.sqrt(mass @ (self.grid - mean) ** 2))

    def plot_data(self) -> Slice:
        claim, truth = (self.masses(c) / np.gradient(self.grid) for c in (self.claim, self.truth))
        return Slice(
            self.label,
            self.grid.tolist(),
            claim.tolist(),
            truth.tolist(),
            self.discrete,
            self.given,
        )


@dataclass(frozen=True, eq=False)
class Conditional:
    """A factor's density on both sides, as a function of its value, with the rest at `base`.

    If the other factors are right, `truth` is what this one should be, up to a constant.
    """

    found: LogDensities
    factor: Factor
    base: Point

    def at(self, value: Array) -> Point:
        return self.factor.put(self.base, value)

    @property
    def dist(self) -> Distribution | None:
        return None if self.factor.plain else self.factor.distribution(self.base)

    @cached_property
    def children(self) -> list[Factor]:
        return [f for f in self.found.claim.factors if set(f.parents) & set(self.factor.names)]

    def claim(self, value: Array) -> float:
        return attempt(self.factor.log_density, self.at(value))

    def truth(self, value: Array) -> float:
        point = self.at(value)
        if not (joint := self.found.model.logp(point)) > -np.inf:
            return -np.inf
        return joint - sum(attempt(child.log_density, point) for child in self.children)

    def gaps(self, values: Array) -> Array:
        return np.array([self.truth(value) - self.claim(value) for value in values])

    @cached_property
    def centre(self) -> Array:
        return self.factor.get(self.base).ravel()

    @cached_property
    def test_values(self) -> Array:
        """Typical values of the factor, (count, entries), the base's own first."""
        found = self.found
        usable = np.flatnonzero(found.finite)
        values = {self.centre.tobytes(): self.centre}
        mine = [found.groups[i] for i in found.peaks if found.points[i] is self.base]
        order = np.lexsort((~found.typical[usable], ~np.isin(found.groups[usable], mine)))
        for i in usable[order]:
            value = self.factor.get(found.points[i]).ravel()
            if len(values) < _TEST_VALUES:
                values.setdefault(value.tobytes(), value)
        return np.array(list(values.values()))

    @cached_property
    def residuals(self) -> Array:
        gaps = self.gaps(self.test_values)
        return np.asarray(gaps - gaps[0])

    @property
    def enough_values(self) -> bool:
        return bool(np.isfinite(self.residuals).sum() >= _FEWEST_VALUES)

    @property
    def conclusive(self) -> bool:
        """Whether an exact fit at the test values is no coincidence. A label has only a few."""
        return self.enough_values or set(self.factor.names) <= self.found.model.discrete

    @cached_property
    def variation(self) -> float:
        return largest(self.residuals)

    @cached_property
    def spread(self) -> Array:
        spread = np.median(np.abs(self.test_values[1:] - self.centre), axis=0)
        return np.where(spread > 0, spread, 1.0)

    @property
    def on_surface(self) -> bool:
        """Whether an entry cannot move alone, as in a simplex or in counts with a fixed total."""
        totals = self.test_values.sum(axis=1)
        fixed = len(self.test_values) > 2 and self.centre.size > 1 and not np.ptp(totals)
        return fixed or bool(self.found.model.constrained & set(self.factor.names))

    def suspect(self) -> int:
        """An entry that is off, found by halving those in which the worst test value differs."""
        found, start = self.found, self.gaps(self.test_values[:1])[0]

        def worst(values: Array) -> int:
            return int(np.nan_to_num(np.abs(self.gaps(values) - start), posinf=0).argmax())

        # The fault may lie at a value too rare to be among the typical ones.
        failed = found.points[(found.excess(found.least) / (1 + found.depth)).argmax()]
        values = np.vstack([self.test_values, self.factor.get(failed).ravel()])
        value = values[worst(values)]
        entries, every = np.flatnonzero(value != self.centre), np.arange(len(value))
        while len(entries) > 1:
            halves = np.array_split(entries, 2)
            moved = np.where([np.isin(every, half) for half in halves], value, self.centre)
            entries = halves[worst(moved)]
        return int(entries[0]) if len(entries) else 0

    def entry_errors(self) -> Array:
        """How far the gap moves when each entry moves alone, to one of its other values."""
        errors = np.zeros(len(self.centre))
        start = self.gaps(self.test_values[:1])[0]
        for j in range(len(errors)):
            moved = np.tile(self.centre, (2, 1))
            moved[:, j] = self.test_values[:, j].min(), self.test_values[:, j].max()
            errors[j] = largest(self.gaps(moved) - start)
        return errors

    def profile(self, entry: int = 0, *, same: bool = False) -> Profile | None:
        """The profile over the bulk of both densities, or of one if they are the `same`."""
        direction = np.eye(1, len(self.centre), entry)[0]
        if self.on_surface:
            direction = self.test_values[-1] - self.centre
            entry = int(np.abs(direction / self.spread).argmax())
            direction = direction / direction[entry]
        named = self.factor.entries[entry]
        discrete = named.variable in self.found.model.discrete

        def value(x: Array) -> Array:
            return np.asarray(self.centre + (x - self.centre[entry]) * direction)

        pieces = []
        for side in (self.claim,) if same else (self.claim, self.truth):
            pieces.append(self._bulk(lambda x, f=side: f(value(x)), entry, discrete))  # type: ignore[misc]
        grid = np.concatenate(pieces)
        # Two grids that nearly coincide would leave slivers, and one of them covers both.
        if np.abs(pieces[0] - pieces[-1]).max() < min(map(np.ptp, pieces)) / 2:
            grid = np.linspace(grid.min(), grid.max(), _GRID)
        grid = np.unique(np.rint(grid) if discrete else grid)
        values = value(grid[:, None])
        claim, truth = (np.array([side(v) for v in values]) for side in (self.claim, self.truth))
        either = np.isfinite(claim) | np.isfinite(truth)
        if either.sum() < 2 or not (np.isfinite(claim).any() and np.isfinite(truth).any()):
            return None
        free = self.factor.entries if self.on_surface else [named]
        given = held_still(self.found.model, self.base, [*free, *self._descendants])
        if self.on_surface:
            given = listed(filter(None, [f"a line through {self.factor.label}", given]))
        return Profile(named.label, entry, grid, values, claim, truth, discrete, given).only(either)

    @property
    def _descendants(self) -> list[Entry]:
        """What the claim draws after this factor and from it, which `truth` integrates out."""
        names, entries = set(self.factor.names), []
        for factor in self.found.claim.factors:
            if names & set(factor.parents):
                names |= set(factor.names)
                entries += factor.entries
        return entries

    def _bulk(self, density: LogDensity, entry: int, discrete: bool) -> Array:
        """Values of one entry around the density's peak."""
        step = self.spread[[entry]]
        peak, width = coordinate_ascent(density, self.centre[[entry]], np.array([discrete]), step)
        at_edge = not np.isfinite(density(peak - _POLE * step) + density(peak + _POLE * step))
        # A pole has no width, so the claim's own values stand in.
        if at_edge and width < _POLE * step and np.ptp(self.test_values[:, entry]):
            return np.linspace(
                self.test_values[:, entry].min(), self.test_values[:, entry].max(), _GRID
            )
        return np.asarray(peak + width * np.linspace(-_GRID_WIDTHS, _GRID_WIDTHS, _GRID))


def held_still(model: Model, point: Point, free: Sequence[Entry]) -> str:
    """Everything but the `free` entries, in words. A single number comes with its value."""
    moved, parts = {(entry.variable, entry.index) for entry in free}, []
    for name in model.names:
        entries = model.entries(name)
        held = [entry for entry in entries if (name, entry.index) not in moved]
        if len(held) == 1:
            parts.append(f"{held[0].label} = {point[name][held[0].index]:.4g}")
        elif held:
            parts.append(name if len(held) == len(entries) else f"the rest of {name}")
    return listed(parts) if parts else ""


def largest(values: Array) -> float:
    """The largest finite magnitude."""
    return float(np.abs(values[np.isfinite(values)]).max(initial=0))
