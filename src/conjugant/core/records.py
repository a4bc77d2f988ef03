"""The parts of a result. All are plain data, so that a saved result reads back whole.

Numbers are finite; `None` stands for one that does not exist or does not apply.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal


class Verdict(StrEnum):
    AGREE = "agree"
    DISAGREE = "disagree"
    INCONCLUSIVE = "inconclusive"


class Status(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not applicable"


CHECKS = ("identity", "mode", "posterior", "predictive", "leave-one-out")


@dataclass(frozen=True)
class Check:
    """One of `CHECKS`, or an extra such as "evidence", and how it went."""

    name: str
    status: Status
    summary: str
    figures: dict[str, float | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Row:
    """One line of the table: a statistic of one quantity, exact and from the draws."""

    check: str
    quantity: str
    statistic: str
    exact: float | None
    mcmc: float | None
    mcse: float | None
    z: float | None


@dataclass(frozen=True)
class Finding:
    """One thing that is off. `size` is in the unit that `text` names."""

    side: Literal["formula or model", "sampler"]
    variable: str
    aspect: Literal["location", "scale", "correlation", "shape", "support", "constant"]
    size: float | None
    text: str


@dataclass(frozen=True)
class Sensitivity:
    """The smallest errors that would have been caught.

    Attributes:
        identity: by the identity, as a relative error in a variance.
        mean: by the draws, 95 times in 100, in posterior sds.
        sd: by the draws, 95 times in 100, as a fraction of the sd.
        integral: by a check that rests on an integral, in a log density or the log evidence.
    """

    identity: float | None = None
    mean: float | None = None
    sd: float | None = None
    integral: float | None = None


@dataclass(frozen=True)
class Mixing:
    quantity: str
    rhat: float | None
    ess_bulk: float | None
    ess_tail: float | None


@dataclass(frozen=True)
class Sampling:
    """The run that the verdict rests on: the last of `runs`.

    `mean_error` and `sd_error` are the worst over the quantities with an exact marginal, in exact
    sds and as a signed fraction of the exact sd, which is worst on a log scale. Under heavy tails
    the median and the central 90% interval stand in. `sd_range` runs from the narrowest sd's error
    to the widest's. `effective_draws` is the least over all quantities.
    """

    sampler: str
    kind: str
    chains: int
    draws: int
    runs: int
    seconds: float | None = field(compare=False)
    divergences: int
    effective_draws: float | None
    mean_error: float | None
    sd_error: float | None
    mixing: tuple[Mixing, ...]
    sd_range: tuple[float, float] | None = None

    def with_errors(self, errors: Iterable[tuple[float, float]]) -> "Sampling":
        """From each quantity's error of the mean, in sds, and its sd over the right one."""
        known = [pair for pair in errors if all(map(math.isfinite, pair))]
        if not known:
            return self
        shifts, ratios = zip(*known, strict=True)
        least, most = min(ratios), max(ratios)
        # Half the sd is as wrong as twice the sd.
        worst = least if least * most < 1 else most
        shift = max(map(abs, shifts))
        return replace(self, mean_error=shift, sd_error=worst - 1, sd_range=(least - 1, most - 1))


@dataclass(frozen=True)
class Subject:
    """What was fitted."""

    rows: int
    columns: tuple[str, ...]
    targets: tuple[str, ...]
    path: str | None = None
    formula: str | None = None
    dropped_rows: int = 0
    weighted: bool = False


@dataclass(frozen=True)
class Provenance:
    """`command` replays the result: a Python call, or the command line that made it."""

    seed: int
    command: str
    versions: dict[str, str]


def number(value: float | None) -> float | None:
    """`value` as a record holds it."""
    return float(value) if value is not None and math.isfinite(value) else None
