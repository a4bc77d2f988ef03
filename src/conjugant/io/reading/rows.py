"""From a table to the complete rows of the columns that a formula uses."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.data import RowNumbers, numbers_at
from conjugant.core.errors import InputError
from conjugant.io.reading.buffers import side_by_side
from conjugant.io.reading.cells import Cells, Style
from conjugant.io.reading.columns import ColumnReader, ColumnType
from conjugant.io.reading.formula import Aliases
from conjugant.io.reading.missing import refuse_codes
from conjugant.io.reading.options import ReadOptions, spelled
from conjugant.io.reading.table import RawTable, listed, shown
from conjugant.io.reading.totals import refuse_summary_rows


@dataclass(frozen=True)
class Columns:
    """Columns of `count` rows: NumPy vectors, or pandas Categoricals."""

    columns: Mapping[str, Any]
    count: int


@dataclass(frozen=True)
class CompleteRows:
    """Columns under their stand-ins, and where their rows came from."""

    frame: Columns
    kinds: Mapping[str, ColumnType]
    styles: Mapping[str, Style]
    table: RawTable
    kept: Any

    @property
    def dropped(self) -> int:
        return len(self.table.labels) - len(self.kept)

    @property
    def numbers(self) -> RowNumbers:
        labels = self.table.labels
        if isinstance(labels, pd.RangeIndex):
            labels = range(labels.start, labels.stop, labels.step)
        elif not isinstance(labels, range):
            labels = np.asarray(labels)
            if labels.dtype.kind not in "iu":
                labels = range(1, len(labels) + 1)
        return numbers_at(labels, self.kept if self.dropped else slice(None))

    def place(self, position: int) -> str:
        return self.table.place(self.kept[position])


def complete_rows(
    table: RawTable,
    names: Aliases,
    expected: Mapping[str, ColumnType | None],
    options: ReadOptions,
    learnt: Mapping[str, Style] | None = None,
    *,
    predicting: bool = False,
) -> CompleteRows:
    """Read the columns whose stand-ins are the keys of `expected`, in the `learnt` styles.

    Predictions must line up with the rows asked for, so when `predicting` none is ever dropped.
    """
    count = len(table.labels)
    limits.DESIGN_CELLS.enforce(count * max(len(expected), 1), "The table")
    found = {key: table.require(names.written[key]) for key in expected}
    styles = {key: replace(learnt[key]) if learnt else Style() for key in expected}

    def read(item: tuple[str, Cells]) -> tuple[ColumnType, Any, Any]:
        key, cells = item
        computed, style = key in names.computed, styles[key]
        declared = key in names.declared and not computed
        reader = ColumnReader(options, expected[key], declared, computed, names.literals, style)
        kind, column = reader.read(cells)
        style.sign = style.sign or ""
        if kind == "number" and "" not in options.codes:
            refuse_codes(table, cells.name, column)
        return kind, column, gap if (gap := pd.isna(column)).any() else None

    def unused() -> list[Array]:
        columns = []
        for name in (name for name in table.names if name and name not in found.values()):
            with suppress(InputError):
                reader = ColumnReader(options, "number", False, False, ())
                columns.append(reader.read(Cells.of(table, name))[1])
        return columns

    parsed = side_by_side(read, ((k, Cells.of(table, name)) for k, name in found.items()), count)
    kinds = {key: kind for key, (kind, _, _) in zip(found, parsed, strict=True)}
    values = {key: column for key, (_, column, _) in zip(found, parsed, strict=True)}
    gaps = {n: gap for n, (*_, gap) in zip(found.values(), parsed, strict=True) if gap is not None}
    if not (predicting or options.keep_sums):
        with np.errstate(all="ignore"):
            refuse_summary_rows(table, [values[k] for k in values if kinds[k] == "number"], unused)
    missing = np.any(list(gaps.values()), axis=0)
    kept = np.flatnonzero(~missing) if gaps else range(count)
    if gaps and (predicting or not options.drop_missing or not len(kept)):
        subject = f"Values of {listed([shown(name) for name in gaps])} are missing in"
        if not len(kept):
            raise InputError(f"{subject} every row.")
        advice = "" if predicting else f", or leave those rows out with {spelled('drop_missing')}"
        where = table.place(*np.flatnonzero(missing).tolist())
        raise InputError(f"{subject} {where}: fill them in{advice}.")
    columns = {key: _finished(v[kept] if gaps else v, kinds[key]) for key, v in values.items()}
    return CompleteRows(Columns(columns, len(kept)), kinds, styles, table, kept)


def _finished(values: Any, kind: ColumnType) -> Any:
    if kind == "category":
        used = np.bincount(values.codes, minlength=len(values.categories)) > 0
        return values if used.all() else values.set_categories(values.categories[used])
    whole = kind == "code" and (values % 1 == 0).all() and np.abs(values).max() < 2**53
    return values.astype(np.int64) if whole else values  # Labelled 4, not 4.0.
