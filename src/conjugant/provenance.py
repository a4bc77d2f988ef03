"""Seeds and versions: what it takes to replay a result."""

import platform
import secrets
from functools import cache
from importlib.metadata import version

import numpy as np

from conjugant import __version__
from conjugant.errors import InputError
from conjugant.records import Provenance


def settle_seed(seed: int | None) -> int:
    """The seed that was given, or a fresh one that can be recorded."""
    if seed is None:
        return secrets.randbits(32)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return int(seed)


def provenance(seed: int, command: str) -> Provenance:
    return Provenance(seed, command, dict(_versions()))


@cache
def _versions() -> dict[str, str]:
    libraries = ("pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy")
    found = {name: version(name) for name in libraries}
    return {"conjugant": __version__, "python": platform.python_version(), **found}
