"""Sample some variables of a PyMC model while the others are held at given values."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import numpy as np
import pymc as pm

from conjugant.core.arrays import Point
from conjugant.core.base import Sampler
from conjugant.models import samplers

if TYPE_CHECKING:
    from conjugant.models.pymc.adapter import PyMCModel


def sampler_given(model: "PyMCModel", bare: Any, point: Point, held: Collection[str]) -> Sampler:
    """`bare` is the PyMC model without initial values, which PyMC's own copy refuses."""
    values = dict(zip(model.names, model.arguments(point), strict=True))
    given = pm.do(bare, {name: values[name] for name in held}, make_interventions_shared=False)
    for rv in given.free_RVs:
        given.rvs_to_initial_values[rv] = values.get(rv.name)
    # Where the data cut the support short, NUTS diverges at the wall.
    walled = not np.isfinite(model.logp(model.start | {name: point[name] for name in held}))
    name = "pymc" if given.discrete_value_vars else "slice" if walled else samplers.DEFAULT
    return samplers.prepare(name, given)
