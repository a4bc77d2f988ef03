"""Lesson 3: gradient descent, batch against single-item."""

from functools import cache
from typing import Literal

import numpy as np
from matplotlib.figure import Figure

from conjugant import bases
from conjugant.analytic import tools
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.reports.lessons import drawing
from conjugant.reports.lessons.drawing import FAINT, GOLD, ML, PLUM
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

START, PASSES = (-1.8, 1.0), 30


@cache
def line_data() -> Data:
    rng = np.random.default_rng(1)
    x = rng.uniform(-0.7, 1.7, 20)
    return bases.expand(bases.Polynomial(1), x, -0.3 + 0.5 * x + rng.normal(0, 0.2, 20))


def descend(fraction: float, method: Literal["batch", "single"]) -> tuple[tools.Descent, bool]:
    """The run with a step of `fraction` of the batch limit, and whether it diverged."""
    step = fraction * tools.step_limit(line_data())
    try:
        run = tools.gradient_descent(
            line_data(), method=method, step=step, start=START, passes=PASSES, every_item=True
        )
    except tools.DivergenceError as error:
        return error.descent, True
    return run, False


def _until_lost(path: Array) -> Array:
    """The path up to its first point far outside the picture."""
    lost = np.flatnonzero(np.abs(path).max(axis=1) > 10)
    return path[: lost[0] + 1] if len(lost) else path


def plot_descent(fraction: float = 0.9) -> Figure:
    """Both descents on the error surface, with a step of `fraction` of the batch limit."""
    data, (figure, (*surfaces, progress)) = line_data(), drawing.panels(3)
    best = tools.least_squares(data).weights
    least = tools.cost(data, best)
    first, second = np.linspace(-2, 1.4, 45), np.linspace(-1.2, 2.2, 45)
    height = np.sqrt(tools.cost(data, drawing.plane(first, second)) - least)
    readings = []
    runs = (("Batch", PLUM, "batch"), ("Single-item", GOLD, "single"))
    for axes, (name, colour, method) in zip(surfaces, runs, strict=True):
        run, diverged = descend(fraction, "batch" if method == "batch" else "single")
        axes.contour(first, second, height, np.arange(0.7, 9, 0.9), colors=FAINT, linewidths=0.9)
        marker = "o" if method == "batch" else ""
        axes.plot(*_until_lost(run.path).T, color=colour, lw=1.3, marker=marker, ms=3.5)
        axes.plot(*START, "o", color=colour, mfc="white", ms=7, mew=1.6)
        axes.plot(*best, ML.marker, color=ML.colour, ms=7, mec="white", label="ML solution")
        title = f"{name}: diverges" if diverged else name
        limits = {"xlim": first[[0, -1]], "ylim": second[[0, -1]]}
        drawing.label(axes, title, "intercept w₀", "slope w₁", **limits)
        excess = np.maximum(run.errors - least, 1e-12)
        progress.plot(excess, color=colour, lw=2, label=name.lower())
        outcome = "diverges" if diverged else f"ends {excess[-1]:.2g} above the minimum"
        readings.append(f"{name} {outcome}.")
    drawing.legend(surfaces[0], "lower left")
    drawing.log_axis(progress, "y", (1e-6, 1e-3, 1, 1000))
    limits = {"xlim": np.array([0, PASSES]), "ylim": np.array([1e-7, 1e4])}
    drawing.label(progress, "Progress", "passes over the data", "error above the least", **limits)
    drawing.legend(progress, "lower left")
    return drawing.described(figure, f"Step η = {run.step:.3g}. {' '.join(readings)}")


LESSON: Lesson = Lesson(
    "gradient-descent",
    "Gradient descent",
    "How large a step can you take downhill?",
    (
        Exhibit(
            plot_descent,
            "Contours of the error for a line through twenty points, with both descents from the "
            "same start. Batch descent zigzags and then escapes as the step passes its limit; "
            "single-item descent jitters round the solution, and escapes much later. Its "
            "progress goes flat once every pass retraces the same loop.",
            (
                Slider(
                    "fraction",
                    "Step η ÷ batch limit",
                    (0.05, 0.2, 0.5, 0.9, 0.99, 1.03, 4, 12, 40),
                ),
            ),
        ),
    ),
    """\
import numpy as np
import conjugant as cj

rng = np.random.default_rng(1)
x = rng.uniform(-0.7, 1.7, 20)
t = -0.3 + 0.5 * x + rng.normal(0, 0.2, 20)
data = cj.bases.expand(cj.bases.Polynomial(1), x, t)

print(cj.tools.gradient_descent(data).weights)    # a safe step by default
print(cj.tools.gradient_descent(data, method="single").weights)
try:
    cj.tools.gradient_descent(data, step=1.03 * cj.tools.step_limit(data))
except cj.tools.DivergenceError as error:
    print(error)
""",
    lambda: {"limit": tools.step_limit(line_data())},
)
