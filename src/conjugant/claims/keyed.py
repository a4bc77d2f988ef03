"""A claim about one entry of a variable given the others, or about each entry in turn.

All entries are screened in one batch. Those that look off then get the usual test and diagnosis.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conjugant.checks.exact.identity import rounding_bound
from conjugant.checks.exact.overflow import FAR_TAIL
from conjugant.checks.exact.points import Group, around_ends, require_drawable, usable
from conjugant.checks.exact.tolerance import NEGLIGIBLE
from conjugant.claims.base import Context
from conjugant.claims.identity import Judged, affordable, judge_density
from conjugant.claims.reading import Reading
from conjugant.core.arrays import Array, Point
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES
from conjugant.core.records import Status
from conjugant.densities.distributions import Independent
from conjugant.densities.factors import Density, Factor, attempt
from conjugant.densities.keys import of_each
from conjugant.densities.parsing import arguments, by_name, plain_factor
from conjugant.densities.sources import as_distribution, is_distribution
from conjugant.diagnosis.wording import noted
from conjugant.integration.block import Estimate, cells, in_batches
from conjugant.integration.entries import OneEntry
from conjugant.integration.plan import COARSEST, Region
from conjugant.integration.view import View, estimate

_MOST_CALLS, _FEWEST_STATES = 360, 2
"""SciPy takes half a millisecond to freeze a distribution, so many entries get fewer states."""
_PRIOR_STATES, _FARTHEST = 2, 5.0
"""Draws of the prior to condition on, held within so many logs of the posterior, as vague ones
are not."""
_DRAWS, _FEWEST_DRAWS = 48, 4
"""Values in the bulk at each state: shared out among the entries, and the least for each."""
_STRETCHES = np.array([4.0, 15.0, 100.0, 1e4])
"""In spreads, to either side."""
_FACTORS = np.exp([-12.0, -3.0, 3.0, 12.0])
"""Moves towards zero and away from it, which a bounded variable's spread does not make."""
_SLIGHT = 3
"""Of the entries that are off by no more than rounding could be, how many are tested in full."""


@dataclass(frozen=True, eq=False)
class _Entry:
    """One entry's claim, and the values that it is tested at in each state."""

    model: OneEntry
    factor: Factor
    states: list[Point]
    values: list[Array]
    claimed: list[Array]
    typical: int

    def judge(self, context: Context, *, explain: bool) -> Judged:
        groups = [
            Group(usable(self.model, [self.factor.put(state, v) for v in values]), self.typical)
            for state, values in zip(self.states, self.values, strict=True)
        ]
        claim = Density((self.factor,), tuple(self.model.base.names))
        return judge_density(replace(context, model=self.model), claim, groups, explain=explain)

    def severity(self) -> float:
        """The largest gap from the model beyond rounding, as a share of the point's depth."""
        counts = list(map(len, self.values))
        rows, values = np.repeat(np.arange(len(counts)), counts), np.concatenate(self.values)
        states = self.model.stack(self.states)

        def evaluate(part: slice) -> Estimate:
            points = {name: column[rows[part]] for name, column in states.items()}
            return estimate(self.model, points | {self.model.label: values[part]})

        joint, error = in_batches(evaluate, len(rows), cells(self.model.base))
        known = ~np.isnan(joint) & (error < COARSEST) | (not self.model.methods)
        claimed = np.concatenate(self.claimed)
        masks = [known & (rows == k) for k in range(len(counts))]
        return max(_severity(joint[mask], claimed[mask], error[mask]) for mask in masks)


def judge_entries(
    context: Context, reading: Reading, region: Region, *, explain: bool = True
) -> Judged:
    """`context.model` is `reading.model` or a projection of it, and `region` is of the former."""
    model, rng, key = context.model, context.rng, reading.key
    assert key is not None
    indices, letters = key.indices(model), key.letters(model)
    most = min(
        _MOST_CALLS, affordable([model]) / _FEWEST_DRAWS if isinstance(model, View) else np.inf
    )
    states = _states(reading.model, region)[: max(_FEWEST_STATES, int(most) // len(indices))]
    states = [{name: state[name] for name in model.names} for state in states]
    (source,) = model.adopt(reading.claim).values()
    call, parents = None, list[str]()
    if arguments(source) or (callable(source) and not is_distribution(source)):
        call, parents = by_name(
            source, model, f"The claim for {key}", model.names, letters.values()
        )

    entries, count = list[_Entry](), max(_FEWEST_DRAWS, _DRAWS // len(indices))
    for index in indices:
        view = OneEntry(model, key.name, index)
        subscripts = {letter: index[axis] for axis, letter in letters.items()}
        seen = [view.reduced(state) for state in states]
        plain = bool(entries) and entries[0].factor.plain
        factor = _factor(view, call or source, subscripts, parents, plain)
        if not entries and call and _returns_number(factor, seen[0]):
            factor = _factor(view, call, subscripts, parents, True)
        spread = region.widths[np.isin(reading.model.owners, model.names)][view.columns]
        entries.append(_tested(view, factor, seen, spread, count, rng))
    return _worst(context, entries, explain)


def _worst(context: Context, entries: list[_Entry], explain: bool) -> Judged:
    severities = np.array([entry.severity() for entry in entries])
    order = np.argsort(-severities, kind="stable")
    grave = int((severities > NEGLIGIBLE).sum())
    results: list[Judged] = []
    for k in order[: max(1, grave, min(_SLIGHT, int((severities > 0).sum())))]:
        results.append(judged := entries[int(k)].judge(context, explain=explain))
        if judged.status == Status.FAIL:
            findings = list(judged.outcome.findings)
            if findings and grave > 1:
                note = f"In all, {grave} of the {len(entries)} entries are off."
                findings[-1] = noted(findings[-1], note)
            return replace(judged, outcome=replace(judged.outcome, findings=findings))
    shown = next((j for j in results if j.status != Status.PASS), results[0])
    label = entries[order[results.index(shown)]].model.label
    lead = f"For {label}" + f", the worst of {len(entries)} entries" * (len(entries) > 1)
    (check,) = shown.outcome.checks
    checks = [replace(check, summary=f"{lead}: {check.summary}")]
    return replace(shown, outcome=replace(shown.outcome, checks=checks))


def _states(model: Model, region: Region) -> list[Point]:
    """Values to condition on: typical ones, with some from the prior between them."""
    free = model.unconstrain_each(model.stack(region.own))[1:]
    reach = np.where(np.isin(model.owners, list(model.transformed)), _FARTHEST, 1e3 * region.widths)
    reach = np.where(model.whole, np.inf, reach)
    held = [np.clip(row, region.centre - reach, region.centre + reach) for row in free]
    drawn = [model.constrain(row)[0] for row in held[: 2 * _PRIOR_STATES] if np.isfinite(row).all()]
    drawn = [point for point in drawn if np.isfinite(model.logp(point))][:_PRIOR_STATES]
    return [region.trials[0], *drawn[:1], *region.trials[1:], *drawn[1:]]


def _factor(
    view: OneEntry, source: Any, subscripts: dict[str, int], parents: list[str], plain: bool
) -> Factor:
    """A distribution is given the variable as it was, and a log density is given the new value."""
    bare = Factor.over(view, [view.label])
    if plain:
        return plain_factor(
            view, [view.label], lambda p: source(view.expanded(p), **subscripts), tuple(parents)
        )
    if callable(source) and not is_distribution(source):
        return replace(bare, source=lambda p: source(p, **subscripts), parents=tuple(parents))
    as_distribution(source, (), view.label)
    return replace(bare, source=source)


def _returns_number(factor: Factor, state: Point) -> bool:
    with suppress(*FAILURES):
        found = np.asarray(factor.source(state), dtype=object)
        return found.size == 1 and isinstance(found.item(), float | int | np.number)
    return False


def _tested(
    view: OneEntry,
    factor: Factor,
    states: list[Point],
    spread: Array,
    count: int,
    rng: np.random.Generator,
) -> _Entry:
    if not factor.plain:
        require_drawable(factor, states[:1], rng)
    values, claimed = [], []
    for state in states:
        if (labels := view.label_counts.get(view.label)) and not factor.shape:
            values.append(np.arange(labels, dtype=float))
        else:
            bulk = _bulk(view, factor, state, spread, count, rng)
            others = [factor.get(other) for other in states]
            values.append(np.array([*bulk, *others, *_far(view, factor, state, bulk)]))
            if view.label in view.discrete:
                values[-1][1:] = np.rint(values[-1][1:])
        claimed.append(_claimed(factor, state, values[-1]))
    return _Entry(view, factor, states, values, claimed, min(count, len(values[0])))


def _bulk(
    view: OneEntry,
    factor: Factor,
    state: Point,
    spread: Array,
    count: int,
    rng: np.random.Generator,
) -> Array:
    if not factor.plain:
        with suppress(*FAILURES):
            if np.isfinite(drawn := factor.distribution(state).draw(count, rng)).all():
                return drawn
    base, name = view.base, view.whole_name
    free = np.tile(view.unconstrain(state)[: len(base.owners)], (count, 1))
    free[:, view.columns] += spread * rng.standard_normal((count, len(spread)))
    free = np.where(base.whole, np.rint(free), free)[:, base.owners == name]
    return np.asarray(
        base.place(base.stack([state] * count), [name], free)[0][name][of_each(view.index)]
    )


def _far(view: OneEntry, factor: Factor, state: Point, bulk: Array) -> Iterator[Array]:
    centre, label = bulk[0], view.label
    step = np.ones(centre.shape) if label in view.discrete else bulk[1] - centre
    stretches = [1, 2, *_STRETCHES] if label in view.discrete else _STRETCHES
    yield from (centre + sign * k * step for k in stretches for sign in (1, -1))
    if label in view.transformed - view.constrained - view.circular:
        yield from (centre * k for k in _FACTORS)
    with suppress(*FAILURES):
        if not factor.plain and isinstance(dist := factor.distribution(state), Independent):
            yield from around_ends(dist, np.array(centre))


def _claimed(factor: Factor, state: Point, values: Array) -> Array:
    with suppress(*FAILURES):
        if not factor.plain and isinstance(dist := factor.distribution(state), Independent):
            return np.asarray(dist.density_of(values).reshape(len(values), -1).sum(axis=1))
    return np.array([attempt(factor.log_density, factor.put(state, value)) for value in values])


def _severity(joint: Array, claimed: Array, error: Array) -> float:
    both = np.isfinite(joint + claimed)
    if both.sum() < 2:
        return np.inf
    top = np.where(both, joint, -np.inf).argmax()
    depth = np.where(joint > -np.inf, joint[top] - joint, claimed[top] - claimed)
    allowed = rounding_bound(joint, claimed) + error
    gaps = np.abs(joint - claimed - (joint - claimed)[top]) - allowed - allowed[top]
    # Far out, one side is often zero only because a double cannot hold it.
    lone = ~both & ((joint > -np.inf) | (claimed > -np.inf))
    apart = np.where(depth[lone] > FAR_TAIL, NEGLIGIBLE / 2, 1.0)
    return float(np.max([0, *(gaps / (1 + np.abs(depth)))[both], *apart]))
