"""Draws kept as a table, one row a draw, as an ArviZ-style Dataset."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading.cells import Cells
from conjugant.io.reading.columns import ColumnReader
from conjugant.io.reading.options import ReadOptions
from conjugant.io.reading.sources import open_table
from conjugant.io.reading.table import RawTable, loose

_ENTRY = re.compile(r"(.+?)\[(.+)\]")
_STAN_ENTRY = re.compile(r"(\w+)\.(\d+(?:\.\d+)*)\.?")
"""CmdStan writes M.1.2, and R's read.csv makes M.1.2. of M[1,2]."""
_CHAIN = ("chain", ".chain", "chain__", "walker")
_COUNTER = ("draw", ".iteration", "iter__", "iteration", ".draw", "draw__")
_DIAGNOSTICS = ("energy__", "hamiltonian_energy_error", "max_hamiltonian_energy_error")


def read_tables(sources: Sequence[Any]) -> Any:
    """Each file or frame is one chain, unless it has a `chain` column. `w[0]`, `w[1]` make `w`."""
    chains = [chain for source in sources for chain in _chains(source)]
    if len({frozenset(chain) for chain in chains}) > 1:
        raise InputError("The tables have different columns, so they are not of one model.")
    if len(set(lengths := [len(next(iter(chain.values()))) for chain in chains])) > 1:
        raise InputError(f"The chains hold different numbers of draws ({str(lengths)[1:-1]}).")
    variables, arrays = {}, defaultdict[str, dict[str, Array]](dict)
    for name in chains[0]:
        values = np.array([chain[name] for chain in chains])
        if entry := _ENTRY.fullmatch(name):
            arrays[entry[1]][entry[2]] = values
        elif "lp__" in chains[0] and (entry := _STAN_ENTRY.fullmatch(name)):
            arrays[entry[1]][entry[2].replace(".", ",")] = values
        else:
            variables[name] = xr.DataArray(values, dims=("chain", "draw"))
    return xr.Dataset(variables | {name: _array(name, each) for name, each in arrays.items()})


def _array(name: str, entries: dict[str, Array]) -> Any:
    """Entries such as `1,2` make a matrix if they fill one, and otherwise each is one label."""
    cells = {tuple(map(str.strip, index.split(","))): values for index, values in entries.items()}
    axes = [list(dict.fromkeys(labels)) for labels in zip(*cells, strict=False)]
    if {len(index) for index in cells} != {len(axes)} or math.prod(map(len, axes)) != len(cells):
        cells, axes = {(index,): values for index, values in entries.items()}, [list(entries)]
    axes = [sorted(axis, key=int) if all(map(str.isdecimal, axis)) else axis for axis in axes]
    stacked = np.stack([cells[index] for index in product(*axes)], axis=-1)
    coords = {f"{name} {j}": axis for j, axis in enumerate(axes)}
    shaped = stacked.reshape(*stacked.shape[:2], *map(len, axes))
    return xr.DataArray(shaped, coords, ("chain", "draw", *coords))


def _chains(source: Any) -> list[dict[str, Array]]:
    table = open_table(source, (), ReadOptions())
    reader = ColumnReader(ReadOptions(), None, declared=False, computed=True, literals=())
    columns: dict[str, Array] = {}
    for name in (*table.variables, *table.index):
        try:
            kind, values = reader.read(Cells.of(table, name))
        except InputError:
            # A sampler's own figures may well be infinite, as the energy is at a divergence.
            if name in _DIAGNOSTICS:
                continue
            raise
        if kind == "number":
            columns[name] = values
        elif kind == "category" and loose(name) in _CHAIN:
            columns[name] = np.where(values.isna(), np.nan, values.codes)

    def counting(names: Sequence[str]) -> list[Array]:
        found = [name for name in columns if loose(name) in names]
        return [columns.pop(name) for name in found if not (columns[name] % 1 > 0).any()]

    labels, counters = [*counting(_CHAIN), np.zeros(len(table.labels))][0], counting(_COUNTER)
    if not columns:
        raise InputError("The table of draws has no named column of values.")
    if np.isnan(labels).any():
        raise InputError(f"The chain is missing in {table.place(int(np.isnan(labels).argmax()))}.")
    chains = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    if counters:
        chains = [part for rows in chains for part in _in_order(rows, counters[0], table)]
    return [{name: column[rows] for name, column in columns.items()} for rows in chains]


def _in_order(rows: Any, counter: Array, table: RawTable) -> list[Any]:
    """The rows by their draw's number, as several chains if the numbers start over."""
    numbers, times = np.unique(counter[rows], return_counts=True)
    if times.max() == 1:
        return [rows[counter[rows].argsort()]]
    if np.array_equal(counter[rows], np.tile(numbers, times[0])):
        return np.split(rows, times[0])
    repeated = rows[counter[rows] == numbers[times.argmax()]]
    if not len(repeated):
        raise InputError(f"The draw is missing in {table.place(int(np.isnan(counter).argmax()))}.")
    raise InputError(
        f"One draw fills {table.place(*repeated)}: give each draw one row, with a column for each "
        "entry, as in w[0] and w[1], and one for the chain."
    )
