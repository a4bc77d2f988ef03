"""CmdStan's CSV output, one file a chain, as an ArviZ-style Dataset."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import stanio
import xarray as xr

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError

_MARK = re.compile(rb"^# ?(stan_version_major|model) ?=|^#.*\n(lp|log_p)__,", re.MULTILINE)
_BARE_HEADER = re.compile(
    rb"(lp|log_p)__(,(?!\.?(chain|draw|iter|walker))[\w.]+)*\n", re.IGNORECASE
)
_SETTING = re.compile(r"#\s*(\w+)\s*=\s*(\S+)")


def is_stan_csv(path: Path) -> bool:
    """By its opening comments or, if they were stripped, by a header just like CmdStan's.

    Other programs' tables have an `lp__` too, beside a column for the chain.
    """
    with path.open("rb") as file:
        opening = file.read(1 << 16)
    return bool(_MARK.search(opening) or _BARE_HEADER.match(opening))


def read_stan_csv(paths: Sequence[Path]) -> Any:
    """The draws after warm-up. Axes are labelled from 1, as in Stan; `attrs` holds the method."""
    limits.FILE_BYTES.enforce(sum(path.stat().st_size for path in paths), "Reading these files")
    headers, methods, tables = zip(*map(_read_chain, paths), strict=True)
    if len(set(headers)) > 1:
        raise InputError("The CmdStan files have different columns, so they are not of one model.")
    if len({len(table) for table in tables}) > 1:
        counts = ", ".join(str(len(table)) for table in tables)
        raise InputError(f"The CmdStan files hold different numbers of draws ({counts}).")
    table, variables = np.stack(tables), {}
    for name, variable in stanio.parse_header(headers[0]).items():
        if variable.type.name == "SCALAR":
            axes = {f"{name} {j}": np.arange(n) + 1 for j, n in enumerate(variable.dimensions)}
            values = variable.extract_reshape(table)
            variables[name] = xr.DataArray(
                values, axes, ("chain", "draw", *axes), attrs={"positions": True}
            )
    return xr.Dataset(variables, attrs={"inference_library": "Stan", "method": methods[0]})


def _read_chain(path: Path) -> tuple[str, str, Array]:
    settings: dict[str, str] = {}
    rows: list[str] = []
    adapted = None
    with path.open(encoding="utf-8") as file:
        for line in file:
            if line.startswith("# Adaptation terminated"):
                adapted = len(rows) - 1
            elif found := _SETTING.match(line):
                settings.setdefault(found[1], found[2])
            elif line.strip() and not line.startswith("#"):
                rows.append(line)
    header = rows.pop(0).strip() if rows else ""
    if "lp__" not in header.split(",") and "log_p__" not in header.split(","):
        raise InputError(f"{path} is not CmdStan output: it has no lp__ column.")
    method = settings.get("method", "sample")
    if method == "optimize":
        raise InputError(f"{path} holds an optimum, not draws.")
    rows = rows[_leading_rows(settings, method) if adapted is None else adapted :]
    if not rows:
        raise InputError(f"{path} holds no draws after warm-up.")
    if any(row.count(",") != header.count(",") for row in rows) or not rows[-1].endswith("\n"):
        raise InputError(f"{path} has an incomplete row: it may have been cut short.")
    return header, method, np.loadtxt(rows, delimiter=",", ndmin=2)


def _leading_rows(settings: dict[str, str], method: str) -> int:
    """Rows that are no draws, where no comment marks their end."""
    if method == "variational":
        return 1  # the approximation's mean
    if settings.get("save_warmup") in ("1", "true") and settings.get("algorithm") != "fixed_param":
        warmup = settings.get("num_warmup") or settings.get("warmup", "0")
        return math.ceil(int(warmup) / max(int(settings.get("thin", "1")), 1))
    return 0
