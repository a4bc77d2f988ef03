"""PyMC casts a Wishart's `nu` to a whole number, and keeps no trace of the one it was given."""

from typing import Any

import numpy as np
from pymc.distributions.multivariate import WishartRV
from pymc.logprob.utils import replace_rvs_by_values

from conjugant.core.arrays import Array
from conjugant.models.pymc.interpreter import interpreted


def truncated(
    model: Any, inputs: dict[Any, Any], rows: list[list[Any]]
) -> dict[str, tuple[float, Array]]:
    """As `Model.truncated`. Each of `rows` holds a value for each of `inputs`."""
    values = inputs | {rv: model.rvs_to_values[rv] for rv in model.observed_RVs}
    found = {}
    for rv in (rv for rv in values if isinstance(rv.owner.op, WishartRV)):
        parameters = replace_rvs_by_values(rv.owner.op.dist_params(rv.owner), rvs_to_values=values)
        function = interpreted(list(inputs.values()), [*parameters, values[rv]])
        results = [function(*row) for row in rows]
        slopes = [
            np.sum(np.linalg.slogdet(value)[1] / 2 - np.linalg.slogdet(root)[1])
            for _, root, value in results
        ]
        found[rv.name] = float(np.min(results[0][0])), np.array(slopes)
    return found
