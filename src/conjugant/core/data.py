"""A design matrix with its targets: what both sides are given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conjugant.core.arrays import Array, finite_array
from conjugant.core.errors import InputError
from conjugant.core.groups import GroupTerm
from conjugant.core.limits import DESIGN_CELLS
from conjugant.core.records import Subject

type RowNumbers = range | NDArray[np.integer[Any]]


class Coding(Protocol):
    """How the training inputs became a design, kept so that new inputs are coded the same way."""

    def design(self, new_rows: Any) -> Array:
        """Design rows, (rows, weights), for new inputs."""
        ...

    def along(self, values: Array) -> Array:
        """Design rows at these values of the only predictor. Called only if there is one."""
        ...

    @property
    def along_dates(self) -> bool:
        """Whether that predictor holds dates, as days since 1970."""
        ...


@dataclass(frozen=True)
class Origin:
    """Where data came from, for reports."""

    path: str | None = None
    formula: str | None = None
    dropped_rows: int = 0


_NOWHERE = Origin()


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Data:
    """Arrays, used as given: no column is added.

    Attributes:
        design: (rows, weights).
        targets: (rows,), or (rows, outputs) for several outputs.
        names: one for each column of the design; by default a data frame's own.
        target_names: one for each output.
        row_weights: (rows,), or None for all ones. A row's noise precision is its weight times
            the noise precision.
        groups: the formula's group terms. `design` then holds the fixed effects alone.
        predictor: name and raw values of the only predictor, when the whole design is a function
            of one numeric input. Figures draw curves along it.
        row_numbers: the number by which each row is found in its source: a file's row as a
            spreadsheet numbers it, or a frame's index if that is of integers; otherwise 1, 2, ...
    """

    design: Array
    targets: Array
    names: tuple[str, ...]
    target_names: tuple[str, ...]
    row_weights: Array | None
    groups: tuple[GroupTerm, ...]
    coding: Coding | None
    predictor: tuple[str, Array] | None
    origin: Origin
    row_numbers: RowNumbers

    def __init__(
        self,
        design: ArrayLike,
        targets: ArrayLike,
        names: Sequence[str] | None = None,
        target_names: Sequence[str] | None = None,
        *,
        row_weights: ArrayLike | None = None,
        groups: Sequence[GroupTerm] = (),
        coding: Coding | None = None,
        predictor: tuple[str, Array] | None = None,
        origin: Origin | None = None,
        row_numbers: RowNumbers | None = None,
    ) -> None:
        matrix, values = finite_array(design, "The design"), finite_array(targets, "The targets")
        if matrix.ndim != 2 or matrix.shape[1] == 0:
            raise InputError(f"The design must be rows by columns, not of shape {matrix.shape}.")
        if values.ndim == 2 and values.shape[1] == 1:
            values = values[:, 0]
        if values.ndim not in (1, 2) or len(values) != len(matrix):
            raise InputError(
                f"The design has {len(matrix)} rows, but the targets have shape {values.shape}."
            )
        if row_numbers is not None and len(row_numbers) != len(matrix):
            raise InputError(f"There are {len(row_numbers)} row numbers for {len(matrix)} rows.")
        outputs = values.shape[1] if values.ndim == 2 else 1
        target_names = column_names(targets) if target_names is None else target_names
        self.__dict__.update(
            design=matrix,
            targets=values,
            names=_labels(column_names(design) if names is None else names, "w", matrix.shape[1]),
            target_names=_labels(target_names, "t", outputs),
            row_weights=None if row_weights is None else as_row_weights(row_weights, len(matrix)),
            groups=tuple(groups),
            coding=coding,
            predictor=predictor,
            origin=origin or _NOWHERE,
            row_numbers=range(1, len(matrix) + 1) if row_numbers is None else row_numbers,
        )

    @property
    def rows(self) -> int:
        return len(self.design)

    @property
    def weights(self) -> int:
        return len(self.names)

    @property
    def outputs(self) -> int:
        return len(self.target_names)

    @property
    def relative_precisions(self) -> Array:
        """`row_weights`, or ones where there are none."""
        return np.ones(self.rows) if self.row_weights is None else self.row_weights

    @cached_property
    def intercept(self) -> int | None:
        """The first column that is constant and not zero, if there is one."""
        head = self.design[:64]
        if self.rows:
            for column in np.flatnonzero((head == head[0]).all(axis=0) & (head[0] != 0)):
                if (self.design[:, column] == head[0, column]).all():
                    return int(column)
        return None

    def dropping(self, incomplete: NDArray[np.bool_]) -> Data:
        """Without these rows, which are counted as dropped for a missing value."""
        kept, dropped = self.take(~incomplete), self.origin.dropped_rows + int(incomplete.sum())
        kept.__dict__["origin"] = replace(self.origin, dropped_rows=dropped)
        return kept

    @property
    def subject(self) -> Subject:
        """What a result keeps of these data."""
        labels, weighted = (self.names, self.target_names), self.row_weights is not None
        return Subject(self.rows, *labels, **asdict(self.origin), weighted=weighted)

    def take(self, rows: slice | Sequence[int] | NDArray[Any]) -> Data:
        """The same columns and coding, on some of the rows."""
        index = rows if isinstance(rows, slice) else np.asarray(rows)
        return Data(
            self.design[index],
            self.targets[index],
            self.names,
            self.target_names,
            row_weights=None if self.row_weights is None else self.row_weights[index],
            groups=[term.take(index) for term in self.groups],
            coding=self.coding,
            predictor=self.predictor and (self.predictor[0], self.predictor[1][index]),
            origin=self.origin,
            row_numbers=numbers_at(self.row_numbers, index),
        )

    def followed_by(self, later: Data) -> Data:
        """These rows and then the later ones, under these names."""
        weights = np.r_[self.relative_precisions, later.relative_precisions]
        return Data(
            np.vstack([self.design, later.design]),
            np.concatenate([self.targets, later.targets]),
            self.names,
            self.target_names,
            row_weights=weights if (weights != 1).any() else None,
            coding=self.coding,
        )

    def with_targets(self, targets: ArrayLike) -> Data:
        """The same design, with other targets."""
        return Data(
            self.design,
            targets,
            self.names,
            self.target_names,
            row_weights=self.row_weights,
            groups=self.groups,
            coding=self.coding,
            predictor=self.predictor,
            row_numbers=self.row_numbers,
        )

    @property
    def expanded_names(self) -> tuple[str, ...]:
        """The names of the fixed effects, and then of every group's effects."""
        return self.names + tuple(name for term in self.groups for name in term.names)

    def expanded(self) -> Data:
        """The same rows with no group terms, but a column for each group effect."""
        if not self.groups:
            return self
        DESIGN_CELLS.enforce(self.rows * len(self.expanded_names), "A column for each group")
        return Data(
            np.hstack([self.design, *(term.matrix().toarray() for term in self.groups)]),
            self.targets,
            self.expanded_names,
            self.target_names,
            row_weights=self.row_weights,
            origin=self.origin,
            row_numbers=self.row_numbers,
        )

    def __repr__(self) -> str:
        rows = f"{self.rows} {'rows' if self.row_weights is None else 'weighted rows'}"
        terms = ", ".join([*self.names, *(term.label for term in self.groups)])
        return f"Data({rows}: {', '.join(self.target_names)} on {terms})"


def as_row_weights(given: ArrayLike, rows: int, place: Callable[[int], str] | None = None) -> Array:
    """(rows,) positive weights, from as many numbers or from one. `place` names a row."""
    values = finite_array(given, "The row weights")
    if values.shape not in ((), (rows,), (rows, 1)):
        raise InputError(f"There are {rows} rows, but the row weights have shape {values.shape}.")
    weights = values.reshape(rows) if values.ndim else np.full(rows, values)
    if rows and weights.min() <= 0:
        row = int(np.argmax(weights <= 0))
        raise InputError(
            f"Row weights must be positive, but {place(row) if place else f'row {row + 1}'} has "
            f"{weights[row]:g}: leave out a row that should not count."
        )
    return weights


def optional_terms(coding: Coding | None, columns: int, intercept: int | None) -> list[list[int]]:
    """The columns of each term but the intercept, widest first. Without a formula, each is one."""
    terms: dict[int, list[int]] = {}
    for column, term in enumerate(getattr(coding, "terms", None) or range(columns)):
        if column != intercept:
            terms.setdefault(term, []).append(column)
    return sorted(terms.values(), key=len, reverse=True)


def numbers_at(numbers: RowNumbers, index: slice | NDArray[Any]) -> RowNumbers:
    """Some of the row numbers. A slice of a range stays a range, which takes no memory."""
    if isinstance(index, slice):
        return numbers[index]
    if isinstance(numbers, range):
        numbers = np.arange(numbers.start, numbers.stop, numbers.step)
    return np.asarray(numbers[index])


def column_names(values: Any) -> list[str] | None:
    """Those of a data frame, unless its columns are merely numbered."""
    names = getattr(values, "columns", None)
    return None if names is None or not all(isinstance(n, str) for n in names) else list(names)


@lru_cache
def numbered(stem: str, count: int) -> tuple[str, ...]:
    return (stem,) if (stem, count) == ("t", 1) else tuple(f"{stem}{j}" for j in range(count))


def _labels(given: Sequence[str] | None, stem: str, count: int) -> tuple[str, ...]:
    if given is None:
        return numbered(stem, count)
    labels = tuple(map(str, given))
    if len(labels) != count or len(set(labels)) != count:
        raise InputError(f"{count} different names are needed, but {list(labels)} were given.")
    return labels
