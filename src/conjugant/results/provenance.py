"""Seeds and versions: what it takes to replay a result."""

import platform
import secrets
from dataclasses import fields
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from conjugant import __version__
from conjugant.core.errors import InputError
from conjugant.core.records import Provenance
from conjugant.core.validation import Settings
from conjugant.kernels import EVERY_KIND

_MOST_SPELLED = 100


def settle_seed(seed: int | None) -> int:
    """The seed that was given, or a fresh one that can be recorded."""
    if seed is None:
        return secrets.randbits(32)
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**63:
        raise InputError(f"seed must be a whole number from 0 to 2**63 - 1, not {seed!r}.")
    return int(seed)


def provenance(seed: int, command: str) -> Provenance:
    return Provenance(seed, command, dict(_versions()))


def call(function: str, *arguments: str, **options: Any) -> str:
    """A call as it would be typed. An option with no short spelling stands as its own name."""
    keywords = [
        f"{name}={_spelling(value) or name}" for name, value in options.items() if value is not None
    ]
    return f"cj.{function}({', '.join([*arguments, *keywords])})"


def spelled(settings: Settings) -> str:
    """The call that makes a variant or a kernel."""
    home = "kernels." if type(settings) in EVERY_KIND else ""
    given = {field.name: getattr(settings, field.name) for field in fields(settings)}
    text = call(home + type(settings).__name__, **given)
    return text if type(settings).__module__.startswith("conjugant.") else text.removeprefix("cj.")


def _spelling(value: Any) -> str | None:
    if isinstance(value, Settings):
        return spelled(value)
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.tolist()) if value.size <= _MOST_SPELLED else None
    return repr(value) if isinstance(value, int | float) or _is_words(value) else None


def _is_words(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_words, value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_words, value))
    return isinstance(value, str | float)


@cache
def _versions() -> dict[str, str]:
    libraries = ("pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy")
    found = {name: version(name) for name in libraries}
    return {"conjugant": __version__, "python": platform.python_version(), **found}
