"""A user's PyMC model as functions of its own variables. The model is only read."""

import sys
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.continuous import FlatRV, HalfFlatRV
from pymc.initial_point import make_initial_point_expression
from pymc.logprob.transforms import CircularTransform
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.basic import BernoulliRV, CategoricalRV

from conjugant.core.arrays import Array, Point, Points, as_columns
from conjugant.core.base import Change, Formula, Gradient, Model, Sampler
from conjugant.core.errors import FAILURES, InputError, cause_of
from conjugant.core.variables import Support, Variable
from conjugant.derivation.joint import Joint
from conjugant.io.scripts import user_names
from conjugant.models.pymc import copies
from conjugant.models.pymc.conditional import sampler_given
from conjugant.models.pymc.distribution import wrap_claim
from conjugant.models.pymc.formulas import read_joint
from conjugant.models.pymc.gradient import gradient, log_jacobian
from conjugant.models.pymc.graphs import log_terms, new_generators
from conjugant.models.pymc.interpreter import batched, interpreted
from conjugant.models.pymc.quantities import Quantities
from conjugant.models.pymc.rounding import Rounding
from conjugant.models.pymc.simulation import PyMCSimulation
from conjugant.models.pymc.text import claim_text, model_text
from conjugant.models.pymc.wishart import truncated

_OFF_SURFACE = 1e-9


def _seeded(inputs: Sequence[Any], outputs: Sequence[Any], seed: int) -> Any:
    """A function that draws from generators of its own: PyMC would reseed the model's."""
    return interpreted(inputs, graph_replace(list(outputs), new_generators(outputs)), seed)


def _unwrapped(model: Any) -> Any:
    """The PyMC model inside a Bambi one, which is built if it has not been."""
    bambi = sys.modules.get("bambi")
    if bambi is None or not isinstance(model, bambi.Model):
        return model
    if not model.built:
        model.build()
    return model.backend.model


class PyMCModel(Model):
    """A PyMC model in its variables as declared, with PyMC's own unconstraining transforms.

    Args:
        predicted: variables that are only predicted. Those that nothing depends on integrate to
            one, and are left out of the joint.
    """

    def __init__(self, model: Any, predicted: Collection[str] = ()) -> None:
        model = _unwrapped(model)
        if not isinstance(model, pm.Model):
            raise InputError(f"model must be a PyMC model, not {type(model).__name__}.")
        self.pymc = model
        kept = [
            rv for rv in model.basic_RVs if rv.name not in predicted or rv in model.observed_RVs
        ]
        needed = set(ancestors([*kept, *model.potentials]))
        self._rvs = [rv for rv in model.free_RVs if rv in needed]
        if not self._rvs:
            raise InputError("The model has no free variable to make a claim about.")
        self.names = [rv.name for rv in self._rvs]
        self.other_names = [name for name in model.named_vars if name not in self.names]
        self.data_names = [each.name for each in (*model.observed_RVs, *model.data_vars)]
        self._left_out = [rv.name for rv in model.free_RVs if rv not in needed]
        self.name = model.name or self.name
        self.coords = {dim: list(labels) for dim, labels in model.coords.items() if labels}
        self._transforms = {rv: t for rv in self._rvs if (t := model.rvs_to_transforms.get(rv))}
        self._inputs = {rv: rv.type(name=rv.name) for rv in self._rvs}
        self._values = self._inputs | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
        self._flat = [rv for rv in self._rvs if isinstance(rv.owner.op, FlatRV | HalfFlatRV)]
        self.proper = not self._flat and not model.potentials
        self.term_names = [
            *(f"the prior of {name}" for name in self.names),
            *(f"the likelihood of {rv.name}" for rv in model.observed_RVs),
            *(f"the potential {potential.name}" for potential in model.potentials),
        ]
        if find_rng_nodes(outputs := self._outputs):
            raise InputError(
                "The model's log density is random, as with a Minibatch: use all rows."
            )
        self.function = interpreted(list(self._inputs.values()), outputs)
        """Gives the log joint, its terms, the free coordinates, and those transformed back."""
        try:
            self.start = self._sampler("support_point")[0]()
            self._free_shapes = [value.shape for value in self._evaluate(self.start)[2]]
        except (*FAILURES, NotImplementedError) as error:
            cause = cause_of(error)
            raise InputError(f"The model fails at its own initial point ({cause}).") from error
        self.variables = list(map(self._described, self._rvs, self._free_shapes))

    def _described(self, rv: Any, free_shape: tuple[int, ...]) -> Variable:
        shape, dimension = self.start[rv.name].shape, int(np.prod(free_shape))
        support: Support = "real" if np.dtype(rv.dtype).kind == "f" else "integer"
        if rv in self._transforms:
            support = "surface" if dimension < np.prod(shape) else "bounded"
            support = "circular" if isinstance(self._transforms[rv], CircularTransform) else support
        categories = 2 if isinstance(rv.owner.op, BernoulliRV) else None
        if isinstance(rv.owner.op, CategoricalRV):
            weights = self._given([rv.owner.inputs[-1]], self._values)
            function = interpreted(list(self._inputs.values()), weights)
            categories = function(*self.arguments(self.start))[0].shape[-1]
        dims = tuple(self.pymc.named_vars_to_dims.get(rv.name, ()))
        return Variable(rv.name, shape, support, dims if all(dims) else (), categories, dimension)

    @cached_property
    def source(self) -> str:  # type: ignore[override]
        return model_text(self.pymc)

    def text_of(self, claim: Any) -> str | None:
        return claim_text(claim)

    @cached_property
    def precision(self) -> float:  # type: ignore[override]
        return self._rounding.precision

    @cached_property
    def data(self) -> dict[str, Array]:  # type: ignore[override]
        observed = self.pymc.observed_RVs
        values = interpreted([], [self.pymc.rvs_to_values[rv] for rv in observed])()
        return {rv.name: np.asarray(v) for rv, v in zip(observed, values, strict=True)}

    @cached_property
    def simulation(self) -> PyMCSimulation | None:  # type: ignore[override]
        with suppress(*FAILURES, NotImplementedError):
            return (
                PyMCSimulation(self.to_sample(None), self.free_arguments) if self.proper else None
            )
        return None

    def arguments(self, point: Points) -> list[Any]:
        return [np.asarray(point[rv.name], dtype=rv.dtype) for rv in self._rvs]

    def log_joint(self, points: Points) -> Array:
        columns = self.arguments(points)
        with suppress(*FAILURES, NotImplementedError):
            return np.asarray(self._log_joints(*columns)[0], dtype=np.float64)
        # One point that indexes nothing, or an operation that takes no batch, stops them all.
        return np.array([self.logp(self._point(row)) for row in zip(*columns, strict=True)])

    def unconstrain(self, point: Point) -> Array:
        return self.locate(point)[1]

    def rounding(self, point: Point, *, expanded: bool = False) -> float:
        return self._rounding.magnitude(self.arguments(point), expanded=expanded)

    def overflows(self, point: Point) -> float:
        return self._rounding.saturated(self.arguments(point))

    def locate(self, point: Point) -> tuple[float, Array]:
        """The log joint and the free coordinates, which are NaN where a transform cannot reach."""
        try:
            total, _, free, back = self._evaluate(point)
        except IndexError:
            # A label that indexes nothing is outside the model.
            return -np.inf, np.full(len(self.owners), np.nan)
        except FAILURES:
            return np.nan, np.zeros(len(self.owners))
        coordinates = np.concatenate([np.ravel(value) for value in free]).astype(np.float64)
        for name, again in zip(self.names, back, strict=True):
            value = point[name]
            if name in self.discrete:
                stray = (value != again).any()
            else:
                slack = _OFF_SURFACE * np.abs(value).max(initial=0)
                stray = name in self.constrained and (np.abs(again - value) > slack).any()
            if stray:
                coordinates[self.owners == name] = np.nan
        return -np.inf if np.isnan(coordinates).any() else total, coordinates

    def terms(self, point: Point) -> list[Array]:
        """The log density of each of `term_names`, entry by entry."""
        return self._evaluate(point)[1]

    @cached_property
    def joint(self) -> Joint | None:
        # A graph that the reader trips over must not cost the user a verdict.
        with suppress(Exception):
            return read_joint(self, user_names())
        return None

    def truncated(self, points: Sequence[Point]) -> dict[str, tuple[float, Array]]:
        return truncated(self.pymc, self._inputs, list(map(self.arguments, points)))

    def constrain(self, coordinates: Array) -> tuple[Point, float]:
        """The point at these free coordinates, and the log Jacobian there."""
        values, added = self.free_arguments(coordinates), 0.0
        if self._transforms:
            *values, added = self._backward(*values)
        return self._point(values), float(added)

    def unconstrain_each(self, points: Points) -> Array:
        with suppress(*FAILURES, NotImplementedError):
            free = as_columns(self._forwards(*self.arguments(points)))
            for name in self.discrete:
                value = np.reshape(points[name], (len(free), -1))
                free[:, self.owners == name] = np.where(value % 1, np.nan, value)
            return free
        return super().unconstrain_each(points)

    def constrain_each(self, coordinates: Array) -> tuple[Points, Array]:
        with suppress(*FAILURES, NotImplementedError):
            *values, log_jacobians = self._backwards(*self.free_arguments(coordinates))
            return self._point(values), np.broadcast_to(log_jacobians, len(coordinates))
        return super().constrain_each(coordinates)

    def free_arguments(self, coordinates: Array) -> list[Any]:
        """Coordinates, (..., size), as the values of PyMC's unconstrained variables."""
        values = []
        for rv, shape in zip(self._rvs, self._free_shapes, strict=True):
            value = coordinates[..., self.owners == rv.name].reshape(coordinates.shape[:-1] + shape)
            values.append(
                np.asarray(np.rint(value) if rv.name in self.discrete else value, rv.dtype)
            )
        return values

    def gradient(self, *, jacobian: bool) -> Gradient | None:
        with suppress(*FAILURES, NotImplementedError, NullTypeGradError):
            found = None if self.discrete else gradient(self.to_sample(None), jacobian)
            # An operation with no gradient, or that takes no batch, may show only when it is run.
            return found if found and found(self.unconstrain(self.start)[None]) else None
        return None

    def adopt(self, claim: Any) -> Any:
        return wrap_claim(claim)

    def place(self, points: Points, names: Sequence[str], free: Array) -> tuple[Points, Array]:
        return self._quantities.place(points, names, free)

    def formula(self, name: str) -> Formula | None:
        return self._quantities.formula(name)

    def changes(self, name: str) -> Iterable[Change]:
        return self._quantities.changes(name)

    def with_other_data(self, names: Sequence[str], point: Point, seed: int) -> Model | None:
        rng, observed = np.random.default_rng(seed), [name for name in names if name in self.data]
        settings = {n: self.pymc[n].get_value() for n in names if n not in observed}
        values = {name: copies.jittered(np.asarray(v), rng) for name, v in settings.items()}
        with suppress(*FAILURES, NotImplementedError):
            drawn = self.predict(observed, self.stack([point]), seed) if observed else []
            values |= {name: column[0] for name, column in zip(observed, drawn, strict=True)}
            return PyMCModel(copies.with_values(self.pymc, values), self._left_out)
        return None

    def with_prediction(self, name: str) -> tuple[Model, str] | None:
        with suppress(*FAILURES, NotImplementedError):
            if name in self._left_out:
                return PyMCModel(self.pymc, set(self._left_out) - {name}), name
            if name in self.data:
                copy = copies.with_replicate(self.pymc, name, f"new {name}")
                return PyMCModel(copy, self._left_out), copy.name_for(f"new {name}")
        return super().with_prediction(name)

    def sampler_given(self, point: Point, held: Sequence[str]) -> Sampler:
        bare = copies.view(self.pymc, rvs_to_initial_values=dict.fromkeys(self.pymc.free_RVs))
        return sampler_given(self, bare, point, held)

    def prior_draws(self, count: int, seed: int) -> list[Point]:
        """Flat variables stay at their start. Draws that fail, as vague priors' do, are lost."""
        (draw, reseed), points = self._prior, []
        reseed(seed)
        for _ in range(count):
            with suppress(NotImplementedError, *FAILURES):
                points.append(draw())
        return points

    def predict(self, names: Sequence[str], points: Points, seed: int) -> list[Array]:
        """Observed variables are drawn afresh."""
        outputs = self._given([self.pymc[name] for name in names], self._inputs)
        function = _seeded(list(self._inputs.values()), outputs, seed)
        rows = (function(*row) for row in zip(*self.arguments(points), strict=True))
        return [np.array(column, dtype=np.float64) for column in zip(*rows, strict=True)]

    def to_sample(self, start: Point | None) -> Any:
        """The PyMC model without what is only predicted, and with these initial values, if any.

        It is a view, since PyMC's own copy refuses initial values.
        """
        if start is None and len(self._rvs) == len(self.pymc.free_RVs):
            return self.pymc
        view = copies.view(self.pymc, free_RVs=list(self._rvs), deterministics=[])
        starts = self.arguments(start) if start else map(view.rvs_to_initial_values.get, self._rvs)
        view.rvs_to_initial_values = dict(zip(self._rvs, starts, strict=True))
        return view

    @cached_property
    def _outputs(self) -> list[Any]:
        inputs = self._inputs
        terms = log_terms(self.pymc, inputs)
        free, back = dict(inputs), dict(inputs)
        for rv, transform in self._transforms.items():
            free[rv] = transform.forward(inputs[rv], *rv.owner.inputs)
            back[rv] = transform.backward(free[rv], *rv.owner.inputs)
        total = pt.add(0.0, *(term.sum() for term in terms))
        return [total, *terms, *self._given([*free.values(), *back.values()], self._values)]

    def _evaluate(self, point: Point) -> tuple[float, list[Array], list[Array], list[Array]]:
        total, *rest = self.function(*self.arguments(point))
        count = len(self.names)
        return float(total), rest[: -2 * count], rest[-2 * count : -count], rest[-count:]

    @cached_property
    def _quantities(self) -> Quantities:
        shapes = dict(zip(self.names, self._free_shapes, strict=True))
        return Quantities(self.pymc, self._values, shapes)

    @cached_property
    def _rounding(self) -> Rounding:
        return Rounding(self.function, len(self.names))

    @cached_property
    def _log_joints(self) -> Any:
        total, *rest = self._outputs
        count = len(self.names)
        for free, back, value in zip(
            rest[-2 * count : -count], rest[-count:], self._inputs.values(), strict=True
        ):
            stray = pt.isnan(free).any()
            if value.name in self.constrained:
                stray |= (abs(back - value) > _OFF_SURFACE * abs(value).max()).any()
            total = pt.where(stray, -np.inf, total)
        return batched(list(self._inputs.values()), [total])

    @cached_property
    def _forwards(self) -> Any:
        count = len(self.names)
        return batched(list(self._inputs.values()), self._outputs[-2 * count : -count])

    @cached_property
    def _backward(self) -> Any:
        return interpreted(*self._backward_graph())

    @cached_property
    def _backwards(self) -> Any:
        return batched(*self._backward_graph())

    def _backward_graph(self) -> tuple[list[Any], list[Any]]:
        values = self.pymc.rvs_to_values
        outputs = [*self.pymc.replace_rvs_by_values(self._rvs), log_jacobian(self.pymc, self._rvs)]
        return [values[rv] for rv in self._rvs], outputs

    @cached_property
    def _prior(self) -> tuple[Callable[[], Point], Callable[[int], None]]:
        return self._sampler("prior")

    def _sampler(self, strategy: str) -> tuple[Callable[[], Point], Callable[[int], None]]:
        """A function that gives a point by one of PyMC's strategies, and one that reseeds it."""
        given = self.pymc.rvs_to_initial_values if strategy == "support_point" else {}
        outputs = make_initial_point_expression(
            free_rvs=self._rvs,
            rvs_to_transforms={},
            initval_strategies=dict.fromkeys(self._flat, "support_point") | dict(given),
            default_strategy=strategy,
        )
        function = _seeded([], outputs, 0)
        generators = find_rng_nodes(function.get_shared())
        return lambda: self._point(function()), partial(reseed_rngs, generators)

    def _point(self, values: Sequence[Any]) -> Point:
        return {n: np.array(v, dtype=np.float64) for n, v in zip(self.names, values, strict=True)}

    @staticmethod
    def _given(graphs: Sequence[Any], values: dict[Any, Any]) -> list[Any]:
        return list(replace_rvs_by_values(graphs, rvs_to_values=values))
