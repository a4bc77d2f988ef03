"""Find the row that holds the column names, by the names that the formula asks for."""

import re
from collections.abc import Collection, Sequence

from conjugant.core.errors import InputError
from conjugant.io.reading.options import spelled
from conjugant.io.reading.table import loose

PREVIEW_ROWS = 200
"""How far down a header is looked for."""

_WORD, _NUMBER = re.compile(r"\W*[^\W\d]"), re.compile(r"\W*\d")


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str], given: int | None) -> int:
    if not any(cell.strip() for row in rows for cell in row):
        raise InputError("The file is empty.")
    if given is None:
        return _likeliest(rows, wanted)
    if given > len(rows) or not any(rows[given - 1]):
        raise InputError(f"Row {given} holds no column names: check {spelled('header_row')}.")
    return given - 1


def named_columns(row: Sequence[str], wanted: Collection[str]) -> Collection[int]:
    """A position for each wanted name that the row has."""
    return {name: j for j, name in enumerate(map(loose, row)) if name in wanted}.values()


def _likeliest(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int:
    """The first row that names most wanted columns, and then has most words.

    More words count only until numbers stand under those names. Otherwise a second table further
    down could be taken, and the first passed over as its title.
    """
    best, most_words, heads_numbers = 0, -1, False
    columns: Collection[int] = ()
    for position, row in enumerate(rows):
        heads_numbers |= any(_NUMBER.match(row[j]) for j in columns if j < len(row))
        if heads_numbers and len(columns) == len(wanted):
            break
        named = named_columns(row, wanted)
        if len(named) >= len(columns) + heads_numbers:
            words = sum(map(bool, map(_WORD.match, row)))
            if (len(named), words) > (len(columns), most_words):
                best, columns, most_words, heads_numbers = position, named, words, False
    return best
