"""Decide whether a column holds numbers, dates or categories, and refuse one that mixes them."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading.buffers import may_hold
from conjugant.io.reading.cells import Cells
from conjugant.io.reading.dates import days, parse_dates, plain_dates
from conjugant.io.reading.numbers import parse_numbers, plain_numbers
from conjugant.io.reading.options import ReadOptions
from conjugant.io.reading.table import loose, shown, tidy

type ColumnType = Literal["number", "date", "category", "code"]
"""What a column holds. A code is a number that stands for a category, as in C(cylinders)."""

_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"}
_DIGITS = r"[-+]?\d[\d.,: ]*"
_DRESSED_NUMBER = (
    rf"([^\pL\d]{{0,3}}|[A-Z]{{1,3}}\$ ?){_DIGITS}\D{{0,12}}"  # 12 kg, $12, (12), 10:30; not 18-24
    r"|(\D*|.*\(|.*± ?)\d+[.,][\d.,]+\D*"  # USD 12.50, np.float64(1.5), 2 ± 0.1; not A12
)
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_LIKE_A_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{4}年\d{1,2}月.*"
    r"|(.*\W)?\d{1,2}\D(.*\D)?(19|20)\d\d\b.*"  # Monday, January 6, 2020; 05jan2020; 01/2020
    rf"|{_MONTH}-\d\d|\d{{1,2}}-{_MONTH}"  # As Excel shortens them.
)
_ERROR_CELL = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")


@dataclass(frozen=True)
class ColumnReader:
    """How one column is to be read.

    Attributes:
        expected: its kind, if that is known already.
        declared: the formula makes categories of it with C(), so any text will do.
        computed: the formula's code gets it, and may group its many values into few.
        literals: texts that the formula spells out, which therefore do not mean "missing".
    """

    options: ReadOptions
    expected: ColumnType | None
    declared: bool
    computed: bool
    literals: Collection[str]

    def read(self, cells: Cells) -> tuple[ColumnType, Any]:
        """The kind, and the values: doubles with NaN for missing, or a pandas Categorical."""
        if pa.types.is_dictionary(cells.array.type):
            if self.expected in (None, "category"):
                return "category", _own_categories(cells.array)
            cells = replace(cells, array=cells.array.cast(cells.array.type.value_type))
        typed = _typed(cells.array)
        if not typed or self.expected == "category" or (self.declared and not _are_codes(*typed)):
            return self._from_text(_as_text(cells))
        kind, values = typed
        if self.expected and (kind == "date") != (self.expected == "date"):
            cells.refuse(np.isfinite(values), f"is not a {_noun(self.expected)}")
        return self._checked(cells, kind, values)

    def _from_text(self, cells: Cells) -> tuple[ColumnType, Any]:
        if self.expected in (None, "number") and not self.declared:
            values = plain_numbers(cells, self.options.decimal, self._cleaned)
            if values is not None:
                return self._checked(cells, "number", values)
        if self.expected in (None, "date") and not self.declared:
            values = plain_dates(cells.array)
            if values is not None:
                return "date", values
        distinct = cells.distinct()
        kind, found = self._judge(self._cleaned(distinct))
        return kind, found[distinct.positions]

    def _cleaned(self, cells: Cells) -> Cells:
        """The texts, trimmed and null where missing. In a typed source, "NA" is a word."""
        words = ["", *(() if cells.table.typed else _MISSING.difference(self.literals))]
        texts = cells.array
        if cells.table.separator and may_hold(texts, b'"'):
            texts = pc.replace_substring_regex(texts, '^ +"(.*)" *$', r"\1")  # As in: 1, "a"
        texts = pc.utf8_trim_whitespace(texts)
        missing = pc.is_in(texts, pa.array(words, texts.type))
        return replace(cells, array=pc.if_else(missing, None, texts))

    def _judge(self, cells: Cells) -> tuple[ColumnType, Any]:
        """Read a column's distinct texts."""
        if self.expected == "category":
            return "category", _categories(cells.array)
        has_digits = cells.match(r"(?s).*\d.*").any()
        kind, values = self._quantities(cells) if has_digits else ("number", self._truths(cells))
        unread = cells.present & np.isnan(values)
        if self.declared and not self.expected:
            # As numbers, 1.1 and 1.10 would be one category.
            if unread.any() or len(pd.unique(values)) < len(cells.array.unique()):
                return "category", self._new_categories(cells)
        elif self.expected or np.isfinite(values).any():
            advice = "" if self.expected else f": mend it, or {_declare(cells)}"
            cells.refuse(unread, f"is not a {_noun(self.expected or kind)}{advice}")
        elif unread.any():
            if has_digits:
                _refuse_disguised_quantities(cells)
            categories = self._new_categories(cells)
            _refuse_misspellings(cells, categories)
            return "category", categories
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
            values = parse_numbers(cells, self.options.decimal)
        read = np.isfinite(values).sum()
        undecided = not (self.expected or self.declared) and 2 * read <= cells.present.sum()
        if self.expected == "date" or undecided:
            dates = parse_dates(cells, self.options.date_order)
            if np.isfinite(dates).sum() > read:
                return "date", dates
        return "number", values

    def _new_categories(self, cells: Cells) -> Any:
        if not (self.computed or self.options.drop_missing):  # Or else fewer may be left.
            limits.CATEGORIES.enforce(pc.count_distinct(cells.array).as_py(), shown(cells.name))
        return _categories(cells.array)

    def _checked(self, cells: Cells, kind: ColumnType, values: Array) -> tuple[ColumnType, Array]:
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


def _refuse_disguised_quantities(cells: Cells) -> None:
    """Refuse numbers with a unit and dates in no known layout, which are not categories."""
    advice = f"mend it, or {_declare(cells)}"
    dressed = cells.match(_DRESSED_NUMBER)
    if dressed[cells.present].mean() > 0.5:
        units = pc.replace_substring_regex(cells.array.filter(dressed), _DIGITS, "")
        if 2 * pc.max(units.value_counts().field("counts")).as_py() > len(units):
            cells.refuse(dressed, f"is not a bare number: {advice}")
    if cells.match(_LIKE_A_DATE)[cells.present].all():
        cells.refuse(cells.present, f"is not a date: {advice}")


def _refuse_misspellings(cells: Cells, categories: Any) -> None:
    """Refuse labels that differ only in case, spacing or a final full stop, and failed formulas."""
    seen: dict[str, str] = {}
    for label in categories.categories.to_numpy()[: limits.CATEGORIES.most]:
        if _ERROR_CELL.fullmatch(label):
            cells.refuse(categories == label, "is a spreadsheet's error: mend it")
        twin = seen.setdefault(re.sub(r"\.$", "", loose(label)), label)
        if twin != label:
            counts = np.bincount(cells.positions)
            rare, usual = sorted([label, twin], key=lambda text: counts[categories == text].sum())
            problem = f"is nearly {shown(usual)}: spell them alike, or {_declare(cells)}"
            cells.refuse(categories == rare, problem)


def _declare(cells: Cells) -> str:
    written = cells.name if cells.name.isidentifier() else f"`{shown(cells.name)[1:-1]}`"
    return f"write C({written}) if these are categories"


def _noun(kind: ColumnType) -> str:
    return "date" if kind == "date" else "number"


def _categories(texts: Any) -> Any:
    """Sorted categories, with texts that differ only in how accents are stored made one."""
    labels = [text and tidy(text) for text in texts.to_pylist()]
    return _categorical(labels, sorted(set(labels) - {None}))


def _own_categories(array: Any) -> Any:
    """A frame's own categories, which keep their order and so their baseline."""
    plain = array.cast(pa.dictionary(pa.int64(), array.type.value_type))
    categories = pd.Categorical(plain.to_pandas())
    texts = pa.array(categories.categories).cast(pa.string())
    labels = [tidy(text) for text in texts.to_pylist()]
    distinct = _categorical(labels, [*dict.fromkeys(filter(None, labels))])
    return distinct.take(categories.codes, allow_fill=True)


def _categorical(labels: list[Any], levels: list[str]) -> Any:
    codes = {level: code for code, level in enumerate(levels)}
    order = pd.Index(levels, dtype=object)
    return pd.Categorical.from_codes([codes.get(label, -1) for label in labels], order)
