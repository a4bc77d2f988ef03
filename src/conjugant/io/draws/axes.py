"""Labelled draws, with their axes and their labels put in the model's order."""

import datetime
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from conjugant.core.errors import InputError

_UNNAMED = re.compile(r".+_dim_\d+")
"""What ArviZ calls an axis that it was given no name for."""


def chain_first(variable: Any, name: str) -> Any:
    """The variable as (chain, draw, ...)."""
    if "sample" in variable.dims and "draw" not in variable.dims:
        variable = _unstacked(variable.transpose("sample", ...))
    if "draw" not in variable.dims:
        raise InputError(f"{name} has no draw dimension; its dimensions are {variable.dims}.")
    variable = variable if "chain" in variable.dims else variable.expand_dims("chain")
    return variable.transpose("chain", "draw", ...)


def _unstacked(variable: Any) -> Any:
    """From `arviz.extract`, whose shuffling would hide the autocorrelation.

    A subset with more draws from some chains than others becomes one chain.
    """
    levels = [variable[level].values for level in ("draw", "chain") if level in variable.coords]
    levels = [level for level in levels if level.ndim]
    values = variable.values[np.lexsort(levels)] if levels else variable.values
    lengths = np.unique(levels[1], return_counts=True)[1] if len(levels) == 2 else [len(values)]
    chains = len(lengths) if len(set(lengths)) == 1 else 1
    own = variable.dims[1:]
    coords = {dim: variable[dim] for dim in own if dim in variable.coords}
    shaped = values.reshape(chains, len(values) // chains, *values.shape[1:])
    return xr.DataArray(shaped, coords, ("chain", "draw", *own))


def axis_labels(variable: Any) -> list[list[str]]:
    return [list(map(_text, variable[dim].values)) for dim in variable.dims[2:]]


def _text(label: Any) -> str:
    """One spelling for a label, whichever type a library has kept it in."""
    if isinstance(label, np.datetime64 | datetime.date):
        return str(pd.Timestamp(label)).removesuffix(" 00:00:00")
    return str(label).removesuffix(".0") if isinstance(label, float) else str(label)


def in_our_order(
    variable: Any, name: str, axes: Sequence[Sequence[Any]], dims: Sequence[str]
) -> Any:
    """`axes` holds our labels along each axis, and `dims` our names for the axes, if any."""
    ours = [list(map(_text, axis)) for axis in axes]
    theirs = dict(zip(variable.dims[2:], axis_labels(variable), strict=True))
    order = _matched(theirs, ours, dims) if len(theirs) == len(ours) else list(theirs)
    variable = variable.transpose("chain", "draw", *order)
    for dim, wanted in zip(order, ours, strict=False):
        found = theirs[dim]
        if found == wanted or dim not in variable.coords:
            continue
        places = {label: place for place, label in enumerate(found)}
        if sorted(found) != sorted(wanted) or len(places) < len(found):
            _refuse_misplaced(name, found, wanted)
        elif dim in dims or not _counts(found):
            variable = variable.isel({dim: [places[label] for label in wanted]})
        elif not (_UNNAMED.fullmatch(str(dim)) or variable.attrs.get("positions")):
            raise InputError(
                f"The draws of {name} are numbered from {found[0]}, and the model has those "
                f"numbers as labels in another order: list their entries in our order, as in "
                f"{name}={name}[{wanted[0]}],{name}[{wanted[1]}]."
            )
    return variable


def _matched(theirs: dict[str, list[str]], ours: list[list[str]], dims: Sequence[str]) -> list[str]:
    """Their axis for each of ours: by its name, or else by its labels, or else by its place."""
    matches = {j: dim for j, dim in enumerate(dims) if dim in theirs and dims.count(dim) == 1}
    for j, wanted in enumerate(ours):
        free = [dim for dim in theirs if dim not in matches.values()]
        alike = [dim for dim in free if set(theirs[dim]) == set(wanted)]
        if j not in matches and alike:
            matches[j] = alike[0]
    rest = iter([dim for dim in theirs if dim not in matches.values()])
    return [matches[j] if j in matches else next(rest) for j in range(len(ours))]


def _counts(labels: list[str]) -> bool:
    """Whether these may be no labels but positions, counted from 0 or 1."""
    return any(labels == [str(first + j) for j in range(len(labels))] for first in (0, 1))


def check_joined_order(parts: Sequence[Any], name: str, wanted: Sequence[Any]) -> None:
    if all(isinstance(part, xr.DataArray) and part.ndim <= 3 for part in parts):
        found = [label for part in parts for label in (axis_labels(part) or [[""]])[0]]
        _refuse_misplaced(name, found, list(map(_text, wanted)))


def _refuse_misplaced(name: str, found: Sequence[str], wanted: Sequence[str]) -> None:
    """Bare numbers are positions, counted from 0 or 1, and say nothing about order."""
    places = {label.casefold(): place for place, label in enumerate(wanted)}
    for place, (label, ours) in enumerate(zip(found, wanted, strict=False)):
        elsewhere = label != ours and places.get(label.casefold(), place) != place
        if elsewhere and not label.isdigit() and len(found) == len(wanted):
            raise InputError(
                f"The draws of {name} have {label!r} where {ours!r} belongs: "
                "list their entries in our order, as in w=beta[b],beta[a]."
            )
