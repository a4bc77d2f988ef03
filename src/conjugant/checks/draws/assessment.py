"""From one scored run to the posterior, predictive and leave-one-out checks."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from conjugant.checks.draws.ecdf import ecdf_differences
from conjugant.checks.draws.loo import LARGEST_K, LeaveOneOut, loo_tests
from conjugant.checks.draws.mixing import Health, examine
from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.quantities import Quantities
from conjugant.checks.draws.statistics import (
    Balances,
    Tests,
    balance_tests,
    dependence_tests,
    marginal_tests,
    stray_tests,
)
from conjugant.checks.draws.table import row, tabulate
from conjugant.core.draws import Draws
from conjugant.core.plot_data import Ecdf
from conjugant.core.records import Check, Finding, Row, Sampling, Sensitivity, Status, number

_STRAY_SCORE = 6.0


@dataclass(frozen=True, eq=False)
class Observation:
    """One run, set against the exact answer. A check with nothing to test is left out.

    Attributes:
        posterior: the model's scalars, each against its own distribution.
        joint: scores that are independent if the joint posterior is right.
        monitored: the scalars whose mixing matters, if they are not those of `posterior`.
    """

    draws: Draws
    posterior: list[Quantities]
    joint: Quantities | None = None
    predictive: list[Quantities] = field(default_factory=list)
    loo: LeaveOneOut | None = None
    monitored: list[Quantities] | None = None
    balances: Balances | None = None


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """An observation with its statistics, by check."""

    observation: Observation
    health: Health
    batches: Batches
    tests: dict[str, list[Tests]]
    loo_rows: list[Row]

    @property
    def count(self) -> int:
        return sum(len(tests.labels) for group in self.tests.values() for tests in group)

    def p_of(self, check: str) -> float:
        """The check's least p-value, adjusted for every statistic of the run."""
        least = min((tests.p.min(initial=1.0) for tests in self.tests[check]), default=1.0)
        return float(min(1.0, least * max(self.count, 1)))

    @property
    def p(self) -> float:
        return min(map(self.p_of, self.tests))


@dataclass(frozen=True, eq=False)
class Assessment:
    """What the draws add to a result. Findings blame the sampler; only the identity can say so."""

    run: ScoredRun
    checks: list[Check]
    findings: list[Finding]
    sensitivity: Sensitivity
    sampling: Sampling
    rows: list[Row]
    ecdfs: list[Ecdf]


def measure(seen: Observation) -> ScoredRun:
    monitored = seen.monitored or seen.posterior
    labels = [label for group in monitored for label in group.labels]
    health = examine(seen.draws, labels, np.concatenate([group.values for group in monitored]))
    if seen.balances and not health.problem and not np.isfinite(seen.balances.shifts).all():
        health = replace(health, problem="their spread is lost to rounding")
    batches = Batches.of(seen.draws.kind, seen.draws.shape, health.effective)
    present = {"posterior": True, "predictive": seen.predictive, "leave-one-out": seen.loo}
    tests: dict[str, list[Tests]] = {name: [] for name, given in present.items() if given}
    if health.problem:
        return ScoredRun(seen, health, batches, tests, [])

    for name, groups in (("posterior", seen.posterior), ("predictive", seen.predictive)):
        for group in groups:
            tests[name] += marginal_tests(group, batches)
    tests["posterior"] += [found for group in seen.posterior for found in stray_tests(group)]
    if seen.balances:
        tests["posterior"] += balance_tests(seen.balances, batches)
    if seen.joint and len(seen.joint.labels) > 1:
        tests["posterior"] += marginal_tests(seen.joint, batches)[:2]
        tests["posterior"].append(dependence_tests(seen.joint, batches))
    rows = []
    if seen.loo:
        loo, exact = loo_tests(seen.loo, batches)
        tests["leave-one-out"].append(loo)
        figures = zip(loo.labels, exact, exact + loo.error, loo.standard_error, strict=True)
        rows = [row("leave-one-out", label, loo.sort, *rest) for label, *rest in figures]
    return ScoredRun(seen, health, batches, tests, rows)


def conclude(
    run: ScoredRun, runs: int, sensitivity: Sensitivity, fail: float, doubt: float
) -> Assessment:
    """Fail the checks whose adjusted p is under `fail`; those under `doubt` are inconclusive."""
    seen = run.observation
    checks = [_check(run, name, fail, doubt) for name in run.tests]
    failed = [check.name for check in checks if check.status == Status.FAIL]
    findings = [finding for name in failed for finding in _findings(run, name, fail)]
    finite = all(np.isfinite(group.values).all() for group in seen.posterior)
    rows, ecdfs = [], []
    if finite and run.batches.count > 1:
        for name, groups in (("posterior", seen.posterior), ("predictive", seen.predictive)):
            rows += [line for group in groups for line in tabulate(name, group, run.batches)]
        ecdfs = ecdf_differences(seen.posterior, run.batches)
    scores = np.concatenate([group.scores for group in seen.posterior])
    stretch = scores.std(axis=(1, 2)) - 1
    sampling = Sampling(
        seen.draws.sampler,
        seen.draws.kind,
        *seen.draws.shape,
        runs=runs,
        seconds=seen.draws.seconds,
        divergences=seen.draws.divergences,
        effective_draws=number(run.health.effective),
        mean_error=number(np.abs(scores.mean(axis=(1, 2))).max()),
        sd_error=number(stretch[np.abs(stretch).argmax()]),
        mixing=run.health.mixing,
    )
    return Assessment(run, checks, findings, sensitivity, sampling, rows + run.loo_rows, ecdfs)


def _check(run: ScoredRun, name: str, fail: float, doubt: float) -> Check:
    if run.health.problem:
        summary = f"The draws cannot be judged: {run.health.problem}."
        return Check(name, Status.INCONCLUSIVE, summary)
    count = sum(len(tests.labels) for tests in run.tests[name])
    if not count:
        summary = f"No row has both an exact value and a Pareto k under {LARGEST_K}."
        return Check(name, Status.NOT_APPLICABLE, summary)
    worst = min(run.tests[name], key=lambda tests: (tests.p.min(), -np.abs(tests.z).max()))
    j = int(np.abs(worst.z).argmax())
    z, p = abs(worst.z[j]), run.p_of(name)
    figures = {"statistics": float(count), "largest_z": number(z), "adjusted_p": p}
    where = f"the {worst.sort} of {worst.labels[j]} is {z:.1f} Monte Carlo errors off"
    if worst.sort == "farthest draw":
        where = f"some draws of {worst.labels[j]} lie where next to none should"
    if p < fail:
        return Check(name, Status.FAIL, f"Healthy draws miss: {where}.", figures)
    if p < doubt:
        summary = f"Borderline, and more draws would settle it: {where}."
        return Check(name, Status.INCONCLUSIVE, summary, figures)
    summary = f"All {count} statistics are within chance; the largest |z| is {z:.1f}."
    return Check(name, Status.PASS, summary, figures)


def _findings(run: ScoredRun, name: str, fail: float) -> list[Finding]:
    """The plainest account of a miss: a shift or a stretch of one quantity, if there is one."""
    seen = run.observation
    groups = {"posterior": seen.posterior, "predictive": seen.predictive}.get(name, [])
    scores = {label: s for g in groups for label, s in zip(g.labels, g.scores, strict=True)}
    missed = [
        (tests.labels[j], tests.sort, float(tests.error[j]), abs(tests.z[j]))
        for tests in run.tests[name]
        for j in np.flatnonzero(tests.p * run.count < fail).tolist()
    ]
    missed.sort(key=lambda miss: (miss[0] not in scores, -miss[3]))
    label, sort, error, _ = missed[0]

    def finding(
        aspect: Literal["location", "scale", "correlation", "shape"], size: float, text: str
    ) -> list[Finding]:
        return [Finding("sampler", label, aspect, number(size), text)]

    if sort == "log density":
        text = f"The leave-one-out log density of {label} differs by {error:+.2g}."
        return finding("location", error, text)
    if seen.balances and label in seen.balances.labels:
        if sort == "mean":
            text = f"The draws of {label} lie too {'high' if error > 0 else 'low'}."
            return finding("location", error, text)
        text = f"The draws of {label} are too {'wide' if error > 0 else 'narrow'}."
        return finding("scale", error / 2, text)
    if label not in scores:
        text = f"Each quantity is right alone, but not jointly: the {sort} of {label} is off."
        return finding("correlation", error, text)
    shift, stretch = float(scores[label].mean()), float(scores[label].std() - 1)
    sorts = {miss[1] for miss in missed if miss[0] == label}
    if "mean" in sorts and abs(shift) >= abs(stretch):
        size = f"{abs(shift):.2g} sd" if abs(shift) < 7 else "more than 7 sd"
        text = f"The draws of {label} lie {size} too {'high' if shift > 0 else 'low'}."
        return finding("location", shift, text)
    if sorts == {"farthest draw"}:
        farthest = float(np.abs(scores[label]).max())
        count = int((np.abs(scores[label]) > min(farthest, _STRAY_SCORE) - 1e-9).sum())
        text = (
            f"{count:,} of the draws of {label} {'lies' if count == 1 else 'lie'} far out in a "
            "tail, as when a starting point or warm-up is kept."
        )
        return finding("shape", farthest, text)
    if "sd" in sorts:
        how = "wide" if stretch > 0 else "narrow"
        text = f"The draws of {label} are too {how}: {1 + stretch:.2f} times the exact sd."
        return finding("scale", stretch, text)
    text = f"The draws of {label} have the wrong shape: the {sort} is off by {error:+.2g}."
    return finding("shape", error, text)
