"""What a lesson is made of. Its prose is the template that carries its name."""

import io
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any

from matplotlib.figure import Figure


@dataclass(frozen=True)
class Slider:
    """Steps one keyword of a figure function through `values`, which include its default."""

    keyword: str
    label: str
    values: Sequence[Any]
    form: str = "{:g}"

    @property
    def texts(self) -> list[str]:
        return [self.form.format(value).replace("-", "−") for value in self.values]


@dataclass(frozen=True)
class Exhibit:
    """A figure on a page, with one frame for each combination of its sliders.

    Attributes:
        caption: what is drawn, in words that also serve a reader who cannot see it.
        arguments: what `plot` takes before its keywords.
    """

    plot: Callable[..., Figure]
    caption: str
    sliders: tuple[Slider, ...] = ()
    arguments: tuple[Any, ...] = ()

    @property
    def name(self) -> str:
        return self.plot.__name__.removeprefix("plot_")


@dataclass(frozen=True)
class Lesson:
    """One page.

    Attributes:
        snippet: a few lines that run as they stand.
        facts: computes the numbers that the prose quotes.
        cover: the panel of the first exhibit that stands for the lesson on the front page.
        output: gives what the snippet prints, where it needs a file that only its reader has.
    """

    name: str
    title: str
    question: str
    exhibits: tuple[Exhibit, ...]
    snippet: str
    facts: Callable[[], Mapping[str, Any]] = dict
    cover: int = 0
    output: Callable[[], str] | None = None

    def printed(self) -> str:
        """What the snippet prints."""
        if self.output:
            return self.output()
        text = io.StringIO()
        # A diagnosis uses the names of Conjugant's caller. On its own stack, that is the snippet.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(exec, self.snippet, {"print": partial(print, file=text)}).result()
        return text.getvalue().rstrip()
