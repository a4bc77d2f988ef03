"""The look that every lesson figure shares.

A figure is a grid of equal cells, each holding one panel with all its labels. Nothing moves
between a slider's frames, and a page can show the cells side by side or stacked.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import ArrayLike

from conjugant.analytic.fit import Distribution
from conjugant.core.arrays import Array
from conjugant.reports.pages import figure_bytes


class Method(NamedTuple):
    label: str
    colour: str
    marker: str


# Okabe and Ito's palette. Markers repeat the distinction for print in grey.
ML = Method("ML", "#D55E00", "s")
MAP = Method("MAP", "#0072B2", "^")
BAYES = Method("Bayes", "#009E73", "o")
METHODS = (ML, MAP, BAYES)

INK, GREY, FAINT = "#1F2933", "#66727F", "#C9D0D8"
PLUM, GOLD = "#8E4585", "#C98A00"

_CELL_INCHES = {1: (6.2, 3.7), 2: (5.0, 3.5), 3: (4.0, 3.4), 4: (3.2, 3.2)}
_LEFT, _RIGHT, _BOTTOM, _TOP = 0.80, 0.20, 0.58, 0.42
_spare: ContextVar[Figure | None] = ContextVar("spare", default=None)


class _Picture(Figure):
    """A figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png", dpi=90)


@contextmanager
def reusing(figure: Figure | None) -> Iterator[None]:
    """Have `panels` empty and return this figure, which the same function must have drawn.

    Making axes and their ticks takes nearly half of the time of a slider's frame.
    """
    token = _spare.set(figure)
    try:
        yield
    finally:
        _spare.reset(token)


def _empty(axes: Axes) -> None:
    """As `axes.clear()`, but the ticks and the style stay."""
    drawn = [*axes.child_axes, *axes.lines, *axes.collections, *axes.patches, *axes.texts]
    for artist in filter(None, [*drawn, axes.get_legend()]):
        artist.remove()
    axes.relim()
    axes.set_autoscale_on(True)


def panels(columns: int, rows: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure and its panels, row by row."""
    if spare := _spare.get():
        for axes in spare.axes:
            _empty(axes)
        return spare, spare.axes
    width, height = _CELL_INCHES[columns]
    figure = _Picture(figsize=(columns * width, rows * height), facecolor="white")
    figure.set_layout_engine("none")
    grid = figure.add_gridspec(
        rows,
        columns,
        left=_LEFT / (columns * width),
        right=1 - _RIGHT / (columns * width),
        bottom=_BOTTOM / (rows * height),
        top=1 - _TOP / (rows * height),
        wspace=(_LEFT + _RIGHT) / (width - _LEFT - _RIGHT),
        hspace=(_BOTTOM + _TOP) / (height - _BOTTOM - _TOP),
    )
    for cell in range(rows * columns):
        axes = figure.add_subplot(grid[cell], facecolor="white")
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(GREY)
        axes.tick_params(color=GREY, labelcolor=GREY, labelsize=10, length=3)
        axes.xaxis.set_label_coords(0.5, -0.33 / (height - _BOTTOM - _TOP))
        axes.yaxis.set_label_coords(-0.58 / (width - _LEFT - _RIGHT), 0.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return figure, figure.axes


def label(axes: Axes, title: str, x: str, y: str, **limits: Any) -> None:
    """Name a panel and its axes. Text is never read as TeX: it may be a user's column name."""
    plain: dict[str, Any] = {"color": INK, "parse_math": False, "usetex": False}
    axes.set_title(title, loc="left", y=1.035, fontsize=11.5, fontweight="bold", **plain)
    axes.set_xlabel(x, fontsize=11, **plain)
    axes.set_ylabel(y, fontsize=11, **plain)
    axes.set(**limits)


def log_axis(axes: Axes, which: str, ticks: Sequence[float]) -> None:
    """A logarithmic "x" or "y" axis with plain numbers at `ticks`."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_ticks(ticks, [f"{tick:,g}".replace("e-0", "e−") for tick in ticks])
    axis.set_minor_locator(NullLocator())


def legend(axes: Axes, where: Any = "upper right", **options: Any) -> None:
    axes.legend(
        loc=where,
        fontsize=9.5,
        labelcolor=INK,
        edgecolor="none",
        framealpha=0.85,
        handlelength=1.6,
        borderaxespad=0.2,
        labelspacing=0.3,
        columnspacing=1.0,
        **options,
    )


def observations(axes: Axes, x: ArrayLike, t: ArrayLike) -> None:
    size = 5.5 if np.size(x) <= 50 else 3.5
    axes.plot(x, t, "o", ms=size, color=INK, mec="white", mew=size / 7, zorder=5)


def truth(axes: Axes, x: ArrayLike, y: ArrayLike) -> None:
    axes.plot(x, y, color=INK, lw=1.2, ls=(0, (4, 3)), label="truth", zorder=4)


def band(axes: Axes, x: Array, low: Array, high: Array, colour: str, **options: Any) -> None:
    axes.fill_between(x, low, high, **{"color": colour, "alpha": 0.2, "lw": 0, **options})


def forecast(axes: Axes, x: Array, predictive: Distribution, method: Method) -> None:
    """A predictive's mean and central 90% interval."""
    band(axes, x, *predictive.interval(0.9), method.colour, label="90% interval")
    axes.plot(x, predictive.mean(), color=method.colour, lw=2.2, label="mean")


def shades(colour: str) -> LinearSegmentedColormap:
    return LinearSegmentedColormap.from_list("shades", ["white", colour])


def plane(first: Array, second: Array) -> Array:
    """Every pair of two weights, (len(second), len(first), 2), as contour plots take them."""
    return np.stack(np.meshgrid(first, second), axis=-1)


def described(figure: Figure, reading: str) -> Figure:
    """Attach what this figure shows, in numbers. `figure.get_label()` gives it back."""
    figure.set_label(reading.replace(" -", " −"))
    return figure
