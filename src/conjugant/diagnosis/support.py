"""Where a claim's support parts from the model's."""

from functools import partial
from itertools import product

import numpy as np

from conjugant.checks.exact.log_densities import LogDensities
from conjugant.checks.exact.overflow import between
from conjugant.core.arrays import Point
from conjugant.core.optimise import edge
from conjugant.core.plot_data import Entry
from conjugant.core.records import Finding
from conjugant.densities.factors import Factor, attempt
from conjugant.diagnosis.wording import finding, shown

_AT_ZERO = 1e-11
"""A bound within this share of the path from zero is zero, to the accuracy of the search."""

type Parting = tuple[Factor, str, float | None, str]
"""The factor, the variable, the value at which the supports part, and the same in words."""


def describe_support(found: LogDensities) -> tuple[Finding, Factor]:
    """The variable at fault, and the value at which the two part if one entry is enough."""
    known = ~np.isnan(found.joint) & ~np.isnan(found.claimed)
    stray = np.flatnonzero(known & ((found.joint > -np.inf) != (found.claimed > -np.inf)))[0]
    point = found.points[stray]
    factor, name, value, where = _boundary(found, point) or _whole_point(found, point)
    if found.joint[stray] > -np.inf:
        fault = f"too small: the claim is zero {where}, where the model is not."
    else:
        fault = f"too large: the claim is positive {where}, where the model is zero."
        fault += " A log-density function must return -inf there." * factor.plain
    return finding(name, "support", value, f"The support of {name} is {fault}"), factor


def _boundary(found: LogDensities, point: Point) -> Parting | None:
    model, claim = found.model, found.claim

    def both_allow(start: Point, end: Point, fraction: float) -> bool:
        moved = between(model, start, end, fraction)
        return bool(np.isfinite(model.logp(moved) + claim.log_density(moved)))

    bases = [b for b in found.bases if all((b[n] == point[n]).all() for n in claim.given)]
    factors = [factor for factor in claim.factors if not model.constrained & set(factor.names)]
    for base, factor in product(bases, factors):
        for entry in factor.entries:
            name, moved = entry.variable, _with_entry(base, point, entry)
            if not both_allow(base, moved, 1):
                outside = between(model, base, moved, edge(partial(both_allow, base, moved)))
                start, end, value = (float(p[name][entry.index]) for p in (base, moved, outside))
                value = 0.0 if abs(value) < _AT_ZERO * abs(end - start) else value
                side = "at" if name in model.discrete else "above" if end > start else "below"
                return factor, name, value, f"{side} {entry.label} = {value:.6g}"
    return None


def _whole_point(found: LogDensities, point: Point) -> Parting:
    outside = set(found.model.owners[np.isnan(found.model.locate(point)[1])])
    blamed = [
        factor
        for factor in found.claim.factors
        if outside & set(factor.names) or attempt(factor.log_density, point) == -np.inf
    ]
    factor = (blamed or found.claim.factors)[0]
    return factor, factor.label, None, f"at {factor.label} = {shown(factor.get(point))[0]}"


def _with_entry(base: Point, point: Point, entry: Entry) -> Point:
    value = base[entry.variable].copy()
    value[entry.index] = point[entry.variable][entry.index]
    return base | {entry.variable: value}
