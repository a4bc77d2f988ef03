"""A claimed posterior or full conditional: Bayes' identity, and then the draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.curves import curves
from conjugant.checks.draws.scoring import observe
from conjugant.checks.exact.points import Group, choose_points, usable
from conjugant.claims.approximations import approximation
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.evidence import check_by_integration
from conjugant.claims.identity import joined, judge_density, statement
from conjugant.claims.marginal import check_reading, other_kind
from conjugant.claims.reading import Reading, Step, for_all_data
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.core.optimise import evenly_spaced
from conjugant.core.records import Check, Status
from conjugant.densities.batching import draw_factor
from conjugant.densities.factors import Density, listed
from conjugant.densities.fit import FitDensity
from conjugant.densities.text import written

_DIRECTIONS, _STRETCH = 96, 1e4
"""So many sds out, the log density's constant terms no longer add to its rounding."""
_TESTED_DRAWS = 100
"""Enough of a sampler's draws to visit the posterior's bulk, as the claim's own draws would."""


@dataclass(frozen=True)
class Posterior(Claim):
    """The joint posterior, or the full conditional of the variables that `density` names.

    Attributes:
        density: anything that `verify` takes as its claim.
        rounding: bounds the error of the log density at a point, if its algebra is known to be
            stable. Otherwise it is given the room that textbook formulas need.
    """

    density: Any
    log_evidence: float | None = None
    rounding: Callable[[Point], float] | None = None

    def step(self, model: Model) -> Step:
        """What it draws and reads, as a step of a sampler."""
        return Reading.of(self.density, model).step()

    def check(self, context: Context) -> Outcome:
        def on_data(other: Context) -> Outcome:
            # A log evidence is a number for the model's own data.
            return self._check(other, self.log_evidence if other is context else None)

        outcome = for_all_data(context, self.density, on_data)
        text = written(self.density, context.model.text_of).strip("\n")
        if self.log_evidence is not None:
            text += f"\nlog evidence: {self.log_evidence:.12g}"
        return replace(outcome, source=text)

    def _check(self, context: Context, log_evidence: float | None) -> Outcome:
        reading = Reading.of(self.density, context.model)
        claim = reading.density
        if log_evidence is not None and (not claim or claim.given):
            missing = f"{listed(claim.given)} is left out" if claim else "this claim is of entries"
            raise InputError(f"A log evidence needs the joint posterior, but {missing}.")
        if claim:
            outcome = self._of_variables(context, reading.model, claim, log_evidence)
        else:
            outcome = check_reading(context, reading, [])
        failed = outcome.checks[0].status == Status.FAIL and outcome.log_evidence is None
        if failed and not self.rounding and (kind := other_kind(context, reading)):
            return replace(outcome, findings=[kind])
        if failed and not self.rounding and (kind := approximation(context, claim)):
            return replace(outcome, findings=[*outcome.findings, kind])
        return outcome

    def _of_variables(
        self, context: Context, model: Model, claim: Density, log_evidence: float | None
    ) -> Outcome:
        """`model` is not the context's if the claim is about a Deterministic."""
        rng, declared = context.rng, model is context.model
        own = context if declared else Context(model, rng, context.say)
        judged = judge_density(own, claim, _test_points(own, claim), log_evidence, self.rounding)
        outcome, passed = judged.outcome, judged.status == Status.PASS
        if not judged.normalised and log_evidence is not None:
            seen = judged.points if declared else []
            integral = check_by_integration(context, log_evidence, seen, judged.constant)
            outcome = joined([outcome, integral])
        why = "Nothing was sampled."
        if not claim.drawable:
            why = "A log-density function has no CDF to judge draws by."
        drawable, said = claim.drawable and declared, statement(claim, judged.normalised)
        return replace(
            outcome,
            checks=[*outcome.checks, Check("posterior", Status.NOT_APPLICABLE, why)],
            statement="" if self.rounding else f"{said} {outcome.statement}".rstrip(),
            log_evidence=judged.constant if judged.normalised else None,
            observe=partial(observe, claim, rng) if drawable else None,
            plot=partial(curves, claim, rng) if declared else None,
            sampler=partial(_draw, claim) if passed and drawable and not claim.given else None,
        )


def _test_points(context: Context, claim: Density) -> list[Group]:
    """The usual points, and a sampler's draws for a log density that cannot be drawn from."""
    model = context.model
    groups = choose_points(model, claim, context.rng)
    if isinstance(claim, FitDensity):
        # Rounding depends on the direction, and some of these will be among the sharpest.
        base, name = groups[0].points[0], claim.names[0]
        steps = [claim.draw(base, context.rng)[name] - base[name] for _ in range(_DIRECTIONS)]
        far = [base | {name: base[name] + _STRETCH * step} for step in steps]
        return [Group([*groups[0].points, *far], groups[0].typical), *groups[1:]]
    if claim.given or claim.drawable or not (draws := context.draws()):
        return groups
    columns, rows = draws.points, evenly_spaced(range(np.prod(draws.shape)), _TESTED_DRAWS)
    drawn = usable(model, [{name: columns[name][k] for name in model.names} for k in rows])
    return [Group([*groups[0].points, *drawn], groups[0].typical)]


def _draw(claim: Density, request: Request) -> Draws:
    rng, columns = np.random.default_rng(request.seed), dict[str, Array]()
    for factor in claim.factors:
        columns |= draw_factor(factor, columns, request.draws * request.chains, rng)
    return Draws(
        {name: values[None] for name, values in columns.items()}, "the claim", "independent"
    )
