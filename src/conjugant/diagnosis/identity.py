"""What is off in a claim that fails the identity, worked out from the model's own density."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from conjugant.checks.exact.identity import Identity, rounding_bound
from conjugant.checks.exact.log_densities import LogDensities
from conjugant.checks.exact.overflow import weighs_labels
from conjugant.checks.exact.tolerance import algebra_bound
from conjugant.core.arrays import Array, Point
from conjugant.core.plot_data import Slice
from conjugant.core.records import Finding, Status
from conjugant.densities.factors import Factor, listed
from conjugant.densities.parameters import describe_invalid
from conjugant.derivation.slips.problem import Setting
from conjugant.diagnosis.conditional import Conditional, Profile, largest
from conjugant.diagnosis.families import Fitter, differing
from conjugant.diagnosis.formulas import ByFormula, explain_by_formula
from conjugant.diagnosis.rewrites import explain_by_rewriting
from conjugant.diagnosis.support import describe_support
from conjugant.diagnosis.truncation import explain_by_truncation
from conjugant.diagnosis.wording import KnownNumbers, describe, finding, noted, shown

type Explain = Callable[..., ByFormula]
"""`explain_by_formula`, for a factor and a point."""

_MOST_SLICES = 3
_MOST_ENTRIES = 300
_PLAIN_ERROR = 0.02


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...] = ()
    slices: tuple[Slice, ...] = ()


def diagnose(
    found: LogDensities,
    identity: Identity,
    rng: np.random.Generator,
    setting: Callable[[], Setting | None],
) -> Diagnosis:
    """Say what is off in a claim that fails the identity, and draw it over the model's density."""
    found = replace(found, claim=found.claim.parts)
    doubted = identity.check.status == Status.INCONCLUSIVE
    if identity.fault in ("support", "density") and not doubted:
        explain = partial(explain_by_formula, cache(setting), found, rng)
        if identity.fault == "support":
            return _diagnose_support(found, explain)
        told, truncated = _diagnose_density(found, explain), explain_by_truncation(found)
        return replace(told, findings=(*told.findings[:-1], noted(told.findings[-1], truncated)))
    return Diagnosis(slices=_picture(found, found.claim.factors, right=not doubted))


def _picture(found: LogDensities, factors: tuple[Factor, ...], *, right: bool) -> tuple[Slice, ...]:
    conditionals = [
        Conditional(found, f, base) for base in found.bases[:1] for f in factors[:_MOST_SLICES]
    ]
    lines = [
        conditional.profile(same=right)
        for conditional in conditionals
        if len(conditional.test_values) > 1
    ]
    return tuple(line.plot_data() for line in lines if line)


def _diagnose_support(found: LogDensities, explain: Explain) -> Diagnosis:
    fault, factor = describe_support(found)
    base = found.bases[0] if found.bases else None
    if cause := explain_by_rewriting(Conditional(found, factor, base)) if base else "":
        fault = replace(fault, text=f"{cause} {fault.text}")
    fault = noted(fault, explain(factor, base, search=not cause).text)
    return Diagnosis((fault,), _picture(found, (factor,), right=False))


def _diagnose_density(found: LogDensities, explain: Explain) -> Diagnosis:
    """Judge the factors from the last to the first: only the last is a conditional of the model."""
    places = []
    for i in found.peaks:
        base = found.points[i]
        conditionals = [
            Conditional(found, factor, base) for factor in reversed(found.claim.factors)
        ]
        noise = float(rounding_bound(found.model.rounding(base)))
        worst = max(conditional.variation for conditional in conditionals)
        floor = max(100 * noise, 1e-7 * worst, min(algebra_bound(found, i), 0.01 * worst))
        if wrong := [conditional for conditional in conditionals if conditional.variation > floor]:
            places.append((worst, wrong, noise, floor))
            # At a conditional's first place the error may be slight, as in the neck of a funnel.
            if worst > _PLAIN_ERROR:
                break
    if not places:
        return _far_out(found)
    return _diagnose_conditionals(*max(places, key=lambda place: place[0])[1:], explain)


def _diagnose_conditionals(
    wrong: list[Conditional], noise: float, floor: float, explain: Explain
) -> Diagnosis:
    findings: list[Finding] = []
    slices, entangled, waiting = [], set[str](), list[str]()
    for conditional in wrong:
        factor = conditional.factor
        if entangled & set(factor.names):
            derived = explain(factor, conditional.base)
            waiting += factor.names if derived.wrong is None else ()
            if derived.wrong:
                faults = _by_formula(conditional, derived, "")
                findings += _placed(faults, derived.point or conditional.base, factor.parents)
            continue
        partners = _partners(conditional, floor)
        entangled |= set(partners)
        faults, line = _diagnose_factor(conditional, partners, noise, floor, explain)
        if ignored := [name for name in partners if name not in factor.parents]:
            faults.insert(0, _ignored_dependence(conditional, ignored))
        findings += faults
        slices += [line.plot_data()] if line else []
    if waiting:
        note = f"The claim for {listed(waiting)} can be judged once this is mended."
        findings[-1] = noted(findings[-1], note)
    return Diagnosis(tuple(findings), tuple(slices))


def _placed(faults: list[Finding], point: Point, held: Sequence[str]) -> list[Finding]:
    """The figures quoted change with the parents, even where the error does not."""
    place = _place(point, list(dict.fromkeys(held)))
    first = replace(faults[0], text=f"At {place}, t{faults[0].text[1:]}") if held else faults[0]
    return [first, *faults[1:]]


def _partners(conditional: Conditional, floor: float) -> list[str]:
    """The other variables whose values change this factor's error."""
    found, base = conditional.found, conditional.base
    others = [found.points[i] for i in np.flatnonzero(found.finite & found.typical)]
    skipped = {
        name for factor in (conditional.factor, *conditional.children) for name in factor.names
    }
    partners = []
    for name in found.model.names:
        moved = next((p[name] for p in others if (p[name] != base[name]).any()), None)
        if name not in skipped and moved is not None:
            gaps = Conditional(found, conditional.factor, base | {name: moved}).gaps(
                conditional.test_values[:4]
            )
            if largest(gaps - gaps[0] - conditional.residuals[:4]) > floor:
                partners.append(name)
    return partners


def _ignored_dependence(conditional: Conditional, ignored: list[str]) -> Finding:
    label, others = conditional.factor.label, listed(ignored)
    text = f"In the model {label} depends on {others}, but in the claim it does not."
    if left_out := [name for name in ignored if name in conditional.found.claim.given]:
        text += (
            f" A claim that leaves out {listed(left_out)} is a full conditional, not a marginal: to"
            " check a marginal, give it as claims.Marginal(claim)."
        )
    return finding(label, "correlation", None, text)


def _diagnose_factor(
    conditional: Conditional,
    partners: list[str],
    noise: float,
    floor: float,
    explain: Explain,
) -> tuple[list[Finding], Profile | None]:
    """What is off, and then why."""
    factor, held = conditional.factor, [*partners, *conditional.factor.parents]
    separable = not conditional.on_surface and 1 < len(conditional.centre) <= _MOST_ENTRIES
    errors = conditional.entry_errors() if separable else np.zeros(1)
    many = not conditional.on_surface and len(conditional.centre) > _MOST_ENTRIES
    line = conditional.profile(conditional.suspect() if many else int(errors.argmax()))
    cause = explain_by_rewriting(conditional)
    derived = explain(factor, conditional.base, search=not cause)
    if not derived.wrong:
        # With no formula to read them from, the parameters are fitted to the model's density.
        fitter, label = Fitter(conditional, noise), factor.label
        if not (parameters := fitter.whole()) and line and not conditional.on_surface:
            parameters, label = fitter.along(line), line.label
        derived = replace(derived, wrong=differing(parameters), label=label, point=None)
    if derived.wrong:
        labelled = bool(conditional.found.model.discrete.intersection(partners))
        faults = _by_formula(conditional, derived, cause, labelled=labelled)
        if derived.label != factor.label and (count := int((errors > floor).sum())) > 1:
            faults[0] = noted(faults[0], f"In all, {count} of its {len(errors)} entries are off.")
    else:
        faults = [noted(noted(_discrepancy(conditional, line), cause), derived.text)]
    return _placed(faults, derived.point or conditional.base, held), line


def _by_formula(
    conditional: Conditional, derived: ByFormula, cause: str, *, labelled: bool = False
) -> list[Finding]:
    """Each wrong parameter in numbers, and after the last of them the causes."""
    factor, model = conditional.factor, conditional.found.model
    # An error equals a count by chance if its cause is another, or if it changes with labels.
    known = KnownNumbers({}) if cause or derived.causes or labelled else KnownNumbers.of(model)
    faults = [
        f for p in derived.wrong or () for f in describe(p, derived.label, factor.label, known)
    ]
    return [*faults[:-1], noted(noted(faults[-1], cause), derived.text)]


def _discrepancy(conditional: Conditional, line: Profile | None) -> Finding:
    """With no family that fits, say only what can be seen."""
    label = conditional.factor.label
    if line is None or np.ptp(_finite(line.truth - line.claim)) < 1e-3 * conditional.variation:
        text = f"The density of {label} is off by up to {conditional.variation:.2g} in the log"
        if line is None or len(conditional.centre) == 1:
            return finding(label, "shape", conditional.variation, f"{text}.")
        text += ", in how its entries vary together."
        return finding(label, "correlation", conditional.variation, text)
    (mean, sd), (right_mean, right_sd) = line.moments(line.claim), line.moments(line.truth)
    shift, ratio = (mean - right_mean) / (right_sd or 1), sd / right_sd if right_sd else np.inf
    sizes = []
    bounded = 1e-6 < ratio < 1e6
    if bounded and abs(shift) > 0.005:
        sizes.append(
            f"its centre is about {abs(shift):.2g} sd too {'high' if shift > 0 else 'low'}"
        )
    if bounded and abs(ratio - 1) > 0.005:
        sizes.append(f"its spread is about {ratio:.3g} times the right one")
    slight = f"its log is off by up to {conditional.variation:.2g}"
    text = f"The density of {line.label} differs from the model's: "
    text += f"{', and '.join(sizes) or slight}."
    # A shift or a stretch is named only if it is most of what differs.
    stretch = abs(np.log(ratio))
    if bounded and abs(shift) > max(0.1, 5 * stretch):
        return finding(label, "location", shift, text)
    if bounded and stretch > max(0.1, 5 * abs(shift)):
        return finding(label, "scale", ratio, text)
    return finding(label, "shape", conditional.variation, text)


def _finite(values: Array) -> Array:
    return values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)


def _far_out(found: LogDensities) -> Diagnosis:
    """The claim holds around its centre, so name the highest point at which it fails."""
    departure = found.excess(found.least)
    excess = departure / (1 + found.depth)
    failing = np.flatnonzero(excess >= 1e-3 * excess.max())
    failing = failing[found.depth[failing].argsort()]
    # Rounding may be all that is off at the nearer ones.
    beyond = (i for i in failing[:_MOST_ENTRIES] if departure[i] > algebra_bound(found, i))
    i = next(beyond, failing[0])
    point, base = found.points[i], found.points[found.anchors[i]]
    moved = [name for name in found.claim.names if (point[name] != base[name]).any()]
    gap = found.claimed - found.joint
    error = float(gap[i] - gap[found.anchors[i]])
    text = (
        f"The claim holds near its centre but not at {_place(point, moved)}, where its log density"
        f" is too {'high' if error > 0 else 'low'} by {abs(error):.3g}."
    )
    fault = finding(listed(moved or found.claim.names), "shape", error, text)
    return Diagnosis((fault,), _picture(found, found.claim.factors, right=False))


def describe_nan(found: LogDensities) -> str:
    """Whose log density is NaN, and the likeliest point at which it is."""
    for whose, own, other in (
        ("claim", found.claimed, found.joint),
        ("model", found.joint, found.claimed),
    ):
        if len(failed := np.flatnonzero(np.isnan(own))):
            point = found.points[failed[other[failed].argmax()]]
            invalid = (describe_invalid(factor, point) for factor in found.claim.factors)
            if whose == "claim" and (cause := next(filter(None, invalid), "")):
                return f"{cause} It has no density at {len(failed)} of {len(own)} points."
            names = [*found.claim.names, *found.claim.given]
            text = (
                f"The {whose}'s log density is NaN or cannot be evaluated at {len(failed)} of "
                f"{len(own)} points, such as {_place(point, names)}."
            )
            if found.model.overflows(point) > 0 or weighs_labels(found.model, found.claim):
                text += (
                    " A value overflows or rounds to its limit there, as a probability does to 1:"
                    " work in logs, as with np.logaddexp."
                )
            return text
    return ""


def _place(point: Point, names: list[str]) -> str:
    return listed([f"{name} = {shown(point[name])[0]}" for name in names[:3] or point])
