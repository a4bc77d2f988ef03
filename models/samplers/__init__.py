"""Sample any PyMC model with a sampler chosen by name. Each backend is one file."""

import math
from importlib import import_module
from typing import Any

from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request, check_run_length
from conjugant.core.errors import InputError
from conjugant.models.samplers.run import refusing

# name: (file, function, whether it needs continuous variables). Files load on first use.
_BACKENDS = {
    "nuts": ("nutpie_nuts", "preconditioned", True),
    "nutpie": ("nutpie_nuts", "plain", True),
    "pymc": ("steps", "nuts", False),
    "metropolis": ("steps", "metropolis", False),
    "slice": ("steps", "slice_sampler", True),
    "gibbs": ("gibbs", "prepare", False),
    "smc": ("smc", "prepare", False),
    "advi": ("variational", "mean_field", True),
    "fullrank-advi": ("variational", "full_rank", True),
    "laplace": ("laplace", "prepare", True),
    "numpyro": ("numpyro_nuts", "prepare", True),
}
NAMES = tuple(_BACKENDS)
DEFAULT = "nuts"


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
    # Sizes that are known only at run time count as one.
    size = sum(math.prod(length or 1 for length in rv.type.shape) for rv in model.free_RVs)
    check_run_length(draws, chains, 0 if tune is None else tune, size)
    return prepare(name, model)(Request(draws, chains, tune, seed, retries=int(careful)))


def prepare(name: str, model: Any) -> Sampler:
    """The sampler, compiled for many runs. Each run sees the present values of the model's data."""
    check_name(name)
    if not model.free_RVs:
        raise InputError("The model has no free variable to sample.")
    file, function, needs_continuous = _BACKENDS[name]
    if needs_continuous:
        require_continuous(name, model)
    with refusing(name):
        backend: Sampler = getattr(import_module(f"{__name__}.{file}"), function)(model)
    return refusing(name)(backend)


def require_continuous(sampler: str, model: Any) -> None:
    if discrete := [model.values_to_rvs[value].name for value in model.discrete_value_vars]:
        raise InputError(
            f"The {sampler} sampler needs continuous variables, but {discrete[0]!r} is discrete: "
            "use pymc, metropolis or smc."
        )
