"""Samplers in order of their error against the exact answer, and of their speed."""

import math
from collections import defaultdict
from dataclasses import dataclass

from conjugant.core.records import Sampling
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
    """`error` is the larger of the worst error in a mean, in sds, and in an sd, as a fraction."""

    result: Result
    sampling: Sampling
    error: float | None
    speed: float | None
    speed_rank: int | None

    @property
    def figures(self) -> list[str]:
        """The last four of `COLUMNS`."""
        stretch = self.sampling.sd_error
        return [
            figure(self.sampling.mean_error, 2),
            MISSING if stretch is None else f"{stretch:+.1%}",
            whole(self.speed),
            whole(self.speed_rank),
        ]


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
    standings = []
    for (result, sampling), speed in zip(group, speeds, strict=True):
        errors = [abs(e) for e in (sampling.mean_error, sampling.sd_error) if e is not None]
        rank = order.index(speed) + 1 if speed else None
        standings.append(Standing(result, sampling, max(errors, default=None), speed, rank))
    return sorted(standings, key=lambda s: math.inf if s.error is None else s.error)
