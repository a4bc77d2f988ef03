"""How missing values are written: as words, as marks among numbers, and as numeric codes."""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading.options import spelled
from conjugant.io.reading.table import RawTable, shown

WORDS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"}
MARKS = {".", "..", "?", "-", "--", "\u2013", "\u2014"}
"""Missing among numbers and dates. Among labels they are labels."""

_NINES = re.compile(r"-?(99+\d?|888+|777+)(\.\d+)?")


def without_codes(values: Array, missing: Iterable[str]) -> Array:
    for text in missing:
        with suppress(ValueError), np.errstate(over="ignore"):
            code = float(text.replace(",", "."))
            # Stata and Parquet may hold -99.9 in single precision.
            single = code if code % 1 == 0 else float(np.float32(code))
            values = np.where((values == code) | (values == single), np.nan, values)
    return values


def refuse_codes(table: RawTable, name: str, values: Array) -> None:
    """Refuse a repeated extreme that lies far from the rest; the more like a code, the less far."""
    for code in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if not (code.is_integer() or _NINES.fullmatch(f"{code:.15g}")) or code in (0, 1):
            continue
        if re.fullmatch(r"-?99+", f"{code:.15g}") and np.count_nonzero(values == code) == 1:
            refuse_codes(table, name, np.where(values == code, np.nan, values))
            return  # A lone -9999 may hide a repeated -999.
        # More rows can only bring the rest nearer, so the first ones clear most columns.
        if _is_far(code, values[:1000]) is False or np.count_nonzero(values == code) < 2:
            continue
        if _is_far(code, values):
            raise InputError(
                f"Column {shown(name)} has {code:g} in "
                f"{table.place(*np.flatnonzero(values == code))}, far from its other values. If it "
                f"stands for a missing value, give it as {spelled('missing')}; if not, give ''."
            )


def _is_far(code: float, values: Array) -> bool | None:
    """None if there are too few other values to tell."""
    nines = bool(_NINES.fullmatch(f"{code:.15g}"))
    # Other codes, such as -998 and 999 beside -999, are not among the rest.
    rest = values[abs(abs(values) - abs(code)) > 0.02 * abs(code)]
    if len(pd.unique(rest)) < (2 if nines else 3):
        return None
    gap, wrong_sign = abs(rest - code).min() / np.ptp(rest), code < 0 <= rest.min()
    return bool(gap > ((0 if wrong_sign else 1) if nines else (3 if wrong_sign else 1000)))
