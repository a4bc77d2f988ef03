"""Graphs of any PyMC model in its own variables, with no transform."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import transformed_conditional_logp
from pymc.logprob.utils import replace_rvs_by_values
from pymc.pytensorf import find_rng_nodes


def log_terms(model: Any, inputs: dict[Any, Any]) -> list[Any]:
    """The log density of each variable in `inputs`, of each observed one, and each potential."""
    values = inputs | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    terms = transformed_conditional_logp(list(values), rvs_to_values=values, rvs_to_transforms={})
    terms += replace_rvs_by_values(model.potentials, rvs_to_values=values)
    return [pt.as_tensor(term, allow_xtensor_conversion=True) for term in terms]


def natural_log_joint(model: Any) -> tuple[Any, dict[str, Any]]:
    """The graph of ln p(variables, data), and its inputs by name. The model is left unchanged."""
    inputs = {rv: rv.type(rv.name) for rv in model.free_RVs}
    total = pt.sum([term.sum() for term in log_terms(model, inputs)])
    return total, {rv.name: value for rv, value in inputs.items()}


def new_generators(graphs: Any) -> dict[Any, Any]:
    """A replacement for each random generator in these graphs: to reseed a model's changes it."""
    return {old: pytensor.shared(np.random.default_rng()) for old in find_rng_nodes(graphs)}
