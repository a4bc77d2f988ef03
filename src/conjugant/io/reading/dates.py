"""Dates and times, as days since 1970-01-01 UTC. A time without a zone is taken as UTC."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.arrays import Array
from conjugant.io.reading.cells import Cells, Style
from conjugant.io.reading.options import spelled

_PARTS = (
    r"^(?P<day>\w{1,9}[-/., ]+\w{1,9}(?:[-/., ]+\d{1,4})?),?"
    r"(?:[T ]+(?P<time>\d{1,2}:\d\d[-+:.\d ]*(?i:z|utc|am|pm)?))?$"
)
# Layouts with their separators made spaces, and the date_order that each answers to.
_LAYOUTS: dict[str, str | None] = {
    "%Y %m %d": None,
    "%Y %m": None,
    **dict.fromkeys(["%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%b %Y", "%B %Y"]),
    "%d %m %Y": "dmy",
    "%m %d %Y": "mdy",
    "%d %m %y": "dmy",
    "%d %b %y": "dmy",
    "%m %d %y": "mdy",
    "%y %m %d": "ymd",
}


def days(values: Any) -> Array:
    """Typed dates, times or durations as days, and NaN where they are missing."""
    moments = values.to_numpy(zero_copy_only=False)
    elapsed = moments - np.datetime64(0, "D") if moments.dtype.kind == "M" else moments
    result: Array = elapsed / np.timedelta64(1, "D")
    return result


def plain_dates(texts: Any) -> Array | None:
    """Parse dates quickly, if the whole column is in ISO 8601."""
    for zone in (None, "UTC"):
        with suppress(pa.ArrowInvalid):
            # The first cells fail at once, where the whole column would be slow to.
            texts[:10].cast(pa.timestamp("us", zone))
            return days(texts.cast(pa.timestamp("us", zone)))
    return None


def parse_dates(cells: Cells, order: str | None, style: Style) -> Array:
    """The days of each text, and NaN where it is not a date in the column's one layout."""
    texts, order = cells.array, order or style.date_order
    if not cells.match(r".*\d.*[-/., ].*|.*[-/., ].*\d.*").any():
        return np.full(len(texts), np.nan)
    if (iso := plain_dates(texts)) is not None:
        return iso
    parts = pc.extract_regex(texts, _PARTS)
    day_of_row, written = _distinct(pc.struct_field(parts, "day"))
    written = written.str.replace(r"[-/., ]+", " ", regex=True)
    sample = written.iloc[:: 1 + len(written) // 200]
    readings = {
        layout: _days(written, layout)
        for layout, needs in _LAYOUTS.items()
        if (order is None or needs in (None, order)) and np.isfinite(_days(sample, layout)).any()
    }
    if not readings:
        return np.full(len(texts), np.nan)
    counts = {layout: np.isfinite(values).sum() for layout, values in readings.items()}
    best, *rivals = (layout for layout in counts if counts[layout] == max(counts.values()))
    values = readings[best][day_of_row]
    doubtful = np.full(len(texts), "%y" in best and order is None)  # Which century?
    for rival in rivals:
        doubtful |= readings[rival][day_of_row] != values
    years = " (two-digit years are then 1969 to 2068)" if "%y" in best else ""
    cells.refuse(
        doubtful & np.isfinite(values),
        f"is an ambiguous date: set {spelled('date_order')} to dmy, mdy or ymd{years}",
    )
    style.date_order = order or (None if rivals else _LAYOUTS[best])
    time_of_row, times = _distinct(pc.struct_field(parts, "time"))
    result: Array = values + _days("1970-01-01 " + times, "mixed")[time_of_row]
    return result


def _distinct(texts: Any) -> tuple[Any, Any]:
    """Each text's position among the distinct ones, so that every one is parsed once."""
    positions, distinct = pd.factorize(texts.fill_null("").to_pandas())
    return positions, pd.Series(distinct, dtype="str")


def _days(texts: Any, layout: str) -> Array:
    return days(pa.array(pd.to_datetime(texts, format=layout, errors="coerce", utc=True)))
