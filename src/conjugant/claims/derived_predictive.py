"""A derived predictive, held to the identity of the model that has seen one more row."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conjugant.checks.exact.points import Group
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.identity import joined, judge_density
from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Model
from conjugant.densities.derived import derived_density
from conjugant.densities.sources import as_distribution
from conjugant.derivation.collapse import collapse
from conjugant.derivation.conditionals import Conditional
from conjugant.derivation.joint import Joint, Observed
from conjugant.derivation.new_rows import row_arrays, seen_too

type Place = tuple[int, ...]

_POINTS = 12
"""The same rules have just passed on the model itself, so its bulk is enough here."""


@dataclass(frozen=True)
class DerivedPredictive(Claim):
    """The predictive of an observed variable, at a few of `rows`.

    Seeing one more row multiplies the evidence by its predictive density. So the identity of that
    longer model checks the predictive exactly, with no Monte Carlo error.

    Attributes:
        model_of: from some places and the values at all, a model that has observed those that it
            has room for, and where they stand in it.
    """

    joint: Joint
    name: str
    rows: Observed
    predictive: Conditional
    log_evidence: float
    model_of: Callable[[Sequence[Place], Array], tuple[Model, Sequence[Place]]]

    def check(self, context: Context) -> Outcome:
        model, shape = context.model, self.predictive.variables[0].shape
        claimed = as_distribution(self.predictive.distribution({}), shape, self.name)
        values = claimed.draw(1, context.rng)[0]
        heights = claimed.density_of(values)
        places = sorted(set(self._places(heights)))
        other, positions = self.model_of(places, values)
        term, outcomes = model.term_names.index(f"the likelihood of {self.name}"), []
        for position, place in zip(positions, places, strict=False):
            steps = collapse(seen_too(self.joint, self.rows, values, place), model.names)[0]
            longer = _OneMoreRow(model, other, term, position)
            density = derived_density(longer, [step.factor for step in reversed(steps)])
            points = [density.draw(model.start, context.rng) for _ in range(_POINTS)]
            evidence = self.log_evidence + float(heights[place])
            within = replace(context, model=longer)
            judged = judge_density(
                within, density, [Group(points, _POINTS)], evidence, explain=False
            )
            outcomes.append(judged.outcome)
        return joined(outcomes)

    def _places(self, heights: Array) -> Iterator[Place]:
        """The least and most likely, and where an array is negative: the rules go by signs."""
        for flat in (heights.argmin(), heights.argmax()):
            yield tuple(map(int, np.unravel_index(flat, heights.shape)))
        for array, axis in row_arrays(self.rows).items():
            if array.kind == "data" and array.support != "positive":
                row = np.unravel_index(array.value.argmin(), array.shape)[axis]
                yield int(row), *[0] * (heights.ndim - 1)


class _OneMoreRow(Model):
    """A model with one entry of a term of `other` added."""

    def __init__(self, base: Model, other: Model, term: int, place: Place) -> None:
        self.base, self.other, self.term, self.row = base, other, term, place
        self.variables, self.precision, self.data = base.variables, base.precision, base.data

    def log_joint(self, points: Points) -> Array:
        rows = (dict(zip(points, row, strict=True)) for row in zip(*points.values(), strict=True))
        # Point by point, since a few dozen do not repay preparing a batch.
        return np.array(
            [self.base.logp(p) + self.other.terms(p)[self.term][self.row] for p in rows]
        )

    def unconstrain(self, point: Point) -> Array:
        return self.base.unconstrain(point)

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        return self.base.constrain(coordinates)

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        return sum(each.rounding(point, expanded=expanded) for each in (self.base, self.other))
