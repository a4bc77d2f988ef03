"""Put a result's checks in order, and say in plain words what they add up to."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from conjugant.core.records import CHECKS, Check, Finding, Status

_UNCLAIMED = {
    "identity": "No posterior was claimed.",
    "mode": "No mode was claimed.",
    "posterior": "No posterior was claimed.",
    "predictive": "No predictive was claimed.",
    "leave-one-out": "No leave-one-out densities were claimed.",
}
_OF_SAMPLERS = ("draws", "transition")
"""These checks set a sampler against the model alone, so no formula can be why they fail."""
GRAVITY = [Status.NOT_APPLICABLE, Status.PASS, Status.INCONCLUSIVE, Status.FAIL]


def complete(checks: Iterable[Check]) -> tuple[Check, ...]:
    """One check of each name, the five usual ones first.

    Of several, the first that went worst stands; if all passed, the last.
    """
    found = {name: Check(name, Status.NOT_APPLICABLE, _UNCLAIMED[name]) for name in CHECKS}
    for check in checks:
        before, now = (GRAVITY.index(c.status) for c in (found.get(check.name, check), check))
        if check.name not in found or now > before or before == now <= GRAVITY.index(Status.PASS):
            found[check.name] = check
    return tuple(found.values())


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
        if any(check.name in _OF_SAMPLERS for check in failed):
            held = " The identity holds, so the claim itself is right." * ("identity" in passed)
            return findings[0].text + held
        return f"{findings[0].text} {_blame(passed)}"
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
    """Keep blame on the sampler only where its draws miss and no formula can be the cause."""
    status = {check.name: check.status for check in checks}
    if Status.FAIL not in status.values():
        return ()
    sampler = status.get("identity") == Status.PASS and status.get("posterior") == Status.FAIL
    sampler |= any(status.get(name) == Status.FAIL for name in _OF_SAMPLERS)
    return tuple(f if sampler else replace(f, side="formula or model") for f in findings)


def _blame(passed: Sequence[str]) -> str:
    if "identity" in passed:
        return "The identity holds, so the formula is right and the sampler is at fault."
    return "Without the identity, either the formula or the sampler may be at fault."
