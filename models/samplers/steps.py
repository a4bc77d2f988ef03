"""PyMC's own step methods: NUTS, random-walk Metropolis and slice sampling."""

import time
from typing import Any

import pymc as pm

from conjugant.draws import Draws
from conjugant.models.samplers import require_continuous
from conjugant.models.samplers.run import Run, from_tree


def nuts(model: Any, run: Run) -> Draws:
    """NUTS for the continuous variables, and the step that PyMC assigns to each discrete one."""
    options = {"target_accept": run.target_accept} if model.continuous_value_vars else {}
    return _sample(model, "pymc", run, **options)


def metropolis(model: Any, run: Run) -> Draws:
    return _sample(model, "metropolis", run, step=pm.Metropolis(model=model, rng=run.seed))


def slice_sampler(model: Any, run: Run) -> Draws:
    require_continuous("slice", model)
    return _sample(model, "slice", run, step=pm.Slice(model=model, rng=run.seed))


def _sample(model: Any, sampler: str, run: Run, **options: Any) -> Draws:
    # Numba compiles during the first step, so the clock starts when that is over.
    first: list[float] = []

    def start_clock(**_: Any) -> None:
        if not first:
            first.append(time.perf_counter())

    with model:
        tree = pm.sample(
            run.draws,
            tune=run.tuning(1000),
            chains=run.chains,
            cores=1,
            random_seed=run.seed,
            nuts_sampler="pymc",
            var_names=[rv.name for rv in model.free_RVs],
            quiet=True,
            compute_convergence_checks=False,
            callback=start_clock,
            **options,
        )
    return from_tree(tree, model, sampler, run, time.perf_counter() - first[0])
