"""Decide whether a column holds numbers, dates or categories, and refuse one that mixes them."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.arrays import Array
from conjugant.errors import InputError
from conjugant.reading.dates import days, parse_dates
from conjugant.reading.numbers import matches, parse_numbers, plain_numbers
from conjugant.reading.options import ReadOptions
from conjugant.reading.table import Table, loose, shown, tidy

type Kind = Literal["number", "date", "category", "code"]
"""A code is a number that stands for a category, as in C(cylinders)."""

_MISSING = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"}
_TRUE, _FALSE = "(?i:true)", "(?i:false)"
_DIGITS = r"[-+]?\d[\d.,: ]*"
# 12 kg, $12, 12%, (12), 10:30 or USD 12.50; but not A12 or 18-24.
_DRESSED_NUMBER = rf"[^\pL\d]{{0,3}}{_DIGITS}\D{{0,12}}|\pL{{1,3}} \d+[.,][\d.,]+"


@dataclass(frozen=True)
class Column:
    """The cells of one column, with what is needed to read them and to name a bad one."""

    table: Table
    name: str
    options: ReadOptions

    def read(
        self, expected: Kind | None, *, declared: bool = False, literals: Collection[str] = ()
    ) -> tuple[Kind, Any]:
        """The kind, and the values: doubles with NaN for missing, or a pandas Categorical.

        `declared` says that the formula makes categories of it, so that any text will do.
        `literals` are texts that the formula spells out, which therefore do not mean "missing".
        """
        cells = self.table.cells(self.table.names.index(self.name))
        if pa.types.is_dictionary(cells.type):
            if expected in (None, "category"):
                return "category", _ordered_categories(cells)
            cells = cells.cast(cells.type.value_type)
        typed = self._typed(cells)
        as_labels = expected == "category" or (declared and typed and typed[0] == "date")
        if typed is None or as_labels:
            return self._from_text(self._as_text(cells), expected, declared, literals)
        kind, values = typed
        if expected and (kind == "date") != (expected == "date") and np.isfinite(values).any():
            self._refuse(cells, np.isfinite(values), f"is not a {_noun(expected)}")
        return self._finite(
            cells, "code" if declared and not expected else expected or kind, values
        )

    def _typed(self, cells: Any) -> tuple[Kind, Array] | None:
        kind, types = cells.type, pa.types
        if types.is_timestamp(kind) or types.is_date(kind):
            return "date", days(cells)
        if types.is_duration(kind):
            return "number", days(cells)
        if types.is_decimal(kind):
            cells = cells.cast(pa.string())  # The direct cast is not correctly rounded.
        elif not (types.is_integer(kind) or types.is_floating(kind) or kind in ("bool", "null")):
            return None
        return "number", cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    def _as_text(self, cells: Any) -> Any:
        try:
            return cells if cells.type == pa.string() else cells.cast(pa.large_string())
        except pa.ArrowException:
            raise InputError(
                f"Column {shown(self.name)} holds {cells.type}, not numbers, dates or text."
            ) from None

    def _from_text(
        self, texts: Any, expected: Kind | None, declared: bool, literals: Collection[str]
    ) -> tuple[Kind, Any]:
        decimal = self.options.decimal
        if expected in (None, "number") and not declared:
            if (values := plain_numbers(texts, decimal)) is not None:
                return self._finite(texts, "number", values)
        texts = pc.utf8_trim_whitespace(texts)
        # Typed sources have a true missing value, so there "NA" is only ever a word.
        words = ["", *(_MISSING.difference(literals) if self.table.preview else ())]
        texts = pc.if_else(pc.is_in(texts, pa.array(words, texts.type)), None, texts)
        present = texts.is_valid().to_numpy(zero_copy_only=False)
        if expected == "category":
            return "category", _categories(texts)
        kind, values = self._quantities(texts, present, expected, declared)
        unread = present & np.isnan(values)
        if declared and not expected:
            # As numbers, 1.1 and 1.10 would be one category.
            if unread.any() or len(pd.unique(values)) < len(texts.unique()):
                return "category", _categories(texts)
            kind = "code"
        if not unread.any():
            return self._finite(texts, expected or kind, values)
        if expected or np.isfinite(values).any():
            advice = "" if expected else f": mend it, or {self._declare()}"
            self._refuse(texts, unread, f"is not a {_noun(expected or kind)}{advice}")
        categories = _categories(texts)
        self._check_categories(texts, present, categories)
        return "category", categories

    def _quantities(
        self, texts: Any, present: Any, expected: Kind | None, declared: bool
    ) -> tuple[Kind, Array]:
        """The column as numbers or as dates, whichever reads more of it; NaN where unread."""
        values = np.full(len(texts), np.nan)
        if expected != "date":
            true = matches(texts, _TRUE)
            if (true | matches(texts, _FALSE))[present].all():
                return "number", np.where(present, true, np.nan)
            values = parse_numbers(texts, self.name, self.table, self.options.decimal)
        read = np.isfinite(values).sum()
        if expected == "date" or not (expected or declared or 2 * read >= present.sum()):
            dates = parse_dates(texts, self.name, self.table, self.options.date_order)
            if np.isfinite(dates).sum() > read:
                return "date", dates
        return "number", values

    def _check_categories(self, texts: Any, present: Any, categories: Any) -> None:
        """Text that was probably not meant as categories, or not as this many."""
        labels = categories.categories
        dressed = matches(pa.array(labels), _DRESSED_NUMBER)
        if (
            dressed.mean() > 0.5
            and labels[dressed].str.replace(_DIGITS, "", regex=True).nunique() == 1
        ):
            rows = present & dressed[categories.codes]
            self._refuse(texts, rows, f"is not a bare number: mend it, or {self._declare()}")
        if matches(pa.array(labels), r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*").all():
            self._refuse(texts, present, f"is not a date: mend it, or {self._declare()}")
        seen: dict[str, str] = {}
        for label in labels[:2000]:  # More are refused by the limit on categories.
            twin = seen.setdefault(re.sub(r"\.$", "", loose(label)), label)
            if twin != label:
                rare, usual = sorted([label, twin], key=lambda text: (categories == text).sum())
                problem = f"is nearly {shown(usual)}: spell them alike, or {self._declare()}"
                self._refuse(texts, categories == rare, problem)

    def _finite(self, cells: Any, kind: Kind, values: Array) -> tuple[Kind, Array]:
        if (infinite := np.isinf(values)).any():
            self._refuse(cells, infinite, "is not a finite number")
        return kind, values

    def _declare(self) -> str:
        written = self.name if self.name.isidentifier() else f"`{shown(self.name)[1:-1]}`"
        return f"write C({written}) if these are categories"

    def _refuse(self, cells: Any, where: Any, problem: str) -> NoReturn:
        row = int(np.argmax(where))
        value = shown(cells[row].as_py())
        raise InputError(
            f"Column {shown(self.name)} has {value} in {self.table.place(row)}, which {problem}."
        )


def _noun(kind: Kind) -> str:
    return "date" if kind == "date" else "number"


def _categories(texts: Any) -> Any:
    """Sorted, with texts that differ only in how their accents are stored made one."""
    codes, distinct = pd.factorize(texts.to_pandas())
    merged = pd.Categorical(pd.array([tidy(text) for text in distinct.tolist()], dtype="str"))
    return merged.take(codes, allow_fill=True)


def _ordered_categories(cells: Any) -> Any:
    """A frame's own categories keep their order, and so their baseline."""
    plain = cells.cast(pa.dictionary(pa.int64(), cells.type.value_type))
    categories = pd.Categorical(plain.to_pandas()).as_unordered()
    labels = [tidy(str(label)) for label in categories.categories]
    distinct = pd.Categorical(labels, categories=list(dict.fromkeys(labels)))
    return distinct.take(categories.codes, allow_fill=True)
