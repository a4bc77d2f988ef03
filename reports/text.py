"""Numbers and users' text as people read them, on a page or in a terminal."""

import math
import unicodedata
from typing import Any

MISSING = "–"
_MOST_ENTRIES = 6
# Control characters, lone surrogates and line separators; then the marks that reorder text.
_HIDDEN_CATEGORIES = frozenset({"Cc", "Cs", "Zl", "Zp"})
_HIDDEN = frozenset(map(chr, (*range(0x202A, 0x202F), *range(0x2066, 0x206A), 0xFFFE, 0xFFFF)))


def printable(text: str) -> str:
    """One line, in which characters that would act instead of showing are spelt out."""
    if text.isprintable():
        return text
    return "".join(
        ascii(c)[1:-1] if c in _HIDDEN or unicodedata.category(c) in _HIDDEN_CATEGORIES else c
        for c in text
    )


def shorten(text: str, most: int) -> str:
    """Both ends of a long name, since names that are alike tend to differ at the end."""
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def figure(value: float | None, digits: int = 4) -> str:
    """`value` to so many significant digits, zeros at the end included."""
    if value is None or math.isnan(value):
        return MISSING
    if value == 0 or math.isinf(value):
        return f"{abs(value) if value == 0 else value:g}"
    mantissa, power = f"{value:.{digits - 1}e}".split("e")
    if -5 < int(power) < max(digits, 6):
        return f"{value:.{max(digits - 1 - int(power), 0)}f}"
    return f"{mantissa}e{int(power)}"


def measured(value: float | None, error: float | None) -> str:
    """`value` down to the second digit of `error`."""
    if not (value and error and math.isfinite(value) and math.isfinite(error)):
        return figure(value, 6)
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(abs(error))) + 2
    return figure(value, min(max(digits, 1), 17))


def whole(value: float | None) -> str:
    return MISSING if value is None else f"{value:,.0f}"


def percent(fraction: float | None) -> str:
    return MISSING if fraction is None else f"{figure(100 * fraction, 2)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def setting(value: Any) -> str:
    """A setting from `as_dict`, in a line: long vectors and matrices are cut short."""
    if isinstance(value, dict):
        inner = (f"{key}={setting(item)}" for key, item in value.items() if key != "name")
        return f"{value.get('name', '')}({', '.join(inner)})"
    if isinstance(value, list | tuple):
        if len(value) > 2 and all(item == value[0] for item in value):
            return f"{setting(value[0])} for each of {len(value):,}"
        rest = [f"… {len(value):,} in all"] if len(value) > _MOST_ENTRIES else []
        return f"[{', '.join([*map(setting, value[:_MOST_ENTRIES]), *rest])}]"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
