"""Samplers in order of their error against the exact answer, and of their speed."""

import math
from collections import defaultdict
from dataclasses import dataclass

from conjugant.core.records import Sampling, Verdict
from conjugant.reports.text import MISSING, figure, whole
from conjugant.results.result import Result, ResultSet

COLUMNS = (
    "Rank",
    "Sampler",
    "Verdict",
    "Mean error",
    "Sd error",
    "Effective draws/s",
    "Speed rank",
)


@dataclass(frozen=True)
class Standing:
    """`error` is the larger of the worst error in a mean, in sds, and in the log of an sd.

    `reference` names the sampler whose draws stand in for an exact answer, if there is none.
    """

    result: Result
    sampling: Sampling
    error: float | None
    speed: float | None
    speed_rank: int | None
    reference: str = ""

    @property
    def figures(self) -> list[str]:
        """The last four of `COLUMNS`."""
        stretches = self.sampling.sd_range or [self.sampling.sd_error]
        return [
            figure(self.sampling.mean_error, 2),
            " to ".join(dict.fromkeys(map(_stretch, stretches))),
            whole(self.speed),
            whole(self.speed_rank),
        ]


def _stretch(error: float | None) -> str:
    """Near -100%, a percentage hides how narrow the draws are."""
    if error is None:
        return MISSING
    return f"1/{1 / (1 + error):,.0f} as wide" if -1 < error < -0.9 else f"{error:+.1%}"


def rankings(results: ResultSet) -> dict[str, list[Standing]]:
    """For each variant that met several samplers, their standings, the most accurate first."""
    runs = defaultdict(list)
    for result in results:
        if result.sampling:
            runs[result.variant].append((result, result.sampling))
    return {
        variant: _standings(group)
        for variant, group in runs.items()
        if len({sampling.sampler for _, sampling in group}) > 1
    }


def _standings(group: list[tuple[Result, Sampling]]) -> list[Standing]:
    speeds = [
        s.effective_draws / s.seconds if s.effective_draws and s.seconds else None for _, s in group
    ]
    order = sorted(filter(None, speeds), reverse=True)
    agreed = [(r, s) for r, s in group if r.verdict == Verdict.AGREE and s.sd_error is None]
    best = max(agreed, key=lambda run: run[1].effective_draws or 0, default=None)
    standings = []
    for (result, sampling), speed in zip(group, speeds, strict=True):
        if best:
            sampling = sampling.with_errors(_errors_against(result, best[0]))
        errors = [] if sampling.mean_error is None else [sampling.mean_error]
        if (stretch := sampling.sd_error) is not None:
            errors.append(abs(math.log1p(stretch)) if stretch > -1 else math.inf)
        rank = order.index(speed) + 1 if speed else None
        worst, reference = max(errors, default=None), best[1].sampler if best else ""
        standings.append(Standing(result, sampling, worst, speed, rank, reference))
    return sorted(standings, key=lambda s: math.inf if s.error is None else s.error)


def _errors_against(result: Result, reference: Result) -> list[tuple[float, float]]:
    """For the quantities that have no exact mean and sd, those of the reference's draws do."""
    mine, right = (
        {(row.quantity, row.statistic): row.mcmc or 0.0 for row in each.rows if row.exact is None}
        for each in (result, reference)
    )
    return [
        ((mine[name, "mean"] - right[name, "mean"]) / sd, mine[name, "sd"] / sd)
        for (name, statistic), sd in right.items()
        if statistic == "sd" and sd and (name, "sd") in mine
    ]
