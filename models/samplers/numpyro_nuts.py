"""NumPyro's NUTS, through PyMC. JAX compiles as it runs, so the time includes compiling."""

import time
from importlib.util import find_spec
from typing import Any

import pymc as pm

from conjugant.draws import Draws
from conjugant.errors import InputError
from conjugant.models.samplers.run import Run, from_tree


def sample(model: Any, run: Run) -> Draws:
    if find_spec("numpyro") is None:
        raise InputError("The numpyro sampler needs an extra: pip install 'conjugant[numpyro]'.")
    start = time.perf_counter()
    tree = pm.sample(
        run.draws,
        tune=run.tuning(1000),
        chains=run.chains,
        random_seed=run.seed,
        model=model,
        nuts_sampler="numpyro",
        nuts={"target_accept": run.target_accept, "chain_method": "vectorized"},
        var_names=[rv.name for rv in model.free_RVs],
        quiet=True,
        compute_convergence_checks=False,
    )
    return from_tree(tree, model, "numpyro", run, time.perf_counter() - start)
