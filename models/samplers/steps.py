"""PyMC's own step methods: NUTS, random-walk Metropolis and slice sampling.

They are driven from here, because `pm.sample` compiles on every call, starts every Metropolis
chain at one point, and returns a part of the run after Ctrl-C.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
from pymc.exceptions import SamplingError
from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers
from pymc.step_methods import CompoundStep

from conjugant.core.arrays import Array
from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.models.pymc.interpreter import interpreted
from conjugant.models.samplers.space import Space

_JITTERS = (1.0,) * 10 + (0.0,)


def nuts(model: Any) -> Sampler:
    """NUTS for the continuous variables, and the step that PyMC assigns to each discrete one."""

    def build(target_accept: float) -> Any:
        given, chosen = assign_step_methods(model)
        options = {"nuts": {"target_accept": target_accept}} if pm.NUTS in chosen else {}
        steps = instantiate_steppers(model, given, chosen, step_kwargs=options)
        return CompoundStep(steps) if isinstance(steps, list) else steps

    return _Stepper("pymc", model, build)


def metropolis(model: Any) -> Sampler:
    return _Stepper("metropolis", model, lambda _: pm.Metropolis(model=model))


def slice_sampler(model: Any) -> Sampler:
    return _Stepper("slice", model, lambda _: pm.Slice(model=model))


class _Stepper:
    """`build` makes the step method for a target acceptance rate."""

    def __init__(self, name: str, model: Any, build: Callable[[float], Any]) -> None:
        self._name, self._build, self._space = name, build, Space(model)
        self._log_density = interpreted(model.value_vars, model.logp())
        self._built: dict[float, tuple[Any, Any]] = {}

    def __call__(self, run: Request) -> Draws:
        rngs = np.random.default_rng(run.seed).spawn(run.chains)
        starts, tune = [self._scattered(rng) for rng in rngs], run.tuning(1000)
        step, untuned = self._step(run.target_accept, starts[0])
        vectors = np.empty((run.chains, run.draws, len(self._space.start)))
        diverging = np.zeros((run.chains, run.draws), dtype=bool)
        began = time.perf_counter()
        for chain, (rng, point) in enumerate(zip(rngs, starts, strict=True)):
            step.sampling_state = untuned
            step.setup_chain(rng, tune, run.draws)
            with np.errstate(all="ignore"):
                for _ in range(tune):
                    point, _ = step.step(point)
                step.stop_tuning()
                for draw in range(run.draws):
                    point, stats = step.step(point)
                    vectors[chain, draw] = self._space.vector(point)
                    diverging[chain, draw] = any(each.get("diverging") for each in stats)
        seconds = time.perf_counter() - began
        kept = {"diverging": diverging} if self._name == "pymc" else {}
        return Draws(self._space.natural(vectors), self._name, "chains", seconds, kept)

    def _step(self, target_accept: float, point: dict[str, Array]) -> tuple[Any, Any]:
        """The step method, and its state before any tuning."""
        if target_accept not in self._built:
            step = self._build(target_accept)
            untuned = step.sampling_state
            # Numba compiles during the first step, which must not count as sampling time.
            with np.errstate(all="ignore"):
                step.step(point)
            self._built[target_accept] = step, untuned
        return self._built[target_accept]

    def _scattered(self, rng: np.random.Generator) -> dict[str, Array]:
        """Chains that start apart let R-hat see a failure to mix."""
        space = self._space
        for jitter in _JITTERS:
            shift = rng.uniform(-jitter, jitter, len(space.start)) * ~space.discrete
            point = space.point(space.start + shift)
            with np.errstate(all="ignore"):
                if np.isfinite(self._log_density(*point.values())):
                    return point
        raise SamplingError("the log density is not finite at its initial point")
