"""nutpie's NUTS on a PyMC model's own gradient: behind a preconditioner, or as it comes."""

import time
from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError, cause_of
from conjugant.models.pymc.compiled import LogDensity, compiled_model
from conjugant.models.pymc.internals import nutpie_model
from conjugant.models.samplers.nutpie_trace import column, raw_trace
from conjugant.models.samplers.peaks import nearly_normal, preconditioners
from conjugant.models.samplers.preconditioner import Preconditioner, point_function
from conjugant.models.samplers.space import Space

_TUNE, _PRECONDITIONED_TUNE = 400, 200
"""nutpie's default, and a shorter one for when little but the step size is left to find."""
_SHORT = 600
"""Low-rank adaptation costs more to tune, which a longer run than this repays many times."""
_STATS = ("diverging", "energy", "n_steps", "step_size")


def preconditioned(model: Any) -> Sampler:
    return _Nuts("nuts", model, search=True)


def plain(model: Any) -> Sampler:
    return _Nuts("nutpie", model, search=False)


class _Nuts:
    """With `search`, the chains are shared among the peaks found, each with its preconditioner."""

    def __init__(self, name: str, model: Any, *, search: bool) -> None:
        self._name, self._search = name, search
        self._space, self._compiled = Space(model), compiled_model(model)
        self._searched: tuple[Array, list[Preconditioner]] = np.empty(0), []
        point_function()

    def __call__(self, run: Request) -> Draws:
        space = self._space
        space.refresh()
        density = self._compiled.bind(space.shapes)
        began = time.perf_counter()
        found = self._preconditioners(density)[: run.chains] if self._search else []
        maps = found or [Preconditioner(space.start, np.ones(len(space.start)))]
        low_rank = not found and (run.retries or run.draws > _SHORT)
        traces, stats = [], []
        for index, preconditioner in enumerate(maps):
            accept = _target_accept(run, density, preconditioner) if found else run.target_accept
            try:
                more_traces, more_stats = raw_trace(
                    _for_nutpie(preconditioner, density, jitter=2.0 if found else 1.0),
                    draws=run.draws,
                    tune=max(run.tuning(_PRECONDITIONED_TUNE if found else _TUNE), 1),
                    chains=len(range(index, run.chains, len(maps))),
                    seed=run.seed + index,
                    target_accept=accept,
                    adaptation="low_rank" if low_rank else "diag",
                )
            except RuntimeError as error:
                message = f"The {self._name} sampler cannot run on this model ({cause_of(error)})."
                raise InputError(message) from error
            traces += more_traces
            stats += more_stats
        vectors = column(traces, "position", run.draws, space.start.shape)
        seconds = time.perf_counter() - began
        kept = {name: column(stats, name, run.draws) for name in _STATS}
        return Draws(space.natural(vectors), self._name, "chains", seconds, kept)

    def _preconditioners(self, density: LogDensity) -> list[Preconditioner]:
        """A second run on the same data does not search again."""
        if not np.array_equal(self._searched[0], density.block):
            found = preconditioners(density, self._space.start, self._space.scales)
            self._searched = density.block, found
        return self._searched[1]


def _target_accept(run: Request, density: LogDensity, preconditioner: Preconditioner) -> float:
    if run.retries:
        # Preconditioned trajectories are short, so a second try can afford very small steps.
        return 0.99 if run.retries == 1 else 0.999
    # Nothing diverges on a nearly normal density, and there smaller steps mix the squares worse.
    return 0.8 if nearly_normal(density, preconditioner) else run.target_accept


def _for_nutpie(preconditioner: Preconditioner, model: LogDensity, jitter: float) -> Any:
    """Chains start up to `jitter` from the centre, so that R-hat can see a failure to mix."""
    density, size = preconditioner.apply(model), len(preconditioner.centre)

    def start(seed: int) -> Array:
        offset = np.random.default_rng(seed).uniform(-jitter, jitter, size)
        # Beside a wall, draw nearer to the centre.
        nearer = (offset * share for share in (1, 0.1, 0.01))
        return next((z for z in nearer if np.isfinite(density(z[None])[0][0])), offset)

    return nutpie_model(density.function, point_function(), density.block, size, start)
