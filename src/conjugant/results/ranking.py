"""What `rank_models` returns. A number that does not exist is None."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass, field, fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from conjugant.core.errors import InputError
from conjugant.core.records import Subject

type Numbers = tuple[float | None, ...]
type Criterion = Literal["loo", "evidence"]

PROBABILITY = 0.95
"""Of every central interval."""
NOISE_SD = "noise sd"


@dataclass(frozen=True)
class Score:
    """One model's standing. Whatever does not exist, or cannot be compared, is None.

    Attributes:
        loo: the sum of ln p(t_i | every other row), which ArviZ calls elpd.
        loo_behind: how far that is below the best model's; `loo_behind_se` is from paired rows.
        probability: of the model given the data, if all were equally likely before.
    """

    name: str
    loo: float | None = None
    loo_se: float | None = None
    loo_behind: float | None = None
    loo_behind_se: float | None = None
    log_evidence: float | None = None
    probability: float | None = None


@dataclass(frozen=True)
class Estimate:
    """A coefficient, or the noise sd. A known value has an sd of zero."""

    name: str
    mean: float | None
    sd: float | None
    lower: float | None
    median: float | None
    upper: float | None


@dataclass(frozen=True)
class Prediction:
    """One target's predictive at some rows, noise included."""

    method: Literal["ML", "MAP", "Bayes", "prior"]
    target: str
    mean: Numbers
    sd: Numbers
    lower: Numbers
    median: Numbers
    upper: Numbers


@dataclass(frozen=True)
class Curves:
    """The first target's predictives along the only predictor, or at a few rows of the data.

    Attributes:
        axis: the predictor's name; None if `x` holds rows' numbers.
    """

    axis: str | None
    dates: bool
    x: tuple[float, ...]
    observed_x: tuple[float, ...]
    observed_y: tuple[float, ...]
    predictions: tuple[Prediction, ...]


@dataclass(frozen=True)
class Pit:
    """The probability integral transform: each target's CDF given every other row.

    Attributes:
        ecdf: the share of the `rows` at or below each of evenly spaced levels from 0 to 1.
        covered: the share inside their central interval.
    """

    rows: int
    ecdf: tuple[float, ...]
    covered: float


@dataclass(frozen=True)
class Residuals:
    """Of some rows, the furthest among them."""

    fitted: tuple[float, ...]
    residual: tuple[float, ...]
    furthest_row: int


@dataclass(frozen=True)
class ModelSummary:
    """All that is shown of one model. `notes` say why a part is missing."""

    name: str
    variant: str
    settings: dict[str, Any]
    subject: Subject
    coefficients: tuple[Estimate, ...]
    noise_sd: Estimate | None
    curves: Curves | None
    predictions: tuple[Prediction, ...]
    pit: Pit | None
    residuals: Residuals | None
    notes: tuple[str, ...]

    @property
    def estimates(self) -> tuple[Estimate, ...]:
        return (*self.coefficients, *filter(None, [self.noise_sd]))


@dataclass(frozen=True)
class SweepPoint:
    """One model, fitted with one setting at this value."""

    model: str
    setting: str
    value: float
    loo: float | None
    loo_se: float | None
    log_evidence: float | None
    estimates: tuple[Estimate, ...]


@dataclass(frozen=True)
class Details:
    """What the page shows besides the scores.

    Attributes:
        evidence: each set of models whose evidences can be compared, best first.
    """

    models: tuple[ModelSummary, ...]
    evidence: tuple[tuple[Score, ...], ...]
    sweep: tuple[SweepPoint, ...]
    versions: dict[str, str]


@dataclass(frozen=True, repr=False, eq=False)
class Ranking:
    """Scores, best first. Index it by a model's name.

    Attributes:
        notes: why a score is missing.
        source: the details, or what works them out when they are first needed.
    """

    by: Criterion
    scores: tuple[Score, ...]
    notes: tuple[str, ...]
    command: str
    source: Details | Callable[[], Details] = field(repr=False)

    @cached_property
    def details(self) -> Details:
        return self.source if isinstance(self.source, Details) else self.source()

    @property
    def best(self) -> str:
        return self.scores[0].name

    @property
    def table(self) -> Any:
        """The scores as a pandas DataFrame."""
        return self._frame("scores").set_index("name").astype(float)

    @property
    def coefficients(self) -> Any:
        """Each model's coefficients and noise sd, as a pandas DataFrame."""
        return self._frame("coefficients")

    @property
    def predictions(self) -> Any:
        """Each model's predictives at the rows given as `predict`, as a pandas DataFrame."""
        return self._frame("predictions")

    @property
    def sweep(self) -> Any:
        """The scores and coefficients at each swept value, as a pandas DataFrame."""
        return self._frame("sweep")

    def cells(self, part: str = "scores") -> tuple[tuple[str, ...], list[tuple[Any, ...]], int]:
        """A table's headings, its rows, and how many of its first columns are labels."""
        estimate = tuple(column.name for column in fields(Estimate))
        if part == "scores":
            return tuple(c.name for c in fields(Score)), list(map(astuple, self.scores)), 1
        if part == "coefficients":
            rows = [(m.name, *astuple(e)) for m in self.details.models for e in m.estimates]
            return ("model", *estimate), rows, 2
        if part == "predictions":
            rows = [
                (
                    model.name,
                    row,
                    p.target,
                    p.method,
                    *(getattr(p, k)[row - 1] for k in estimate[1:]),
                )
                for model in self.details.models
                for p in model.predictions
                for row in range(1, len(p.mean) + 1)
            ]
            rows.sort(key=lambda cells: cells[1])
            return ("model", "row", "target", "method", *estimate[1:]), rows, 4
        if part == "sweep":
            rows = [
                (
                    p.model,
                    p.setting,
                    e.name,
                    p.value,
                    p.loo,
                    p.loo_se,
                    p.log_evidence,
                    *astuple(e)[1:],
                )
                for p in self.details.sweep
                for e in p.estimates
            ]
            scores = ("value", "loo", "loo_se", "log_evidence")
            return ("model", "setting", "name", *scores, *estimate[1:]), rows, 3
        raise InputError(f"part must be scores, coefficients, predictions or sweep, not {part!r}.")

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write index.html and results.json, whole or not at all. Returns the page."""
        from conjugant.storage import save

        return save(self, folder)

    def _frame(self, part: str) -> Any:
        import pandas as pd

        columns, rows, labels = self.cells(part)
        return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(columns[labels:], float))

    def _repr_html_(self) -> str:
        return str(self.table.dropna(axis=1, how="all").to_html(index_names=False))

    def __iter__(self) -> Iterator[Score]:
        return iter(self.scores)

    def __getitem__(self, name: str) -> Score:
        return {score.name: score for score in self.scores}[name]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Ranking):
            return NotImplemented
        return (self.by, self.scores) == (other.by, other.scores) and self.details == other.details

    def __hash__(self) -> int:
        return hash((self.by, self.scores))

    def __repr__(self) -> str:
        shown = self.table.dropna(axis=1, how="all").to_string(index_names=False)
        return "\n".join([f"Ranked by {self.by}:", shown, *self.notes])
