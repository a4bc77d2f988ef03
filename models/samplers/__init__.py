"""Sample any PyMC model with a sampler chosen by name. Each backend is one file."""

import math
from importlib import import_module
from typing import Any

from conjugant.draws import Draws, check_run_length
from conjugant.errors import InputError
from conjugant.models.samplers.run import Run, refusing

# name: (file, function, whether it needs gradients). Files load on first use.
_BACKENDS = {
    "nutpie": ("nutpie_nuts", "sample", True),
    "pymc": ("steps", "nuts", False),
    "metropolis": ("steps", "metropolis", False),
    "slice": ("steps", "slice_sampler", False),
    "smc": ("smc", "sample", False),
    "advi": ("variational", "mean_field", True),
    "fullrank-advi": ("variational", "full_rank", True),
    "laplace": ("laplace", "sample", True),
    "numpyro": ("numpyro_nuts", "sample", True),
}
NAMES = tuple(_BACKENDS)


def check_name(name: str) -> None:
    if name not in NAMES:
        raise InputError(f"There is no sampler {name!r}: choose from {', '.join(NAMES)}.")


def draw(
    name: str,
    model: Any,
    *,
    draws: int,
    chains: int,
    tune: int | None,
    seed: int,
    careful: bool = False,
) -> Draws:
    """Draws of the model's free variables, in the coordinates that they were declared in.

    `tune=None` is the backend's default. `careful` takes smaller steps and tunes for longer.
    """
    check_name(name)
    if not model.free_RVs:
        raise InputError("The model has no free variable to sample.")
    # Sizes that are known only at run time count as one.
    size = sum(math.prod(length or 1 for length in rv.type.shape) for rv in model.free_RVs)
    check_run_length(draws, chains, 0 if tune is None else tune, size)
    file, function, needs_gradients = _BACKENDS[name]
    if needs_gradients:
        require_continuous(name, model)
    backend = getattr(import_module(f"{__name__}.{file}"), function)
    with refusing(name):
        result: Draws = backend(model, Run(draws, chains, tune, seed, careful))
    return result


def require_continuous(sampler: str, model: Any) -> None:
    if discrete := [model.values_to_rvs[value].name for value in model.discrete_value_vars]:
        raise InputError(
            f"The {sampler} sampler needs continuous variables, but {discrete[0]!r} is discrete: "
            "use pymc, metropolis or smc."
        )
