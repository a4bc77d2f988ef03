"""Draws set against the model's density alone, by the balance of flows between nearby points.

Let a+ and a- be the chances that Barker's rule accepts a move from u to u + d and to u - d. Under
the posterior as much flows each way, so for any function f the *flux*

    a+ f(u + d/2) - a- f(u - d/2)

has mean zero. It is bounded and needs neither a normaliser nor a gradient, so it holds at hard
bounds and for whole numbers. With f = 1 it sees a shift along d, and with f the position a stretch.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import special

from conjugant.checks.draws.coordinates import Coordinates, log_density, robust_scale, squashed
from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.statistics import Tests, bounded_error
from conjugant.core.arrays import Array
from conjugant.core.base import Model
from conjugant.core.draws import Draws

type Indices = NDArray[np.intp]

_WORK = 1e9
"""Evaluations times the numbers in each: about ten seconds. Past it each move sees fewer draws."""
_FEWEST_ROWS = 400
"""Every move sees this many draws, for its average to be near normal."""
_MOST_MOVED = 200
"""With more coordinates than this, neighbours take turns and share their statistics."""
_MOST_CROSSED = 16
"""Up to this many coordinates every pair's dependence is tested, and beyond it neighbours'."""
_MOST_LABELS = 30
"""A label with more values than this is moved like any whole number, and not enumerated."""
_FARTHEST = 4.0
"""In sds: draws farther out count for less, so that heavy tails do not set a move's length."""
_DRAWS_A_CORRELATION = 8
"""Effective draws for each coordinate, below which fitted directions are mostly noise."""
_LEAST_ACCEPTED = 0.25
"""A normal accepts 40% of the moves of one sd, and 25% of those of two."""
_PILOT, _MOST_SHORTENINGS = 64, 8
"""Draws that try a move, enough to tell those shares apart; and how often it may be cut."""
_RIDGE = 1e-13
"""Keeps a correlation matrix invertible, and is just above its rounding."""
_CERTAIN = 1e-3
"""The variance under which a quantity hardly varies, and says nothing of a flux's slope."""


@dataclass(frozen=True, eq=False)
class _Directions:
    """A Gaussian that roughly fits the draws. Its errors cost power, and never cause an alarm.

    Attributes:
        steps, readers: by kind of move, (coordinates, size) each: the move of one sd, and the
            weights that read the position along it. A "marginal" move takes the other continuous
            coordinates along by their regression on this one, and a "conditional" one holds them.
    """

    centre: Array
    steps: dict[str, Array]
    readers: dict[str, Array]

    @classmethod
    def fitted(cls, draws: Array, whole: NDArray[np.bool_], correlated: bool) -> "_Directions":
        centre, scale = robust_scale(draws)
        z = (draws - centre) / scale
        weights = np.maximum(np.abs(z).max(axis=1) / _FARTHEST, 1) ** -2.0
        middle = np.average(z, axis=0, weights=weights)
        z -= middle
        sd = np.sqrt(np.average(z * z, axis=0, weights=weights))
        sd[sd == 0] = 1
        centre, scale, z = centre + scale * middle, scale * sd, z / sd
        precision, marginal = np.eye(len(sd)), np.eye(len(sd))
        if correlated:
            correlation = (z.T * weights) @ z / weights.sum()
            np.fill_diagonal(correlation, 1 + _RIDGE * len(sd))
            precision, block = np.linalg.inv(correlation), np.ix_(~whole, ~whole)
            marginal[block] = np.linalg.inv(precision[block])
        wide, narrow = np.sqrt(np.diag(marginal)), np.diag(precision) ** -0.5
        steps = {
            "marginal": marginal / wide[:, None] * scale,
            "conditional": np.diag(narrow * scale),
        }
        readers = {
            "marginal": np.diag(1 / (wide * scale)),
            "conditional": precision * narrow[:, None] / scale,
        }
        steps["conditional"][whole] = np.diag(np.maximum(np.rint(narrow * scale), 1))[whole]
        readers["conditional"][whole] = np.diag(1 / np.maximum(scale, 1))[whole]
        return cls(centre, steps, readers)


@dataclass(frozen=True, eq=False)
class _Series:
    """Values that average zero. If they are to measure an error, it is that of `feature`'s mean."""

    sort: str
    label: str
    values: Array
    feature: Array | None = None


class Flux:
    """One run against the model. Nothing is evaluated until the run has proved healthy."""

    def __init__(self, model: Model, draws: Draws) -> None:
        self.model, self.draws = model, draws

    @cached_property
    def _found(self) -> Coordinates:
        return Coordinates.of(self.model, self.draws)

    @property
    def heights(self) -> Array:
        """The log density of each draw; a typical one for those that have none."""
        heights, known = self._found.heights, np.isfinite(self._found.heights)
        return np.where(known, heights, np.median(heights[known]) if known.any() else 0)

    def tests(self, batches: Batches, effective: float) -> list[Tests]:
        """`effective` is the least effective sample size of any quantity."""
        found = self._found
        if found.outside:
            shares = np.array(list(found.outside.values()))
            return [Tests("support", list(found.outside), shares, np.zeros(len(shares)), np.inf)]
        rows = batches.split(np.arange(float(len(found.free))).reshape(self.draws.shape)).astype(
            np.intp
        )
        moves, groups = _Moves(self.model, found, rows, effective), _groups(self.model)
        evaluations = sum(2 if self.model.whole[group[0]] else 4 for group in groups)
        cost = evaluations * (len(self.model.owners) + sum(map(np.size, self.model.data.values())))
        length = int(max(_WORK / cost, _FEWEST_ROWS) / batches.count) + 1
        columns = np.unique(np.linspace(0, batches.length - 1, length).astype(int))
        worth = min(effective, batches.count * len(columns))
        # Each half is moved along the other's directions, which ties the halves' errors together.
        tied = math.sqrt(1 + len(self.model.owners) / effective * moves.correlated)
        figures = defaultdict[str, list[tuple[str, float, float]]](list)
        for group in groups:
            for series in moves.series(group, columns):
                mean, error = batches.pool(series.values.reshape(batches.count, -1).mean(axis=1))
                unit = len(group) * _unit(series)
                error = tied * bounded_error(error, worth)
                figures[series.sort].append((series.label, float(mean * unit), float(error * unit)))
        tests = []
        for sort, lines in figures.items():
            labels, errors, standard_errors = zip(*lines, strict=True)
            every = Tests(sort, labels, np.array(errors), np.array(standard_errors), len(rows) - 1)
            tests.append(_worst(every) if sort == "dependence" else every)
        return tests


class _Moves:
    """The fluxes at some draws. `rows` are the draws' indices, by batch."""

    def __init__(self, model: Model, found: Coordinates, rows: Indices, effective: float) -> None:
        self.model, self.found, self.rows = model, found, rows
        self.correlated = 1 < len(model.owners) < effective / _DRAWS_A_CORRELATION
        # Directions fitted to the very draws that they move would bias every flux.
        self.halves = np.array_split(rows, 2)
        self.directions = [
            _Directions.fitted(found.free[half.ravel()], model.whole, self.correlated)
            for half in self.halves[::-1]
        ]
        self.scales = robust_scale(found.free)
        self.extremes = found.free.min(axis=0), found.free.max(axis=0)

    def series(self, group: Indices, columns: Indices) -> Iterator[_Series]:
        """Every series of the coordinates in `group`, which take the draws in turn."""
        model, names, first = self.model, self.found.labels, int(group[0])
        rows = self.rows[:, columns].ravel()
        turns = group[np.arange(len(rows)) % len(group)]
        label = names[first] + f" to {names[group[-1]]}" * (len(group) > 1)
        count = model.label_counts.get(model.owners[first], math.inf)
        if count <= _MOST_LABELS:
            flow = yield from self._of_labels(label, rows, turns, int(count))
        else:
            kind = "conditional" if model.whole[first] else "marginal"
            up, down, position, half = self._along(kind, columns, turns)
            yield _Series("mean", label, self.found.signs[turns] * (down - up), position)
            # Squashed at two sds, the position loses little power against a normal's variance.
            behind, ahead = (squashed((position + sign * half) / 2) for sign in (-1, 1))
            yield _Series("sd", label, down * behind - up * ahead, position**2)
            if self.correlated and kind == "marginal":
                up, down, *_ = self._along("conditional", columns, turns)
                yield _Series("conditional mean", label, self.found.signs[turns] * (down - up))
            # Here f is the density's own slope, which finds the centre of a curved ridge or of
            # each of several modes.
            yield _Series("conditional sd", label, up * (2 * up - 1) + down * (2 * down - 1))
            flow = down - up
        centre, scale = self.scales
        others = (
            [first - 1, int(group[-1]) + 1] if len(names) > _MOST_CROSSED else range(len(names))
        )
        for other in (k for k in others if 0 <= k < len(names) and k != first):
            crossed = flow * squashed((self.found.free[rows, other] - centre[other]) / scale[other])
            yield _Series("dependence", f"{label} with {names[other]}", crossed)

    def _along(self, kind: str, columns: Indices, turns: Indices) -> list[Array]:
        """The chances of a move up and of one down, the position, and half the move's length."""
        parts, cut = [], len(self.halves[0]) * len(columns)
        for k, own in enumerate((turns[:cut], turns[cut:])):
            rows, fit = self.halves[k][:, columns].ravel(), self.directions[k]
            steps, readers = fit.steps[kind][own], fit.readers[kind][own]
            steps = self._shortened(steps, self.halves[1 - k].ravel())
            position = np.einsum("ij,ij->i", self.found.free[rows] - fit.centre, readers)
            half = np.einsum("ij,ij->i", steps, readers) / 2
            parts.append([*self._chances(rows, steps), position.clip(-_FARTHEST, _FARTHEST), half])
        return list(np.concatenate(parts, axis=1))

    def _shortened(self, steps: Array, pilot: Indices) -> Array:
        """Moves that are seldom accepted show nothing, as in a funnel or among narrow modes."""
        pilot = pilot[:: math.ceil(len(pilot) / min(_PILOT, len(steps)))]
        for _ in range(_MOST_SHORTENINGS):
            if self._chances(pilot, steps[: len(pilot)]).mean() > _LEAST_ACCEPTED:
                break
            steps = np.where(self.model.whole, np.ceil(steps / 3), steps / 3)
            if steps[:, self.model.whole].max(initial=0) == 1:
                break
        return steps

    def _chances(self, rows: Indices, steps: Array) -> Array:
        """Barker's chances of each row's move up and of its move down, (2, rows)."""
        free, here = self.found.free[rows], self.found.heights[rows]
        there = self._heights(np.concatenate([free + steps, free - steps])).reshape(2, -1)
        return np.where(np.isfinite(here), special.expit(there - here), 0)

    def _of_labels(
        self, label: str, rows: Indices, turns: Indices, count: int
    ) -> Generator[_Series, None, Array]:
        """Each value's frequency against its exact probability given the rest."""
        free, own = self.found.free[rows], (np.arange(len(rows)), turns)
        drawn, heights = free[own] == np.arange(count)[:, None], []
        for value in range(count):
            free[own] = value
            heights.append(log_density(self.model, free))
        chances = special.softmax(heights, axis=0)
        excess = np.where(np.isfinite(self.found.heights[rows]), drawn - chances, 0)
        # Of two values, either tells all. The features are in the sds of a fair coin.
        for value in range(count == 2, count):
            yield _Series("mean", f"{label} = {value}", excess[value], 2.0 * drawn[value])
        sureness = (excess * np.nan_to_num(chances)).sum(axis=0)
        yield _Series("dependence", f"{label} with the other variables", sureness)
        return np.asarray(np.linspace(0, 1, count) @ excess)

    def _heights(self, free: Array) -> Array:
        """Whole numbers that no draw took go apart, since one bad index slows its whole batch."""
        (low, high), heights = self.extremes, np.empty(len(free))
        new = ((free < low) | (free > high))[:, self.model.whole].any(axis=1)
        for part in (new, ~new):
            heights[part] = log_density(self.model, free[part])
        return heights


def _groups(model: Model) -> list[Indices]:
    """The coordinates that share their statistics: each alone, unless there are very many."""
    size, groups = math.ceil(len(model.owners) / _MOST_MOVED), []
    for name in model.names:
        own = np.flatnonzero(model.owners == name)
        groups += [own[start : start + size] for start in range(0, len(own), size)]
    return groups


def _unit(series: _Series) -> float:
    """The error in the feature's mean that one unit of flux stands for, to first order."""
    if series.feature is None:
        return 1.0
    (_, covariance), (_, variance) = np.cov(series.values, series.feature)
    return float((variance + _CERTAIN) / (abs(covariance) + _CERTAIN / 2))


def _worst(tests: Tests) -> Tests:
    """Many statistics as one, by Bonferroni, so that they do not blunt the few that matter most."""
    j = int(np.abs(tests.z).argmax())
    z = -special.stdtrit(tests.dof, min(tests.p[j] * len(tests.labels), 0.999) / 2)
    error = abs(tests.error[j]) / z if 0 < z < abs(tests.z[j]) else tests.standard_error[j]
    labels, errors = [tests.labels[j]], np.array([[tests.error[j]], [error]])
    return replace(tests, labels=labels, error=errors[0], standard_error=errors[1])
