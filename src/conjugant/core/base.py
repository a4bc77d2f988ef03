"""The three things that a verdict is made from: a model, claims about it, and a sampler.

`conjugant.engine.check` takes one model, any number of claims and at most one sampler. Everything
else in the package makes one of the three.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from conjugant.core.arrays import EPS, Array, Point, Points
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.core.variables import Space

type Gradient = Callable[[Array], tuple[Array, Array]]
"""From (points, size) unconstrained coordinates to each point's log density and gradient."""


class Model(Space, ABC):
    """A joint density of unknown `variables` and fixed data.

    A subclass sets `variables` and defines `log_joint`. The other members are capabilities: each
    has a default, and overriding it gives sharper checks or a fuller diagnosis.

    Attributes:
        source: the model as text, for reports.
        proper: whether the priors are known to integrate to one.
        precision: the machine epsilon of the coarsest data.
        data: the observed values, by name.
        term_names: what each of `terms` is. Priors come first, then likelihoods, then the rest.
        other_names: what can be predicted besides the variables.
    """

    name: str = "model"
    source: str = ""
    proper: bool = False
    precision: float = EPS
    data: Mapping[str, Array] = {}
    term_names: Sequence[str] = ()
    other_names: Sequence[str] = ()

    @abstractmethod
    def log_joint(self, points: Points) -> Array:
        """ln p(variables, data) at each point, and -inf where the model rules it out."""

    def locate(self, point: Point) -> tuple[float, Array]:
        """The log joint at one point, and the point's unconstrained coordinates."""
        coordinates = self.unconstrain(point)
        if np.isnan(coordinates).any():
            return -np.inf, coordinates
        return float(self.log_joint(self.stack([point]))[0]), coordinates

    def logp(self, point: Point) -> float:
        """The log joint at one point."""
        return self.locate(point)[0]

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        """The size of the log joint's terms before they cancel, which bounds its rounding.

        With `expanded`, as if each square were multiplied out, as formulas in X'X and y'y do.
        """
        return abs(self.logp(point))

    def overflows(self, point: Point) -> float:
        """How many intermediate values round to a limit; infinite if one leaves the range."""
        return 0.0

    def terms(self, point: Point) -> list[Array]:
        """The log density of each of `term_names`, entry by entry."""
        return []

    def log_likelihood(self, point: Point) -> float:
        """The sum of the terms that are not priors."""
        return float(sum(term.sum() for term in self.terms(point)[len(self.names) :]))

    def gradient(self, *, jacobian: bool) -> Gradient | None:
        """The log joint's gradient in unconstrained coordinates, where it has one."""
        return None

    def adopt(self, claim: Any) -> Any:
        """A claim, with any distributions of the model's own library made readable."""
        return claim

    def prior_draws(self, count: int, seed: int) -> list[Point]:
        """Up to `count` draws from the prior."""
        return []

    def predict(self, names: Sequence[str], points: Points, seed: int) -> list[Array]:
        """One draw of each named quantity at each point."""
        raise InputError("This model cannot simulate, so its predictions cannot be checked.")


class Sampler(Protocol):
    """A source of draws from a model's posterior: a backend, a file, or a derived Gibbs sampler."""

    def __call__(self, request: Request, /) -> Draws: ...
