"""Derived formulas, held to the same identity as anyone's claim. A failure gets no diagnosis."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from conjugant.checks.exact.points import choose_points
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.identity import judge_density
from conjugant.claims.marginal import check_reading
from conjugant.claims.reading import Reading
from conjugant.core.arrays import Point
from conjugant.densities.derived import derived_density
from conjugant.densities.factors import Density, Factor
from conjugant.derivation.conditionals import Conditional
from conjugant.derivation.distributions import Categorical
from conjugant.derivation.joint import Names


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


def _entry_by_entry(found: Conditional, names: Names) -> dict[str, Any]:
    (x,) = found.variables
    letters = [names.new(*"ijklmn") for _ in x.axes]

    def entry(**values: Any) -> Categorical:
        (weights,) = found.values(values).values()
        return Categorical(weights[tuple(values[letter] for letter in letters)], x.offset or 0)

    return {f"{x.name}[{', '.join(letters)}]": entry}
