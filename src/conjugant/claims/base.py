"""What a claim is given by the engine, and what it hands back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from conjugant.checks.draws.observation import Observation
from conjugant.core.base import Model, Sampler
from conjugant.core.draws import Draws, Progress
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Finding, Row, Sensitivity


@dataclass(frozen=True)
class Context:
    """The setting of one verdict.

    Attributes:
        draws: gives the sampler's first run, or None if nothing is or can be sampled.
        findings: what the claims before this one have found to be off.
    """

    model: Model
    rng: np.random.Generator
    say: Progress = lambda _: None
    draws: Callable[[], Draws | None] = lambda: None
    findings: list[Finding] = field(default_factory=list)


@dataclass(frozen=True)
class Outcome:
    """What one claim adds to a result. Checks of the same name merge, and the worst stands.

    Attributes:
        checks, findings, plots: those that needed no draws.
        source: the claim as text, for reports. By default, its name and its fields.
        rows: lines of the table that needed no draws.
        statement: opens the diagnosis if the verdict is "agree".
        doubt: why a failure of the other claims' checks proves nothing, if it does not.
        smallest_error: the least relative error in a variance that would have shown.
        integral_error: the most by which the log of an integral behind a check may be off.
        sensitivity: what could have been missed by draws that the claim made itself.
        log_evidence: known only if a normalised joint density passed.
        observe: sets a run of draws against the claim. Without one, the claim needs no draws.
        plot: the exact curves to draw over a run.
        sampler: exact draws of the posterior, from a claim that has proved to be it.
    """

    checks: Sequence[Check] = ()
    findings: Sequence[Finding] = ()
    plots: PlotData = field(default_factory=PlotData)
    statement: str = ""
    doubt: str = ""
    smallest_error: float | None = None
    integral_error: float | None = None
    sensitivity: Sensitivity = field(default_factory=Sensitivity)
    log_evidence: float | None = None
    observe: Callable[[Draws], Observation] | None = None
    plot: Callable[[Draws], PlotData] | None = None
    sampler: Sampler | None = None
    source: str | None = None
    rows: Sequence[Row] = ()


class Claim(ABC):
    """Something said of a model's posterior, which can be checked against the model."""

    @abstractmethod
    def check(self, context: Context) -> Outcome:
        """Run the checks that need no draws, and say how draws are to be judged."""
