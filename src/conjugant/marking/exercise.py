"""What an exercise is made of."""

import inspect
import keyword
import textwrap
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from conjugant.core.errors import InputError


@dataclass
class Slips:
    """Passed to a reference function as `slip`, to make the mistakes named in `made`.

    `slip(right, wrong, message)` gives `wrong` if that mistake is being made, and otherwise
    `right`. `met` collects the messages, in their order.
    """

    made: Collection[str] = ()
    met: dict[str, None] = field(default_factory=dict)

    def __call__(self, right: Any, wrong: Any, message: str) -> Any:
        self.met[message] = None
        return wrong if message in self.made else right


@dataclass(frozen=True)
class Exercise:
    """One function for students to write.

    Attributes:
        name: also the name of the students' function, with underscores for hyphens.
        reference: the right function. Its parameters are the exercise's symbols, and its
            docstring is the task. With a keyword-only parameter `slip`, it is given a `Slips`.
        problem: `problem(rng, size)` or `problem(rng)` gives the arguments, by name or in order.
            `size` runs from 1 to 8.
        returns: the names of the results, in order.
        tolerance: the relative error that passes. The default is far above the rounding of
            any method on a well-conditioned problem, and far below a mistake in a formula.
        lesson: the number of the lesson that links to it.
    """

    name: str
    reference: Callable[..., Any]
    problem: Callable[..., Any]
    _: KW_ONLY
    returns: Sequence[str] = ()
    tolerance: float = 1e-5
    lesson: int | None = None

    def __post_init__(self) -> None:
        named = isinstance(self.name, str) and self.function.isidentifier()
        if not named or keyword.iskeyword(self.function):
            raise InputError(f"An exercise's name must suit a function, unlike {self.name!r}.")
        if not (callable(self.reference) and callable(self.problem)):
            raise InputError(f"The reference and the problem of {self.name} must be functions.")
        if not 0 < self.tolerance < 1:
            raise InputError(f"tolerance must lie between 0 and 1, not {self.tolerance!r}.")
        if isinstance(self.returns, str):
            object.__setattr__(self, "returns", (self.returns,))

    @property
    def function(self) -> str:
        return self.name.replace("-", "_")

    @property
    def symbols(self) -> list[str]:
        parameters = inspect.signature(self.reference).parameters.values()
        return [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]

    @property
    def signature(self) -> str:
        return f"{self.function}({', '.join(self.symbols)})"

    @property
    def starter(self) -> str:
        """The text of the file that a student fills in."""
        return starter_file([self])


def starter_file(exercises: Sequence[Exercise]) -> str:
    """A Python file with each exercise's signature and task, and nothing of its answer."""
    parts = ["import numpy as np\n"]
    for each in exercises:
        task = [inspect.getdoc(each.reference) or "Fill this in."]
        task += [f"Return {', '.join(each.returns)}."] * bool(each.returns)
        text = "\n\n".join(task).replace("\\", "\\\\").replace('"""', r"\"\"\"")
        body = textwrap.indent(f'"""{text}\n"""\nraise NotImplementedError\n', "    ")
        parts.append(f"def {each.signature}:\n{body}")
    return "\n\n".join(parts)
