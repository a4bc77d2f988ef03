"""Draws from any sampler, in the model's own variables."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, Literal

import numpy as np

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError

type Kind = Literal["chains", "independent", "particles"]
"""What the first axis holds: Markov chains, batches of independent draws, or separate SMC runs."""
type Progress = Callable[[str], None]
"""Told, in a few words, what long work is doing now."""

_CELLS, _FEWEST = 8_000_000, 6000
"""A large model's runs are shortened to this many values, since judging holds several copies of
them, but not below the draws that R-hat needs to stay under 1.01 in thousands of quantities."""
_FEW_VALUES = 20
"""Up to this many values in a draw, `RunLength.total` is enough as it stands."""


@dataclass(frozen=True, eq=False)
class Rounded:
    """How draws were rounded, in `words`. `moved` holds them, each moved at random within that."""

    words: str
    moved: Mapping[str, Array]


@dataclass(frozen=True, eq=False)
class Draws:
    """`values[name]` is (chain, draw, ...); `stats` holds (chain, draw) arrays like "diverging"."""

    values: Mapping[str, Array]
    sampler: str
    kind: Kind = "chains"
    seconds: float | None = None
    stats: Mapping[str, Any] = field(default_factory=dict)
    rounding: Rounded | None = None

    @property
    def shape(self) -> tuple[int, int]:
        chains, draws = next(iter(self.values.values())).shape[:2]
        return chains, draws

    @property
    def points(self) -> dict[str, Array]:
        """The chains end to end."""
        return {name: v.reshape(-1, *v.shape[2:]) for name, v in self.values.items()}

    @property
    def divergences(self) -> int:
        return int(np.sum(self.stats.get("diverging", 0)))

    def to_datatree(
        self,
        dims: Mapping[str, Sequence[str]] | None = None,
        coords: Mapping[str, Sequence[Any]] | None = None,
    ) -> Any:
        from arviz_base import from_dict

        groups = {"posterior": dict(self.values), "sample_stats": dict(self.stats)}
        tree = from_dict(
            {name: group for name, group in groups.items() if group},
            dims={name: list(axes) for name, axes in (dims or {}).items()},
            coords={name: list(map(_label, labels)) for name, labels in (coords or {}).items()},
            check_conventions=False,
        )
        tree["posterior"].attrs = {"inference_library": self.sampler}
        return tree


def _label(label: Any) -> Any:
    """xarray would take the tuples of a MultiIndex for a second dimension."""
    return ", ".join(map(str, label)) if isinstance(label, tuple) else label


@dataclass(frozen=True)
class Request:
    """What a sampler is asked for.

    `retries` counts the runs before it that diverged or mixed badly, up to two. A retry takes
    smaller steps and tunes for longer.
    """

    draws: int
    chains: int
    tune: int | None
    seed: int
    retries: int = 0

    @property
    def target_accept(self) -> float:
        """One divergence spoils a run, so a long one takes smaller steps than the usual 0.8."""
        return (0.9 if self.draws > 1000 else 0.8, 0.95, 0.99)[self.retries]

    def tuning(self, default: int) -> int:
        steps = default if self.tune is None else self.tune
        return max(2 * steps, 1000) if self.retries else steps


@dataclass(frozen=True)
class RunLength:
    """How long the runs of one verdict are.

    Attributes:
        draws: in each chain. By default, a share of `total`, adjusted for the model's size.
        total: enough, if they mix well, to see a mean off by 0.05 sd or an sd off by 5%.
        adaptive: whether a run may be repeated to mend its mixing, or to reach that sensitivity.
    """

    draws: int | None = None
    chains: int = 4
    tune: int | None = None
    total: int = 20_000
    adaptive: bool = True

    def room(self, values_per_draw: int) -> int:
        """How many times as long as the first run one may be, for about `_CELLS`. At least 1."""
        total = self.draws * self.chains if self.draws else self.total
        return max(1, _CELLS // (total * values_per_draw))

    def draws_a_chain(self, values_per_draw: int, times: int = 1) -> int:
        """A longer rerun stops at the limits that the first run is held to."""
        room = min(limits.DRAWS.most, limits.DRAW_CELLS.most // values_per_draw) // self.chains
        # Every pair of values is tested, and each further test raises the bar for all of them.
        stricter = max(1.0, (_bar(values_per_draw) / _bar(_FEW_VALUES)) ** 2)
        total = min(round(self.total * stricter, -3), max(_CELLS // values_per_draw, _FEWEST))
        asked = self.draws or math.ceil(total / self.chains)
        return max(asked, min(asked * times, room - (self.tune or 0)))


def _bar(values: int) -> float:
    """In standard errors, the miss that shows 95 times in 100 among the tests of so many values."""
    tests = values * (values + 15) / 2
    return NormalDist().inv_cdf(1 - 0.025 / tests) + NormalDist().inv_cdf(0.95)


def check_run_length(draws: int, chains: int, tune: int, values_per_draw: int) -> None:
    """Refuse a run that is malformed or past the limits, before it starts."""
    for name, value, least in (("draws", draws, 1), ("chains", chains, 1), ("tune", tune, 0)):
        if not isinstance(value, int | np.integer) or value < least:
            raise InputError(f"{name} must be a whole number, {least} or more, not {value!r}.")
    limits.DRAWS.enforce(chains * (draws + tune), "This run")
    limits.DRAW_CELLS.enforce(math.prod((chains, draws, values_per_draw)), "This run")
