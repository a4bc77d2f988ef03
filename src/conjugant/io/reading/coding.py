"""Learn how a formula codes the training rows, and code new rows in the same way."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data, Origin, as_row_weights
from conjugant.core.errors import InputError
from conjugant.core.groups import GroupTerm
from conjugant.io.reading.cells import Style
from conjugant.io.reading.columns import ColumnType
from conjugant.io.reading.formula import Aliases, mentioned, parse, parse_row_weights
from conjugant.io.reading.groups import Grouping, require_distinct
from conjugant.io.reading.matrix import Layout, RowLabel, build
from conjugant.io.reading.options import ReadOptions
from conjugant.io.reading.rows import Columns, CompleteRows, complete_rows
from conjugant.io.reading.sources import is_table, open_table, path_of
from conjugant.io.reading.table import RawTable, loose, shown


def learn(source: Any, formula: str, namespace: Mapping[str, Any], options: ReadOptions) -> Data:
    code = options.row_weights
    table = open_table(source, mentioned(f"{formula} + {code or ''}"), options)
    left, right, groups, names = parse(formula, table, namespace)
    expected: dict[str, ColumnType | None] = dict.fromkeys(names.used_by([*left, *right]))
    expected.update({str(term): "number" for term in left if str(term) in expected})
    weighting = [] if code is None else parse_row_weights(code, table, namespace, names)
    expected |= {key: expected.get(key) for key in names.used_by(weighting)}
    for terms, grouping in groups:
        expected |= {key: expected.get(key) for key in names.used_by(terms)}
        expected |= dict.fromkeys(grouping.keys, "category")
    rows = complete_rows(table, names, expected, options)
    targets, trained_targets = _Side.learn(left, rows, names)
    if trained_targets.layout.levels:
        raise InputError("A target must be a number, not a category.")
    design, trained_design = _Side.learn(right, rows, names)
    weights, trained_weights = _Side.learn(weighting, rows, names) if weighting else (None, None)
    if trained_weights and trained_weights.layout.levels:
        raise InputError(f"The row weights {code!r} must be numbers, not categories.")
    sides = trained_design, trained_targets, trained_weights
    grouped = tuple((_Side.learn(terms, rows, names)[1], grouping) for terms, grouping in groups)
    coding = FormulaCoding(formula, options, names, rows.kinds, rows.styles, *sides, grouped)
    return coding.assemble(design, targets, weights, rows, source)


@dataclass(frozen=True, eq=False)
class _Side:
    """One side of a trained formula, with a few training rows and the values that they gave."""

    layout: Layout
    sample: Columns
    sample_values: Array

    @classmethod
    def learn(cls, terms: Any, rows: CompleteRows, names: Aliases) -> tuple[Array, _Side]:
        values, layout = build(terms, rows.frame, names, rows.place)
        some = np.linspace(0, len(values) - 1, min(8, (len(values) + 1) // 2), dtype=int)
        columns = {key: rows.frame.columns[key][some] for key in names.used_by(terms)}
        return values, cls(layout, Columns(columns, len(some)), values[some])

    @property
    def keys(self) -> list[str]:
        """The stand-ins of the columns that this side uses."""
        return list(self.sample.columns)

    def labels(self, names: Aliases) -> list[str]:
        return [names.restore(label) for label in self.layout.labels]

    def at(self, rows: CompleteRows, names: Aliases) -> Array:
        return self.apply(rows.frame, names, rows.place)

    def apply(self, frame: Columns, names: Aliases, place: RowLabel) -> Array:
        """The values at new rows.

        A term such as I(x - x.mean()) would be worked out afresh from the new rows. So training
        rows go along with them, and must come out as they did before.
        """
        if names.computed.isdisjoint(self.keys):
            return build(self.layout, frame, names, place)[0]
        count = frame.count
        joined = {k: _joined(frame.columns[k], old) for k, old in self.sample.columns.items()}
        both = Columns(joined, count + self.sample.count)
        values, _ = build(
            self.layout, both, names, lambda row: place(row) if row < count else "a training row"
        )
        if (changed := self.differs(values[count:])).any():
            raise InputError(
                f"{shown(self.labels(names)[int(np.argmax(changed))])} depends on other rows, so "
                "it cannot code new ones: use center(), scale() or a basis, which keep their state."
            )
        return values[:count]

    def differs(self, values: Array) -> Any:
        """For each column, whether these values of the sample rows are more than rounding away."""
        # BLAS may round a row differently in a longer matrix.
        room = 1e-12 * np.abs(self.sample_values).max(axis=0)
        return (np.abs(values - self.sample_values) > room).any(axis=0)


def _joined(new: Any, old: Any) -> Any:
    if isinstance(old, pd.Categorical):
        return pd.api.types.union_categoricals([old[:0], new, old])  # In the training order.
    return np.concatenate([new, old])


@dataclass(frozen=True, eq=False, repr=False)
class FormulaCoding:
    """A formula with its training categories, centres and widths.

    Two codings are equal if they give the same columns, so that their rows may be pooled.
    """

    formula: str
    options: ReadOptions
    names: Aliases
    kinds: Mapping[str, ColumnType]
    styles: Mapping[str, Style]
    right: _Side
    left: _Side
    weighting: _Side | None
    groups: tuple[tuple[_Side, Grouping], ...] = ()

    @property
    def terms(self) -> list[int]:
        """For each column, the first column of its term."""
        return self.right.layout.terms

    @property
    def inputs(self) -> list[str]:
        """The columns that new rows need."""
        return [self.names.written[key] for key in self.right.keys]

    def design(self, new_rows: Any) -> Array:
        """Design rows for a frame or a file, or for bare values of the only input.

        Any other array is taken to hold design rows already.
        """
        if is_table(new_rows):
            return self._values(self.right, self._open(new_rows, self.right.keys))
        try:
            values = np.asanyarray(new_rows)
        except ValueError:
            values = finite_array(new_rows, "The new rows")
        if values.shape[1:] == (1,) and len(self.right.layout.labels) > 1:
            values = values[:, 0]
        if values.ndim > 1 or len(self.inputs) != 1:
            columns = self.right.labels(self.names)
            if (
                values.shape[-1:] == (len(self.inputs),) == (len(columns),)
                and columns != self.inputs
            ):
                raise InputError(
                    f"This array could hold {', '.join(map(shown, self.inputs))} or ready design "
                    "rows: pass the inputs by name, in a dict or a data frame."
                )
            return finite_array(values, "The new rows")
        if values.dtype.kind in "fiu" and self.kinds[self.right.keys[0]] != "category":
            return self.along(values)
        return self.design({self.inputs[0]: np.atleast_1d(values)})

    def weighted_design(self, new_rows: Any) -> tuple[Array, Array | None] | None:
        """`design`, with the new rows' weights if they hold the columns that those need."""
        if self.weighting is None:
            return None
        needed = [self.names.written[key] for key in self.weighting.keys]
        if not is_table(new_rows):
            if self.right.keys != self.weighting.keys or needed[1:] or np.ndim(new_rows) > 1:
                return None
            new_rows = {needed[0]: np.atleast_1d(new_rows)}
        table = self._open(new_rows, self.right.keys)
        return self._values(self.right, table), self._weights_of(table)

    def _open(self, source: Any, keys: Iterable[str]) -> RawTable:
        return open_table(source, {loose(self.names.written[key]) for key in keys}, self.options)

    def _rows(self, table: RawTable, keys: Iterable[str]) -> CompleteRows:
        expected = {key: self.kinds[key] for key in keys}
        return complete_rows(
            table, self.names, expected, self.options, self.styles, predicting=True
        )

    def _values(self, side: _Side, table: RawTable) -> Array:
        return side.at(self._rows(table, side.keys), self.names)

    def _weights_of(self, table: RawTable) -> Array | None:
        side = self.weighting
        if not (side and all(table.find(self.names.written[key]) for key in side.keys)):
            return None
        return as_row_weights(self._values(side, table), len(table.labels), table.place)

    def grouped(self, new_rows: Any) -> tuple[Array, list[GroupTerm], Array | None] | None:
        """The design, group terms and row weights of new rows, if they are a frame or a file."""
        if not is_table(new_rows):
            return None
        keys = self.right.keys + [k for side, by in self.groups for k in (*side.keys, *by.keys)]
        rows = self._rows(table := self._open(new_rows, keys), keys)
        return self.right.at(rows, self.names), self._terms(rows), self._weights_of(table)

    def _terms(self, rows: CompleteRows) -> list[GroupTerm]:
        terms = []
        for side, grouping in self.groups:
            terms += grouping.terms(side.labels(self.names), side.at(rows, self.names), rows.frame)
        return require_distinct(terms)

    def along(self, values: Array) -> Array:
        inputs = finite_array(values, "The new inputs").reshape(-1)
        frame = Columns({self.right.keys[0]: inputs}, len(inputs))
        return self.right.apply(
            frame, self.names, lambda row: f"the row with {self.inputs[0]} = {inputs[row]:g}"
        )

    @property
    def along_dates(self) -> bool:
        return self.kinds[self.right.keys[0]] == "date"

    def data(self, source: Any, options: ReadOptions) -> Data:
        """More rows, with their targets."""
        table = open_table(source, {loose(self.names.written[k]) for k in self.kinds}, options)
        rows = complete_rows(table, self.names, self.kinds, options, self.styles)
        design, targets = self.right.at(rows, self.names), self.left.at(rows, self.names)
        weights = self.weighting.at(rows, self.names) if self.weighting else None
        return self.assemble(design, targets, weights, rows, source)

    def assemble(
        self, design: Array, targets: Array, weights: Array | None, rows: CompleteRows, source: Any
    ) -> Data:
        predictor = None
        if weights is not None:
            weights = as_row_weights(weights, len(design), rows.place)
        if self._is_curve():
            predictor = self.inputs[0], rows.frame.columns[self.right.keys[0]].copy()
        return Data(
            design,
            targets,
            self.right.labels(self.names),
            self.left.labels(self.names),
            row_weights=weights,
            groups=self._terms(rows),
            coding=self,
            predictor=predictor,
            origin=Origin(path_of(source), self.formula, rows.dropped),
            row_numbers=rows.numbers,
        )

    def _is_curve(self) -> bool:
        """Whether the design is a function of one number."""
        if len(self.inputs) != 1 or self.right.layout.levels or self.groups:
            return False
        key = self.right.keys[0]
        if self.kinds[key] not in ("number", "date"):
            return False
        try:
            if key in self.names.computed:
                self.along(self.right.sample.columns[key][:1])
        except InputError:
            return False
        return True

    def __eq__(self, other: object) -> bool:
        if self is other or not isinstance(other, FormulaCoding):
            return self is other
        return self._layout() == other._layout() and all(
            self._reproduces(mine, theirs, other.names)
            for mine, theirs in zip(self._sides, other._sides, strict=True)
        )

    @property
    def _sides(self) -> list[_Side]:
        return [self.right, self.left, *(side for side, _ in self.groups)]

    def _layout(self) -> list[Any]:
        return [(s.labels(self.names), list(s.layout.levels.values())) for s in self._sides]

    def _reproduces(self, mine: _Side, theirs: _Side, their_names: Aliases) -> bool:
        if not (self.names.computed or their_names.computed):
            return True
        columns = dict(zip(mine.keys, theirs.sample.columns.values(), strict=True))
        frame = replace(theirs.sample, columns=columns)
        try:
            return not theirs.differs(mine.apply(frame, self.names, str)).any()
        except InputError:
            return False

    def __hash__(self) -> int:
        return hash(tuple(self.right.labels(self.names)))

    def __repr__(self) -> str:
        return f"FormulaCoding({self.formula!r})"

    def __getstate__(self) -> dict[str, Any]:
        """The state to pickle, with modules replaced by their names."""
        objects = self.names.objects.items()
        portable = {k: _Module(v.__name__) if isinstance(v, ModuleType) else v for k, v in objects}
        return {**self.__dict__, "names": replace(self.names, objects=portable)}


@dataclass(frozen=True)
class _Module:
    name: str

    def __reduce__(self) -> tuple[Any, ...]:
        return import_module, (self.name,)
