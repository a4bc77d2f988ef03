"""NumPyro's NUTS, through PyMC. JAX compiles as it runs, so the time includes compiling."""

import time
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pymc as pm

from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError


def prepare(model: Any) -> Sampler:
    if find_spec("numpyro") is None:
        raise InputError(
            "The numpyro sampler needs an extra: pip install '.[numpyro]' in Conjugant's folder."
        )
    return partial(_sample, model)


def _sample(model: Any, run: Request) -> Draws:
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
    values = {rv.name: np.asarray(tree["posterior"][rv.name], np.float64) for rv in model.free_RVs}
    stats = {"diverging": np.asarray(tree["sample_stats"]["diverging"], dtype=bool)}
    return Draws(values, "numpyro", "chains", time.perf_counter() - start, stats)
