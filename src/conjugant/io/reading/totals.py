"""Refuse a row of sums or means, which would otherwise be fitted as one more observation.

What a label says plays no part. Small whole numbers often add up by accident, so a row is refused
only if its agreement with the other rows is too unlikely to be chance.
"""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading.buffers import side_by_side
from conjugant.io.reading.options import spelled
from conjugant.io.reading.table import RawTable, shown

_CHANCE = 1e-4
"""How rarely an honest row may agree as well as one that is refused."""
_FEW = 12
"""Up to this many rows, a total may have too few digits to be that unlikely."""
_CHANCE_AMONG_FEW = 2e-2
"""Short tables often have a total, so this will do if several columns all add up; else a tenth."""
_REACH = 500
"""The longest run under a subtotal. In a longer table, only the ends and extremes are suspects."""
_MEAN = 0
"""In place of a divisor: divide by the number of rows."""


def refuse_summary_rows(
    table: RawTable, columns: Sequence[Array], unused: Callable[[], Sequence[Array]]
) -> None:
    """`columns` are the numeric ones in use, with NaN for missing. Sixteen are evidence enough.

    In a short table, the `unused` ones may settle a match that could still be chance.
    """
    count, columns = len(table.labels), columns[:16]
    if count < 3 or not columns:
        return

    def scan(column: Array) -> tuple[bool, Array, int]:
        gap = math.isnan(column[low := column.argmin()])
        whole = np.nan_to_num(column) if gap else column
        ends = whole.argmin() if gap else low, whole.argmax()
        return gap, whole, int(max(ends, key=lambda row: abs(whole[row])))

    gaps, filled, peaks = zip(*side_by_side(scan, columns, count), strict=True)
    rows, starts, stops, divisors, tries = suspects = _suspects(count, Counter(peaks))
    cuts, (first, last) = np.unique(suspects[1:3], return_inverse=True)

    def between(vectors: Sequence[Any]) -> Any:
        pieces = [np.add.reduceat(vector, cuts[:-1], dtype=float) for vector in vectors]
        running = np.cumulative_sum(pieces, axis=1, include_initial=True)
        return running[:, last] - running[:, first]

    values = np.array([column[rows] for column in filled])
    rest = between(filled) - values * ((starts <= rows) & (rows < stops))
    sizes = between([~np.isnan(c) for c in columns]) if any(gaps) else stops - starts
    hits = (abs(rest / np.where(divisors, divisors, sizes) - values) < 0.01 * abs(values)).sum(0)
    # A total may leave out a column of rates; a subtotal is one of many runs, so it needs more.
    share = np.select([divisors == _MEAN, stops - starts == 2, tries > 10], [1, 0.51, 0.5], 0)
    for k in np.flatnonzero(hits >= np.maximum(1, share * np.count_nonzero(values, axis=0))):
        others = np.r_[starts[k] : min(stops[k], rows[k]), max(starts[k], rows[k] + 1) : stops[k]]
        chance = partial(_chance, row=rows[k], others=others, divisor=divisors[k])
        label = table.cells(0)[rows[k]].as_py()
        named = isinstance(label, str | None) and not re.match(r"\W*\d", label or "")
        # Sums are usual at an end of a table whose rows have names, so less evidence will do.
        usual = named and tries[k] <= 5 and hits[k] == len(columns)
        refused = tries[k] * chance(columns) < _CHANCE * 10 ** (usual * min(len(columns), 2))
        if not refused and count <= _FEW and divisors[k] == 1 and len(others) == count - 1:
            # Two rows add up to a third far more often than three do to a fourth.
            allowed = _CHANCE_AMONG_FEW / (1 if count > 3 else 4) / count
            refused = hits[k] == len(columns) > 1 and chance(columns) < allowed
            refused |= min(chance(columns), chance([*columns, *unused()])) < allowed / 10
        if refused:
            name = f" ({shown(label) if label else 'it has no label'})" * named
            raise InputError(
                f"The table's {table.place(rows[k])}{name} sums up other rows: it holds the "
                f"{'sums' if divisors[k] else 'means'} of {table.place(*others)}. Delete it or, "
                f"if that is chance, set {spelled('keep_sums')}."
            )


def _suspects(count: int, peaks: Counter[int]) -> Any:
    """A column for each: its row, the range it may sum up, a divisor, and how many are like it."""
    ends = {0, *range(max(2, count - 5), count)}
    rows = np.array([*ends, *peaks]) if count > _REACH else np.arange(count)
    tries = np.where((rows == 0) | (rows == count - 1), 1, min(count, 10))
    # A grand total is half of the other rows, if they include subtotals.
    found: list[Any] = [
        (rows, 0, count, 1, tries),
        (rows, 0, count, 2, 10),
        (0, 1, count, _MEAN, 1),
    ]
    last = np.array(sorted(ends - {0}))
    found += [(last, 0, last, divisor, count - last) for divisor in (1, _MEAN)]
    for row, _ in peaks.most_common(3):
        up, down = (np.arange(2, min(room, _REACH) + 1) for room in (row, count - row - 1))
        found += [(row, row - up, row, 1, 10 * up), (row, row + 1, row + 1 + down, 1, 10 * down)]
    return np.hstack([np.reshape(np.broadcast_arrays(*each), (5, -1)) for each in found])


def _chance(columns: Sequence[Array], row: int, others: Any, divisor: int) -> float:
    """Roughly, how often an honest row would match in as many columns, and as closely."""
    used = [column for column in columns if abs(column[row]) > 0]
    chance, matched = 1.0, list[Array]()
    for column in used:
        parts = column[others]
        alone, near = _coincidence(column[row], parts[~np.isnan(parts)], divisor)
        if alone < 1:
            # A column that follows those before it is evidence only by how far it strays from them.
            sample = np.nan_to_num(parts[:_REACH] - (column[row] if divisor == _MEAN else 0))
            fits = (other * (sample @ other) / (other @ other) for other in matched)
            strays = min((math.dist(sample, fit) for fit in fits), default=math.inf)
            strays /= 1 if divisor else math.sqrt(len(sample))
            chance *= max(alone, near / (near + 2 * strays))
            matched.append(sample)
    return math.comb(len(used), len(matched)) * chance


def _coincidence(value: float, parts: Array, divisor: int) -> tuple[float, float]:
    """The chance that a value falls this near the parts' sum or mean, and how near that is."""
    error = abs(parts.sum() / (divisor or len(parts)) - value)
    if len(parts) < 2 or error > 0.01 * abs(value) or abs(value) in (sizes := np.sort(abs(parts))):
        return 1.0, error
    unit, steps = _unit([value, *parts[:12]]), np.diff(np.sort([value, *parts[:_REACH]]))
    rounding = unit * math.sqrt(len(parts) if divisor else 1) / 2 + (value % 1 == 0) / 2
    doubling = len(parts) > 2 and abs(2 * sizes[-1] - abs(value)) < 0.01 * abs(value)
    doubling &= bool(abs(2 * sizes[-2] - sizes[-1]) < 0.01 * sizes[-1])
    centre = math.isclose(parts.min() + parts.max(), 2 * value) and not steps.all()
    if error > rounding or doubling or centre or np.ptp(steps) < 0.01 * steps.max():
        return 1.0, error  # Designs such as 1, 2, 3 or 1, 1, 2, 4 add up by their nature.
    chance = (2 * error + unit) / (steps.sum() + unit)
    if divisor == _MEAN:  # A mean tends to have more digits than its parts.
        chance *= max(min(unit / _unit(parts[:12]), 1) ** len(parts), 1e-3)
    elif abs(value) > sizes[-1]:  # A sum stands out, though honest outliers do too.
        chance *= max((sizes[-1] / value) ** 2, 0.04) / min(len(parts) + 1, 10)
    return chance, 2 * error + unit


def _unit(values: Any) -> float:
    """The greatest step of which all values are multiples, down to a millionth of the largest."""
    largest = float(np.abs(values).max()) or 1.0
    ratios = (Fraction(value / largest).limit_denominator(10**6) for value in values)
    return largest / min(math.lcm(*(ratio.denominator for ratio in ratios)), 10**6)
