"""Texts as categories, unless they are amounts, dates or misspellings."""

import re
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from conjugant.core import limits
from conjugant.io.reading.cells import Cells
from conjugant.io.reading.table import loose, shown, tidy

_DIGITS = r"[-+]?\d[\d.,: ]*"
_BEFORE = (  # Any other word before a number makes a label, as in "Site 12".
    r"[A-Z]{1,3}\$|(US|CA|AU|NZ|HK|SG)D|(SE|NO|DK|CZ)K|EUR|GBP|CHF|JPY|CNY|INR|BRL|MXN|PLN|RUB|ZAR"
    r"|(Rs|Rp|kr|Fr|ca|[Aa]pprox|[Aa]bout)\.?"
)
_AMOUNT = (
    rf"([^\pL\d]{{0,3}}|({_BEFORE}) ?){_DIGITS}\D{{0,12}}"  # 12 kg, ($5)
    r"|(\d+ ?[\pL']{1,7} ?){1,2}\d+ ?[\pL\"]{1,7}"  # 1h 30m
    r"|(\D*|.*\(|.*± ?)\d+[.,][\d.,]+\D*"  # np.float64(1.5), 2 ± 0.1; not A12
)
_RANK_OR_BAND = r"\d+(st|nd|rd|th)\b.*|\d+ ?[-.):=] +\pL.*|.*\d ?(-|\x{2013}|to) ?\D?\d.*"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_LIKE_A_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}\b.*|\d{4}年\d{1,2}月.*"
    r"|(.*\W)?\d{1,2}\D(.*\D)?(19|20)\d\d\b.*"  # Monday, January 6, 2020; 05jan2020; 01/2020
    rf"|{_MONTH}-\d\d|\d{{1,2}}-{_MONTH}"  # As Excel shortens them.
)
_ERROR_CELL = re.compile(r"#(DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)")


def categories(texts: Any, *, in_order: bool = False) -> Any:
    """Sorted, unless `in_order`. Texts that differ only in how accents are stored are one."""
    labels = [text and tidy(text) for text in texts.to_pylist()]
    levels = [*dict.fromkeys(filter(None, labels))]
    codes = {level: code for code, level in enumerate(levels if in_order else sorted(levels))}
    order = pd.Index(codes, dtype=object)
    return pd.Categorical.from_codes([codes.get(label, -1) for label in labels], order)


def own_categories(array: Any, missing: Any) -> Any:
    """A frame's own categories, which keep their order and so their baseline."""
    own = pd.Categorical(array.cast(pa.dictionary(pa.int64(), array.type.value_type)).to_pandas())
    texts = pa.array(own.categories).cast(pa.string()).to_pylist()
    texts = pa.array([None if text in missing else text for text in texts], pa.string())
    return categories(texts, in_order=True).take(own.codes, allow_fill=True)


def are_seasons(cells: Cells) -> bool:
    """Whether each text is a year and the next, as in 2001-02, which is then no February."""
    return bool(cells.match(r"\d{4}[-/]\d\d?")[cells.present].all()) and all(
        str(int(text[:4]) + 1).endswith(text[5:]) for text in cells.array.drop_null().to_pylist()
    )


def refuse_quantities(cells: Cells) -> None:
    """Refuse distinct texts that are mostly amounts, or all dates in no known layout."""
    advice = f"mend it, or {declare(cells)}"
    amounts, rows = cells.match(_AMOUNT), np.bincount(cells.positions) * cells.present
    mostly = amounts[cells.present].mean() > 0.5 or 2 * rows[amounts].sum() > rows.sum()
    if mostly and not _is_a_scale(cells, cells.array.filter(amounts)[:1000].to_pylist()):
        cells.refuse(amounts, f"is not a bare number: {advice}")
    if cells.match(_LIKE_A_DATE)[cells.present].all():
        cells.refuse(cells.present, f"is not a date: {advice}")


def _is_a_scale(cells: Cells, texts: list[str]) -> bool:
    """Whether units vary, and the numbers rank (2nd), bound (<18, 18-64) or count (1a, 2b)."""
    units = Counter(re.sub(_DIGITS, "", text) for text in texts)
    numbers = {re.sub(r"\D", "", text) for text in texts}
    counts = any(numbers == {str(k + first) for k in range(len(numbers))} for first in (0, 1))
    return 2 * max(units.values()) <= len(texts) and (counts or cells.match(_RANK_OR_BAND).any())


def refuse_misspellings(cells: Cells, found: Any) -> None:
    """Refuse labels that differ only in case, spacing or a final full stop, and failed formulas."""
    seen: dict[str, str] = {}
    for label in found.categories.to_numpy()[: limits.CATEGORIES.most]:
        if _ERROR_CELL.fullmatch(label):
            cells.refuse(found == label, "is a spreadsheet's error: mend it")
        twin = seen.setdefault(re.sub(r"\.$", "", loose(label)), label)
        if twin != label:
            counts = np.bincount(cells.positions)
            rare, usual = sorted([label, twin], key=lambda text: counts[found == text].sum())
            problem = f"is nearly {shown(usual)}: spell them alike, or {declare(cells)}"
            cells.refuse(found == rare, problem)


def declare(cells: Cells) -> str:
    written = cells.name if cells.name.isidentifier() else f"`{shown(cells.name)[1:-1]}`"
    return f"write C({written}) if these are categories"
