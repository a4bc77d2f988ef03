"""Group terms, such as (1 | g) or (x | g): columns whose weights differ from group to group."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError


@dataclass(frozen=True, eq=False)
class GroupTerm:
    """One term. Its weights, the group effects, are in order of level and then of column.

    Attributes:
        factor: the name of what the rows are grouped by.
        levels: the label of each group.
        codes: (rows,), each row's place in `levels`.
        columns: the names of the columns of `values`, which is (rows, columns).
    """

    factor: str
    levels: tuple[str, ...]
    codes: NDArray[np.intp]
    columns: tuple[str, ...]
    values: Array

    @property
    def label(self) -> str:
        first = "" if "Intercept" in self.columns else "0 + "
        shown = [name for name in self.columns if name != "Intercept"] or ["1"]
        return f"({first}{' + '.join(shown)} | {self.factor})"

    @property
    def width(self) -> int:
        return len(self.columns)

    @property
    def size(self) -> int:
        return len(self.levels) * self.width

    @property
    def names(self) -> list[str]:
        return [f"{c}|{self.factor}[{level}]" for level in self.levels for c in self.columns]

    def take(self, index: slice | NDArray[Any]) -> GroupTerm:
        return replace(self, codes=self.codes[index], values=self.values[index])

    def after(self, earlier: GroupTerm) -> GroupTerm:
        """These rows, with the earlier term's levels first and any new ones after them."""
        places = {level: k for k, level in enumerate(dict.fromkeys(earlier.levels + self.levels))}
        moved = np.array([places[level] for level in self.levels], dtype=np.intp)
        return replace(self, levels=tuple(places), codes=moved[self.codes])

    def matrix(self) -> Any:
        """The sparse (rows, size) design of the group effects."""
        from scipy import sparse  # Reading a file does without SciPy.

        places = (self.codes[:, None] * self.width + np.arange(self.width)).ravel()
        starts = np.arange(len(self.codes) + 1) * self.width
        return sparse.csr_array((self.values.ravel(), places, starts), (len(self.codes), self.size))


def refuse_groups(terms: Sequence[GroupTerm], who: str) -> None:
    if terms:
        raise InputError(
            f"{who} cannot take the group term {terms[0].label}: fit all the rows at once with "
            "the mixed variant, or leave the term out."
        )


def scale_blocks(group_scale: Any, terms: Sequence[GroupTerm]) -> list[Array]:
    """The setting `group_scale`, as each term's own lower Cholesky factor."""
    owner = np.repeat(np.arange(len(terms)), [term.width for term in terms])
    size = len(owner)
    if np.shape(group_scale) not in ((), (size,), (size, size)):
        raise InputError(
            f"The group terms have {size} columns, so group_scale cannot have the shape "
            f"{np.shape(group_scale)}."
        )
    matrix = group_scale if np.ndim(group_scale) == 2 else np.eye(size) * group_scale
    if matrix[owner[:, None] != owner].any():
        raise InputError("Group terms are independent, so group_scale must be zero between them.")
    return [matrix[np.ix_(owner == k, owner == k)] for k in range(len(terms))]
