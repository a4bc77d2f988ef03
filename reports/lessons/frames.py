"""Draw every frame of an exhibit, so that a page has only to choose among pictures."""

import inspect
import itertools
import re
from dataclasses import asdict, dataclass
from urllib.parse import quote

from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup
from matplotlib.figure import Figure

from conjugant.reports.figures.panels import house_style
from conjugant.reports.lessons.drawing import reusing
from conjugant.reports.lessons.lesson import Exhibit
from conjugant.reports.pages import figure_bytes

_PNG_DPI = 160
_FONTS = "system-ui,'Segoe UI',Roboto,Helvetica,Arial,sans-serif"


@dataclass(frozen=True)
class Frame:
    """`panels` holds the alt text of each cell of the picture."""

    source: str
    reading: str
    panels: list[str]


@dataclass(frozen=True)
class Reel:
    """An exhibit's frames, with the last slider running fastest.

    Attributes:
        start: each slider's first position, and `first` the frame that they select.
        aspect: one cell's width over its height.
        files: that frame as SVG and PNG, by path.
    """

    exhibit: Exhibit
    frames: list[Frame]
    start: list[int]
    first: Frame
    columns: int
    aspect: float
    files: dict[str, bytes]

    @property
    def script(self) -> Markup:
        """What the sliders need, as JSON that is safe inside a script element."""
        texts = [slider.texts for slider in self.exhibit.sliders]
        return htmlsafe_json_dumps({"frames": list(map(asdict, self.frames)), "texts": texts})


@house_style()
def draw(exhibit: Exhibit) -> Reel:
    defaults = inspect.signature(exhibit.plot).parameters
    keywords, start = [slider.keyword for slider in exhibit.sliders], []
    for slider in exhibit.sliders:
        usual = defaults[slider.keyword].default
        start.append(len(slider.values) // 2 if usual is None else slider.values.index(usual))
    frames, figure = [], None
    for position in itertools.product(*(range(len(each.values)) for each in exhibit.sliders)):
        values = [each.values[k] for each, k in zip(exhibit.sliders, position, strict=True)]
        with reusing(figure):
            figure = exhibit.plot(*exhibit.arguments, **dict(zip(keywords, values, strict=True)))
        svg = figure_bytes(figure)
        frames.append(Frame(_address(svg), str(figure.get_label()), _alt_texts(figure)))
        if list(position) == start:
            first, stem = frames[-1], f"figures/{exhibit.name}"
            files = {f"{stem}.svg": svg, f"{stem}.png": figure_bytes(figure, "png", dpi=_PNG_DPI)}
    assert figure is not None
    cell = figure.axes[0].get_gridspec()
    assert cell is not None
    width, height = figure.get_size_inches() / (cell.ncols, cell.nrows)
    return Reel(exhibit, frames, start, first, cell.ncols, float(width / height), files)


def _alt_texts(figure: Figure) -> list[str]:
    return [
        axes.get_title("left")
        + (f": {axes.get_ylabel()} against {axes.get_xlabel()}" if axes.get_xlabel() else "")
        for axes in figure.axes
    ]


def _address(svg: bytes) -> str:
    """The picture as a data URI: in the page's typeface, with fewer digits and each style once."""
    classes: dict[str, str] = {}

    def shared(style: re.Match[str]) -> str:
        rules = re.sub(r"font-family: [^;]*", f"font-family:{_FONTS}", style[1])
        return f' class="{classes.setdefault(rules, f"s{len(classes)}")}"'

    def compact(tag: re.Match[str]) -> str:
        text = re.sub(r' style="([^"]*)"', shared, " ".join(tag[0].split()))
        if text.startswith(("<path", "<use")):
            text = re.sub(r"(\d\d\.\d|\.\d\d)\d+", r"\1", text).replace(" L ", " ")
        return re.sub(r'^<g id="[^"]*"', "<g", text)

    text = svg.decode()
    # Only tags are touched: text between them may be a user's column name.
    text = re.sub(r"<[^>]*>", compact, text[text.index("<svg") :])
    sheet = "".join(f".{name}{{{rules}}}" for rules, name in classes.items())
    text = re.sub(r">\s+<", "><", text).replace("</style>", f"{sheet}</style>", 1)
    return "data:image/svg+xml," + quote(text, safe=' /:;=,()"')
