"""Small figures of one axes each, so that a page can reflow them to any width.

Margins and ticks are worked out here, which costs far less than Matplotlib's layout passes.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from conjugant.reports.pages import embed
from conjugant.reports.text import figure, shorten

type Window = tuple[float, float]
type Key = tuple[str, str, str]
"""An entry of a legend: the swatch's shape ("line", "area", "dot" or "bar"), colour and words."""

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
EXACT, DRAWS, CLAIM, FAINT, DATA = "#1c2128", "#56b4e9", "#d55e00", "#d5dae0", "#6e7781"
DRAWS_DARK, WASH = "#0072b2", "#e3e6ea"
CHAINS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#6e7781", "#1c2128")
SMALL, SQUARE, STRIP, WIDE = (3.2, 1.75), (3.2, 2.6), (4.8, 2.3), (4.8, 3.1)
MOST_PANELS = 12

_STYLE = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": DATA,
    "xtick.color": "#57606a",
    "ytick.color": "#57606a",
    "lines.linewidth": 1.3,
    "path.simplify_threshold": 0.3,
}
_LETTER, _LINE, _MARGIN = 0.08, 0.2, 0.2  # Inches, at that font size.


@dataclass(frozen=True)
class Panel:
    title: str
    image: Markup


@dataclass(frozen=True)
class PanelGroup:
    """Panels that share a heading, a caption and a legend."""

    heading: str
    caption: str
    panels: Sequence[Panel]
    keys: Sequence[Key] = ()
    wide: bool = False


@contextmanager
def house_style() -> Iterator[None]:
    """The same look whatever the user's Matplotlib settings, which are put back afterwards."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # The browser draws the text, with fonts of its own.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        warnings.filterwarnings("ignore", category=FutureWarning)  # Between ArviZ and xarray.
        yield


def new_axes(size: tuple[float, float] = SMALL) -> Axes:
    return Figure(figsize=size).add_axes((0, 0, 1, 1))


def span(*values: Any, pad: float = 0.04) -> Window:
    """A window around all the finite values, never of zero width."""
    joined = np.concatenate([np.ravel(value) for value in values])
    finite = joined[np.isfinite(joined)]
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
    size = max(abs(low), abs(high))
    margin = max(pad * (high - low), 1e-14 * size) if high > low else 0.1 * size or 1.0
    return low - margin, high + margin


def finish(
    axes: Axes,
    title: str,
    alt: str,
    x: Window,
    y: Window,
    *,
    x_label: str = "",
    y_label: str = "",
    x_ticks: dict[float, str] | None = None,
    y_ticks: dict[float, str] | None = None,
    whole: bool = False,
) -> Panel:
    """Frame and embed a panel. Ticks are chosen unless given; `y_ticks={}` hides that axis.

    `whole` keeps the ticks of x on whole numbers.
    """
    canvas = axes.get_figure(root=True)
    assert canvas is not None
    width, height = canvas.get_size_inches()
    y_ticks = _ticks(y, 4 if height > 2 else 3) if y_ticks is None else y_ticks
    left = max(0.14 + _LETTER * _longest(y_ticks) + _LINE * bool(y_label), _MARGIN)
    bottom = 0.28 + _LINE * bool(x_label)
    inner = width - left - _MARGIN, height - bottom - 0.08
    x_ticks = _fitting_ticks(x, inner[0]) if x_ticks is None else x_ticks
    if whole:
        x_ticks = {at: text.removesuffix(".0") for at, text in x_ticks.items() if at % 1 == 0}
    axes.set_position((left / width, bottom / height, inner[0] / width, inner[1] / height))
    axes.spines["left"].set_visible(bool(y_ticks))
    for axis, ticks in ((axes.xaxis, x_ticks), (axes.yaxis, y_ticks)):
        axis.set_ticks(list(ticks), list(ticks.values()))
        axis.set_minor_locator(NullLocator())
        axis.set_visible(bool(ticks))
    # Labels at fixed places spare Matplotlib from measuring the ticks.
    axes.xaxis.set_label_coords(0.5, -0.29 / inner[1])
    axes.yaxis.set_label_coords((0.17 - left) / inner[0], 0.5)
    axes.set_xlabel(shorten(x_label, int(inner[0] / _LETTER) + 2))
    axes.set_ylabel(shorten(y_label, int(inner[1] / _LETTER) + 2))
    if y_label and (axes.get_xlabel(), axes.get_ylabel()) == (x_label, y_label):
        title = ""  # The labels say it all.
    axes.set_title("", y=1)
    axes.set_xlim(x)
    axes.set_ylim(y)
    return Panel(title, embed(canvas, alt))


def _fitting_ticks(window: Window, inches: float) -> dict[float, str]:
    """As many labels as fit side by side, and none that the figure's edge would cut."""
    low, high = window
    for bins in (6, 4, 3, 2):
        ticks = _ticks(window, bins)
        room = _LETTER * (_longest(ticks) + 2.5) / inches * (high - low)
        if len(ticks) < 2 or np.diff(list(ticks))[0] > room:
            break
    edge = max(0, _LETTER * _longest(ticks) / 2 - _MARGIN) / inches * (high - low)
    return {at: text for at, text in ticks.items() if low + edge <= at <= high - edge} or ticks


def _ticks(window: Window, bins: int) -> dict[float, str]:
    low, high = window
    places = np.asarray(MaxNLocator(bins, steps=[1, 2, 5, 10]).tick_values(low, high))
    step = places[1] - places[0]
    last_digit = math.floor(math.log10(step * 1.01))

    def text(at: float) -> str:
        if abs(at) < step / 2:
            return "0"
        digits = math.floor(math.log10(abs(at) + step / 100)) - last_digit + 1
        return figure(at, digits).replace("-", "−")

    return {float(at): text(at) for at in places if low <= at <= high}


def _longest(ticks: dict[float, str]) -> int:
    return max(map(len, ticks.values()), default=0)
