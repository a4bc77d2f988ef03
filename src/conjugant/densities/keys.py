"""Keys that name entries of a variable: "z[3]" for one, and "z[i]" for each in turn."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from conjugant.core.base import Model
from conjugant.core.errors import InputError

type Index = tuple[int, ...]

_KEY = re.compile(r"(.+?)\s*\[(.*)\]")


@dataclass(frozen=True)
class EntryKey:
    """Entries of the variable `name`. With fewer subscripts than it has axes, they are rows."""

    name: str
    subscripts: tuple[str, ...]

    @classmethod
    def read(cls, key: Any, model: Model) -> "EntryKey | None":
        """The key, if it names entries."""
        if not isinstance(key, str) or key in model.names or key in model.other_names:
            return None
        match = _KEY.fullmatch(key.strip())
        return match and cls(match[1], tuple(part.strip() for part in match[2].split(",")))

    @classmethod
    def of(cls, claim: Any, model: Model) -> "EntryKey | None":
        """The claim's key, if it has only one and that names entries."""
        alone = isinstance(claim, Mapping) and len(claim) == 1
        return cls.read(next(iter(claim)), model) if alone else None

    def __str__(self) -> str:
        return f"{self.name}[{', '.join(self.subscripts)}]"

    def indices(self, model: Model) -> list[Index]:
        shape = model.shapes[self.name]
        if (left := len(shape) - len(self.subscripts)) < 0:
            raise InputError(f"The claim names {str(self)!r}, but {self.name} has shape {shape}.")
        if left < tied_axes(model, self.name):
            raise InputError(
                f"The entries of {self.name} cannot move one at a time: name it whole."
            )
        letters = self.letters(model)
        if len(set(letters.values())) < len(letters):
            raise InputError(f"In {str(self)!r}, each axis needs a letter of its own.")
        ranges = [
            range(shape[axis]) if axis in letters else [self._position(model, axis)]
            for axis in range(len(self.subscripts))
        ]
        return list(product(*ranges))

    def letters(self, model: Model) -> dict[int, str]:
        """The subscripts that run over their axis, by the axis."""
        pairs = enumerate(zip(self.subscripts, model.axes(self.name), strict=False))
        return {
            k: text for k, (text, labels) in pairs if text.isidentifier() and text not in labels
        }

    def _position(self, model: Model, axis: int) -> int:
        """A number counts from zero, as in NumPy. Any other text is a coordinate's label."""
        text, labels = self.subscripts[axis].strip("'\""), model.axes(self.name)[axis]
        if re.fullmatch(r"-?[0-9]+", text) and -len(labels) <= int(text) < len(labels):
            return int(text) % len(labels)
        if text in (written := list(map(str, labels))):
            return written.index(text)
        raise InputError(
            f"The claim names {str(self)!r}, but that axis of {self.name} has {len(labels)} "
            f"entries, and none is {text!r}."
        )


def members(key: Any) -> tuple[Any, ...]:
    """The names in a key, which is one of them or a tuple."""
    return key if isinstance(key, tuple) else (key,)


def of_each(index: Index) -> tuple[slice | int, ...]:
    """The same entry of each value in a batch."""
    return (slice(None), *index)


def entry_label(model: Model, name: str, index: Index) -> str:
    labels = (str(axis[k]) for axis, k in zip(model.axes(name), index, strict=False))
    return f"{name}[{', '.join(labels)}]"


def tied_axes(model: Model, name: str) -> int:
    """How many of its last axes must move together: one of a simplex, and two of a matrix."""
    if name not in model.constrained:
        return 0
    rows = model.size(name) // model.shapes[name][-1]
    return 1 if (model.owners == name).sum() == model.size(name) - rows else 2
