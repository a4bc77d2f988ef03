"""The engine: claims are checked against a model, with draws from a sampler."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from conjugant.checks.draws.levels import RETEST_LENGTH
from conjugant.checks.draws.observation import Observation
from conjugant.checks.summary import attribute, complete, explain, withhold
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.base import Model, Sampler
from conjugant.core.draws import Draws, Progress, Request, RunLength
from conjugant.core.errors import FAILURES, NoDrawsError
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Status, Verdict
from conjugant.core.threads import serial_numpy
from conjugant.densities.text import written
from conjugant.results.provenance import provenance
from conjugant.results.result import Result, verdict_of

if TYPE_CHECKING:
    from conjugant.checks.draws.assessment import Assessment


@serial_numpy
def check(
    model: Model,
    claims: Sequence[Claim],
    sampler: Sampler | Draws | None,
    seed: int,
    *,
    length: RunLength | None = None,
    command: str = "",
    say: Progress = lambda _: None,
    written_out: bool = True,
) -> Result:
    """Run every claim's exact checks, then judge one set of draws against them all.

    Args:
        sampler: runs only if a claim needs draws. Ready-made draws cannot be repeated for longer.
            Without either, a claim that has proved to be the posterior supplies them.
        command: the call that replays the result.
        written_out: whether the result holds the claims as text. A variant has formulas instead.
    """
    rng = np.random.default_rng(seed)
    runs = _Runs(sampler, length or RunLength(), len(model.owners), rng, say)
    context = Context(model, rng, say, cache(runs.first))
    # Densities are evaluated far outside their supports on purpose.
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        outcomes = []
        for claim in claims:
            outcomes.append(claim.check(context))
            context.findings.extend(outcomes[-1].findings)
        checks = _withheld(outcomes)
        try:
            judged = _judge_draws(model, outcomes, runs)
        except NoDrawsError as error:
            judged = None
            checks.append(Check("posterior", Status.INCONCLUSIVE, str(error)))
        draws = judged.draws if judged else runs.made
        plots = [outcome.plots for outcome in outcomes]
        if draws and sampler is not None:
            for plot in (outcome.plot for outcome in outcomes if outcome.plot):
                # Draws that are no values of the variables cannot be put through the model.
                with suppress(*FAILURES if judged and not judged.run.observation.usable else ()):
                    plots.append(plot(draws))
    findings = context.findings
    if judged:
        doubt = next((outcome.doubt for outcome in outcomes if outcome.doubt), "")
        checks += withhold(judged.checks, doubt) if doubt else judged.checks
        findings = findings or judged.findings
        plots.append(PlotData(ecdfs=tuple(judged.ecdfs)))
    every = complete(checks)
    sentences = [explain(every, findings)]
    if verdict_of(every) == Verdict.AGREE:
        sentences = [*(o.statement for o in outcomes), *sentences]
        sentences += [judged.statement, judged.caveat] if judged else []
    return Result(
        kind="verification",
        variant=model.name,
        checks=every,
        diagnosis=" ".join(filter(None, sentences)),
        findings=attribute(every, findings),
        provenance=provenance(seed, command),
        sensitivity=replace(
            judged.sensitivity if judged else outcomes[0].sensitivity,
            identity=_last([outcome.smallest_error for outcome in outcomes]),
            integral=max(filter(None, (o.integral_error for o in outcomes)), default=None),
        ),
        log_evidence=_last([outcome.log_evidence for outcome in outcomes]),
        evidence_comparable=model.proper,
        rows=(*(row for o in outcomes for row in o.rows), *(judged.rows if judged else ())),
        sampling=judged.sampling if judged else None,
        exhibits=sum(plots, PlotData()),
        model_source=model.source,
        claim_source=_claims_text(model, claims, outcomes) if written_out else "",
        draws=None if sampler is None else draws and draws.to_datatree(model.dims, model.coords),
    )


@dataclass
class _Runs:
    """The runs of one sampler, each on fresh random numbers. `made` is the latest."""

    sampler: Sampler | Draws | None
    length: RunLength
    size: int
    rng: np.random.Generator
    say: Progress
    made: Draws | None = None

    def draw(self, times: int = 1, retries: int = 0) -> Draws:
        assert self.sampler is not None
        if isinstance(self.sampler, Draws):
            self.made = self.sampler
        else:
            self.made = None  # Two runs of a large model need not be held at once.
            self.say("sampling" + (" again, for longer" if times > 1 else ""))
            draws = self.length.draws_a_chain(self.size, times)
            seed = int(self.rng.integers(2**31))
            self.made = self.sampler(
                Request(draws, self.length.chains, self.length.tune, seed, retries)
            )
        self.say("checking the draws")
        return self.made

    def first(self) -> Draws | None:
        try:
            return None if self.sampler is None else self.draw()
        except NoDrawsError:
            return None


def _claims_text(model: Model, claims: Sequence[Claim], outcomes: Sequence[Outcome]) -> str:
    texts = (
        written(claim, model.text_of) if outcome.source is None else outcome.source
        for claim, outcome in zip(claims, outcomes, strict=True)
    )
    return "\n".join(filter(None, texts))


def _withheld(outcomes: Sequence[Outcome]) -> list[Check]:
    """The exact checks. A claim's doubt reaches those of the claims after it."""
    checks, doubt = list[Check](), ""
    for outcome in outcomes:
        checks += withhold(outcome.checks, doubt) if doubt else outcome.checks
        doubt = doubt or outcome.doubt
    return checks


def _judge_draws(model: Model, outcomes: Sequence[Outcome], runs: _Runs) -> Assessment | None:
    if runs.sampler is None:
        # A claim's own draws say nothing of that claim.
        runs.sampler = _last([outcome.sampler for outcome in outcomes])
        outcomes = [outcome for outcome in outcomes if not outcome.sampler]
    observers = [outcome.observe for outcome in outcomes if outcome.observe]
    if runs.sampler is None or not observers:
        return None
    # ArviZ's statistics take longer to import than the exact checks take to run.
    from conjugant.checks.draws.rounded import allow_for_rounding
    from conjugant.checks.draws.sequential import assess, shortfall
    from conjugant.diagnosis.draws import reworded

    def observed(draws: Draws) -> Observation:
        seen = Observation(draws)
        for observer in observers:
            if seen.usable:
                seen += observer(seen.draws)
        return seen

    judged = assess(
        lambda times, retries: observed(runs.draw(times, retries)),
        repeatable=not isinstance(runs.sampler, Draws),
        extend=runs.length.adaptive,
        room=(room := runs.length.room(runs.size)),
    )
    if runs.length.adaptive and room < RETEST_LENGTH and not isinstance(runs.sampler, Draws):
        judged = replace(judged, statement=judged.statement or shortfall(judged.sensitivity))
    return reworded(model, allow_for_rounding(judged, observed, runs.rng))


def _last[T](values: Sequence[T | None]) -> T | None:
    return next((value for value in reversed(values) if value is not None), None)
