"""Write the lessons as a folder of pages that need no server and no network."""

import gc
import itertools
import multiprocessing
import re
import signal
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader
from jinja2.ext import Extension
from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer
from threadpoolctl import threadpool_limits

from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.io.folders import check_folder, write_folder, wrote
from conjugant.marking.exercises import starters
from conjugant.reports import pages
from conjugant.reports.lessons import (
    approximations,
    basis_functions,
    bias_variance,
    descent,
    frames,
    kernels,
    least_squares,
    model_choice,
    own_data,
    pooling,
    predictive,
    regularisation,
    sequential,
    slips,
    three_ways,
)
from conjugant.reports.lessons.lesson import Lesson
from conjugant.reports.text import printable

LESSONS: dict[int, Lesson] = {
    1: least_squares.LESSON,
    2: basis_functions.LESSON,
    3: descent.LESSON,
    4: regularisation.LESSON,
    5: bias_variance.LESSON,
    6: sequential.LESSON,
    7: predictive.LESSON,
    8: three_ways.LESSON,
    9: kernels.LESSON,
    10: model_choice.LESSON,
    11: slips.LESSON,
    12: approximations.LESSON,
    13: pooling.LESSON,
}
_CENTREPIECE = 8


def build(
    out: str | PathLike[str],
    data: Data | None = None,
    progress: Callable[[str], object] | None = None,
    *,
    only: Collection[int] | None = None,
    processes: int = 1,
) -> Path:
    """Write the site into `out`, whole or not at all, and return its front page.

    With `data`, lesson 8 is about those data. `only` takes the numbers of the lessons to build.
    Others that are already in `out` stay in its contents.
    `progress` is told of each lesson in turn. `processes` build lessons side by side; a script
    that asks for more than one needs an `if __name__ == "__main__"` guard.
    """
    numbers = set(LESSONS if only is None else only)
    if not numbers or not numbers <= LESSONS.keys():
        raise InputError(f"only must list lessons from 1 to {len(LESSONS)}, not {only!r}.")
    if processes < 1:
        raise InputError(f"processes must be 1 or more, not {processes!r}.")
    lessons = {number: lesson for number, lesson in LESSONS.items() if number in numbers}
    if data is not None:
        if _CENTREPIECE not in lessons:
            raise InputError(f"Your data go into lesson {_CENTREPIECE}, which only leaves out.")
        lessons[_CENTREPIECE] = own_data.lesson(data)
    addresses = {number: f"{number:02}-{lesson.name}.html" for number, lesson in LESSONS.items()}
    exhibits = [exhibit for lesson in lessons.values() for exhibit in lesson.exhibits]
    pictures = [f"figures/{each.name}.{kind}" for each in exhibits for kind in ("svg", "png")]
    files = {
        f"exercises/{name}": text.encode()
        for number in lessons
        for name, text in starters(number).items()
    }
    check_folder(out, ["index.html", *(addresses[number] for number in lessons), *pictures, *files])
    links = {
        number: page
        for number, page in addresses.items()
        if number in lessons or (wrote(Path(out), page) and Path(out, page).is_file())
    }

    # The teacher's data come first, so that a fault in them shows before the long work.
    own = [] if data is None else [_CENTREPIECE]
    # The later lessons take longest, so no process is left alone with one at the end.
    rest, covers = sorted(numbers.difference(own), reverse=True), {}
    with _mapper(min(processes, len(rest))) as mapped:
        built = itertools.chain(
            (_page(links, number, lessons[number]) for number in own),
            mapped(partial(_page, links), rest),
        )
        for number in own + rest:
            if progress:
                progress(f"Lesson {number}: {lessons[number].title}")
            written, covers[number] = next(built)
            files |= written
    for number in links.keys() - lessons.keys():
        covers[number] = frames.draw(replace(LESSONS[number].exhibits[0], sliders=()))
    front = _templates().get_template("contents.html").render(covers=covers, **_contents(links))
    files["index.html"] = front.encode()
    write_folder(out, files, supersedes=("figures/own_*",) if _CENTREPIECE in lessons else ())
    return Path(out) / "index.html"


def _contents(links: dict[int, str]) -> dict[str, Any]:
    return {"lessons": {number: LESSONS[number] for number in links}, "links": links}


def _page(
    links: dict[int, str], number: int, lesson: Lesson | None = None
) -> tuple[dict[str, bytes], frames.Reel]:
    """A lesson's page and pictures by path, and its first figure."""
    lesson = lesson or LESSONS[number]
    with threadpool_limits(1):  # The matrices are small, and threads only wait on each other.
        reels = {exhibit.name: frames.draw(exhibit) for exhibit in lesson.exhibits}
        facts, printed = lesson.facts(), lesson.printed()
    template = _templates().get_template(f"{lesson.name}.html")
    text = template.render(
        number=number,
        lesson=lesson,
        reels=reels,
        code=_coloured(lesson.snippet),
        printed=printed,
        starters=list(starters(number)),
        **_contents(links),
        **facts,
    )
    files = {path: content for reel in reels.values() for path, content in reel.files.items()}
    return {links[number]: text.encode(), **files}, next(iter(reels.values()))


@contextmanager
def _mapper(processes: int) -> Iterator[Callable[..., Iterator[Any]]]:
    """`map`, over this many processes. They start afresh, as a fork would inherit held locks."""
    if processes <= 1:
        yield map
        return
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(processes, context, _start_worker, (gc.get_threshold(),))
    try:
        yield pool.map
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(gc_threshold: tuple[int, int, int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback.
    gc.set_threshold(*gc_threshold)


class _Formulas(Extension):
    """Typeset $inline$ and $$displayed$$ LaTeX in a template's own source, never in its values."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        if not (name or "").endswith(".html"):
            return source
        source = re.sub(r"\$\$(.+?)\$\$", _displayed, source, flags=re.DOTALL)
        return re.sub(r"\$(.+?)\$([.,:;?]?)", _inline, source, flags=re.DOTALL)


def _displayed(found: re.Match[str]) -> str:
    """Formulas that share a line are set apart, so that a phone can stack them."""
    parts = (pages.math(part.strip(), True) for part in found[1].split(r"\qquad"))
    return f'<div class="formulas">{"".join(parts)}</div>'


def _inline(found: re.Match[str]) -> str:
    """A formula keeps the punctuation after it on its line."""
    return f'<span class="formula">{pages.math(" ".join(found[1].split()))}{found[2]}</span>'


@cache
def _templates() -> Environment:
    base = pages.environment()
    assert base.loader is not None
    loader = ChoiceLoader([PackageLoader("conjugant.reports.lessons"), base.loader])
    lessons = base.overlay(loader=loader, extensions=[_Formulas])
    lessons.filters = {**base.filters, "number": _number, "printable": printable}
    return lessons


def _number(value: float, places: int) -> str:
    return f"{value:z,.{places}f}".replace("-", "−")


def _coloured(code: str) -> Markup:
    return Markup(highlight(code, PythonLexer(), HtmlFormatter(nowrap=True)))
