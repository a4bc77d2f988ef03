"""Marks as plain text, in a notebook, and as a CSV with a page for each student."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Any

from conjugant.reports.text import counted, printable

if TYPE_CHECKING:
    from conjugant.marking.marks import Mark, Marks

FILES = ("index.html", "marks.csv")
# Characters of a page's name: at four bytes each, it still fits every file system's 255.
_LONGEST_NAME = 50


def page_names(students: Iterable[str]) -> dict[str, str]:
    """Each student's page. A name that had to change, or that clashes, gains a digest."""
    from conjugant.io.folders import digest

    slugs = {name: re.sub(r"[^\w-]+", "-", name)[:_LONGEST_NAME] for name in students}
    uses = Counter(slug.casefold() for slug in slugs.values())
    for name, slug in slugs.items():
        if slug != name or uses[slug.casefold()] > 1:
            slugs[name] += f".{digest(ascii(name).encode())[:8]}"
    return {name: f"students/{slug}.html" for name, slug in slugs.items()}


def _score(marks: Mapping[str, Mark]) -> int:
    return sum(mark.right for mark in marks.values())


def _headline(marks: Marks) -> str:
    perfect = sum(_score(each) == len(each) for each in marks.students.values())
    return f"All right: {perfect:,} of {counted(len(marks.students), 'submission')}."


def _example(mark: Mark) -> str:
    """The smallest failing problem, then the two answers to it."""
    lines = [mark.problem]
    for name, given, right in mark.differences:
        for label, value in ((f"your {name}:  ", given), (f"right {name}: ", right)):
            lines.append(indent(label + value.replace("\n", "\n" + " " * len(label)), "# "))
    return "\n".join(lines)


def as_text(marks: Marks) -> str:
    """One student's feedback in full. Of a class, a line for each function that is not right."""
    lines, alone = [], len(marks.students) == 1
    for student, own in marks.students.items():
        lines.append(f"{student}: {_score(own)} of {len(own)} right")
        for mark in own.values():
            if alone:
                lines += ["", f"{mark.signature}: {mark.status}"]
                lines += [f"  {sentence}" for sentence in mark.feedback]
                if mark.problem:
                    lines.append("  The smallest problem that fails:")
                    lines += indent(_example(mark), "    ").splitlines()
            elif not mark.right:
                lines.append(f"  {mark.exercise}: {mark.status}. {mark.feedback[0]}")
    lines += [] if alone else ["", _headline(marks)]
    lines += [f"Not marked, as it is no .py file: {name}" for name in marks.skipped]
    return "\n".join(map(printable, lines))


def _render(template: str, marks: Marks, **values: Any) -> str:
    from conjugant.reports.pages import render

    helpers = {"score": _score, "example": _example, "printable": printable}
    return render(template, marks=marks, headline=_headline(marks), **helpers, **values)


def as_fragment(marks: Marks) -> str:
    return _render("marks-notebook.html", marks, pages={})


def save(marks: Marks, folder: str | PathLike[str]) -> Path:
    from conjugant.io.folders import write_folder
    from conjugant.reports.tables import Cell, Table

    pages = page_names(marks.students)
    files = {"index.html": _render("marks.html", marks, pages=pages)}
    rows: list[tuple[Cell, ...]] = []
    for student, own in marks.students.items():
        files[pages[student]] = _render("marks-student.html", marks, student=student, own=own)
        notes = (f"{m.exercise}: {' '.join(m.feedback)}" for m in own.values() if not m.right)
        points = (int(mark.right) for mark in own.values())
        rows.append((student, *points, _score(own), len(own), pages[student], " ".join(notes)))
    columns = ("student", *marks.exercises, "total", "out_of", "page", "feedback")
    files["marks.csv"] = Table(columns, rows, 1).to_csv()
    encoded = {name: text.encode(errors="backslashreplace") for name, text in files.items()}
    write_folder(folder, encoded, supersedes=("students/*.html",))
    return Path(folder) / FILES[0]
