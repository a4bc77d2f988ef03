"""Decide whether a column holds numbers, dates or categories, and refuse one that mixes them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading import labels, missing
from conjugant.io.reading.buffers import may_hold
from conjugant.io.reading.cells import Cells, Style
from conjugant.io.reading.dates import days, parse_dates, plain_dates
from conjugant.io.reading.numbers import parse_numbers, plain_numbers
from conjugant.io.reading.options import ReadOptions
from conjugant.io.reading.table import shown

type ColumnType = Literal["number", "date", "category", "code"]
"""What a column holds. A code is a number that stands for a category, as in C(cylinders)."""


@dataclass(frozen=True)
class ColumnReader:
    """How one column is to be read.

    Attributes:
        expected: its kind, if that is known already.
        declared: the formula makes categories of it with C(), so any text will do.
        computed: the formula's code gets it, and may group its many values into few.
        literals: texts that the formula spells out, which therefore do not mean "missing".
        style: what earlier rows settled. Reading adds what these rows settle.
    """

    options: ReadOptions
    expected: ColumnType | None
    declared: bool
    computed: bool
    literals: Collection[str]
    style: Style = field(default_factory=Style)

    def read(self, cells: Cells) -> tuple[ColumnType, Any]:
        """The kind, and the values: doubles with NaN for missing, or a pandas Categorical."""
        if pa.types.is_dictionary(cells.array.type):
            if self.expected in (None, "category"):
                return "category", labels.own_categories(cells.array, self.options.codes)
            cells = replace(cells, array=cells.array.cast(cells.array.type.value_type))
        typed = _typed(cells.array)
        if typed and cells.table.texts and (self.declared or self.expected not in (None, "number")):
            cells, typed = replace(cells, array=cells.table.texts(cells.name)), None
        if not typed or self.expected == "category" or (self.declared and not _are_codes(*typed)):
            return self._from_text(_as_text(cells))
        kind, values = typed
        if self.expected and (kind == "date") != (self.expected == "date"):
            cells.refuse(np.isfinite(values), f"is not a {_noun(self.expected)}")
        return self._checked(cells, kind, values)

    def _from_text(self, cells: Cells) -> tuple[ColumnType, Any]:
        numbers = self.expected in (None, "number") and not self.declared
        if numbers and (values := self._plain_numbers(cells)) is not None:
            return self._checked(cells, "number", values)
        dates = self.expected in (None, "date") and not (self.declared or self.options.codes)
        if dates and (values := plain_dates(cells.array)) is not None:
            return "date", values
        distinct = cells.distinct()
        kind, found = self._judge(self._cleaned(distinct))
        return kind, found[distinct.positions]

    def _plain_numbers(self, cells: Cells) -> Array | None:
        mark = cells.table.decimal_mark
        mark = self.options.decimal or (mark if self.style.decimal in (None, mark) else None)

        def cleaned(texts: Any) -> Array | None:
            return plain_numbers(self._cleaned(replace(cells, array=texts), marks=True).array, mark)

        if len(cells.array) > 200 and cleaned(cells.array[:20]) is None:  # A cast is slow to fail.
            return None
        values = plain_numbers(cells.array, mark)
        values = cleaned(cells.array) if values is None else values
        if values is not None and mark and may_hold(cells.array, mark.encode()):
            self.style.decimal = mark
        return values

    def _cleaned(self, cells: Cells, *, marks: bool = False) -> Cells:
        """The texts, trimmed and null where missing. In a typed source, "NA" is a word."""
        words = (set() if cells.table.typed else missing.WORDS) | (
            missing.MARKS if marks else set()
        )
        texts = cells.array
        if cells.table.separator and may_hold(texts, b'"'):
            texts = pc.replace_substring_regex(texts, '^ +"(.*)" *$', r"\1")  # As in: 1, "a"
        texts = pc.utf8_trim_whitespace(texts)
        absent = pa.array(["", *words.difference(self.literals), *self.options.codes], texts.type)
        return replace(cells, array=pc.if_else(pc.is_in(texts, absent), None, texts))

    def _judge(self, cells: Cells) -> tuple[ColumnType, Any]:
        """Read a column's distinct texts."""
        if self.expected == "category":
            return "category", self._categories(cells)
        has_digits = cells.match(r"(?s).*\d.*").any()
        bare = cells if self.declared else self._cleaned(cells, marks=True)
        if has_digits and not self.expected and labels.are_seasons(bare):
            return "category", self._categories(bare)
        kind, values = self._quantities(bare) if has_digits else ("number", self._truths(bare))
        unread = bare.present & np.isnan(values)
        if self.declared and not self.expected:
            # As numbers, 1.1 and 1.10 would be one category.
            distinct = len(pd.unique(values)) == len(cells.array.unique())
            if unread.any() or self.style.sign or not distinct:
                return "category", self._categories(cells)
        elif self.expected or np.isfinite(values).any():
            advice = "" if self.expected else f": mend it, or {labels.declare(cells)}"
            if self.expected == "date" and self.style.date_order:
                advice = f" in the training rows' order, {self.style.date_order}"
            cells.refuse(unread, f"is not a {_noun(self.expected or kind)}{advice}")
        elif unread.any():
            if has_digits:
                labels.refuse_quantities(bare)
            found = self._categories(cells)
            labels.refuse_misspellings(cells, found)
            return "category", found
        return self._checked(cells, kind, values)

    def _truths(self, cells: Cells) -> Array:
        """1 and 0 if every text is true or false, and otherwise NaN."""
        if self.expected == "date" or not cells.match("(?i:true|false)")[cells.present].all():
            return np.full(len(cells.array), np.nan)
        return np.where(cells.present, cells.match("(?i:true)"), np.nan)

    def _quantities(self, cells: Cells) -> tuple[ColumnType, Array]:
        """The texts as numbers or as dates, whichever reads more of them; NaN where unread."""
        values = np.full(len(cells.array), np.nan)
        if self.expected != "date":
            values = parse_numbers(cells, self.options.decimal, self.style)
        read = np.isfinite(values).sum()
        undecided = not (self.expected or self.declared) and 2 * read <= cells.present.sum()
        if self.expected == "date" or undecided:
            dates = parse_dates(cells, self.options.date_order, self.style)
            if np.isfinite(dates).sum() > read:
                return "date", dates
        return "number", values

    def _categories(self, cells: Cells) -> Any:
        if not (self.expected or self.computed or self.options.drop_missing):  # Fewer may be left.
            limits.CATEGORIES.enforce(pc.count_distinct(cells.array).as_py(), shown(cells.name))
        return labels.categories(cells.array)

    def _checked(self, cells: Cells, kind: ColumnType, values: Array) -> tuple[ColumnType, Array]:
        if kind == "number":
            values = missing.without_codes(values, self.options.codes)
            if cells.table.proven_mark and not self.style.decimal:
                self.style.decimal = cells.table.decimal_mark
        cells.refuse(np.isinf(values), "is not a finite number")
        return self.expected or ("code" if self.declared else kind), values


def _typed(array: Any) -> tuple[ColumnType, Array] | None:
    kind, types = array.type, pa.types
    if types.is_timestamp(kind) or types.is_date(kind):
        return "date", days(array)
    if types.is_duration(kind):
        return "number", days(array)
    if types.is_decimal(kind):
        array = array.cast(pa.string())  # The direct cast is not correctly rounded.
    elif not (types.is_integer(kind) or types.is_floating(kind) or kind in (pa.bool_(), pa.null())):
        return None
    return "number", array.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)


def _are_codes(kind: ColumnType, values: Array) -> bool:
    """Whether these numbers can label categories. Long IDs that differ may be one double."""
    return kind == "number" and not (np.isfinite(values) & (np.abs(values) >= 2**53)).any()


def _as_text(cells: Cells) -> Cells:
    if cells.array.type == pa.string():
        return cells
    array = cells.array
    if pa.types.is_floating(array.type):
        array = pc.if_else(pc.is_nan(array), None, array)
    try:
        return replace(cells, array=array.cast(pa.large_string()))
    except pa.ArrowException:
        raise InputError(
            f"Column {shown(cells.name)} holds {cells.array.type}, not numbers, dates or text."
        ) from None


def _noun(kind: ColumnType) -> str:
    return "date" if kind == "date" else "number"
