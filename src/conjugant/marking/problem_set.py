"""An exercise's problems and their right answers, which the whole class shares."""

import inspect
import sys
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from conjugant.core.errors import InputError, cause_of
from conjugant.marking.attempt import Job, UnusableError, as_arrays
from conjugant.marking.exercise import Exercise, Slips

SIZES, EACH_SIZE = range(1, 9), 5
# An entry that cancels to nearly zero keeps the rounding of its neighbours, so an entry is
# taken to be at least this share of the largest one.
_FLOOR = 0.01

type Answer = Sequence[Any]


class ProblemSet:
    """`problems` holds each one's arguments, the smallest first, and `right` its answer."""

    def __init__(self, exercise: Exercise, seed: int) -> None:
        self.exercise, self.symbols = exercise, exercise.symbols
        self.slips = Slips()
        self._takes_slip = "slip" in inspect.signature(exercise.reference).parameters
        rng = np.random.default_rng(seed)
        try:
            drawn = [self._draw(rng, size) for size in SIZES for _ in range(EACH_SIZE)]
            self.problems = sorted(drawn, key=lambda each: sum(map(_entries, each)))
            values = [self._call(problem, self.slips) for problem in self.problems]
            count = len(values[0]) if isinstance(values[0], tuple) else 1
            unnamed = ["result"] if count == 1 else [f"result {i + 1}" for i in range(count)]
            self.results = list(exercise.returns) or unnamed
            self.right = [as_arrays(value, self.results) for value in values]
        except UnusableError as error:
            raise InputError(f"The reference of {exercise.name} returns {error}") from error
        except InputError:
            raise
        except Exception as error:
            cause = f"{type(error).__name__}: {cause_of(error)}"
            raise InputError(f"The exercise {exercise.name} itself raised {cause}.") from error
        if not all(part.size and np.isfinite(part).all() for each in self.right for part in each):
            raise InputError(f"The reference of {exercise.name} must return finite numbers.")
        largest = np.array([[np.abs(part).max() for part in each] for each in self.right])
        self._least = _FLOOR * np.median(largest, axis=0)

    def _draw(self, rng: np.random.Generator, size: int) -> list[Any]:
        generator = self.exercise.problem
        sized = len(inspect.signature(generator).parameters) > 1
        drawn = generator(rng, size) if sized else generator(rng)
        if isinstance(drawn, Mapping):
            found = [drawn[name] for name in self.symbols if name in drawn]
        else:
            found = list(drawn) if isinstance(drawn, tuple | list) else [drawn]
        if len(found) != len(self.symbols):
            raise InputError(f"A problem must give every argument of {self.exercise.signature}.")
        return found

    def _call(self, arguments: Sequence[Any], slips: Slips) -> Any:
        keywords = {"slip": slips} if self._takes_slip else {}
        with np.errstate(all="ignore"):  # The wrong branches are computed too.
            return self.exercise.reference(*deepcopy(arguments), **keywords)

    def job(self, source: Path | bytes) -> Job:
        return Job(source, self.exercise.function, self.results, self.problems)

    def solve(self, arguments: Sequence[Any], slips: Collection[str]) -> list[Any]:
        """The reference's answer when it makes these slips."""
        return as_arrays(self._call(arguments, Slips(slips)), self.results)

    def error(self, given: Any, wanted: Any, result: int) -> float:
        """The largest relative error of an entry. Axes of length one do not count."""
        given, wanted = given.squeeze(), wanted.squeeze()
        if given.shape != wanted.shape:
            return np.inf
        size = np.abs(wanted)
        floor = _FLOOR * max(size.max(), self._least[result]) or 1.0
        with np.errstate(all="ignore"):
            return float((np.abs(given - wanted) / np.maximum(size, floor)).max())

    def agrees(self, given: Any, wanted: Any, result: int) -> bool:
        return self.error(given, wanted, result) <= self.exercise.tolerance

    def as_code(self, index: int) -> list[str]:
        """Lines of Python that set a problem's symbols, to every digit."""
        lines = []
        for name, value in zip(self.symbols, self.problems[index], strict=True):
            text = repr(value.item() if isinstance(value, np.generic) else value)
            if isinstance(value, np.ndarray):
                with np.printoptions(floatmode="unique", threshold=sys.maxsize):
                    text = np.array2string(value, separator=", ", prefix=f"{name} = np.array(")
                text = f"np.array({text})"
            lines += f"{name} = {text}".splitlines()
        return lines


def _entries(value: Any) -> int:
    return sum(map(_entries, value)) if isinstance(value, list | tuple) else int(np.size(value))
