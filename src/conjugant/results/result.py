"""What `compare`, `verify` and `calibrate` return."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, fields
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from conjugant.core.plot_data import PlotData
from conjugant.core.records import (
    Check,
    Finding,
    Provenance,
    Row,
    Sampling,
    Sensitivity,
    Status,
    Subject,
    Verdict,
)


def verdict_of(checks: Iterable[Check]) -> Verdict:
    """Agreement needs a check that passed: one that did not apply is no evidence."""
    statuses = {check.status for check in checks}
    if Status.FAIL in statuses:
        return Verdict.DISAGREE
    if Status.INCONCLUSIVE in statuses or Status.PASS not in statuses:
        return Verdict.INCONCLUSIVE
    return Verdict.AGREE


class _Presentable:
    """Conveniences that reach up to the reports, which load only when asked for."""

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write index.html, results.json and draws.nc, whole or not at all. Returns the page."""
        from conjugant.storage import save

        return save(self._whole, folder)

    def _repr_html_(self) -> str:
        from conjugant.reports.notebook import summary_html

        return summary_html(self._whole)

    @property
    def _whole(self) -> Result | ResultSet:
        assert isinstance(self, Result | ResultSet)
        return self


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(_Presentable):
    """A verdict and everything that it rests on.

    Attributes:
        variant: the variant's name; for a model of your own, its name or "model".
        diagnosis: in plain words, what is off and the likely slip, or why there is no verdict.
        model_source: the PyMC model, as code or as a line for each variable.
        claim_source: what a user claimed, as text: distributions, numbers and functions' code.
        draws: an ArviZ DataTree, or None if nothing was sampled.
    """

    kind: Literal["comparison", "verification", "calibration"]
    variant: str
    checks: tuple[Check, ...]
    diagnosis: str
    provenance: Provenance
    findings: tuple[Finding, ...] = ()
    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    settings: dict[str, Any] = field(default_factory=dict)
    subject: Subject | None = None
    log_evidence: float | None = None
    evidence_comparable: bool = True
    rows: tuple[Row, ...] = ()
    sampling: Sampling | None = None
    exhibits: PlotData = field(default_factory=PlotData)
    model_source: str = ""
    claim_source: str = ""
    draws: Any = field(default=None, compare=False)

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.checks)

    @property
    def seed(self) -> int:
        return self.provenance.seed

    @property
    def table(self) -> Any:
        """Exact value, MCMC value, Monte Carlo error and z, as a pandas DataFrame."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.rows), columns=[column.name for column in fields(Row)])

    def check(self, name: str) -> Check:
        return {check.name: check for check in self.checks}[name]

    def __repr__(self) -> str:
        lines = [f"{self.variant}: {self.verdict}. {self.diagnosis}"]
        return "\n".join(lines + [f"  {c.name}: {c.status}. {c.summary}" for c in self.checks])


@dataclass(frozen=True)
class Failure:
    """A comparison that gave no result. `bad_input` is False for a crash."""

    variant: str
    sampler: str | None
    message: str
    bad_input: bool


@dataclass(frozen=True, kw_only=True, repr=False)
class ResultSet(_Presentable):
    """Several comparisons: the suite, or several variants or samplers on the same data."""

    title: str
    results: tuple[Result, ...]
    provenance: Provenance
    failures: tuple[Failure, ...] = ()

    @property
    def verdict(self) -> Verdict:
        """The worst of the verdicts. A comparison that failed to run is inconclusive."""
        verdicts = {result.verdict for result in self.results}
        if Verdict.DISAGREE in verdicts:
            return Verdict.DISAGREE
        whole = verdicts == {Verdict.AGREE} and not self.failures
        return Verdict.AGREE if whole else Verdict.INCONCLUSIVE

    def __iter__(self) -> Iterator[Result]:
        return iter(self.results)

    def __repr__(self) -> str:
        lines = [f"{self.title}: {self.verdict}"]
        lines += [f"  {result.variant}: {result.verdict}" for result in self.results]
        return "\n".join(lines + [f"  {f.variant}: failed. {f.message}" for f in self.failures])
