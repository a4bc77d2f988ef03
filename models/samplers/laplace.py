"""The Laplace approximation: a Gaussian at the peak of the unconstrained density."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.core.newton import along, whiten
from conjugant.models.pymc.compiled import CompiledModel
from conjugant.models.samplers.space import Space


@dataclass(frozen=True, eq=False)
class Normal:
    """`centre + factor @ z` for standard normal z. A diagonal factor may be given as a vector."""

    centre: Array
    factor: Array

    def draws(self, sampler: str, space: Space, run: Request, start: float) -> Draws:
        z = np.random.default_rng(run.seed).normal(size=(run.chains, run.draws, len(self.centre)))
        vectors = self.centre + along(self.factor.T, z)
        seconds = time.perf_counter() - start
        return Draws(space.natural(vectors), sampler, "independent", seconds)


def prepare(model: Any) -> Sampler:
    return partial(_sample, Space(model), CompiledModel(model))


def _sample(space: Space, compiled: CompiledModel, run: Request) -> Draws:
    density, start = compiled.bind(space.shapes), time.perf_counter()
    peak = whiten(density, space.start)
    if not peak.converged:
        raise InputError("The laplace sampler needs a smooth peak, and found none in this model.")
    return Normal(peak.centre, peak.axes).draws("laplace", space, run, start)
