"""The choice of rules for an integral: closed forms first, then sums, then nodes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain

import numpy as np

from conjugant.checks.exact.typical_set import (
    other_peaks,
    own_points,
    typical_coordinates,
    unconstrained_density,
)
from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Model
from conjugant.densities.factors import listed
from conjugant.integration import enumeration, families, gaussian, nodes
from conjugant.integration.block import Block, Estimate, Integrand, cells, in_batches, length, taken
from conjugant.integration.view import estimate

CLOSED = 1e-6
"""A closed form whose error is larger at a typical point is not the density's form."""
COARSEST = 0.25
"""An integral that cannot see an error of this size in its log supports no verdict."""
_FEW_STATES = 64
"""Up to this many, a plain sum costs no more than a test of independence."""
_TRIALS = 3
"""Points besides the typical one at which a rule must hold, since one may suit it by chance."""
_LANDMARKS = 3
"""Draws of the prior at which each integral looks for a wall or a second peak."""


class NoIntegralError(Exception):
    """No rule gives the integral. The message says why."""


@dataclass(frozen=True, eq=False)
class Region:
    """Where a model's posterior lies.

    Attributes:
        centre, widths: a typical point's unconstrained coordinates, and the width along each.
        trials: that point, and a few near it that the model allows.
        own: the model's initial point and draws of its prior.
        seen: any more points that an integral must cover.
    """

    centre: Array
    widths: Array
    trials: list[Point]
    own: list[Point]
    seen: Sequence[Point] = ()

    @classmethod
    def of(cls, model: Model, rng: np.random.Generator, hints: Iterable[Point] = ()) -> "Region":
        """`hints` are tried as starts, if no point of the model's own is allowed."""
        own = own_points(model, rng)
        centre, widths = typical_coordinates(model, chain(own, hints), rng)
        near = centre + widths * rng.standard_normal((len(own), len(centre)))
        # Whole numbers from the prior are in range, which a jitter of many labels never is.
        drawn = model.unconstrain_each(model.stack(own[::-1]))
        tried = [centre, *np.where(model.whole, drawn, near), *np.where(model.whole, centre, near)]
        points = [model.constrain(free)[0] for free in tried if np.isfinite(free).all()]
        allowed = np.isfinite(estimate(model, model.stack(points)).value)
        return cls(centre, widths, [points[k] for k in np.flatnonzero(allowed)[: 1 + _TRIALS]], own)


@dataclass(eq=False)
class Plan:
    """An integral, built up one rule at a time.

    Attributes:
        left: the variables still to be integrated out.
        cost: evaluations of the model for each value of the integrand.
    """

    model: Model
    region: Region
    left: list[str]
    integrand: Integrand = field(init=False)
    methods: list[str] = field(default_factory=list)
    cost: float = 1.0
    sampled: bool = False
    _evaluations: int = 0

    def __post_init__(self) -> None:
        self.integrand = self._counted
        self.left = sorted(self.left, key=self.model.size, reverse=True)
        self._trials = self.model.stack(self.region.trials)

    def complete(self, rng: np.random.Generator, most: int | None = None) -> "Plan":
        """Choose rules until nothing is left, or raise `NoIntegralError`.

        `most` is how many dimensions may be left to quadrature or importance sampling.
        """
        labels = [name for name in self.left if name in self.model.label_counts]
        states = math.prod(self.model.label_counts[n] ** self.model.size(n) for n in labels)
        if states > enumeration.MOST_STATES:
            # These can be summed only while they are independent, which other integrals may end.
            self._families(labels)
        self._gaussian()
        while self._families([name for name in self.left if name not in self.model.discrete]):
            pass
        if states > _FEW_STATES:
            self._families([name for name in labels if name in self.left])
        self._enumerate()
        if self.left:
            self._nodes(rng, nodes.MOST_SAMPLED if most is None else most)
        return self

    def block(self, names: Sequence[str], peaks: Sequence[Point] = ()) -> Block:
        region = self.region
        others = [*region.own[: 1 + _LANDMARKS], *peaks]
        return Block(self.model, self.integrand, names, region.trials[0], region.widths, others)

    def _counted(self, points: Points) -> Estimate:
        """The model itself. One point's nodes alone may be too many to hold beside long data."""
        model, count = self.model, length(points)
        self._evaluations += count
        return in_batches(lambda rows: estimate(model, taken(points, rows)), count, cells(model))

    def _cost(self, rule: Integrand, coarsest: float = CLOSED) -> float | None:
        """The rule's cost, if it holds at the trial points."""
        before = self._evaluations
        for rows in (slice(1), slice(1, None))[: length(self._trials)]:
            value, error = rule(taken(self._trials, rows))
            if not (np.isfinite(value) & (error < coarsest)).all():
                return None
        return (self._evaluations - before) / length(self._trials)

    def _take(self, names: Sequence[str], rule: Integrand, cost: float, how: str) -> None:
        each = int(cost / self.cost) * cells(self.model)

        def integrand(points: Points) -> Estimate:
            return in_batches(lambda rows: rule(taken(points, rows)), length(points), each + 1)

        self.integrand, self.cost = integrand, cost
        self.left = [name for name in self.left if name not in names]
        self.methods.append(f"{listed(sorted(names, key=self.model.names.index))} {how}")

    def _gaussian(self) -> None:
        real = [n for n in self.left if n not in self.model.transformed | self.model.discrete]

        def cost(names: list[str]) -> float | None:
            small = 0 < sum(map(self.model.size, names)) <= gaussian.MOST_COORDINATES
            return self._cost(self._gaussian_rule(names)) if small else None

        names, best = real, cost(real)
        if not best and len(real) > 1:
            names = []
            for name in real:
                if found := cost([*names, name]):
                    names, best = [*names, name], found
        if best:
            self._take(names, self._gaussian_rule(names), best, "in closed form")

    def _gaussian_rule(self, names: list[str]) -> Integrand:
        return partial(gaussian.integrate_gaussian, self.block(names))

    def _families(self, candidates: Sequence[str]) -> bool:
        """Integrate out as many as are independent and of a known family. Whether there was one."""
        chosen, best = dict[str, families.Family](), None
        for name in candidates:
            for family in families.families_of(self.block([name])):
                block, kinds = self.block([*chosen, name]), [*chosen.values(), family]
                if families.statistic_count(block, kinds) > families.MOST_STATISTICS:
                    break
                if cost := self._cost(rule := families.by_families(block, kinds)):
                    chosen[name], best = family, (rule, cost)
                    break
        if best:
            self._take(list(chosen), *best, "in closed form")
        return bool(best)

    def _enumerate(self) -> None:
        if not (names := [name for name in self.left if name in self.model.discrete]):
            return
        values = enumeration.ranges(block := self.block(names), self._trials)
        if math.prod(map(len, values)) > enumeration.MOST_STATES:
            raise NoIntegralError(
                f"The sum over {listed(names)} has more than {enumeration.MOST_STATES:,} terms."
            )
        self._require(names, enumeration.by_enumeration(block, values), "by enumeration")

    def _nodes(self, rng: np.random.Generator, most: int) -> None:
        model, region = self.model, self.region
        if (size := len(self.block(self.left).columns)) > most:
            raise NoIntegralError(
                f"The integral over {listed(self.left)} has no closed form, and {size} dimensions "
                f"where at most {most} can be done numerically."
            )
        density = partial(unconstrained_density, model)
        peaks = other_peaks(model, density, region.centre, region.widths, rng)
        block = self.block(self.left, [*(model.constrain(p)[0] for p in peaks), *region.seen])
        self.sampled = nodes.is_sampled(size)
        how = "by importance sampling" if self.sampled else "by quadrature"
        self._require(self.left, nodes.by_nodes(block, rng), how)

    def _require(self, names: Sequence[str], rule: Integrand, how: str) -> None:
        if not (cost := self._cost(rule, COARSEST)):
            raise NoIntegralError(
                f"The integral over {listed(names)} could not be found {how}: it may be infinite, "
                "or have peaks far apart."
            )
        self._take(names, rule, cost, how)
