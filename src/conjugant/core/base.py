"""The three things that a verdict is made from: a model, claims about it, and a sampler.

`conjugant.engine.check` takes one model, any number of claims and at most one sampler. Everything
else in the package makes one of the three.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from conjugant.core.arrays import EPS, Array, Point, Points
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.core.variables import Space

if TYPE_CHECKING:
    from conjugant.derivation.joint import Joint

type Gradient = Callable[[Array], tuple[Array, Array]]
"""From (points, size) unconstrained coordinates to each point's log density and gradient."""


class Formula(NamedTuple):
    """A named quantity of a model as a function of a point, of which it reads only `parents`."""

    parents: tuple[str, ...]
    value: Callable[[Point], Array]


class Change(NamedTuple):
    """A quantity that can take the place of the variable `replaced`. Both functions take a batch.

    Attributes:
        forward: gives the quantity.
        backward: gives `replaced` from the quantity, and the log Jacobian of that.
    """

    replaced: str
    forward: Callable[[Points], Array]
    backward: Callable[[Points], tuple[Array, Array]]


class Simulation(Protocol):
    """A model as a source of data. The first axis of each array runs over the simulations."""

    def prior(self, count: int, rng: np.random.Generator) -> Points: ...

    def observations(self, points: Points, rng: np.random.Generator) -> Points: ...

    def terms(self, coordinates: Array, data: Points) -> Array:
        """Each of `term_names` in unconstrained coordinates, with its Jacobian."""

    def scores(self, coordinates: Array, data: Points) -> Array:
        """The gradient of their sum, or zero along a coordinate that has none."""


class Model(Space, ABC):
    """A joint density of unknown `variables` and fixed data.

    A subclass sets `variables` and defines `log_joint`. The other members are capabilities: each
    has a default, and overriding it gives sharper checks or a fuller diagnosis.

    Attributes:
        source: the model as text, for reports.
        proper: whether the priors are known to integrate to one.
        precision: the machine epsilon of the coarsest data.
        data: the observed values, by name.
        data_names: the observed variables and other data that a claim may take by name.
        term_names: what each of `terms` is. Priors come first, then likelihoods, then the rest.
        simulation: if data can be drawn from it.
        other_names: what can be predicted besides the variables.
    """

    name: str = "model"
    source: str = ""
    proper: bool = False
    precision: float = EPS
    data: Mapping[str, Array] = {}
    data_names: Sequence[str] = ()
    term_names: Sequence[str] = ()
    other_names: Sequence[str] = ()
    simulation: Simulation | None = None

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

    @property
    def joint(self) -> "Joint | None":
        """The log joint as expressions, from which the right formulas can be derived."""
        return None

    def truncated(self, points: Sequence[Point]) -> dict[str, tuple[float, Array]]:
        """For each Wishart whose `nu` may have been rounded down: `nu`, and the log joint's slope.

        The slope is by `nu`, at each point, and up to a constant.
        """
        return {}

    def log_likelihood(self, point: Point) -> float:
        """The sum of the terms that are not priors."""
        return float(sum(term.sum() for term in self.terms(point)[len(self.names) :]))

    def gradient(self, *, jacobian: bool) -> Gradient | None:
        """The log joint's gradient in unconstrained coordinates, where it has one."""
        return None

    def text_of(self, claim: Any) -> str | None:
        """A distribution of the model's own library as text, or None for anything else."""
        return None

    def adopt(self, claim: Any) -> Any:
        """A claim, with any distributions of the model's own library made readable."""
        return claim

    def place(self, points: Points, names: Sequence[str], free: Array) -> tuple[Points, Array]:
        """These variables at unconstrained coordinates beside each point, and the log Jacobians."""
        part = Space()
        part.variables = [self.variables[self.names.index(name)] for name in names]
        return part.constrain_each(free)

    def formula(self, name: str) -> Formula | None:
        """A Deterministic, or one of `data_names`."""
        return None

    def changes(self, name: str) -> Iterable[Change]:
        """The ways in which a Deterministic can replace a variable, if it is one-to-one."""
        return ()

    def with_other_data(self, names: Sequence[str], point: Point, seed: int) -> "Model | None":
        """The model with other values of these `data_names`. Observations are drawn at `point`."""
        return None

    def with_prediction(self, name: str) -> "tuple[Model, str] | None":
        """The model in which a predicted quantity is a variable, and its name there."""
        return (self, name) if name in self.names else None

    def sampler_given(self, point: Point, held: Sequence[str]) -> "Sampler | None":
        """A sampler that starts at `point`, of the variables that are not `held` there."""
        return None

    def prior_draws(self, count: int, seed: int) -> list[Point]:
        """Up to `count` draws from the prior."""
        return []

    def predict(self, names: Sequence[str], points: Points, seed: int) -> list[Array]:
        """One draw of each named quantity at each point."""
        raise InputError("This model cannot simulate, so its predictions cannot be checked.")


class Sampler(Protocol):
    """A source of draws from a model's posterior: a backend, a file, or a derived Gibbs sampler."""

    def __call__(self, request: Request, /) -> Draws: ...
