"""A model that is another one seen differently: in fewer variables, or in other ones."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conjugant.core.arrays import Array, Point, Points
from conjugant.core.base import Formula, Model
from conjugant.core.variables import Variable
from conjugant.integration.block import Estimate, length, taken


class View(Model):
    """A subclass defines `estimate`, and the way between its points and those of `base`.

    Attributes:
        cost: how many evaluations of the first model each of its own takes.
        methods: how its integrals are done, in words.
        sampled: whether any is by Monte Carlo.
    """

    def __init__(self, base: Model, variables: Sequence[Variable]) -> None:
        self.base, self.variables = base, variables
        self.name, self.proper, self.coords = base.name, base.proper, base.coords
        self.data_names = base.data_names
        self.other_names = [n for n in (*base.names, *base.other_names) if n not in self.names]
        self.cost: float = getattr(base, "cost", 1)
        self.methods: list[str] = list(getattr(base, "methods", ()))
        self.sampled: bool = getattr(base, "sampled", False)

    @abstractmethod
    def estimate(self, points: Points) -> Estimate:
        """The log joint and its error, at points whose labels all exist."""

    def expanded(self, point: Point) -> Point:
        """A point of `base` that stands for this one."""
        return point

    def reduced(self, point: Point) -> Point:
        """The reverse of `expanded`."""
        return {name: point[name] for name in self.names}

    @property
    def precision(self) -> float:  # type: ignore[override]
        return self.base.precision

    @property
    def data(self) -> Mapping[str, Array]:  # type: ignore[override]
        return self.base.data

    def log_joint(self, points: Points) -> Array:
        return estimate(self, points).value

    def logp(self, point: Point) -> float:
        return float(self.log_joint(self.stack([point]))[0])

    def locate(self, point: Point) -> tuple[float, Array]:
        height, coordinates = self.logp(point), self.unconstrain(point)
        # A bound may depend on a variable that is integrated out, and so exclude nothing.
        return height, np.where(np.isnan(coordinates) & np.isfinite(height), 0, coordinates)

    def unconstrain(self, point: Point) -> Array:
        return self.base.unconstrain(self.expanded(point))

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        point, log_jacobian = self.base.constrain(coordinates)
        return self.reduced(point), log_jacobian

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        return self.base.rounding(self.expanded(point), expanded=expanded)

    def overflows(self, point: Point) -> float:
        return self.base.overflows(self.expanded(point))

    def adopt(self, claim: Any) -> Any:
        return self.base.adopt(claim)

    def prior_draws(self, count: int, seed: int) -> list[Point]:
        return [self.reduced(point) for point in self.base.prior_draws(count, seed)]

    def formula(self, name: str) -> Formula | None:
        found = self.base.formula(name)
        return found if found and set(found.parents) <= set(self.names) else None


def estimate(model: Model, points: Points) -> Estimate:
    """Any model's log joint and its error. A label that does not exist would stop a whole batch."""
    count = length(points)
    valid = np.ones(count, dtype=bool)
    for name in model.discrete:
        values, labels = points[name].reshape(count, -1), model.label_counts.get(name)
        valid &= ~(values % 1).any(axis=1)
        valid &= ((values >= 0) & (values < labels)).all(axis=1) if labels else True
    value, error = np.full(count, -np.inf), np.zeros(count)
    part = points if valid.all() else taken(points, valid)
    if valid.any() and isinstance(model, View):
        value[valid], error[valid] = model.estimate(part)
    elif valid.any():
        value[valid] = model.log_joint(part)
    return Estimate(value, error)
