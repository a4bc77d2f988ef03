"""The exact curves behind a report's figures, kept so that it can be drawn again without a model.

Values are finite, and no exhibit grows with the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

type Curve = list[float]


@dataclass(frozen=True)
class Entry:
    """One scalar of the draws: `draws.posterior[variable]` at `index`, after chain and draw."""

    label: str
    variable: str
    index: tuple[int, ...]


def entries_of(variable: str, *axes: Sequence[Any]) -> list[Entry]:
    """An entry for each scalar of a variable, in C order, given the labels along each axis."""
    return [
        Entry(
            f"{variable}[{', '.join(str(axis[j]) for axis, j in zip(axes, index, strict=True))}]"
            if axes
            else variable,
            variable,
            index,
        )
        for index in np.ndindex(*map(len, axes))
    ]


@dataclass(frozen=True)
class Marginal:
    """An entry's exact density (or mass, if discrete) on a grid."""

    entry: Entry
    grid: Curve
    density: Curve
    discrete: bool = False


@dataclass(frozen=True)
class Pair:
    """Two entries' exact joint density, as closed contours that hold the given probabilities.

    `among` counts the pairs of which it is one of the furthest off.
    """

    x: Entry
    y: Entry
    probabilities: Curve
    contours_x: list[Curve]
    contours_y: list[Curve]
    among: int = 0


@dataclass(frozen=True)
class Ecdf:
    """The draws' CDF minus the exact one, at exact probabilities `levels`.

    A correct run stays within plus or minus `band` with probability `coverage`, over all the
    quantities that it was chosen `among`, autocorrelation allowed for.
    """

    label: str
    levels: Curve
    difference: Curve
    band: Curve
    coverage: float
    among: int = 0


@dataclass(frozen=True)
class Band:
    """A median and a central interval at each `x`."""

    x: Curve
    lower: Curve
    median: Curve
    upper: Curve


@dataclass(frozen=True)
class Predictive:
    """Exact and sampled predictive intervals of one target.

    With `continuous`, x is the only predictor and the exact bands are curves; otherwise x numbers
    separate rows. `observed_*` are a bounded sample of the data, and `outside` marks the sampled
    positions that lie beyond them. With `dates`, x is in days since 1970.
    """

    x_label: str
    target: str
    continuous: bool
    probability: float
    exact_latent: Band
    exact_noisy: Band
    sampled_latent: Band
    sampled_noisy: Band
    outside: list[bool]
    observed_x: Curve
    observed_y: Curve
    dates: bool = False


@dataclass(frozen=True)
class Residuals:
    """The identity: at each point, how far the claimed log density lies below its highest value,
    the model's log joint minus the claim (less their constant), and what rounding allows."""

    depth: Curve
    residual: Curve
    tolerance: Curve


@dataclass(frozen=True)
class Slice:
    """The claim over the truth along one line, each normalised on the grid.

    `given` says what is held still. Only with nothing held are the two marginals.
    """

    label: str
    grid: Curve
    claim: Curve
    truth: Curve
    discrete: bool = False
    given: str = ""


@dataclass(frozen=True)
class PairSlice:
    """The claim's contours and the model's in the plane of two entries, with `given` held still."""

    claim: Pair
    truth: Pair
    given: str


@dataclass(frozen=True)
class PlotData:
    entries: tuple[Entry, ...] = ()
    """The entries worth a panel, in order; each has draws, whether or not it has a marginal."""
    marginals: tuple[Marginal, ...] = ()
    pairs: tuple[Pair, ...] = ()
    ecdfs: tuple[Ecdf, ...] = ()
    predictives: tuple[Predictive, ...] = ()
    residuals: Residuals | None = None
    slices: tuple[Slice, ...] = ()
    pair_slices: tuple[PairSlice, ...] = ()

    def __add__(self, other: "PlotData") -> "PlotData":
        """Both sets of curves. Of two sets of residuals, the later stands."""
        return PlotData(
            tuple(dict.fromkeys(self.entries + other.entries)),
            self.marginals + other.marginals,
            self.pairs + other.pairs,
            self.ecdfs + other.ecdfs,
            self.predictives + other.predictives,
            other.residuals or self.residuals,
            self.slices + other.slices,
            self.pair_slices + other.pair_slices,
        )
