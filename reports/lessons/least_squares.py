"""Lesson 1: least squares as springs, as a projection, and with many outputs."""

from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from conjugant import bases, datasets
from conjugant.analytic import tools
from conjugant.core.arrays import Array
from conjugant.core.data import Data
from conjugant.reports.lessons import drawing
from conjugant.reports.lessons.drawing import FAINT, GOLD, GREY, INK, ML
from conjugant.reports.lessons.lesson import Exhibit, Lesson, Slider

LINE = bases.Polynomial(1)
BOATS, KILLED = "powerboats (thousands)", "manatees killed"


@cache
def manatees() -> Array:
    """Years, boats and deaths: (3, 14)."""
    table = datasets.manatees("manatees_killed ~ 0 + year + powerboats_thousands")
    return np.vstack([table.design.T, table.targets])


def resting_rod() -> tools.LeastSquares:
    return tools.least_squares(bases.expand(LINE, *manatees()[1:]))


def rod(tilt: float, boats: Array) -> Array:
    """The least squares line, turned about the data's centre by `tilt` added to its slope."""
    return resting_rod().predict(boats) + tilt * (boats - float(manatees()[1].mean()))


def spring_energy(tilt: float) -> float:
    _, boats, killed = manatees()
    return float(np.sum((killed - rod(tilt, boats)) ** 2) / 2)


def plot_springs(tilt: float = 0.0) -> Figure:
    """The manatee data tied to a rod by springs. `tilt` is added to the best slope."""
    _, boats, killed = manatees()
    figure, (left, right) = drawing.panels(2)
    zigzag = np.r_[0, 0, np.tile([2.6, -2.6], 4), 0, 0]
    for x, start, end in zip(boats, killed, rod(tilt, boats), strict=True):
        left.plot(x + zigzag, np.linspace(start, end, len(zigzag)), color=GREY, lw=0.9)
    ends = np.array([430.0, 735.0])
    left.plot(ends, rod(tilt, ends), color=ML.colour, lw=4, solid_capstyle="round")
    drawing.observations(left, boats, killed)
    drawing.label(left, "A rod on springs", BOATS, KILLED, xlim=(420, 745), ylim=(-2, 68))

    best, tilts = resting_rod().weights[1], np.linspace(-0.1, 0.1, 41)
    right.plot(best + tilts, [spring_energy(each) for each in tilts], color=GREY, lw=1.8)
    right.plot(best + tilt, spring_energy(tilt), ML.marker, color=ML.colour, ms=10)
    drawing.label(right, "Energy in the springs", "slope of the rod", "error E", ylim=(0, 700))
    state = "the springs balance" if tilt == 0 else f"at rest it is {spring_energy(0):.1f}"
    return drawing.described(
        figure, f"Slope {best + tilt:.3f}: the energy is {spring_energy(tilt):.1f}, and {state}."
    )


def plot_projection() -> Figure:
    """Three targets dropped onto the plane of two columns, and the manatee data's leverages."""
    figure, (left, right) = drawing.panels(2)
    _draw_projection(left, Data([[1, -0.6], [1, 0.4], [1, 1.4]], [1.5, 0.2, 2.5]))
    boats, leverages = manatees()[1], resting_rod().leverages
    right.vlines(boats, 0, leverages, color=FAINT, lw=1.5)
    right.plot(boats, leverages, ML.marker, color=ML.colour, ms=6)
    drawing.label(right, "Leverage of each year", BOATS, "leverage h", ylim=(0, 0.32))
    return drawing.described(
        figure,
        f"The leverages add up to {leverages.sum():.0f}, the number of weights. "
        f"The largest, {leverages.max():.2f}, belongs to the year with the most boats.",
    )


def _draw_projection(axes: Axes, data: Data) -> None:
    fit = tools.least_squares(data)
    frame, triangle = np.linalg.qr(np.column_stack([data.design, data.targets]))
    # An oblique view, with the plane of the columns as the floor.
    view = np.array([[1, 0.5, 0], [0, 0.42, 1]]) @ (frame * np.sign(np.diag(triangle))).T
    first, second, target, shadow = (view @ v for v in (*data.design.T, data.targets, fit.fitted))
    corners = np.array([(-0.35, -0.4), (1.8, -0.4), (1.8, 1.5), (-0.35, 1.5)])
    axes.fill(*(corners @ [first, second]).T, color=FAINT, alpha=0.45, lw=0)
    axes.plot(*np.transpose([shadow, target]), color=GOLD, lw=2, ls=(0, (3, 2)))
    up, back = 0.09 * (target - shadow), -0.06 * shadow
    axes.plot(*np.transpose([shadow + up, shadow + up + back, shadow + back]), color=GOLD, lw=1.2)
    for tip, colour, name, offset in (
        (first, GREY, "column 0", (4, -8)),
        (second, GREY, "column 1", (-6, 5)),
        (target, INK, "targets t", (-64, -8)),
        (shadow, ML.colour, "fit y", (6, -4)),
    ):
        arrow = {"arrowstyle": "-|>", "color": colour, "lw": 2, "shrinkA": 0, "shrinkB": 0}
        axes.annotate("", tip, (0, 0), arrowprops=arrow)
        axes.annotate(name, tip, offset, textcoords="offset points", color=colour, fontsize=11)
    middle = (shadow + target) / 2
    axes.text(middle[0] + 0.1, middle[1], "residual", color=GOLD, fontsize=11)
    drawing.label(axes, "The fit is the shadow of the targets", "", "")
    axes.set_axis_off()


def plot_many_outputs() -> Figure:
    """Boats and deaths, both fitted against the year in one solve."""
    years, *outputs = manatees()
    fit = tools.least_squares(bases.expand(LINE, years, np.transpose(outputs)))
    figure, both = drawing.panels(2)
    for k, (axes, name) in enumerate(zip(both, (BOATS, KILLED), strict=True)):
        axes.plot(years, fit.fitted[:, k], color=ML.colour, lw=2.2)
        drawing.observations(axes, years, outputs[k])
        drawing.label(axes, f"Output {k + 1}", "year", name, xticks=range(1978, 1991, 4))
    boats, killed = fit.slopes[:, 0]
    return drawing.described(
        figure, f"Each year adds {boats:.1f} thousand boats and {killed:.2f} deaths."
    )


def _facts() -> dict[str, Any]:
    fit = resting_rod()
    intercept, slope = fit.weights
    fewest = manatees()[1].min()
    return {"intercept": intercept, "slope": slope, "noise_sd": fit.noise_sd, "fewest": fewest}


LESSON: Lesson = Lesson(
    "least-squares",
    "Least squares",
    "Which straight line do the data pull towards?",
    (
        Exhibit(
            plot_springs,
            "Fourteen years of Florida counts, each tied to a rod by a vertical spring. "
            "The stored energy is a parabola in the rod's slope.",
            (Slider("tilt", "Tilt the rod", [k * 0.03 for k in range(-3, 4)], "{:+.2f}"),),
        ),
        Exhibit(
            plot_projection,
            "With three observations, the targets are one arrow in space and two columns span a "
            "plane. The residual meets that plane at a right angle. Beside it, the manatee data's "
            "leverages, which grow away from the centre.",
        ),
        Exhibit(
            plot_many_outputs,
            "Boats and deaths against the year. One solve gives both lines.",
        ),
    ),
    """\
import conjugant as cj

data = cj.datasets.manatees()
fit = cj.tools.least_squares(data)
print("weights:", fit.weights.round(3), "noise sd:", round(fit.noise_sd, 2))
print("the leverages sum to the number of weights:", fit.leverages.sum().round(6))
print("the springs balance:", abs(data.design.T @ fit.residuals).round(6))
""",
    _facts,
)
