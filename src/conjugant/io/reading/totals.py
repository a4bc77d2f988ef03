"""Refuse a row of totals or means, which would otherwise be fitted as one more observation."""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading.table import RawTable, shown

_SUMMARY = re.compile(
    r"(?i)\W*((grand )?total(s|e|t)?\b.*|.* total|totaal|sum|summe|gesamt|all|average|mean)\W*"
)
_SUBTOTAL = re.compile(r"(?i)\W*(sub-? ?total|zwischensumme)\b.*")


def refuse_summary_rows(table: RawTable, columns: Sequence[Array]) -> None:
    """Refuse a row that sums or averages the numeric `columns`, which have NaN for missing."""
    if len(table.labels) < 3:
        return
    for position, row in table.edges.items():
        if cause := _summary(table, row, position, columns):
            raise InputError(
                f"The table's {table.place(position)} ({cause}) sums up other rows: delete it."
            )


def _summary(table: RawTable, row: Sequence[str], position: int, columns: Sequence[Array]) -> str:
    """What shows this row to be a summary, if it is one."""
    if subtotal := next(filter(_SUBTOTAL.fullmatch, row), None):
        return shown(subtotal)
    label = next(filter(_SUMMARY.fullmatch, row), None)
    lacks_label = position > 2 and table.edges[0][0] and not row[0]
    if label is None and not lacks_label:
        return ""
    others = slice(position) if position else slice(1, None)
    pairs = [(c[position], c[others]) for c in columns if np.isfinite(c[position])]
    if label is None:
        exact = [_is_near(value, np.nansum(rest), 1e-6) for value, rest in pairs]
        return "it has no label" if len(exact) > 1 and all(exact) else ""
    if [*chain(*table.preview)].count(label) > 1:  # An ordinary label, such as a rating.
        return ""
    sums = [_is_near(value, np.nansum(rest), 0.01) for value, rest in pairs if len(rest) > 1]
    # Any year is within 1% of the mean year, so one column is no proof of a mean.
    means = [_is_near(v, np.nansum(r) / max(np.isfinite(r).sum(), 1), 0.01) for v, r in pairs]
    return shown(label) if any(sums) or 2 * sum(means) > len(means) else ""


def _is_near(value: float, summary: float, share: float) -> bool:
    return bool(abs(value - summary) < share * abs(summary))
