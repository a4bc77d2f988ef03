"""A claim about the model with some of its variables integrated out."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.curves import curves
from conjugant.checks.draws.scoring import observe
from conjugant.checks.exact.points import Group, choose_points, claimed_points, usable
from conjugant.claims.approximations import approximation
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.identity import Judged, joined, judge_density, statement, unjudged
from conjugant.claims.keyed import judge_entries
from conjugant.claims.mode import check_peak, read_mode, within_joint_mode
from conjugant.claims.reading import Reading, Step, for_all_data
from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.core.records import Check, Finding, Status
from conjugant.densities.distributions import Stacked
from conjugant.densities.factors import Density, listed
from conjugant.densities.keys import Index
from conjugant.densities.parsing import read_density, require_free
from conjugant.diagnosis.wording import finding, noted
from conjugant.integration.entries import Marginals, only_unbounded
from conjugant.integration.integrated import Integrated
from conjugant.integration.plan import NoIntegralError, Region
from conjugant.integration.split import splits
from conjugant.integration.view import estimate

_OTHERS = "the other entries"
_FEW_SEARCHED = 4
"""In so few coordinates the marginal's own bulk is searched for, at some thirty integrals each."""
_FIRST_TRIED = 3
MOST_UNASKED = 200
"""In a model with more coordinates, an integral that nobody asked for would take seconds."""


@dataclass(frozen=True)
class Marginal(Claim):
    """A marginal posterior, a collapsed step, each entry's own marginal, or a marginal mode.

    Attributes:
        density: anything that `verify` takes as its claim.
        over: the variables that are integrated out; the rest are given. By default, all that the
            claim neither covers nor takes as an argument.
        entrywise: each entry, or each row of a list of distributions, is claimed alone.
        mode: the peak of the marginal density of these variables, as they are declared.
    """

    density: Any = None
    over: Sequence[str] | str | None = None
    _: KW_ONLY
    entrywise: bool = False
    mode: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        if self.density is None and not self.mode:
            raise InputError("A Marginal needs a claimed density or a mode.")
        if not isinstance(self.mode, Mapping | None):
            raise InputError("mode must be a dict from variable names to values.")

    def step(self, model: Model) -> Step:
        """What it draws, reads and integrates out, as a step of a sampler."""
        if self.density is None or self.entrywise:
            raise InputError("A mode, or each entry's own marginal, is no step of a sampler.")
        reading = Reading.of(self.density, model)
        return reading.step(self._over(reading))

    def check(self, context: Context) -> Outcome:
        if self.density is None:
            return self._check_mode(context)
        outcome = for_all_data(context, self.density, self._check_density)
        return joined([outcome, self._check_mode(context)]) if self.mode else outcome

    @property
    def _named(self) -> list[str]:
        return [self.over] if isinstance(self.over, str) else list(dict.fromkeys(self.over or ()))

    def _over(self, reading: Reading) -> list[str]:
        if self.over is None:
            return reading.unnamed
        for name in self._named:
            require_free(name, reading.model, "over")
            if name in reading.names:
                raise InputError(f"The claim is about {name}, so it cannot be integrated out.")
        return self._named

    def _check_density(self, context: Context) -> Outcome:
        reading = Reading.of(self.density, context.model)
        over = self._over(reading)
        if read := [name for name in over if name not in reading.unnamed]:
            return _reads_what_is_gone(context, reading, read, over)
        # Where no function reads the variable, "all the rest" includes its other entries.
        alone = self.over is None and reading.key and reading.names[0] not in reading.parents
        outcome = check_reading(context, reading, over, entrywise=self.entrywise or bool(alone))
        claim = reading.density
        if any(check.status == Status.FAIL for check in outcome.checks):
            kind = None if self.entrywise else marginals_of_each(context, reading)
            if kind := kind or approximation(context, claim):
                outcome = replace(outcome, findings=[*outcome.findings, kind])
        if claim and claim.drawable and reading.model is context.model and not self.entrywise:
            seen, drawn = partial(observe, claim, context.rng), partial(curves, claim, context.rng)
            return replace(outcome, observe=seen, plot=drawn)
        return outcome

    def _check_mode(self, context: Context) -> Outcome:
        model, rng, mode = context.model, context.rng, self.mode or {}
        for name in mode:
            require_free(name, model, "The mode")
        over = [name for name in model.names if name not in mode]
        if self.density is None and self.over is not None and set(self._named) != set(over):
            raise InputError("Each variable must be in the mode or integrated out, not both.")
        try:
            view = Integrated(model, over, Region.of(model, rng), rng, most=2) if over else model
        except NoIntegralError as reason:
            return Outcome([Check("mode", Status.INCONCLUSIVE, str(reason))])
        outcome = check_peak(replace(context, model=view), point := read_mode(mode, view))
        (check,), gone = outcome.checks, f"With {listed(over)} integrated out: " if over else ""
        if check.status == Status.FAIL and np.isnan(estimate(view, view.stack([point])).value[0]):
            why = f"The integral over {listed(over)} could not be found at the claimed mode."
            return Outcome([Check("mode", Status.INCONCLUSIVE, why)])
        faults = [replace(fault, text=gone + fault.text) for fault in outcome.findings]
        if faults and over:
            faults[-1] = noted(faults[-1], within_joint_mode(model, point, rng))
        return Outcome(
            [replace(check, summary=gone + check.summary)],
            faults,
            statement=f"The claim is the mode of the marginal posterior of {listed(mode)}.",
        )


def check_reading(
    context: Context,
    reading: Reading,
    over: Sequence[str],
    *,
    entrywise: bool = False,
    most: int | None = None,
    explain: bool = True,
) -> Outcome:
    """The identity, with `over` integrated out, at most `most` dimensions of it numerically."""
    model, rng = reading.model, context.rng
    hints = claimed_points(reading.density, [model.start] * 4, rng) if reading.density else ()
    trial = _Trial(context, reading, list(over), Region.of(model, rng, hints), most, explain)
    context.say(f"integrating out {listed(over)}" if over else "choosing points")
    for view in splits(model):
        if view.whole_name in view.base.transformed and (entrywise or view.rest in over):
            return unjudged(only_unbounded(view.whole_name))
    try:
        if reading.key:
            return trial.of_entries(entrywise)
        return trial.of_each_alone() if entrywise else trial.of_variables()
    except NoIntegralError as reason:
        return unjudged(reason)


def other_kind(context: Context, reading: Reading) -> Finding | None:
    """Says so if a claim that is no posterior or full conditional is a right marginal."""
    over = reading.unnamed
    asked = "a full conditional, not a marginal" if over else "of the joint posterior"
    kind = _as_marginal(context, reading, entrywise=False) if over else None
    if kind := kind or marginals_of_each(context, reading):
        return replace(kind, text=f"As it stands the claim is {asked}, and fails. {kind.text}")
    return None


def marginals_of_each(context: Context, reading: Reading) -> Finding | None:
    """Says so if the claim gives several entries each its own marginal."""
    with suppress(*FAILURES):
        claim = reading.density
        if claim and len(claim.names) + len(claim.factors[0].entries) > 2 and _separable(reading):
            return _as_marginal(context, reading, entrywise=True)
    return None


def _as_marginal(context: Context, reading: Reading, *, entrywise: bool) -> Finding | None:
    """Only what is quick is tried, since most claims that fail are simply wrong."""
    if len(reading.model.owners) > MOST_UNASKED:
        return None
    over = reading.unnamed
    # The claim may not even be defined where another reading of it is tested.
    with suppress(*FAILURES):
        found = check_reading(context, reading, over, entrywise=entrywise, most=1, explain=False)
        if all(c.status == Status.PASS for c in found.checks if c.name == "identity"):
            option = "entrywise=True" if entrywise else f"over={over}"
            text = f"It is right as another kind of claim: verify claims.Marginal(claim, {option})."
            return finding(listed(reading.names), "correlation", None, f"{text} {found.statement}")
    return None


@dataclass(frozen=True)
class _Trial:
    context: Context
    reading: Reading
    over: list[str]
    region: Region
    most: int | None
    explain: bool

    def of_variables(self) -> Outcome:
        view = self._integrated(self.over)
        claim = read_density(self.reading.claim, view)
        return _stated(self._judged(view, claim), claim, self.over)

    def of_entries(self, alone: bool) -> Outcome:
        key, model = self.reading.key, self.reading.model
        assert key is not None
        indices = key.indices(model)
        view = (
            self._marginals(key.name, indices, self.over) if alone else self._integrated(self.over)
        )
        context = replace(self.context, model=view)
        judged = judge_entries(context, self.reading, self.region, explain=self.explain)
        given, others = [name for name in view.names if name != key.name], [_OTHERS]
        given, over = (given, others + self.over) if alone else (others + given, self.over)
        each = f"each {key}" if key.letters(model) else str(key)
        return _stated(judged, Density((), tuple(given)), over, each)

    def of_each_alone(self) -> Outcome:
        claim, outcomes = self.reading.density, []
        assert claim is not None
        if not _separable(self.reading):
            raise InputError(
                "With entrywise=True, each variable needs a univariate distribution, or a list "
                "with one distribution for each row."
            )
        for factor in claim.factors:
            (name,), shape = factor.names, factor.shape
            over = self.over + [n for n in claim.names if n != name and n not in factor.parents]
            rows = isinstance(dist := factor.distribution(self.region.trials[0]), Stacked)
            indices = list(
                np.ndindex(shape[:1] if rows and not dist.source[0].entrywise else shape)
            )
            many = len(indices) > 1
            view = self._marginals(name, indices, over) if many else self._integrated(over)
            alone = Density((factor,), tuple(n for n in view.names if n != name))
            each = f"each {'row' if rows else 'entry'} of {name}" if many else ""
            outcomes.append(
                _stated(self._judged(view, alone), alone, [_OTHERS] * many + over, each)
            )
        return joined(outcomes)

    def _integrated(self, over: list[str]) -> Model:
        model = self.reading.model
        return Integrated(model, over, self.region, self.context.rng, self.most) if over else model

    def _marginals(self, name: str, indices: list[Index], over: list[str]) -> Model:
        model, rng = self.reading.model, self.context.rng
        return Marginals(model, name, indices, over, self.region, rng, self.most)

    def _judged(self, view: Model, claim: Density) -> Judged:
        judge = partial(judge_density, replace(self.context, model=view), claim)
        groups = self._points(view, claim)
        if self.most and not self.explain:
            # Where nobody asked, most claims are wrong, and a few points show it.
            few = groups[0].points[: min(groups[0].typical, _FIRST_TRIED)]
            first = judge([Group(few, len(few))], explain=False)
            if first.outcome.checks[0].status == Status.FAIL:
                return first
        return judge(groups, explain=self.explain)

    def _points(self, view: Model, claim: Density) -> list[Group]:
        """Long searches run on the whole model, where no evaluation is an integral."""
        model, rng = self.reading.model, self.context.rng
        if (not claim.given) if claim.drawable else len(view.owners) <= _FEW_SEARCHED:
            return choose_points(view, claim, rng)
        given = tuple(name for name in model.names if name not in claim.names)
        groups = choose_points(model, replace(claim, given=given), rng)
        parts = [(g.points[: g.typical], g.points[g.typical :]) for g in groups]
        if not claim.given:
            # Values that are typical given a draw of the prior need not be so in the marginal.
            parts = [(parts[0][0], parts[0][1] + [p for group in groups[1:] for p in group.points])]
        kept = [
            [usable(view, [{n: p[n] for n in view.names} for p in ps]) for ps in part]
            for part in parts
        ]
        return [Group(usable(view, typical + far), len(typical)) for typical, far in kept]


def _separable(reading: Reading) -> bool:
    """Whether the claim gives each entry or row a distribution of its own."""
    factors = reading.density.factors if reading.density else ()
    if any(factor.plain or len(factor.names) > 1 for factor in factors):
        return False
    dists = [factor.distribution(reading.model.start) for factor in factors]
    return all(dist.entrywise or isinstance(dist, Stacked) for dist in dists)


def _stated(judged: Judged, claim: Density, over: Sequence[str], each: str = "") -> Outcome:
    outcome = judged.outcome
    text = f"{statement(claim, judged.normalised, over, each)} {outcome.statement}".rstrip()
    unsampled = Check("posterior", Status.NOT_APPLICABLE, "The identity settles this claim.")
    return replace(outcome, checks=[*outcome.checks, unsampled], statement=text)


def _reads_what_is_gone(
    context: Context, reading: Reading, read: list[str], over: list[str]
) -> Outcome:
    """A function of a variable is no marginal over it, but may be a right conditional."""
    found = check_reading(context, reading, [name for name in over if name not in read])
    text = f"The claim takes {listed(read)}, so it cannot have {listed(read)} integrated out."
    if found.checks[0].status != Status.PASS:
        raise InputError(text)
    text += f" It is right as another kind of claim. {found.statement}"
    fault = finding(listed(reading.names), "correlation", None, text)
    return Outcome([Check("identity", Status.FAIL, text)], [fault], found.plots)
