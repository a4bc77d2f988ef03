"""A claimed posterior or full conditional: Bayes' identity, and then the draws."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.curves import curves
from conjugant.checks.draws.scoring import observe
from conjugant.checks.exact.identity import Identity
from conjugant.checks.exact.log_densities import LogDensities, evaluate
from conjugant.checks.exact.points import Group, choose_points, usable
from conjugant.checks.exact.tolerance import judge
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.evidence import check_by_integration
from conjugant.core.arrays import Array, Point
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError
from conjugant.core.optimise import evenly_spaced
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Finding, Status
from conjugant.densities.batching import draw_factor
from conjugant.densities.factors import Density, listed
from conjugant.densities.fit import FitDensity
from conjugant.densities.parsing import read_density
from conjugant.diagnosis import identity as diagnosis
from conjugant.diagnosis.wording import describe_constant, noted

_DIRECTIONS, _STRETCH = 32, 1e4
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

    def check(self, context: Context) -> Outcome:
        model, rng = context.model, context.rng
        claim = self.density
        claim = claim if isinstance(claim, Density) else read_density(claim, model)
        if claim.given and self.log_evidence is not None:
            missing = listed(claim.given)
            raise InputError(
                f"A log evidence needs the joint posterior, but {missing} is left out."
            )
        found = evaluate(model, claim, _test_points(context, claim))
        context.say("checking the identity")
        normalised = bool(found.bases) and claim.normalised(found.bases[0])
        found, identity = self._identity(found, self.log_evidence if normalised else None)
        # A built-in fit's marginals are drawn exactly, so it needs a slice only where it is off.
        quiet = self.rounding and not identity.fault
        told = diagnosis.Diagnosis() if quiet else diagnosis.diagnose(found, identity, rng)
        check, findings = self._explained(found, identity, list(told.findings))
        passed, checks = check.status == Status.PASS, [check]
        if not normalised and passed:
            checks = [replace(check, summary=f"{check.summary} The claim agrees up to a constant.")]
        if not normalised and self.log_evidence is not None:
            constant = identity.constant if passed else None
            integral = check_by_integration(context, self.log_evidence, found.points, constant)
            checks, findings = [*checks, *integral.checks], [*findings, *integral.findings]
        why = "Nothing was sampled."
        if not claim.drawable:
            why = "A log-density function has no CDF to judge draws by."
        exact = passed and claim.drawable and not claim.given
        holds = normalised and (passed or identity.fault == "constant")
        return Outcome(
            [*checks, Check("posterior", Status.NOT_APPLICABLE, why)],
            findings,
            PlotData(residuals=identity.residuals, slices=told.slices),
            statement="" if self.rounding else _statement(claim, normalised),
            doubt="The identity is in doubt." * (check.status == Status.INCONCLUSIVE),
            smallest_error=identity.smallest_error,
            log_evidence=identity.constant if holds else None,
            observe=partial(observe, claim, rng) if claim.drawable else None,
            plot=partial(curves, claim, rng),
            sampler=partial(_draw, claim) if exact else None,
        )

    def _identity(
        self, found: LogDensities, evidence: float | None
    ) -> tuple[LogDensities, Identity]:
        identity = judge(found, evidence, self.rounding)
        if identity.fault == "support" and (sure := found.without_rounded_zeros()) is not found:
            # A zero that rounding made is no end of the support, so any other fault is named first.
            other = judge(sure, None, self.rounding)
            if other.check.status == Status.FAIL:
                return sure, other
        return found, identity

    def _explained(
        self, found: LogDensities, identity: Identity, findings: list[Finding]
    ) -> tuple[Check, list[Finding]]:
        model, check = found.model, identity.check
        if check.status == Status.INCONCLUSIVE:
            # What rounding may explain is nothing to mend.
            where = "" if identity.fault else diagnosis.describe_nan(found)
            return replace(check, summary=where or check.summary), []
        if identity.fault == "constant":
            assert self.log_evidence is not None
            assert identity.constant is not None
            fault = describe_constant(model, self.log_evidence, identity.constant)
            return check, [replace(fault, text=f"The posterior is right. {fault.text}")]
        if findings and len(model.term_names) == len(model.names):
            note = "The model has no likelihood, since nothing in it is observed."
            findings[-1] = noted(findings[-1], note)
        return check, findings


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


def _statement(claim: Density, normalised: bool) -> str:
    what = f"the posterior of {listed(claim.names)}"
    if claim.given:
        what = f"the full conditional of {listed(claim.names)} given {listed(claim.given)}"
    if normalised:
        return f"The claim is {what}."
    return f"The claim is {what} up to a constant: its own normaliser is not checked."
