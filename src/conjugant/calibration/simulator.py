"""Parameters and observations drawn from a PyMC model, and its log densities of them."""

from collections.abc import Mapping
from typing import Any

import cloudpickle
import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.basic import conditional_logp
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pytensor.graph.replace import graph_replace

from conjugant.core.arrays import Array, Points
from conjugant.core.errors import InputError
from conjugant.integrations.executors import PYTENSOR
from conjugant.models.pymc.interpreter import batched, interpreted
from conjugant.models.pymc.simulation import require_generative, within_transforms

type Values = Mapping[str, Any]
"""One value of each variable, by name."""

LOG_LIKELIHOOD = "log likelihood"
_CELLS_AT_ONCE = 1_000_000
_MOST_REJECTIONS = 5_000


class Simulator:
    """Works on a copy, `model`, whose observations are the shared variables in `slots`.

    Attributes:
        densities: the names of `log_densities`, of which the first is the log likelihood.
    """

    def __init__(self, original: Any) -> None:
        require_generative(original, "Calibration")
        # PyMC's own copy refuses a model with initial values.
        self.model = model = cloudpickle.loads(cloudpickle.dumps(original))
        self.free = [rv.name for rv in model.free_RVs]
        self.slots = {rv.name: _open_slot(model, rv) for rv in model.observed_RVs}
        variables = [*model.free_RVs, *model.observed_RVs]
        self._generators = find_rng_nodes(variables)
        self._draw = interpreted([], [within_transforms(model), *variables])
        self.densities, self._log_densities = _batched_log_densities(model)

    def simulate(self, seed: int) -> tuple[Values, Values]:
        """Parameters from the prior, and observations given them."""
        with PYTENSOR, np.errstate(all="ignore"):
            reseed_rngs(self._generators, seed)
            drawn = iter([np.array(value) for value in self._draw_allowed()])
        return {name: next(drawn) for name in self.free}, {name: next(drawn) for name in self.slots}

    def _draw_allowed(self) -> list[Any]:
        try:
            for _ in range(_MOST_REJECTIONS):
                allowed, *values = self._draw()
                if allowed:
                    return list(values)
        except NotImplementedError as error:
            raise InputError(
                "Calibration draws from the prior and the likelihood, but one of them is "
                "improper or has no random generator."
            ) from error
        raise InputError("The model's transforms rule out nearly every draw from its prior.")

    def observe(self, observed: Values) -> None:
        """Condition `model` on these. Hold `PYTENSOR` until it has been used."""
        for name, slot in self.slots.items():
            slot.set_value(np.asarray(observed[name], dtype=slot.dtype))

    def log_densities(self, observed: Values, points: Points) -> Array:
        """(points, densities)."""
        columns = [np.asarray(points[rv.name], dtype=rv.dtype) for rv in self.model.free_RVs]
        step = max(1, _CELLS_AT_ONCE // max(1, sum(value.size for value in observed.values())))
        result = np.empty((len(columns[0]), len(self.densities)))
        with PYTENSOR, np.errstate(all="ignore"):
            self.observe(observed)
            for start in range(0, len(result), step):
                part = slice(start, start + step)
                result[part] = self._log_densities(*(column[part] for column in columns))
        return result


def _open_slot(model: Any, rv: Any) -> Any:
    fixed = model.rvs_to_values[rv]
    value = np.asarray(interpreted([], fixed)(), dtype=rv.dtype)
    slot = pytensor.shared(value, name=f"simulated {rv.name}", shape=value.shape)
    model.rvs_to_values[rv], model.values_to_rvs[slot] = slot, rv
    return slot


def _batched_log_densities(model: Any) -> tuple[list[str], Any]:
    """The log likelihood, the log joint and each of its terms, which see what marginals cannot."""
    single = {rv: rv.type(rv.name) for rv in model.free_RVs}
    slots = {rv: model.rvs_to_values[rv].type() for rv in model.observed_RVs}
    terms = conditional_logp(single | slots)
    priors = {f"log prior of {rv.name}": terms[value].sum() for rv, value in single.items()}
    parts = {f"log likelihood of {rv.name}": terms[value].sum() for rv, value in slots.items()}
    likelihood = pt.sum(list(parts.values()))
    named = {LOG_LIKELIHOOD: likelihood, "log joint": pt.add(likelihood, *priors.values())}
    named |= priors | (parts if len(parts) > 1 else {})
    total = pt.stack(list(named.values()))
    filled = {value: model.rvs_to_values[rv] for rv, value in slots.items()}
    return list(named), batched(list(single.values()), graph_replace(total, filled))
