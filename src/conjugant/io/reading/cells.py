"""The cells of one column, which know where they came from and so can name a bad one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conjugant.core.errors import InputError
from conjugant.io.reading.table import RawTable, shown


@dataclass
class Style:
    """How a column's values are written, where its training rows settled that.

    `sign` is a currency or percent sign: "" if there is none, and None while any would do.
    """

    decimal: str | None = None
    date_order: str | None = None
    sign: str | None = None


@dataclass(frozen=True)
class Cells:
    """An Arrow array. If it holds distinct values only, `positions` gives each row's one."""

    array: Any
    name: str
    table: RawTable
    positions: Any = None

    @classmethod
    def of(cls, table: RawTable, name: str) -> Cells:
        array = table.cells(table.names.index(name))
        return cls(pa.chunked_array([array]) if isinstance(array, pa.Array) else array, name, table)

    @cached_property
    def present(self) -> Any:
        return self.array.is_valid().to_numpy()

    def match(self, pattern: str) -> Any:
        """Which texts match the whole pattern, as NumPy booleans."""
        return pc.match_substring_regex(self.array, f"^(?:{pattern})$").fill_null(False).to_numpy()

    def distinct(self) -> Cells:
        """Each value once, in order of appearance."""
        encoded = self.array.dictionary_encode(null_encoding="encode").combine_chunks()
        positions = encoded.indices.to_numpy()
        array = pa.chunked_array([encoded.dictionary])
        return replace(self, array=array, positions=positions)

    def refuse(self, where: Any, problem: str) -> None:
        """Raise, if `where` is true anywhere, with the first such cell and its row."""
        if not where.any():
            return
        first = int(np.argmax(where))
        row = first if self.positions is None else int(np.argmax(self.positions == first))
        raise InputError(
            f"Column {shown(self.name)} has {shown(self.array[first].as_py())} in "
            f"{self.table.place(row)}, which {problem}."
        )
