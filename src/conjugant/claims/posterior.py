"""The checks of a claim that need no sampler: the identity, the evidence and the mode."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from conjugant.checks.exact.identity import Identity
from conjugant.checks.exact.log_densities import evaluate
from conjugant.checks.exact.points import Group, choose_points, usable
from conjugant.checks.exact.tolerance import judge
from conjugant.claims.evidence import check_evidence, integrate
from conjugant.core.arrays import Point
from conjugant.core.base import Model
from conjugant.core.plot_data import Slice
from conjugant.core.records import Check, Finding, Status
from conjugant.densities.factors import Density
from conjugant.diagnosis import identity as diagnosis
from conjugant.diagnosis.wording import describe_constant, finding, noted


@dataclass(frozen=True)
class Exact:
    """`log_evidence` is known only if a normalised joint claim passed."""

    checks: list[Check] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    identity: Identity | None = None
    slices: tuple[Slice, ...] = ()
    normalised: bool = False
    log_evidence: float | None = None

    @property
    def holds(self) -> bool:
        return self.identity is not None and self.identity.check.status == Status.PASS


def check_claim(
    model: Model,
    claim: Density,
    log_evidence: float | None,
    drawn: Sequence[Point],
    rng: np.random.Generator,
) -> Exact:
    """`drawn` are a sampler's draws, to be tested as well."""
    groups = choose_points(model, claim, rng)
    if not claim.given:
        groups = [Group([*groups[0].points, *usable(model, drawn)], groups[0].typical)]
    found = evaluate(model, claim, groups)
    normalised = bool(found.bases) and claim.normalised(found.bases[0])
    identity = judge(found, log_evidence if normalised else None)
    if identity.fault == "support" and (sure := found.without_rounded_zeros()) is not found:
        # A zero that rounding made is no end of the support, so any other fault is named first.
        other = judge(sure, None)
        found, identity = (sure, other) if other.check.status == Status.FAIL else (found, identity)
    told = diagnosis.diagnose(found, identity, rng)
    check, findings = identity.check, list(told.findings)
    if findings and len(model.term_names) == len(model.names):
        note = "The model has no likelihood, since nothing in it is observed."
        findings[-1] = noted(findings[-1], note)
    if identity.fault == "constant" and log_evidence is not None and identity.constant is not None:
        fault = describe_constant(model, log_evidence, identity.constant)
        findings = [replace(fault, text=f"The posterior is right. {fault.text}")]
    if check.status == Status.INCONCLUSIVE:
        # What rounding may explain is nothing to mend.
        findings = []
        if not identity.fault and (where := diagnosis.describe_nan(found)):
            check = replace(check, summary=where)
    if check.status == Status.PASS and not normalised:
        check = replace(check, summary=f"{check.summary} The claim agrees up to a constant.")
    holds = normalised and (check.status == Status.PASS or identity.fault == "constant")
    exact = Exact(
        [check], findings, identity, told.slices, normalised, identity.constant if holds else None
    )
    if log_evidence is None or normalised:
        return exact
    constant = identity.constant if check.status == Status.PASS else None
    integral = check_by_integration(model, log_evidence, found.points, constant, rng)
    return replace(exact, checks=[check, *integral.checks], findings=findings + integral.findings)


def check_by_integration(
    model: Model,
    log_evidence: float,
    seen: Sequence[Point],
    constant: float | None,
    rng: np.random.Generator,
) -> Exact:
    integral = integrate(model, seen, rng)
    check = check_evidence(log_evidence, integral, constant)
    if integral is None or check.status != Status.FAIL:
        return Exact([check])
    error = log_evidence - integral.estimate
    text = f"{check.summary} The claimed {log_evidence:.6g} is off by {error:+.3g}."
    return Exact([check], [finding("log evidence", "constant", error, text)])
