"""PyMC's sequential Monte Carlo, as many separate runs, whose spread shows their own error."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from pymc.initial_point import make_initial_point_expression
from pymc.pytensorf import find_rng_nodes, reseed_rngs
from pymc.smc.kernels import IMH
from scipy import stats
from scipy.special import logsumexp, softmax

from conjugant.core.arrays import Array
from conjugant.core.base import Sampler
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.models.pymc.interpreter import interpreted
from conjugant.models.samplers.run import refusing
from conjugant.models.samplers.space import Space

RUNS = 16
_FEWEST_PARTICLES = 500
"""A run's bias falls as one over its particles, and must stay under the error of all the runs."""
_MOVED, _MOST_MUTATIONS, _MOST_STAGES = 0.99, 5, 200


class _Kernel(IMH):  # type: ignore[misc]
    """`stages` records each temperature with its proposal; a run follows `plan` if there is one."""

    beta: float
    plan: Sequence[tuple[float, Any]] = ()

    def setup_kernel(self) -> None:
        self.stages: list[tuple[float, Any]] = []

    def set_rng(self, rng: np.random.Generator) -> None:
        """PyMC's version compiles again for every run, for the sake of simulator models."""
        self.rng = rng

    def tune(self) -> None:
        """PyMC adds 1e-6 to every variance, which stalls a variable in small units."""
        planned = self.plan and self.plan[len(self.stages)][1]
        self.proposal_dist = planned or _normal_like(self.tempered_posterior)
        self.stages.append((self.beta, self.proposal_dist))

    def mutate(self) -> None:
        """PyMC stops once progress is slow, which biases a run just where it needs more moves."""
        before = self.tempered_posterior.copy()
        for _ in range(_MOST_MUTATIONS):
            super().mutate()
            if (self.tempered_posterior != before).any(axis=1).mean() >= _MOVED:
                break

    def update_beta_and_weights(self) -> None:
        """PyMC finds each step only to 1e-6, which is too coarse for a vague prior."""
        values = np.nan_to_num(self.likelihood_logp, nan=-np.inf, neginf=-np.inf)
        beta = self.plan[len(self.stages)][0] if self.plan else self._next_beta(values)
        step, self.beta = beta - self.beta, beta
        self.weights = softmax(step * values)
        self.log_marginal_likelihood += logsumexp(step * values) - np.log(self.draws)

    def _next_beta(self, values: Array) -> float:
        enough = self.threshold * np.isfinite(values).sum()
        step = 1 - self.beta
        while 1 / np.square(softmax(step * values)).sum() < enough:
            step *= 0.8
        return 1.0 if step == 1 - self.beta else self.beta + step


def _normal_like(particles: Array) -> Any:
    cov = np.atleast_2d(np.cov(particles, rowvar=False))
    cov += np.diag(np.where(np.diag(cov) > 0, 1e-10 * np.diag(cov), 1e-6))
    root = stats.Covariance.from_cholesky(np.linalg.cholesky(cov))
    return stats.multivariate_normal(particles.mean(axis=0), root)


class _Annealer:
    def __init__(self, model: Any) -> None:
        self._prior = _prior_sampler(model)
        self._space = Space(model)
        self._kernel = _Kernel(model=model, correlation_threshold=0.001)

    def sample(self, run: Request) -> Draws:
        """`chains * draws` particles or a few more, in at least `RUNS` runs."""
        runs = max(RUNS, run.chains)
        particles = max(-(-run.chains * run.draws // runs), _FEWEST_PARTICLES)
        vectors, _, seconds = self.anneal(runs, particles, run.seed)
        return Draws(self._space.natural(vectors), "smc", "particles", seconds)

    def log_evidence(self, particles: int, seed: int) -> Array:
        """Steps fitted to a run's own particles bias its evidence, so a pilot run fixes them."""
        self.anneal(1, particles, seed + 1)
        self._kernel.plan = self._kernel.stages
        return self.anneal(RUNS, particles, seed)[1]

    def anneal(self, runs: int, particles: int, seed: int) -> tuple[Array, Array, float]:
        """The final particles, (runs, particles, size), each run's log evidence, and the time."""
        kernel, starts = self._kernel, self._prior(runs * particles, seed)
        kernel.draws = particles
        vectors, evidence, seconds = [], [], 0.0
        for index, stream in enumerate(np.random.default_rng([seed, 1]).spawn(runs)):
            kernel.initialize({name: v[index::runs] for name, v in starts.items()}, stream)
            start = time.perf_counter()
            with np.errstate(all="ignore"):
                _temper(kernel)
            seconds += time.perf_counter() - start
            vectors.append(kernel.tempered_posterior)
            evidence.append(kernel.log_marginal_likelihood)
        return np.array(vectors), np.array(evidence), seconds


def prepare(model: Any) -> Sampler:
    return _Annealer(model).sample


def log_evidence(model: Any, seed: int, particles: int = 1000) -> Array:
    """One estimate from each run, (RUNS,). Their exponentials are close to unbiased."""
    with refusing("smc"):
        return _Annealer(model).log_evidence(particles, seed)


def _temper(kernel: Any) -> None:
    with suppress(ValueError):
        for _ in range(_MOST_STAGES):
            kernel.update_beta_and_weights()
            if not np.isfinite(kernel.log_marginal_likelihood):
                break
            kernel.step()
            if kernel.beta == 1:
                return
    raise InputError(
        "The smc sampler did not reach the posterior: the prior is too vague for it, or too far "
        "from the data."
    )


def _prior_sampler(model: Any) -> Callable[[int, int], dict[str, Array]]:
    """In unconstrained coordinates. PyMC's own start would put every particle at an `initval`."""
    graphs = make_initial_point_expression(
        free_rvs=model.free_RVs,
        rvs_to_transforms=model.rvs_to_transforms,
        initval_strategies={},
        default_strategy="prior",
        return_transformed=True,
    )
    function, generators = interpreted([], graphs), find_rng_nodes(graphs)
    names = [model.rvs_to_values[rv].name for rv in model.free_RVs]

    def draws(count: int, seed: int) -> dict[str, Array]:
        reseed_rngs(generators, seed)
        with np.errstate(all="ignore"):
            columns = zip(*(function() for _ in range(count)), strict=True)
        return dict(zip(names, map(np.array, columns), strict=True))

    try:
        draws(1, 0)
    except NotImplementedError as error:
        raise InputError(
            "The smc sampler starts from draws of the prior, and this prior is improper "
            "or cannot be drawn from."
        ) from error
    return draws
