"""From one scored run to the posterior, predictive and leave-one-out checks."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from conjugant.checks.draws.ecdf import ecdf_differences
from conjugant.checks.draws.harmonic import LARGEST_K, harmonic_tests
from conjugant.checks.draws.mixing import Health, examine
from conjugant.checks.draws.monte_carlo import Batches
from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.quantities import Quantities, already_scored
from conjugant.checks.draws.statistics import (
    Tests,
    dependence_tests,
    marginal_tests,
    residual_tests,
    stray_tests,
)
from conjugant.checks.draws.table import (
    errors,
    has_marginals,
    has_moments,
    marginal_errors,
    row,
    tabulate,
    tabulate_draws,
)
from conjugant.core.arrays import Array
from conjugant.core.draws import Draws
from conjugant.core.plot_data import Ecdf, entries_of
from conjugant.core.records import Check, Finding, Row, Sampling, Sensitivity, Status, number

_STRAY_SCORE = 6.0
"""One draw in 500 million has a larger normal score, so none in a run should."""


@dataclass(frozen=True, eq=False)
class ScoredRun:
    """An observation with its statistics, by check."""

    observation: Observation
    health: Health
    batches: Batches
    tests: dict[str, list[Tests]]
    density_rows: list[Row]

    @property
    def count(self) -> int:
        return sum(tests.count for group in self.tests.values() for tests in group)

    @property
    def main(self) -> str:
        """The check whose sensitivity is stated."""
        if self.observation.fluxes:
            return "draws"
        return "posterior" if self.observation.posterior else "predictive"

    def errors(self, check: str) -> Array:
        """The largest standard errors of a mean score and of a mean squared score."""
        return np.array(
            [
                max(
                    (t.standard_error.max() for t in self.tests[check] if t.sort == sort), default=0
                )
                for sort in ("mean", "sd")
            ]
        )

    @property
    def largest_z(self) -> dict[str, float]:
        """Of each quantity in the main check."""
        largest: dict[str, float] = {}
        for tests in self.tests[self.main]:
            for label, z in zip(tests.labels, np.abs(tests.z).tolist(), strict=True):
                largest[label] = max(largest.get(label, 0.0), z)
        return largest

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
    statement: str = ""
    """What a pass shows and what it could have missed, where no claim says so."""

    @property
    def draws(self) -> Draws:
        return self.run.observation.draws

    @property
    def caveat(self) -> str:
        """What the draws could have missed of a wrong predictive, which no exact check covers."""
        if not self.run.observation.predictive or not self.sensitivity.mean:
            return ""
        z = self.sensitivity.mean / self.run.errors(self.run.main)[0]
        mean, sd = z * self.run.errors("predictive") / [1, 2]
        return (
            f"The predictive rests on draws, which can miss a mean off by under {mean:.2g} sd or "
            f"an sd off by under {sd:.1%}."
        )


def measure(seen: Observation) -> ScoredRun:
    """Examine the run's health and, if it is sound, compute every statistic."""
    health = examine(seen.draws, *_monitored(seen))
    if not health.problem and not all(np.isfinite(b.shifts).all() for b in seen.residuals):
        health = replace(health, problem="their spread is lost to rounding")
    batches = Batches.of(seen.draws.kind, seen.draws.shape, health.effective)
    names = ["posterior"] * bool(seen.posterior) + ["predictive"] * bool(seen.predictive)
    names += ["draws"] * bool(seen.fluxes)
    tests: dict[str, list[Tests]] = {n: [] for n in (*names, *(h.check for h in seen.harmonic))}
    if health.problem:
        return ScoredRun(seen, health, batches, tests, [])
    for name, groups in (("posterior", seen.posterior), ("predictive", seen.predictive)):
        for group in groups:
            tests[name] += marginal_tests(group, batches)
    for group in seen.posterior:
        tests["posterior"] += stray_tests(group)
    for residuals in seen.residuals:
        tests["posterior"] += residual_tests(residuals, batches)
    for flux in seen.fluxes:
        tests["draws"] += flux.tests(batches, health.effective)
    for joint in seen.joint:
        if len(joint.labels) > 1:
            tests["posterior"] += [
                *marginal_tests(joint, batches)[:2],
                dependence_tests(joint, batches),
            ]
    rows = []
    for claimed in seen.harmonic:
        found, exact = harmonic_tests(claimed, batches)
        if claimed.check == "predictive":
            found, exact = replace(found, error=-found.error), -exact
        tests[claimed.check] += [found] * bool(found.labels)
        figures = zip(found.labels, exact, exact + found.error, found.standard_error, strict=True)
        rows += [row(claimed.check, label, found.sort, *rest) for label, *rest in figures]
    return ScoredRun(seen, health, batches, tests, rows)


def _monitored(seen: Observation) -> tuple[list[str], list[Array]]:
    """The labels and values of the scalars whose mixing is examined, each once."""
    groups = seen.monitored or seen.posterior
    if not groups:
        groups = [*seen.predictive]
        for name, values in seen.draws.values.items():
            labels = [entry.label for entry in entries_of(name, *map(range, values.shape[2:]))]
            every = already_scored(labels, values)
            # With no claim to say that an entry is uncertain, one that never moves is no fault.
            groups.append(every.take(np.ptp(every.values, axis=(1, 2)) != 0))
    series = {label: v for g in groups for label, v in zip(g.labels, g.values, strict=True)}
    return list(series), list(series.values())


def conclude(
    run: ScoredRun, runs: int, sensitivity: Sensitivity, fail: float, doubt: float
) -> Assessment:
    """Fail the checks whose adjusted p is under `fail`; those under `doubt` are inconclusive."""
    seen = run.observation
    checks = [_with_coverage(run, _check(run, name, fail, doubt)) for name in run.tests]
    failed = [check.name for check in checks if check.status == Status.FAIL]
    findings = [finding for name in failed for finding in _findings(run, name, fail)]
    main = seen.posterior or seen.predictive
    rows, ecdfs = [], []
    if seen.usable and run.batches.count > 1:
        for name, groups in (("posterior", seen.posterior), ("predictive", seen.predictive)):
            rows += [line for group in groups for line in tabulate(name, group, run.batches)]
        rows += _without_marginals(run)
        ecdfs = ecdf_differences(main, run.batches, run.largest_z) if main else []
    sampling = Sampling(
        seen.draws.sampler,
        seen.draws.kind,
        *seen.draws.shape,
        runs=runs,
        seconds=seen.draws.seconds,
        divergences=seen.draws.divergences,
        effective_draws=number(run.health.effective),
        mean_error=None,
        sd_error=None,
        mixing=run.health.mixing,
    ).with_errors(marginal_errors(main))
    return Assessment(run, checks, findings, sensitivity, sampling, rows + run.density_rows, ecdfs)


def _without_marginals(run: ScoredRun) -> list[Row]:
    """What the draws say of the quantities that no marginal judges, such as a lasso's weights."""
    seen = run.observation
    labels = {label for residuals in seen.residuals for label in residuals.labels}
    labels |= {label for group in seen.monitored for label in group.labels if seen.fluxes}
    labels -= {label for group in seen.posterior for label in group.labels}
    values = {
        label: drawn
        for group in seen.monitored
        for label, drawn in zip(group.labels, group.values, strict=True)
        if label in labels
    }
    return [r for each in values.items() for r in tabulate_draws("posterior", *each, run.batches)]


def _with_coverage(run: ScoredRun, check: Check) -> Check:
    """Leave-one-out says how many rows it could not judge."""
    if check.name != "leave-one-out" or not (judged := check.figures.get("statistics")):
        return check
    tried = sum(len(h.labels) for h in run.observation.harmonic if h.check == check.name)
    note = f"It judged {judged:.0f} of the {tried} rows that it tried"
    if tried > judged:
        note += f", and left out {tried - judged:.0f} with no exact value or no reliable estimate"
    figures = check.figures | {"rows_tried": float(tried)}
    return replace(check, summary=f"{check.summary} {note}.", figures=figures)


def _check(run: ScoredRun, name: str, fail: float, doubt: float) -> Check:
    if run.health.problem:
        summary = f"The draws cannot be judged: {run.health.problem}."
        return Check(name, Status.INCONCLUSIVE, summary)
    count = sum(tests.count for tests in run.tests[name])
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
    places = {label: (group, j) for group in groups for j, label in enumerate(group.labels)}
    scores = {label: group.scores[j] for label, (group, j) in places.items()}
    marginal = {label for group in groups if has_marginals(group) for label in group.labels}
    by_residuals = {label for residuals in seen.residuals for label in residuals.labels}
    missed = [
        (tests.labels[j], tests.sort, float(tests.error[j]), abs(tests.z[j]))
        for tests in run.tests[name]
        for j in np.flatnonzero(tests.p * run.count < fail).tolist()
    ]
    missed.sort(
        key=lambda miss: (*(miss[0] not in s for s in (marginal, by_residuals, scores)), -miss[3])
    )
    label, sort, error, _ = missed[0]

    def finding(
        aspect: Literal["location", "scale", "correlation", "shape"], size: float, text: str
    ) -> list[Finding]:
        return [Finding("sampler", label, aspect, number(size), text)]

    if sort == "log density":
        text = f"The {name} log density of {label} differs by {error:+.2g}."
        return finding("location", error, text)
    if label in by_residuals and label not in scores:
        if sort == "mean":
            text = f"The draws of {label} lie too {'high' if error > 0 else 'low'}."
            return finding("location", error, text)
        text = f"The draws of {label} are too {'wide' if error > 0 else 'narrow'}."
        return finding("scale", error / 2, text)
    if label not in scores:
        text = f"Each quantity is right alone, but not jointly: the {sort} of {label} is off."
        return finding("correlation", error, text)
    shift, ratio = errors(*places[label])
    sorts = {miss[1] for miss in missed if miss[0] == label}
    # The scores have shown the miss. A figure of the draws that points the other way is not it.
    shifted = "mean" in sorts and shift * scores[label].mean() > 0
    stretched = "sd" in sorts and (ratio - 1) * (scores[label].std() - 1) > 0
    # Scores pile up at their bound, where they have no spread.
    stretch = abs(np.log(ratio)) if label in marginal else abs(ratio - 1)
    if shifted and (abs(shift) >= stretch or not stretched):
        size = f"{abs(shift):.2g} sd" if label in marginal or abs(shift) < 7 else "more than 7 sd"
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
    if stretched:
        text = f"The draws of {label} are too {_width(ratio, *places[label])}."
        return finding("scale", ratio - 1, text)
    text = f"The draws of {label} have the wrong shape: the {sort} is off by {error:+.2g}."
    return finding("shape", error, text)


def _width(ratio: float, group: Quantities, j: int) -> str:
    how, size = "wide" if ratio > 1 else "narrow", f"{ratio:{'.2f' if ratio > 0.1 else '.2g'}}"
    if not has_marginals(group):
        return f"{how}: their normal scores have an sd of {size}, not 1"
    return f"{how}: {size} times the exact {'sd' if has_moments(group, j) else '90% interval'}"
