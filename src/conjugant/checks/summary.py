"""Put a result's checks in order, and say in plain words what they add up to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from conjugant.core.records import CHECKS, Check, Finding, Status


def complete(checks: Iterable[Check], reasons: Mapping[str, str]) -> tuple[Check, ...]:
    """All five checks in order, then any extra. `reasons` say why a missing one did not apply."""
    found = {check.name: check for check in checks}
    five = [
        found.pop(name) if name in found else Check(name, Status.NOT_APPLICABLE, reasons[name])
        for name in CHECKS
    ]
    return (*five, *found.values())


def withhold(checks: Iterable[Check], reason: str) -> list[Check]:
    """Failures that something other than the claim can explain are no disagreement."""
    return [
        replace(check, status=Status.INCONCLUSIVE, summary=f"{reason} {check.summary}")
        if check.status == Status.FAIL
        else check
        for check in checks
    ]


def explain(checks: Sequence[Check], findings: Sequence[Finding] = ()) -> str:
    """The diagnosis. `findings` are as they were found, before `attribute`."""
    by_status = {status: [c for c in checks if c.status == status] for status in Status}
    failed, passed = by_status[Status.FAIL], [check.name for check in by_status[Status.PASS]]
    if failed:
        formula = [finding.text for finding in findings if finding.side != "sampler"]
        if formula or not findings:
            return " ".join(formula or [failed[0].summary])
        if failed[0].name in ("identity", "mode"):
            return f"{failed[0].summary} {findings[0].text}"
        return f"{findings[0].text} {_blame(failed[0].name, passed)}"
    if doubts := by_status[Status.INCONCLUSIVE]:
        if doubts[0].name == "identity":
            return doubts[0].summary  # Any other doubt may only follow from this one.
        held = " The identity holds, so nothing speaks against the formula."
        reasons = " ".join(dict.fromkeys(check.summary for check in doubts))
        return reasons + (held if "identity" in passed else "")
    if not passed:
        return "No check applied, so there is nothing to rest a verdict on."
    skipped = [check.name for check in by_status[Status.NOT_APPLICABLE]]
    return f"Nothing is off. Passed: {', '.join(passed)}." + (
        f" Did not apply: {', '.join(skipped)}." if skipped else ""
    )


def attribute(checks: Sequence[Check], findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Keep blame on the sampler only where the identity holds and the posterior draws miss."""
    status = {check.name: check.status for check in checks}
    if Status.FAIL not in status.values():
        return ()
    sampler = status.get("identity") == Status.PASS and status.get("posterior") == Status.FAIL
    return tuple(f if sampler else replace(f, side="formula or model") for f in findings)


def _blame(check: str, passed: Sequence[str]) -> str:
    if check != "posterior":
        return f"The posterior's own draws show no such miss, so look at the {check} formula."
    if "identity" in passed:
        return "The identity holds, so the formula is right and the sampler is at fault."
    return "Without the identity, either the formula or the sampler may be at fault."
