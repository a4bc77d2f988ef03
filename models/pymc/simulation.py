"""Parameters and observations drawn from a PyMC model, many sets at once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.basic import transformed_conditional_logp
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.gradient import NullTypeGradError
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Shape

from conjugant.core.arrays import Array, Point, Points, as_columns
from conjugant.core.errors import FAILURES, InputError
from conjugant.models.pymc.gradient import with_gradient
from conjugant.models.pymc.graphs import new_generators
from conjugant.models.pymc.internals import default_transform
from conjugant.models.pymc.interpreter import batched, interpreted

_MOST_REJECTIONS = 200
"""Enough batches to keep the one draw in 120 that has five values in order."""


def require_generative(model: Any, who: str) -> None:
    """Refuse a model whose data cannot be simulated. `who` needs them."""
    if not model.free_RVs or not model.observed_RVs:
        raise InputError(f"{who} needs a model with both free and observed variables.")
    if model.potentials:
        raise InputError(
            f"{who} draws from the model, which cannot be done with the potential "
            f"{model.potentials[0].name!r}."
        )
    graph = list(ancestors(model.basic_RVs))
    sizes = [node for node in graph if node.owner and isinstance(node.owner.op, Shape)]
    inputs = set(ancestors(model.basic_RVs, blockers=sizes)) & set(model.data_vars)
    for rv in model.observed_RVs:
        if inputs.intersection(ancestors([model.rvs_to_values[rv]])):
            raise InputError(
                f"The data observed as {rv.name!r} are also an input of the model, "
                "so they cannot be simulated."
            )


def within_transforms(model: Any) -> Any:
    """Whether every variable lies where the transform that its author chose can reach.

    One such as `ordered` cuts the prior, but PyMC's forward draws ignore it.
    """
    within = pt.as_tensor(np.array(True))
    for rv in model.free_RVs:
        transform, inputs = model.rvs_to_transforms[rv], rv.owner.inputs
        if transform is not None and not isinstance(transform, type(default_transform(rv))):
            back = transform.backward(transform.forward(rv, *inputs), *inputs)
            within &= pt.isclose(back, rv).all()
    return within


class PyMCSimulation:
    """A `Simulation`. `split` turns coordinates into the values of PyMC's own variables."""

    def __init__(self, model: Any, split: Callable[[Array], list[Any]]) -> None:
        require_generative(model, "Simulation")
        free, observed = model.free_RVs, model.observed_RVs
        nodes = {rv.owner for rv in observed}
        if any(variable.owner in nodes for variable in ancestors(free)):
            raise InputError("A free variable depends on the data.")
        self._model, self._split = model, split
        self._free, self._observed = (
            [_Forward(rv, model.basic_RVs) for rv in rvs] for rvs in (free, observed)
        )
        inputs = {rv: rv.type() for rv in free}
        within = graph_replace(within_transforms(model), inputs, strict=False)
        self._within = batched(list(inputs.values()), within)
        values = {rv: model.rvs_to_values[rv] for rv in free} | {rv: rv.type() for rv in observed}
        terms = transformed_conditional_logp(
            list(values), rvs_to_values=values, rvs_to_transforms=model.rvs_to_transforms
        )
        self._inputs, self._sums = list(values.values()), [term.sum() for term in terms]
        self._terms = batched(self._inputs, self._sums)

    def prior(self, count: int, rng: np.random.Generator) -> Points:
        kept: list[Point] = []
        for _ in range(_MOST_REJECTIONS):
            drawn = _in_turn(self._free, {}, count, rng)
            allowed = np.broadcast_to(self._within(*drawn.values()), count)
            kept.append({name: values[allowed] for name, values in drawn.items()})
            if sum(len(part[self._free[0].name]) for part in kept) >= count:
                return {
                    n: np.concatenate([p[n] for p in kept])[:count].astype(float) for n in drawn
                }
        raise InputError("The model's transforms rule out nearly every draw from its prior.")

    def observations(self, points: Points, rng: np.random.Generator) -> Points:
        return _in_turn(self._observed, points, len(points[self._free[0].name]), rng)

    def terms(self, coordinates: Array, data: Points) -> Array:
        return _table(self._terms(*self._split(coordinates), *data.values()), len(coordinates))

    def scores(self, coordinates: Array, data: Points) -> Array:
        values = self._split(coordinates)
        with suppress(*FAILURES, NotImplementedError, NullTypeGradError):
            slopes = iter(self._scores(*values, *data.values()))
            return as_columns(
                np.broadcast_to(next(slopes) if v.dtype.kind == "f" else 0, v.shape) for v in values
            )
        return np.zeros(coordinates.shape)

    @cached_property
    def _scores(self) -> Any:
        continuous = [v for v in self._inputs[: len(self._free)] if v.dtype.startswith("float")]
        slopes = with_gradient(pt.add(*self._sums), continuous)[1:] if continuous else []
        return batched(self._inputs, slopes)


class _Forward:
    """Draws one variable for each row of its parents' values."""

    def __init__(self, rv: Any, every: Sequence[Any]) -> None:
        others = [other for other in every if other is not rv]
        above = set(ancestors([rv], blockers=others))
        self.name, self._parents = rv.name, [other for other in others if other in above]
        inputs = [parent.type() for parent in self._parents]
        rv = graph_replace(rv, dict(zip(self._parents, inputs, strict=True)), strict=False)
        fresh = new_generators([rv])
        self._generators, self._rv, self._inputs = (
            list(fresh.values()),
            graph_replace(rv, fresh),
            inputs,
        )

    def __call__(self, points: Points, count: int, rng: np.random.Generator) -> Array:
        columns = [np.asarray(points[parent.name], parent.dtype) for parent in self._parents]
        # A variable made of several draws could share one of them among the rows of a batch.
        if isinstance(self._rv.owner.op, RandomVariable) and len(self._generators) == 1:
            with suppress(NotImplementedError):
                function = self._together
                reseed_rngs(self._generators, int(rng.integers(2**63)))
                drawn = np.array(function(*columns) if columns else function(count))
                if drawn.ndim > self._rv.ndim and len(drawn) == count:
                    return drawn
        function = self._alone
        reseed_rngs(self._generators, int(rng.integers(2**63)))
        return np.array([np.array(function(*(c[k] for c in columns))) for k in range(count)])

    @cached_property
    def _together(self) -> Any:
        if self._inputs:
            return batched(self._inputs, self._rv)
        count = pt.lscalar()
        many = change_dist_size(self._rv, (count,), expand=True)
        self._generators = find_rng_nodes([many])
        return interpreted([count], many)

    @cached_property
    def _alone(self) -> Any:
        return interpreted(self._inputs, self._rv)


def _in_turn(
    variables: Sequence[_Forward], given: Points, count: int, rng: np.random.Generator
) -> Point:
    """PyMC lists its variables as they were declared, and so each after its parents."""
    drawn: Point = {}
    for variable in variables:
        drawn[variable.name] = variable({**given, **drawn}, count, rng)
    return drawn


def _table(columns: Sequence[Array], count: int) -> Array:
    return np.column_stack([np.broadcast_to(column, count) for column in columns])
