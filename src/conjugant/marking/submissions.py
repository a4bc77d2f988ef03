"""Find the submissions, and mark them."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import cloudpickle

from conjugant.core.errors import InputError, cause_of
from conjugant.io.scripts import definitions
from conjugant.marking import processes
from conjugant.marking.exercise import Exercise
from conjugant.marking.exercises import EXERCISES
from conjugant.marking.judging import judge
from conjugant.marking.marks import Marks
from conjugant.marking.mistakes import Explainer
from conjugant.marking.problem_set import ProblemSet

type Place = str | os.PathLike[str]
type Submission = Place | Callable[..., Any]
type Named = Place | Exercise


def mark(
    submissions: Submission | Iterable[Submission],
    exercise: Named | Iterable[Named] = (),
    *,
    seed: int = 0,
    seconds: float = 3,
    megabytes: float = 1000,
    progress: Callable[[str], object] | None = None,
) -> Marks:
    """Mark students' functions against closed forms. Submissions are run as code.

    Args:
        submissions: a function, a Python file, a folder of such files, or a list of any of these.
        exercise: a name in `cj.EXERCISES`, an `Exercise`, a Python file that defines `exercise`,
            or a list. By default, every built-in one whose function some submission defines.
        seed: of the problems, which are the same for every student.
        seconds: the processor time that one function may take, for all its problems.
        megabytes: the memory that it may take.
        progress: is told how far the marking of a class has come.
    """
    if processes.INSIDE in os.environ:  # A submission that marks itself would never end.
        return Marks({}, (), seed)
    for name, limit in {"seconds": seconds, "megabytes": megabytes}.items():
        if not 0 < limit < 1e6:
            raise InputError(f"{name} must be a positive number under a million, not {limit!r}.")
    if not isinstance(seed, int) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    named = _listed(exercise)
    students, skipped = find(submissions, named)
    chosen = choose(named) or _attempted(students)
    explainers = [Explainer(ProblemSet(each, seed)) for each in chosen]
    sources = {name: _source(name, each) for name, each in students.items()}
    tasks = [(name, explainer) for name in students for explainer in explainers]
    jobs = [explainer.problems.job(sources[name]) for name, explainer in tasks]
    marked = {}
    with closing(processes.run(jobs, processes.Limits(seconds, megabytes))) as ended:
        for index, records, ending in ended:
            name, explainer = tasks[index]
            marked[name, explainer.problems.exercise.name] = judge(explainer, records, ending)
            if progress and len(students) > 1:
                progress(f"Marked {len(marked):,} of {len(jobs):,} functions")
    names = [each.name for each in chosen]
    table = {student: {name: marked[student, name] for name in names} for student in students}
    return Marks(table, names, seed, skipped)


def choose(named: Iterable[Named]) -> list[Exercise]:
    """The exercises that these names, files and objects stand for, each once."""
    chosen: dict[str, Exercise] = {}
    for each in named:
        if isinstance(each, Exercise):
            found = [each]
        elif str(each).endswith(".py"):
            with definitions(each, "exercise") as defined:
                found = _listed(defined["exercise"])
            if not all(isinstance(one, Exercise) for one in found):
                raise InputError(f"`exercise` in {each} must be a cj.Exercise, or a list of them.")
        elif each == "all":
            found = list(EXERCISES.values())
        elif (name := str(each).lower().replace("_", "-")) in EXERCISES:
            found = [EXERCISES[name]]
        else:
            raise InputError(f"There is no exercise {each!r}: choose from {_CHOICES}.")
        for one in found:
            if chosen.setdefault(one.name, one) is not one:
                raise InputError(f"Two exercises are named {one.name}: give only one.")
    return list(chosen.values())


_CHOICES = f"{', '.join(EXERCISES)}, all, or a FILE.py of your own"


def find(
    submissions: Submission | Iterable[Submission], exercises: Iterable[Named] = ()
) -> tuple[dict[str, Path | Callable[..., Any]], list[str]]:
    """Each student's file or function by name, and the names of the folders' other files.

    A file is named by its path from the folder that all the files share, without ".py".
    """
    files, others, functions = dict[Path, None](), [], []
    own = {Path(each).resolve() for each in exercises if isinstance(each, str | os.PathLike)}
    for each in _listed(submissions):
        if callable(each):
            functions.append(each)
        elif not isinstance(each, str | os.PathLike):
            raise InputError(f"A submission is a function, file or folder, not {each!r}.")
        elif (place := Path(os.path.abspath(each))).is_dir():  # noqa: PTH100
            for file in _files_in(place):
                if file.suffix.lower() != ".py":
                    others.append(file.relative_to(place).as_posix())
                elif file.resolve() not in own:
                    files[file] = None
        elif not place.is_file():
            raise InputError(f"There is no file or folder {str(each)!r}.")
        elif place.suffix.lower() != ".py":
            raise InputError(f"{place.name} is not a Python file: save the functions as FILE.py.")
        else:
            files[place] = None
    if not (files or functions):
        raise InputError("There is no .py file to mark.")
    root = os.path.commonpath([file.parent for file in files]) if files else ""
    labelled = [(file.relative_to(root).with_suffix("").as_posix(), file) for file in files]
    students: dict[str, Path | Callable[..., Any]] = {}
    for label, each in [*labelled, *((getattr(f, "__name__", "function"), f) for f in functions)]:
        name, copies = label, 1
        while name in students:
            name = f"{label} ({(copies := copies + 1)})"
        students[name] = each
    return students, others


def _files_in(folder: Path) -> list[Path]:
    """At any depth, without hidden files, caches and earlier marks."""

    def refuse(error: OSError) -> None:
        raise error  # Passing over a folder in silence would lose a student.

    found = []
    for parent, folders, files in folder.walk(on_error=refuse):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name not in ("__pycache__", "__MACOSX")
            and not (parent / name / ".conjugant").is_dir()
        ]
        found += [parent / name for name in files if not name.startswith(".")]
    return sorted(found)


def _attempted(students: Mapping[str, Path | Callable[..., Any]]) -> list[Exercise]:
    defined = set()
    for each in students.values():
        if not isinstance(each, Path):
            defined.add(getattr(each, "__name__", ""))
        elif each.is_file():
            with suppress(OSError):
                defined |= set(re.findall(r"\bdef\s+(\w+)", each.read_text(errors="replace")))
    if found := [each for each in EXERCISES.values() if each.function in defined]:
        return found
    raise InputError(f"No function has an exercise's name, so name the exercise: {_CHOICES}.")


def _source(name: str, submission: Path | Callable[..., Any]) -> Path | bytes:
    if isinstance(submission, Path):
        return submission
    try:
        return bytes(cloudpickle.dumps(submission))
    except Exception as error:
        raise InputError(f"{name} cannot be sent to a process: {cause_of(error)}.") from error


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
