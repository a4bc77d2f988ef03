"""PyMC's sequential Monte Carlo, as many separate runs, whose spread shows their own error."""

import time
from typing import Any

import numpy as np
from pymc.initial_point import make_initial_point_expression
from pymc.smc.kernels import IMH

from conjugant.arrays import Array
from conjugant.draws import Draws
from conjugant.errors import InputError
from conjugant.models.graphs import interpreted
from conjugant.models.samplers.run import Run, refusing
from conjugant.models.samplers.space import Space

RUNS = 16
_FEWEST_PARTICLES = 500
"""A run's bias falls as one over its particles, and must stay under the error of all the runs."""


class _Kernel(IMH):  # type: ignore[misc]
    def set_rng(self, rng: np.random.Generator) -> None:
        """PyMC's version compiles again for every run, for the sake of simulator models."""
        self.rng = rng


def sample(model: Any, run: Run) -> Draws:
    """`chains * draws` particles or a few more, in at least `RUNS` runs."""
    runs = max(RUNS, run.chains)
    particles = max(-(-run.chains * run.draws // runs), _FEWEST_PARTICLES)
    vectors, _, seconds = _anneal(model, runs, particles, run.seed)
    return Draws(Space(model, run.seed).natural(vectors), "smc", "particles", seconds)


def log_evidence(model: Any, seed: int, particles: int = 1000) -> Array:
    """One estimate from each run, (RUNS,). Their exponentials are close to unbiased."""
    with refusing("smc"):
        return _anneal(model, RUNS, particles, seed)[1]


def _anneal(model: Any, runs: int, particles: int, seed: int) -> tuple[Array, Array, float]:
    """The final particles, (runs, particles, size), each run's log evidence, and the time."""
    rng = np.random.default_rng(seed)
    starts = _prior_draws(model, runs * particles, seed)
    kernel = _Kernel(draws=particles, model=model, random_seed=rng, correlation_threshold=0.001)
    vectors, evidence, seconds = [], [], 0.0
    for index, stream in enumerate(rng.spawn(runs)):
        kernel.initialize({name: v[index::runs] for name, v in starts.items()}, stream)
        start = time.perf_counter()
        with np.errstate(all="ignore"):
            _temper(kernel)
        seconds += time.perf_counter() - start
        vectors.append(kernel.tempered_posterior)
        evidence.append(kernel.log_marginal_likelihood)
    return np.array(vectors), np.array(evidence), seconds


def _temper(kernel: Any) -> None:
    try:
        while kernel.beta < 1:
            kernel.update_beta_and_weights()
            kernel.step()
    except ValueError as error:
        raise InputError(
            "The smc sampler's particles collapsed or overflowed: the prior is too vague for it."
        ) from error


def _prior_draws(model: Any, count: int, seed: int) -> dict[str, Array]:
    """In unconstrained coordinates. PyMC's own start would put every particle at an `initval`."""
    graphs = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies={},
        default_strategy="prior",
        return_transformed=True,
    )
    function = interpreted([], graphs, seed)
    try:
        with np.errstate(all="ignore"):
            columns = zip(*(function() for _ in range(count)), strict=True)
    except NotImplementedError as error:
        raise InputError(
            "The smc sampler starts from draws of the prior, and this prior is improper "
            "or cannot be drawn from."
        ) from error
    names = [model.rvs_to_values[rv].name for rv in model.free_RVs]
    return dict(zip(names, map(np.array, columns), strict=True))
