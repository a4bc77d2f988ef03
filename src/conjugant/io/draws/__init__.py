"""Draws made by another program, under our names."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from os import PathLike
from pathlib import Path
from typing import Any, get_args

import numpy as np
import xarray as xr

from conjugant.core.arrays import Array
from conjugant.core.draws import Draws, Kind, Rounded
from conjugant.core.errors import InputError, cause_of
from conjugant.io.draws.layout import as_chains
from conjugant.io.draws.names import Labels, Names, Variables, parse_names
from conjugant.io.draws.stan_csv import is_stan_csv, read_stan_csv
from conjugant.io.draws.tables import read_tables

_TABLES = {".csv", ".tsv", ".txt", ".parquet", ".xlsx"}
_INDEPENDENT = {"variational", "laplace", "advi", "fullrank-advi"}
_DIVERGING = ("diverging", "divergent__", "numerical_error")
"""As ArviZ, Stan and Turing name the flag."""
_LOG_WEIGHTS = (".log_weight", "log_weight", "log_weights")


def load_draws(
    against: Any,
    shapes: Mapping[str, Sequence[int]],
    names: Names | None = None,
    kind: Kind | None = None,
    labels: Mapping[str, Labels] | None = None,
    dims: Mapping[str, Sequence[str]] | None = None,
    discrete: Collection[str] = (),
) -> Draws:
    """The variables in `shapes`, each (chain, draw, *shape), from anyone's output.

    Args:
        against: a DataTree or Dataset, a netCDF file, CmdStan CSV files, tables with a row for each
            draw, or a mapping of arrays that are (chain, draw, ...), (draw, ...) or emcee's.
        names: for each of our names, theirs, a list of theirs to join, or a function of their
            variables; or text such as "w=alpha,beta" and "noise_precision=sigma^-2".
        kind: what the first axis holds, if the output does not say. Markov chains are assumed.
        labels: for a variable, the labels along its first axis, or a list of them for each axis.
            Draws that carry the same labels in another order are put in this one.
        dims: for a variable, the names of its axes, by which theirs are put in order too.
        discrete: the variables whose whole values are not the result of rounding.
    """
    if kind is not None and kind not in (kinds := get_args(Kind.__value__)):
        raise InputError(f"kind must be one of {', '.join(kinds)}, not {kind!r}.")
    recipes = parse_names(names)
    if unknown := [name for name in recipes if name not in shapes]:
        raise InputError(f"names maps {unknown[0]!r}, but the variables are {', '.join(shapes)}.")
    with ExitStack() as files:
        posterior, stats = _groups(_open(against, files))
        _refuse_weights({**posterior, **stats}, shapes)

        def read(theirs: Variables, wanted: Collection[str]) -> dict[str, Array]:
            return {
                name: theirs.take(
                    name,
                    tuple(shapes[name]),
                    recipes.get(name),
                    (labels or {}).get(name, ()),
                    (dims or {}).get(name, ()),
                )
                for name in wanted
            }

        values = read(theirs := Variables(posterior), shapes)
        _check_shapes(values)
        continuous, moved = [name for name in shapes if name not in discrete], {}
        if theirs.rounded:
            theirs = Variables(posterior, np.random.default_rng(0))
            with np.errstate(all="ignore"):
                moved = read(theirs, continuous)
        flags = _diverging({**posterior, **stats}, next(iter(values.values())).shape[:2])
    attributes = getattr(posterior, "attrs", {})
    sampler = str(attributes.get("inference_library", "your draws"))
    if sampler == "smc" or "log_marginal_likelihood" in stats:
        kind = kind or "particles"
    elif str(attributes.get("method", sampler)) in _INDEPENDENT:
        kind = kind or "independent"
    if kind in (None, "chains"):
        labelled = any(isinstance(variable, xr.DataArray) for variable in posterior.values())
        arrange = as_chains(values, labelled=labelled)
        values, moved, flags = (
            {name: arrange(array) for name, array in group.items()}
            for group in (values, moved, flags)
        )
    _refuse_copies(values)
    rounding = (
        Rounded(Counter(theirs.rounded).most_common(1)[0][0], moved) if theirs.rounded else None
    )
    return Draws(values, sampler, kind or "chains", stats=flags, rounding=rounding)


def _open(against: Any, files: ExitStack) -> Any:
    given = [against] if isinstance(against, str | PathLike) else against
    if not isinstance(given, list | tuple) or not all(isinstance(p, str | PathLike) for p in given):
        return read_tables([against]) if hasattr(against, "columns") else against
    paths = [Path(path) for path in given]
    if missing := [path for path in paths if not path.is_file()]:
        raise InputError(f"There is no file {missing[0]}.")
    tabled = {path.suffix.lower() for path in paths} <= _TABLES
    if not tabled and len(paths) != 1:
        raise InputError("Give one netCDF file, or CSV files with one chain in each.")
    stan = tabled and any(map(is_stan_csv, paths))
    if tabled and not stan:
        return read_tables(paths)
    try:
        if stan:
            return read_stan_csv(paths)
        return files.enter_context(xr.open_datatree(paths[0], engine="h5netcdf"))
    except InputError:
        raise
    except (OSError, ValueError) as error:
        form, cause = "CmdStan CSV" if stan else "netCDF-4", cause_of(error)
        where = ", ".join(map(str, paths))
        raise InputError(f"{where} cannot be read as {form} ({cause}).") from error


def _groups(source: Any) -> tuple[Any, Any]:
    """The posterior and the sampler's statistics, each a mapping of arrays."""
    if isinstance(source, xr.DataTree):
        if "posterior" not in source.children and not source.data_vars:
            groups = ", ".join(source.children) or "nothing"
            raise InputError(f"The draws have no posterior group; they hold {groups}.")
        stats = source.children.get("sample_stats", xr.DataTree())
        return source.children.get("posterior", source).to_dataset(), stats.to_dataset()
    if isinstance(source, xr.DataArray) and source.name is not None:
        return source.to_dataset(), {}
    if not isinstance(source, Mapping):
        raise InputError(
            "Draws must be a DataTree, a Dataset, a data frame, netCDF or CSV files or a mapping "
            f"of arrays, not a {type(source).__name__}."
        )
    return source, {}


def _diverging(variables: Mapping[str, Any], shape: tuple[int, ...]) -> dict[str, Any]:
    if not (found := [name for name in _DIVERGING if name in variables]):
        return {}
    flags = Variables(variables)[found[0]] != 0
    if flags.size != math.prod(shape):
        raise InputError(f"The {flags.size} divergence flags do not match the draws.")
    return {"diverging": flags.reshape(shape)}


def _refuse_weights(variables: Mapping[str, Any], ours: Collection[str]) -> None:
    for name in _LOG_WEIGHTS:
        if name in variables and name not in ours and np.ptp(Variables(variables)[name]) != 0:
            raise InputError(
                f"The draws are weighted by {name}, and only draws of equal weight can be judged: "
                "resample them by their weights first, or drop that variable if it is no weight."
            )


def _check_shapes(values: Mapping[str, Array]) -> None:
    layouts = {name: value.shape[:2] for name, value in values.items()}
    if len(set(layouts.values())) > 1:
        found = ", ".join(f"{name} has {c} x {d}" for name, (c, d) in layouts.items())
        raise InputError(f"The variables differ in chains and draws: {found}.")
    if 0 in next(iter(layouts.values())):
        raise InputError("There are no draws.")


def _refuse_copies(values: Mapping[str, Array]) -> None:
    chains, length = next(iter(values.values())).shape[:2]
    # A copied chain understates the Monte Carlo error. Stuck chains are left to the mixing check.
    joined = np.hstack([value[:, -1000:].reshape(chains, -1) for value in values.values()])
    moves = np.any([(v[:, 1:] != v[:, :1]).reshape(chains, -1).any(1) for v in values.values()], 0)
    moves &= np.isfinite(joined).all(axis=1)
    if length >= 100 and len({chain.tobytes() for chain in joined[moves]}) < moves.sum():
        raise InputError("Two chains are identical: give each once, and each a seed of its own.")
