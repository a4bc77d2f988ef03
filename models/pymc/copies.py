"""Copies of a user's PyMC model: with other data, or with one more set of observations to come."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.model.fgraph import clone_model
from pytensor.compile import SharedVariable
from pytensor.graph.replace import graph_replace

from conjugant.core.arrays import Array
from conjugant.models.pymc.graphs import new_generators

_JITTER = 0.3
"""In logs or in spreads: far above rounding, yet a change that leaves most settings valid."""


def with_values(model: Any, values: Mapping[str, Array]) -> Any:
    """A copy in which these observed variables and `pm.Data` have these values."""
    copy = _copied(model)
    for name, value in values.items():
        held = copy.rvs_to_values.get(copy[name], copy[name])
        # PyMC casts data that is observed to the variable's type.
        while held.owner and len(held.owner.inputs) == 1:
            held = held.owner.inputs[0]
        if isinstance(held, SharedVariable):
            held.set_value(np.asarray(value, dtype=held.dtype))
        else:
            new = pt.constant(np.asarray(value, dtype=copy[name].dtype), name=name)
            copy.values_to_rvs[new] = copy.values_to_rvs.pop(copy.rvs_to_values[copy[name]])
            copy.rvs_to_values[copy[name]] = new
    return copy


def with_replicate(model: Any, name: str, new_name: str) -> Any:
    """A copy with a free variable that is distributed as the observed one is."""
    copy = _copied(model)
    node = copy[name].owner
    fresh = {old: new for old, new in new_generators([copy[name]]).items() if old in node.inputs}
    copy.register_rv(graph_replace(copy[name], fresh), new_name)
    return copy


def jittered(value: Array, rng: np.random.Generator) -> Array:
    """Another value of the same kind: positive, a probability, a covariance or an index."""
    noise = _JITTER * rng.standard_normal(value.shape)
    if not (value % 1).any() and value.ndim and np.ptp(value) and not _is_covariance(value):
        return rng.permutation(value)
    if value.dtype.kind != "f":
        return value + 1
    if _is_covariance(value):
        sds = np.sqrt(np.diag(value))
        mixing = np.eye(len(value)) + noise * np.outer(sds, 1 / sds) / len(value)
        mixed = mixing @ value @ mixing.T
        return np.asarray((mixed + mixed.T) / 2)
    if (value > 0).all():
        moved = value * np.exp(noise)
        if value.ndim and np.allclose(value.sum(axis=-1), 1):
            return np.asarray(moved / moved.sum(axis=-1, keepdims=True))
        return np.asarray(moved / (1 - value + moved) if (value < 1).all() else moved)
    return np.asarray(
        value + noise * (np.abs(value).mean(axis=0 if value.ndim else None) + ~value.any())
    )


def _is_covariance(value: Array) -> bool:
    square = value.ndim == 2 and np.array_equal(value.shape, value.T.shape)
    return square and np.allclose(value, value.T) and bool(np.linalg.eigvalsh(value)[0] > 0)


def view(model: Any, **changed: Any) -> Any:
    """A model that shares all its parts with this one, but for the attributes that are changed."""
    other = object.__new__(type(model))
    vars(other).update(vars(model), **changed)
    return other


def _copied(model: Any) -> Any:
    """PyMC's own copy refuses initial values, so it is given a view without them."""
    copy = clone_model(view(model, rvs_to_initial_values=dict.fromkeys(model.free_RVs)))
    for rv, start in model.rvs_to_initial_values.items():
        if not isinstance(start, pt.Variable):
            copy.rvs_to_initial_values[copy[rv.name]] = start
    return copy
