"""Bayes' identity for a claimed density, on a model or on any view of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress

import numpy as np

from conjugant.checks.exact.identity import Identity
from conjugant.checks.exact.log_densities import LogDensities, evaluate
from conjugant.checks.exact.points import Group
from conjugant.checks.exact.tolerance import judge
from conjugant.checks.summary import GRAVITY
from conjugant.claims.base import Context, Outcome
from conjugant.claims.settings import setting_of
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.optimise import evenly_spaced
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Finding, Status
from conjugant.densities.factors import Density, listed
from conjugant.diagnosis import identity as diagnosis
from conjugant.diagnosis.pair import GRID, pair_slices
from conjugant.diagnosis.wording import describe_constant, noted
from conjugant.integration.block import cells
from conjugant.integration.kernels import normalised
from conjugant.integration.plan import COARSEST, NoIntegralError
from conjugant.integration.view import View, estimate

_BUDGET, _OVERHEAD = 6e7, 30
"""In numbers worked through, about a second; and what an evaluation costs besides its numbers."""
_FEWEST_POINTS, _FEWEST_IN_A_GROUP = 24, 4
"""However costly the integrals, so many points are tested."""
_MOSTLY = 0.75
"""The share of typical points at which the integrals must be found. Far ones are often lost."""
_UNUSUAL, _SLIGHT = 10, 1e-9
"""An error is unusual if it is so many times the typical one, unless it is as slight as this."""
_DOUBT = "The identity is in doubt."


@dataclass(frozen=True)
class Judged:
    """A density that has been through the identity.

    Attributes:
        outcome: the identity's check, its findings and its plots.
        normalised: whether the claim is known to integrate to one.
        constant: log joint minus claim, if that is one number.
    """

    outcome: Outcome
    points: Sequence[Point] = ()
    normalised: bool = False
    constant: float | None = None

    @property
    def status(self) -> Status:
        return self.outcome.checks[0].status


def unjudged(reason: Exception | str) -> Outcome:
    return Outcome([Check("identity", Status.INCONCLUSIVE, str(reason))], doubt=_DOUBT)


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    """The outcomes of one claim's parts as one. Of each check, the first that went worst leads."""

    def largest(values: list[float | None]) -> float | None:
        return max((value for value in values if value is not None), default=None)

    checks = [check for outcome in outcomes for check in outcome.checks]
    return replace(
        outcomes[0],
        checks=sorted(checks, key=lambda c: (c.name != checks[0].name, -GRAVITY.index(c.status))),
        findings=[fault for outcome in outcomes for fault in outcome.findings],
        plots=sum((outcome.plots for outcome in outcomes), PlotData()),
        statement=" ".join(outcome.statement for outcome in outcomes if outcome.statement),
        smallest_error=largest([outcome.smallest_error for outcome in outcomes]),
        integral_error=largest([outcome.integral_error for outcome in outcomes]),
    )


def judge_density(
    context: Context,
    claim: Density,
    groups: list[Group],
    log_evidence: float | None = None,
    rounding: Callable[[Point], float] | None = None,
    *,
    explain: bool = True,
) -> Judged:
    """Test the claim at these points. The arguments are those of `Posterior`."""
    model = context.model
    try:
        claim, normalisers = normalised(model, claim, context.rng)
        integrals = [v for v in (model, *normalisers) if isinstance(v, View) and v.methods]
        found = _evaluated(model, claim, groups, integrals)
    except NoIntegralError as reason:
        return Judged(unjudged(reason))
    context.say("checking the identity")
    whole = bool(found.bases) and claim.normalised(found.bases[0])
    found, identity = _identity(found, log_evidence if whole else None, rounding)
    # A built-in fit's marginals are drawn exactly, so it needs a slice only where it is off.
    quiet = not explain or (not identity.fault and (rounding or affordable(integrals) < 100))
    told = diagnosis.Diagnosis()
    if not quiet:
        told = diagnosis.diagnose(found, identity, context.rng, partial(setting_of, model))
    sampled = any(integral.sampled for integral in integrals)
    check, findings = _explained(found, identity, list(told.findings), log_evidence, sampled)
    if not whole and check.status == Status.PASS:
        check = replace(check, summary=f"{check.summary} The claim agrees up to a constant.")
    # Both a point and the one that it is compared with may be off.
    bulk = [*np.flatnonzero(found.typical), *found.peaks]
    error = 2 * float(found.coarseness[bulk].max(initial=0)) if integrals else None
    if error is not None:
        check = replace(check, summary=f"{check.summary} {_methods(integrals, error)}")
    left_out = {"points_left_out": float(sum(found.excused.values()))}
    check = replace(check, figures=check.figures | left_out)
    holds = check.status == Status.PASS or identity.fault == "constant"
    entangled = any(fault.aspect == "correlation" for fault in findings)
    planes = pair_slices(found) if entangled and affordable(integrals) > GRID**2 else ()
    outcome = Outcome(
        [check],
        findings,
        PlotData(residuals=identity.residuals, slices=told.slices, pair_slices=planes),
        statement=rests_on_sampling("log density", error or 0) * sampled,
        doubt=_DOUBT * (check.status == Status.INCONCLUSIVE),
        smallest_error=identity.smallest_error,
        integral_error=error,
    )
    return Judged(outcome, found.points, whole, identity.constant if holds else None)


def rests_on_sampling(what: str, error: float) -> str:
    return (
        f"This rests on importance sampling, whose Monte Carlo error could hide a {what} that is "
        f"off by under {error:.2g}."
    )


def statement(claim: Density, normalised: bool, over: Sequence[str] = (), each: str = "") -> str:
    """What a claim that agrees has proved to be. `each` stands in for its names."""
    kind = "conditional" if over else "full conditional"
    kind = kind if claim.given else "marginal posterior" if over else "posterior"
    what = f"the {kind} of {each or listed(claim.names)}"
    what += f" given {listed(claim.given)}" if claim.given else ""
    what += f", with {listed(over)} integrated out" if over else ""
    if normalised:
        return f"The claim is {what}."
    what += "," * bool(over)
    return f"The claim is {what} up to a constant: its own normaliser is not checked."


def affordable(integrals: Sequence[View]) -> float:
    """At how many points these can be found in about a second."""
    each = sum(integral.cost * (cells(integral) + _OVERHEAD) for integral in integrals)
    return _BUDGET / each if each else np.inf


def _evaluated(
    model: Model, claim: Density, groups: list[Group], integrals: Sequence[View]
) -> LogDensities:
    """Both densities wherever the integrals can be found, with their errors allowed for."""
    if not integrals:
        return evaluate(model, claim, groups)

    def errors(points: Sequence[Point]) -> Array:
        value, error = np.sum([estimate(each, each.stack(points)) for each in integrals], axis=0)
        return np.asarray(np.where(np.isnan(value), np.inf, error))

    groups = _thinned(groups, max(affordable(integrals), _FEWEST_POINTS))
    known = errors([point for group in groups for point in group.points]) < COARSEST
    masks = np.split(known, np.cumsum([len(group.points) for group in groups])[:-1])
    kept = [
        Group(list(compress(group.points, mask)), int(mask[: group.typical].sum()))
        for group, mask in zip(groups, masks, strict=True)
        if mask.any()
    ]
    if (count := sum(g.typical for g in kept)) < _MOSTLY * (of := sum(g.typical for g in groups)):
        raise NoIntegralError(
            f"The integral could be found at only {count} of {of} typical points."
        )
    found = evaluate(model, claim, kept)
    lost = np.nan_to_num(errors(found.points), posinf=0)
    return _evenly_resolved(replace(found, coarseness=found.coarseness + lost), lost)


def _evenly_resolved(found: LogDensities, errors: Array) -> LogDensities:
    """Without high points whose integrals are unusually poor, as in the neck of a funnel.

    Every point is compared with the highest, whose error would then excuse them all.
    """
    usual = np.zeros(len(errors))
    for label in np.unique(found.groups[found.typical]):
        usual[found.groups == label] = np.median(errors[(found.groups == label) & found.typical])
    return found.take(errors <= np.fmax(_UNUSUAL * usual, _SLIGHT) * (1 + found.depth))


def _thinned(groups: list[Group], most: float) -> list[Group]:
    if (share := most / sum(len(group.points) for group in groups)) >= 1:
        return groups
    thinned = []
    for group in groups[: int(most) // _FEWEST_IN_A_GROUP]:
        count = max(int(share * len(group.points)), _FEWEST_IN_A_GROUP)
        typical = evenly_spaced(group.points[: group.typical], count // 2)
        others = evenly_spaced(group.points[group.typical :], count - len(typical))
        thinned.append(Group(typical + others, len(typical)))
    return thinned


def _methods(integrals: Sequence[View], error: float) -> str:
    methods = "; ".join(method for integral in integrals for method in integral.methods)
    return f"Integrated out, to within {error:.1g} in the log: {methods}."


def _identity(
    found: LogDensities, evidence: float | None, rounding: Callable[[Point], float] | None
) -> tuple[LogDensities, Identity]:
    identity = judge(found, evidence, rounding)
    if identity.fault == "support" and (sure := found.without_rounded_zeros()) is not found:
        # A zero that rounding made is no end of the support, so any other fault is named first.
        other = judge(sure, None, rounding)
        if other.check.status == Status.FAIL:
            return sure, other
    return found, identity


def _explained(
    found: LogDensities,
    identity: Identity,
    findings: list[Finding],
    log_evidence: float | None,
    sampled: bool,
) -> tuple[Check, list[Finding]]:
    model, check = found.model, identity.check
    if check.status == Status.INCONCLUSIVE:
        # What rounding may explain is nothing to mend.
        where = "" if identity.fault else diagnosis.describe_nan(found)
        if sampled and not (where or identity.fault):
            where = "The integral's Monte Carlo error is too large for a verdict."
        return replace(check, summary=where or check.summary), []
    if identity.fault == "constant":
        assert log_evidence is not None
        assert identity.constant is not None
        fault = describe_constant(model, log_evidence, identity.constant)
        return check, [replace(fault, text=f"The posterior is right. {fault.text}")]
    if findings and len(model.term_names) == len(model.names):
        note = "The model has no likelihood, since nothing in it is observed."
        findings[-1] = noted(findings[-1], note)
    return check, findings
