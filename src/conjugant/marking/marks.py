"""What marking gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class Mark:
    """One student's attempt at one exercise.

    Attributes:
        status: "right", "wrong", "error" (it raised), "stopped" (a limit or a crash) or "missing".
        feedback: sentences, in the exercise's symbols.
        problem: the smallest problem that fails, as Python; empty if there is none.
        differences: on that problem, each wrong result's name, its value and the right value.
    """

    exercise: str
    signature: str
    status: str
    feedback: Sequence[str]
    problem: str = ""
    differences: Sequence[tuple[str, str, str]] = ()

    @property
    def right(self) -> bool:
        return self.status == "right"


@dataclass(frozen=True, repr=False)
class Marks:
    """`students[name][exercise]` is a `Mark`. `skipped` names a folder's other files."""

    students: Mapping[str, Mapping[str, Mark]]
    exercises: Sequence[str]
    seed: int
    skipped: Sequence[str] = ()

    @property
    def right(self) -> bool:
        """Whether every function of every student is right."""
        return all(mark.right for marks in self.students.values() for mark in marks.values())

    def __bool__(self) -> bool:
        return self.right

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write marks.csv, a page for each student and index.html, whose path is returned."""
        from conjugant.reports.marks import save

        return save(self, folder)

    def __repr__(self) -> str:
        from conjugant.reports.marks import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from conjugant.reports.marks import as_fragment

        return as_fragment(self)
