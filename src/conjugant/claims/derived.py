"""Derived formulas, held to the same identity as anyone's claim. A failure gets no diagnosis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conjugant.checks.exact.points import Group, choose_points
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.identity import joined, judge_density
from conjugant.claims.marginal import check_reading
from conjugant.claims.reading import Reading
from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Model
from conjugant.densities.derived import derived_density
from conjugant.densities.factors import Density, Factor
from conjugant.derivation.collapse import collapse
from conjugant.derivation.conditionals import Conditional
from conjugant.derivation.distributions import Categorical
from conjugant.derivation.joint import Joint, Names
from conjugant.derivation.predictive import seen_again

_POINTS = 12
"""The same rules have just passed on the model itself, so its bulk is enough here."""


@dataclass(frozen=True)
class Derived(Claim):
    """The product of `factors`, in the order in which they can be drawn."""

    factors: Sequence[Conditional]
    log_evidence: float | None = None

    def check(self, context: Context) -> Outcome:
        model = context.model
        if self.factors[0].one_at_a_time:
            claim = _entry_by_entry(self.factors[0], Names([*model.names, *model.other_names]))
            return check_reading(context, Reading.of(claim, model), [], explain=False)
        density = derived_density(model, self.factors)
        points = choose_points(model, density, context.rng)
        return judge_density(context, density, points, self.log_evidence, explain=False).outcome


@dataclass(frozen=True)
class DerivedLogDensity(Claim):
    """The full conditional of one variable, up to a constant."""

    name: str
    log_density: Callable[[Point], float]

    def check(self, context: Context) -> Outcome:
        model = context.model
        others = tuple(name for name in model.names if name != self.name)
        factor = Factor.over(model, [self.name]).part([self.name], self.log_density, others)
        density = Density((factor,), others)
        points = choose_points(model, density, context.rng)
        return judge_density(context, density, points, explain=False).outcome


@dataclass(frozen=True)
class DerivedPredictive(Claim):
    """The predictive of an observed variable, at a few rows.

    Seeing a row a second time multiplies the evidence by its predictive density. So the identity
    of that longer model checks the predictive exactly, with no draws.
    """

    joint: Joint
    name: str
    predictive: Conditional
    log_evidence: float

    def check(self, context: Context) -> Outcome:
        model, values = context.model, context.model.data[self.name]
        source = self.predictive.distribution({})
        heights = np.asarray(
            (source.logpmf if hasattr(source.dist, "pmf") else source.logpdf)(values)
        )
        outcomes = []
        for row in sorted({int(heights.argmin()), int(heights.argmax()), heights.size // 2}):
            place = tuple(map(int, np.unravel_index(row, values.shape)))
            steps = collapse(seen_again(self.joint, self.name, place), model.names)[0]
            longer = _SeenAgain(
                model, model.term_names.index(f"the likelihood of {self.name}"), place
            )
            density = derived_density(longer, [step.factor for step in reversed(steps)])
            points = [
                Group([density.draw(model.start, context.rng) for _ in range(_POINTS)], _POINTS)
            ]
            evidence = self.log_evidence + float(heights[place])
            judged = judge_density(
                replace(context, model=longer), density, points, evidence, explain=False
            )
            outcomes.append(judged.outcome)
        return joined(outcomes)


class _SeenAgain(Model):
    """A model in which one entry of one term counts twice."""

    def __init__(self, base: Model, term: int, place: tuple[int, ...]) -> None:
        self.base, self.term, self.row = base, term, place
        self.variables, self.precision, self.data = base.variables, base.precision, base.data

    def log_joint(self, points: Points) -> Array:
        rows = (dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True))
        extra = [self.base.terms(point)[self.term][self.row] for point in rows]
        return np.asarray(self.base.log_joint(points) + extra)

    def unconstrain(self, point: Point) -> Array:
        return self.base.unconstrain(point)

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        return self.base.constrain(coordinates)

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        return 2 * self.base.rounding(point, expanded=expanded)


def _entry_by_entry(found: Conditional, names: Names) -> dict[str, Any]:
    (x,) = found.variables
    letters = [names.new(*"ijklmn") for _ in x.axes]

    def entry(**values: Any) -> Categorical:
        (weights,) = found.values(values).values()
        return Categorical(weights[tuple(values[letter] for letter in letters)], x.offset or 0)

    return {f"{x.name}[{', '.join(letters)}]": entry}
