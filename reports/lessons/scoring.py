"""Score the three predictives on held-out targets, and draw the scores against the sample size."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes

from conjugant.analytic import tools
from conjugant.arrays import Array
from conjugant.reports.lessons import drawing

LEVEL = 0.9


def score(predictives: tools.Predictives, targets: Array) -> Array:
    """(2, methods, rows): each target's log density, and whether its interval holds it."""
    densities = [each.logpdf(targets) for each in predictives]
    inside = [np.abs(each.cdf(targets) - 0.5) <= LEVEL / 2 for each in predictives]
    return np.array([densities, inside])


@dataclass(frozen=True, eq=False)
class Scores:
    """Means and their standard errors, each (methods, sizes), in the order ML, MAP, Bayes."""

    sizes: Sequence[int]
    log_score: Array
    log_score_se: Array
    coverage: Array
    coverage_se: Array

    @classmethod
    def of(cls, sizes: Sequence[int], trials: Sequence[Array]) -> "Scores":
        """From one (2, methods, trials) array for each size."""
        mean = np.stack([each.mean(axis=-1) for each in trials], axis=-1)
        errors = [each.std(axis=-1, ddof=1) / np.sqrt(each.shape[-1]) for each in trials]
        error = np.stack(errors, axis=-1)
        return cls(sizes, mean[0], error[0], mean[1], error[1])

    def reading(self, index: int) -> str:
        def each(values: Array, form: str) -> str:
            pairs = zip(drawing.METHODS, values[:, index], strict=True)
            return ", ".join(f"{method.label} {value:{form}}" for method, value in pairs)

        return (
            f"At n = {self.sizes[index]:,}, log score: {each(self.log_score, '.2f')}. "
            f"Coverage: {each(self.coverage, '.0%')}."
        )

    def draw(self, log_score: Axes, coverage: Axes) -> None:
        """Both panels, with bars of two standard errors."""
        coverage.axhline(100 * LEVEL, color=drawing.INK, lw=1, ls=":", label="promised")
        for axes, means, errors in (
            (log_score, self.log_score, self.log_score_se),
            (coverage, 100 * self.coverage, 100 * self.coverage_se),
        ):
            for method, mean, error in zip(drawing.METHODS, means, errors, strict=True):
                axes.vlines(self.sizes, mean - 2 * error, mean + 2 * error, color=method.colour)
                axes.plot(
                    self.sizes, mean, color=method.colour, marker=method.marker, label=method.label
                )
            drawing.log_axis(axes, "x", self.sizes[:: 1 + (self.sizes[-1] > 9999)])
        drawing.label(log_score, "Held-out log score", "training points n", "mean log density")
        drawing.label(
            coverage, "Coverage of 90% intervals", "training points n", "targets inside (%)"
        )
        # One wild plug-in score would flatten every other difference.
        best, gap = self.log_score.max(), np.ptp(self.log_score[2])
        if self.log_score.min() < (floor := best - max(3.0, 1.5 * gap)):
            log_score.set_ylim(floor, best + 0.08 * (best - floor))
        drawing.legend(coverage, "lower right", ncols=2)
        drawing.legend(log_score, "lower right")
