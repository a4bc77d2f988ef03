"""Score the three predictives on held-out targets, and draw the scores against the sample size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from conjugant.analytic import tools
from conjugant.core.arrays import Array
from conjugant.reports.lessons import drawing
from conjugant.reports.lessons.drawing import METHODS

LEVEL = 0.9


def score(predictives: tools.Predictives, targets: Array) -> Array:
    """(2, methods, rows): each target's log density, and whether its interval holds it."""
    densities = [each.logpdf(targets) for each in predictives]
    inside = [np.abs(each.cdf(targets) - 0.5) <= LEVEL / 2 for each in predictives]
    return np.array([densities, inside])


def standard_error(trials: Array) -> Array:
    """Of the mean along the last axis."""
    error: Array = trials.std(axis=-1, ddof=1) / np.sqrt(trials.shape[-1])
    return error


def reading(rows: int, means: Array) -> str:
    """The (2, methods) means in words."""
    logs = [f"{value:z.2f}" if value > -1000 else f"{value:.2g}" for value in means[0]]
    shares = [f"{value:.0%}" for value in means[1]]
    log_score, coverage = (
        ", ".join(f"{method.label} {text}" for method, text in zip(METHODS, texts, strict=True))
        for texts in (logs, shares)
    )
    return f"At n = {rows:,}, log score: {log_score}. Coverage: {coverage}."


@dataclass(frozen=True, eq=False)
class Scores:
    """`means` and their standard `errors` are (sizes, 2, methods): log score, then coverage."""

    sizes: Sequence[int]
    means: Array
    errors: Array

    @property
    def log_score(self) -> Array:
        return self.means[:, 0]

    @property
    def coverage(self) -> Array:
        return self.means[:, 1]

    def reading(self, index: int) -> str:
        return reading(self.sizes[index], self.means[index])

    def draw(self, cells: Sequence[Axes], depth: float = 3.0) -> None:
        """Both panels, with bars of two standard errors.

        One wild plug-in score would flatten every other difference, so the log score's panel
        may end `depth` below Bayes's worst.
        """
        log_score, coverage = cells
        floor = self.log_score[:, 2].min() - depth
        low, high = self.means - 2 * self.errors, self.means + 2 * self.errors
        shown, span = self.log_score >= floor, max(self.sizes[-1] / self.sizes[0], 2)
        coverage.axhline(100 * LEVEL, color=drawing.INK, lw=1, ls=":", label="promised")
        for k, method in enumerate(METHODS):
            # Side by side, so that no bar hides another.
            x = np.multiply(self.sizes, span ** (0.012 * (k - 1)))
            seen, colour = shown[:, k], method.colour
            line: dict[str, Any] = {"color": colour, "marker": method.marker, "label": method.label}
            log_score.vlines(x[seen], low[seen, 0, k], high[seen, 0, k], color=colour, lw=1.2)
            log_score.plot(x, np.maximum(self.log_score[:, k], floor), markevery=list(seen), **line)
            for below in x[~seen]:
                log_score.plot(below, floor, "v", color=colour, mfc="white", ms=8, clip_on=False)
            coverage.vlines(x, *100 * np.clip([low, high], 0, 1)[..., 1, k], color=colour, lw=1.2)
            coverage.plot(x, 100 * self.coverage[:, k], **line)
        if low[:, 0].min() < floor:
            top = min(high[:, 0][shown].max(), self.log_score.max() + depth / 3)
            log_score.set_ylim(floor, top + 0.05 * (top - floor))
        for axes, title, y in (
            (log_score, "Held-out log score", "mean log density"),
            (coverage, "Coverage of 90% intervals", "targets inside (%)"),
        ):
            drawing.log_axis(axes, "x", self.sizes)
            ends = np.multiply([self.sizes[0], self.sizes[-1]], span ** np.array([-0.06, 0.06]))
            drawing.label(axes, title, "training points n", y, xlim=ends)
        drawing.legend(coverage, "lower right", ncols=2)
        drawing.legend(log_score, "lower right")
