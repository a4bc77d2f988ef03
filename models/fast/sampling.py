"""Run nutpie on a fast form."""

import time
from typing import Any

import numpy as np
from nutpie.compile_pymc import CompiledPyMCModel

from conjugant.core.arrays import Array
from conjugant.core.draws import Draws
from conjugant.models.fast.form import FastForm
from conjugant.models.samplers.nutpie_trace import column, raw_trace

SAMPLER = "nutpie, fast form"
TUNE = 200
"""Short, because the coordinates are whitened already: only the step size is left to find."""
_STATS = ("diverging", "energy", "n_steps", "step_size")


def sample(
    form: FastForm,
    *,
    draws: int,
    chains: int,
    tune: int | None = None,
    seed: int,
    careful: bool = False,
    cores: int | None = None,
) -> Draws:
    """Draws in the literal model's variables. `careful` takes smaller steps."""
    peaks = form.peaks[:chains]
    models = [_for_nutpie(form, peak) for peak in peaks]
    started = time.perf_counter()
    traces, stats = [], []
    for index, model in enumerate(models):
        more_traces, more_stats = raw_trace(
            model,
            draws=draws,
            tune=max(1, TUNE * (1 + 2 * careful) if tune is None else tune),
            chains=len(range(index, chains, len(peaks))),
            cores=cores,
            seed=seed + index,
            target_accept=0.99 if careful else 0.8,
        )
        traces += more_traces
        stats += more_stats
    positions = column(traces, "position", draws, (form.size,))
    values = {
        name: value.reshape(chains, draws, *value.shape[1:])
        for name, value in form.natural(positions.reshape(-1, form.size)).items()
    }
    kept = {name: column(stats, name, draws) for name in _STATS}
    return Draws(values, SAMPLER, "chains", time.perf_counter() - started, kept)


def _for_nutpie(form: FastForm, peak: Array) -> Any:
    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=form.compiled.log_density,
        compiled_expand_func=form.compiled.copy,
        initial_point_func=lambda seed: (
            peak + np.random.default_rng(seed).uniform(-2, 2, form.size)
        ),
        shared_data={},
        shared_var_keys={},
        user_data=form.memory,
        n_expanded=form.size,
        shape_info=(["position"], [slice(0, form.size)], [(form.size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=form.size,
        _shapes={"position": (form.size,)},
        _coords={},
    )
