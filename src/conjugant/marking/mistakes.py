"""Name what is wrong, by finding the mistakes that reproduce a student's answers.

A mistake changes an argument, a step that the reference marks with `slip`, or a result. The
first and last kinds need nothing from the exercise, so a teacher's own gets them too.
"""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np

from conjugant.marking.problem_set import Answer, ProblemSet

type Change = Callable[[list[Any]], Any]

# A mistake can make a matrix singular, and two ways of inverting that share no digits. So it
# need not reproduce every answer; chance would reproduce none.
_SHARE = 0.75
# Errors below this, on every problem, are not those of a wrong formula.
_NEARLY = 0.01


@dataclass(frozen=True, eq=False)
class Mistake:
    """`arguments` and `results` give new values by place. With neither, it is a marked step."""

    text: str
    arguments: Mapping[int, Change] = field(default_factory=dict)
    results: Mapping[int, Change] = field(default_factory=dict)


class Explainer:
    """Explains wrong answers to one problem set, and keeps its work for the next student."""

    def __init__(self, problems: ProblemSet) -> None:
        self.problems = problems
        known = [
            *map(Mistake, problems.slips.met),
            *_of_arguments(problems),
            *_of_results(problems),
        ]
        self._suspects = [*combinations(known, 1), *combinations(known, 2)]
        self._answer = cache(self._mistaken)

    def explain(self, answers: Mapping[int, Answer], wrong: Mapping[int, list[int]]) -> list[str]:
        """Sentences on `answers`, by problem. `wrong` lists the problems that each result fails."""
        failed = sorted({index for indices in wrong.values() for index in indices})
        results = range(len(self.problems.results))
        right = [result for result in results if result not in wrong]
        if found := self._search(answers, failed, results, right):
            return found
        sentences = []
        for result, indices in wrong.items():
            found = self._search(answers, indices, [result])
            sentences += [f"In {self.problems.results[result]}: {text}" for text in found]
            sentences += [] if found else [self._describe(answers, indices, result)]
        return sentences

    def _search(
        self,
        answers: Mapping[int, Answer],
        failed: Sequence[int],
        results: Sequence[int],
        right: Sequence[int] = (),
    ) -> list[str]:
        """The fewest mistakes that reproduce `results`, none of which touches a `right` one."""

        def reproduces(
            mistakes: tuple[Mistake, ...], index: int, results: Sequence[int] = results
        ) -> bool:
            made = self._answer(mistakes, index)
            return made is not None and all(
                self.problems.agrees(answers[index][k], made[k], k) for k in results
            )

        for mistakes in self._suspects:
            # The largest problem is the least likely to be singular, and clears most suspects.
            if (
                reproduces(mistakes, failed[-1])
                and all(reproduces((mistake,), failed[-1], right) for mistake in mistakes)
                and all(
                    np.mean([reproduces(mistakes, index) for index in indices]) >= _SHARE
                    for indices in (failed, answers)
                )
            ):
                return [mistake.text for mistake in mistakes]
        return []

    def _mistaken(self, mistakes: tuple[Mistake, ...], index: int) -> Answer | None:
        try:
            with warnings.catch_warnings(action="ignore"):
                values = self.problems.problems[index]
                for mistake in mistakes:
                    values = _changed(values, mistake.arguments)
                values = self.problems.solve(values, [mistake.text for mistake in mistakes])
                for mistake in mistakes:
                    values = _changed(values, mistake.results)
        except Exception:  # A teacher's reference may refuse a changed argument in any way.
            return None
        return values

    def _describe(self, answers: Mapping[int, Answer], failed: Sequence[int], result: int) -> str:
        """What can be said of a result that no known mistake reproduces."""
        problems, name = self.problems, self.problems.results[result]
        pairs = [(answers[i][result], problems.right[i][result]) for i in failed]
        for given, right in pairs:
            if given.squeeze().shape != right.squeeze().shape:
                hint = "Check for * in place of @, and for a column that meets a flat vector."
                return f"Your {name} has shape {given.shape}, not {right.shape}. {hint}"
            if not np.isfinite(given).all():
                return f"Your {name} holds NaN or infinity."
        if (worst := max(problems.error(*pair, result) for pair in pairs)) < _NEARLY:
            hint = "Do you round, add a small constant, or stop an iteration early?"
            return f"Your {name} is close, but off by up to {worst:.1g} of its size. {hint}"
        given = np.concatenate([answer[result].ravel() for answer in answers.values()])
        right = np.concatenate([problems.right[i][result].ravel() for i in answers])
        if right.any() and len(answers) > 1:
            factor, shift = given @ right / (right @ right), np.mean(given - right)
            if problems.agrees(given, factor * right, result):
                return f"Your {name} is always {factor:.4g} times the right one."
            if problems.agrees(given, right + shift, result):
                return f"Your {name} is always off by {shift:+.4g}."
        return f"Your {name} is wrong, and none of the usual mistakes explains it."


def _changed(values: list[Any], changes: Mapping[int, Change]) -> list[Any]:
    return [changes[i](values) if i in changes else value for i, value in enumerate(values)]


def _at(place: int, change: Callable[[Any], Any] = lambda value: value) -> Change:
    return lambda values: change(values[place])


def _of_arguments(problems: ProblemSet) -> Iterator[Mistake]:
    names = problems.symbols
    numbers = [i for i, value in enumerate(problems.problems[-1]) if isinstance(value, float)]
    for i, j in combinations(numbers, 2):
        yield Mistake(f"{names[i]} and {names[j]} are swapped.", {i: _at(j), j: _at(i)})
    for i in numbers:
        name = names[i]
        yield Mistake(f"{name} is missing, as if it were 1.", {i: lambda _: 1.0})
        inverted = f"{name} is inverted: 1 / {name} stands where {name} belongs, or the reverse."
        yield Mistake(inverted, {i: _at(i, np.reciprocal)})
        yield Mistake(f"{name} is missing, as if it were 0.", {i: lambda _: 0.0})
        yield Mistake(f"{name} is squared.", {i: _at(i, np.square)})
        yield Mistake(f"The square root of {name} stands for {name}.", {i: _at(i, np.sqrt)})
        yield Mistake(f"{name} is doubled.", {i: _at(i, lambda value: 2 * value)})
        yield Mistake(f"{name} is halved.", {i: _at(i, lambda value: value / 2)})
    for i, j in combinations(numbers, 2):  # As one mistake, which leaves room for another.
        both = f"{names[i]} and {names[j]} are both inverted, as if precisions were variances."
        yield Mistake(both, {i: _at(i, np.reciprocal), j: _at(j, np.reciprocal)})


def _of_results(problems: ProblemSet) -> Iterator[Mistake]:
    names = problems.results
    for i, j in combinations(range(len(names)), 2):
        text = f"{names[i]} and {names[j]} are returned in the wrong order."
        yield Mistake(text, results={i: _at(j), j: _at(i)})
    for i, (name, value) in enumerate(zip(names, problems.right[-1], strict=True)):
        changes: dict[str, Callable[[Any], Any]] = {"has the wrong sign": np.negative}
        spread = "variance" in name.lower()
        inverse = "is the inverse of the right one" + f": a precision for a {name}" * spread
        if value.ndim == 2:
            changes |= {inverse: np.linalg.inv, "is transposed": np.transpose}
            changes["holds only the diagonal of the right matrix"] = np.diag
        else:
            root = "is the square root of the right one" + ": a standard deviation" * spread
            changes |= {inverse: np.reciprocal, root: np.sqrt}
        for text, change in changes.items():
            yield Mistake(f"Your {name} {text}.", results={i: _at(i, change)})
