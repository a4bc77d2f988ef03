"""Derived formulas put through the engine, and the Gibbs sampler made of those that pass."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from conjugant import engine
from conjugant.checks.exact.typical_set import one_search
from conjugant.claims.base import Claim
from conjugant.claims.derived import Derived, DerivedLogDensity
from conjugant.core import limits
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import FAILURES, InputError, cause_of
from conjugant.core.records import Verdict
from conjugant.derivation.conditionals import Conditional, NoFormula
from conjugant.derivation.gibbs import Gibbs
from conjugant.derivation.joint import Joint
from conjugant.derivation.runtime import slice_step

TUNE = 500
"""Sweeps that are thrown away. Nothing adapts, so they only have to leave the start."""


class Checks:
    """The engine's verdicts on formulas of one model. Each conditional is judged once."""

    def __init__(self, model: Model, seed: int) -> None:
        # A check moves each entry in turn, and evaluates the whole density each time.
        free, observed = len(model.owners), sum(values.size for values in model.data.values())
        limits.DERIVED_WORK.enforce(free * (free + observed), "Checking this model")
        self.model, self.seed = model, seed
        self._objections: dict[str | tuple[str, ...], str] = {}

    def objection(self, claim: Claim) -> str:
        """Why the claim may not be shown. Empty if the engine agrees with it."""
        try:
            result = engine.check(self.model, [claim], None, self.seed)
        except FAILURES as error:
            cause = f"{cause_of(error)}. An improper posterior does this."
            return f"A formula was found, but it could not be checked: {cause}"
        if result.verdict == Verdict.AGREE:
            return ""
        how = "failed its check" if result.verdict == Verdict.DISAGREE else "could not be checked"
        return f"A formula was found, but it {how}. {result.diagnosis}"

    def require(self, claim: Claim) -> None:
        if objection := self.objection(claim):
            raise NoFormula(objection)

    def objection_to(self, found: Conditional) -> str:
        if found.names not in self._objections:
            self._objections[found.names] = self.objection(Derived([found]))
        return self._objections[found.names]

    def accepts(self, found: Conditional) -> bool:
        return not self.objection_to(found)

    def accepts_density(self, name: str, log_density: Callable[[Point], float]) -> bool:
        if name not in self._objections:
            self._objections[name] = self.objection(DerivedLogDensity(name, log_density))
        return not self._objections[name]


class GibbsSampler:
    """A `Sampler` that runs the derived program."""

    @one_search()
    def __init__(self, model: Model, joint: Joint, checks: Checks) -> None:
        self.model, self.checks = model, checks
        self.program = Gibbs(joint, model.start, checks, partial(_model_step, model))

    def __call__(self, request: Request) -> Draws:
        rng, sample = np.random.default_rng(request.seed), self.program.module["sample"]
        starts = [scattered_start(self.model, rng) for _ in range(request.chains)]
        started = time.perf_counter()
        try:
            values = sample(request.draws, request.chains, request.tuning(TUNE), rng, starts)
        except FAILURES as error:
            raise InputError(f"The gibbs sampler failed ({cause_of(error)}).") from error
        if lost := [name for name, drawn in values.items() if not np.isfinite(drawn).all()]:
            raise InputError(f"The gibbs sampler's draws of {lost[0]} overflowed.")
        return Draws(values, "gibbs", seconds=time.perf_counter() - started)


def scattered_start(model: Model, rng: np.random.Generator) -> Point:
    """The model's start with each continuous coordinate moved by up to 1, as PyMC's chains are."""
    jitter = rng.uniform(-1, 1, len(model.owners)) * ~model.whole
    point = model.constrain(model.unconstrain(model.start) + jitter)[0]
    return point if np.isfinite(model.logp(point)) else model.start


def _model_step(model: Model, rng: np.random.Generator, name: str, state: Point) -> Point:
    """A slice step in the variable's unconstrained coordinates."""
    free = model.unconstrain({key: np.asarray(value, dtype=float) for key, value in state.items()})
    own = model.owners == name

    def log_density(values: Array) -> float:
        free[own] = values
        point, log_jacobian = model.constrain(free)
        return model.logp(point) + log_jacobian

    start = free[own].astype(int if name in model.discrete else float)
    free[own] = slice_step(rng, log_density, start, -np.inf, np.inf)
    return model.constrain(free)[0]
