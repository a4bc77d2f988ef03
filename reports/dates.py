"""Calendar ticks for an axis that is in days since 1970."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
from matplotlib import dates

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_EARLIEST, _LATEST = -350_000, 1_000_000
"""About the years 1000 and 4700, which keeps every tick inside Python's calendar."""
_SHORTEST = 5 / 86_400
_EDGE = 0.06
"""A label in this last part of the axis would run off the figure."""
_UNITS = ("Y", "M", "D", "m", "s")


def date_axis(name: str, window: Sequence[float], most: int) -> tuple[str, dict[float, str] | None]:
    """The axis's label, and up to `most` ticks; None where plain numbers must do."""
    low, high = window
    if low < _EARLIEST or high > _LATEST or high - low < _SHORTEST:
        return f"{name} (days since 1970)", None
    locator = dates.AutoDateLocator(UTC, minticks=3, maxticks=12, interval_multiples=False)
    places = locator.tick_values(_EPOCH + timedelta(low), _EPOCH + timedelta(high))
    # Matplotlib's own epoch is a setting.
    every = np.subtract(places, dates.date2num(_EPOCH))
    days = every[(low <= every) & (every <= high - _EDGE * (high - low))].tolist()
    days = days[:: math.ceil(len(days) / most)]
    moments = np.round(np.multiply(days, 86_400)).astype("datetime64[s]")
    unit = next(u for u in _UNITS if (moments.astype(f"datetime64[{u}]") == moments).all())
    texts = [str(moment) for moment in moments.astype(f"datetime64[{unit}]")]
    if unit in ("m", "s"):  # A date and a time together would crowd the axis.
        shared = 10 if texts[0][:10] == texts[-1][:10] else 4  # The day, or else the first year.
        name = f"{name} ({texts[0][:shared]})"
        texts = [text[shared + 1 :].replace("T", " ") for text in texts]
    return name, dict(zip(days, texts, strict=True))
