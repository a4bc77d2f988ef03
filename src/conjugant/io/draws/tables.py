"""Draws kept as a table, one row a draw, as an ArviZ-style Dataset."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.reading.cells import Cells
from conjugant.io.reading.columns import ColumnReader
from conjugant.io.reading.options import ReadOptions
from conjugant.io.reading.sources import open_table
from conjugant.io.reading.table import loose

_ENTRY = re.compile(r"(.+)\[([^,]+)\]")
_CHAIN = {"chain", ".chain", "chain__"}


def read_tables(sources: Sequence[Any]) -> Any:
    """Each file or frame is one chain, unless it has a `chain` column. `w[0]`, `w[1]` make `w`."""
    chains = [chain for source in sources for chain in _chains(source)]
    if len({tuple(chain) for chain in chains}) > 1:
        raise InputError("The tables have different columns, so they are not of one model.")
    if len(set(lengths := [len(next(iter(chain.values()))) for chain in chains])) > 1:
        raise InputError(f"The chains hold different numbers of draws ({str(lengths)[1:-1]}).")
    variables, vectors = {}, defaultdict[str, dict[str, Array]](dict)
    for name in chains[0]:
        values = np.array([chain[name] for chain in chains])
        if entry := _ENTRY.fullmatch(name):
            vectors[entry[1]][entry[2]] = values
        else:
            variables[name] = xr.DataArray(values, dims=("chain", "draw"))
    for name, entries in vectors.items():
        labels = sorted(entries, key=int) if all(map(str.isdigit, entries)) else list(entries)
        stacked, axis = np.stack([entries[label] for label in labels], axis=-1), f"{name} 0"
        variables[name] = xr.DataArray(stacked, {axis: labels}, ("chain", "draw", axis))
    return xr.Dataset(variables)


def _chains(source: Any) -> list[dict[str, Array]]:
    table = open_table(source, (), ReadOptions())
    reader = ColumnReader(ReadOptions(), None, declared=False, computed=True, literals=())
    read = {name: reader.read(Cells.of(table, name)) for name in (*table.variables, *table.index)}
    columns = {name: values for name, (kind, values) in read.items() if kind == "number"}
    columns |= {
        name: np.where(values.isna(), np.nan, values.codes)
        for name, (kind, values) in read.items()
        if kind == "category" and loose(name) in _CHAIN
    }
    labels = next((columns[name] for name in columns if loose(name) in _CHAIN), None)
    kept = {
        name: column for name, column in columns.items() if loose(name) not in {*_CHAIN, "draw"}
    }
    if not kept:
        raise InputError("The table of draws has no named column of values.")
    if labels is None:
        return [kept]
    if np.isnan(labels).any():
        raise InputError(f"The chain is missing in {table.place(int(np.isnan(labels).argmax()))}.")
    return [{name: kept[name][labels == label] for name in kept} for label in np.unique(labels)]
