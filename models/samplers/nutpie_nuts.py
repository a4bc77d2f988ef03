"""nutpie's NUTS. A model is compiled once, and again only if more than its data's values change."""

import threading
import time
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import nutpie

from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError, cause_of
from conjugant.models.samplers.nutpie_trace import column, raw_trace

_SHORT = 600
_COMPILED: WeakKeyDictionary[Any, tuple[object, Any]] = WeakKeyDictionary()
_COMPILING = threading.Lock()


def prepare(model: Any) -> Sampler:
    return lambda run: sample_compiled(compiled(model), [rv.name for rv in model.free_RVs], run)


def compiled(model: Any) -> Any:
    """The compiled model, holding the present values of its `pm.Data`."""
    structure = (
        [(name, id(variable)) for name, variable in model.named_vars.items()],
        [id(strategy) for strategy in model.rvs_to_initial_values.values()],
    )
    with _COMPILING:
        known, program = _COMPILED.get(model, (None, None))
        program = _with_present_data(program) if known == structure else None
        if program is None:
            names = [rv.name for rv in model.free_RVs]
            program = nutpie.compile_pymc_model(model, var_names=names)
        _COMPILED[model] = structure, program
    return program


def sample_compiled(
    program: Any, names: Sequence[str], run: Request, cores: int | None = None
) -> Draws:
    """Chains of the variables `names`."""
    start = time.perf_counter()
    try:
        values, stats = raw_trace(
            program,
            draws=run.draws,
            tune=max(run.tuning(400), 1),
            chains=run.chains,
            cores=cores,
            seed=run.seed,
            target_accept=run.target_accept,
            # Low rank costs more to tune, and repays that many times on correlated variables.
            adaptation="low_rank" if run.careful or run.draws > _SHORT else "diag",
        )
    except RuntimeError as error:
        cause = cause_of(error)
        raise InputError(f"The nutpie sampler cannot run on this model ({cause}).") from error
    seconds = time.perf_counter() - start
    return Draws(
        {name: column(values, name, run.draws, program.shapes[name]) for name in names},
        "nutpie",
        seconds=seconds,
        stats={"diverging": column(stats, "diverging", run.draws)},
    )


def _with_present_data(program: Any) -> Any:
    """None if a change may have altered a shape, which is fixed at compile time."""
    changed = {}
    for variable, key in program.shared_var_keys.items():
        before, now = program.shared_data[key], variable.get_value(borrow=True)
        if not np.array_equal(before, now):
            may_be_a_size = before.dtype.kind != "f"
            if may_be_a_size or variable.name is None or before.shape != np.shape(now):
                return None
            changed[variable.name] = now
    return program.with_data(**changed)
