"""What all frozen settings share. A setting's name fixes its rule, wherever it is used."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, ClassVar

import numpy as np

from conjugant.core.arrays import EPS, Array, finite_array
from conjugant.core.errors import InputError

_POSITIVE, _NOT_NEGATIVE, _SEMIDEFINITE, _ANY = "positive", "zero or more", "semidefinite", "any"

_LARGEST_SHAPE = 1e9

# name: (most axes, rule)
_RULES = {
    "prior_mean": (2, _ANY),
    "prior_precision": (2, _SEMIDEFINITE),
    "noise_precision": (0, _POSITIVE),
    "shape": (0, _POSITIVE),
    "rate": (0, _POSITIVE),
    "hyper_shape": (0, _POSITIVE),
    "hyper_rate": (0, _POSITIVE),
    "g": (0, _POSITIVE),
    "hyper_g": (0, _POSITIVE),
    "prior_inclusion": (0, _POSITIVE),
    "dof": (0, _POSITIVE),
    "scale": (2, _SEMIDEFINITE),
    "prior_rate": (1, _NOT_NEGATIVE),
    "column_scale": (1, _NOT_NEGATIVE),
    "group_scale": (2, _ANY),
    "lengthscale": (1, _POSITIVE),
    "variance": (0, _POSITIVE),
    "correlation": (0, _ANY),
    "period": (1, _POSITIVE),
    "alpha": (0, _POSITIVE),
    "offset": (0, _NOT_NEGATIVE),
}
NUMERIC = frozenset(_RULES)
BY_NAME = ("prior_mean", "prior_precision", "prior_rate")
"""Settings that may be a dict from coefficients' names to values."""
_WITHOUT_TARGETS = frozenset(
    "prior_mean shape hyper_shape dof g hyper_g column_scale flat_intercept standardise "  # noqa: SIM905
    "basis".split()
)
"""Settings whose defaults do not by themselves fit a prior to the targets."""


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """Checked on creation; numbers become floats, and arrays read-only copies."""

    name: ClassVar[str]

    def __post_init__(self) -> None:
        for name, value in self._items():
            if value is not None and name in _RULES:
                check = _checked_names if isinstance(value, Mapping) else _checked
                object.__setattr__(self, name, check(name, value))

    @property
    def by_name(self) -> dict[str, dict[str, Any]]:
        """The settings that were given by coefficient name."""
        return {k: dict(v) for k, v in self._items() if k in BY_NAME and isinstance(v, dict)}

    def as_dict(self) -> dict[str, Any]:
        """The settings as plain JSON values."""
        return {name: _plain(value) for name, value in self._items()}

    @property
    def estimated(self) -> tuple[str, ...]:
        """The settings that were left out and that a fit chooses from the targets."""
        names: list[str] = []
        for name, value in self._items():
            if isinstance(value, Settings):
                names += value.estimated
            elif value is None and name not in _WITHOUT_TARGETS:
                names.append(name)
        return tuple(names)

    def _items(self) -> list[tuple[str, Any]]:
        kind: type = type(self)
        return [(name, getattr(self, name)) for name in _field_names(kind)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Settings) or type(other) is not type(self):
            return NotImplemented
        pairs = zip(self._items(), other._items(), strict=True)
        return all(np.array_equal(mine, theirs) for (_, mine), (_, theirs) in pairs)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        shown = (
            f"{name}={value.tolist() if isinstance(value, np.ndarray) else value!r}"
            for name, value in self._items()
            if value is not None
        )
        return f"{type(self).__name__}({', '.join(shown)})"


@cache
def _field_names(settings: Any) -> tuple[str, ...]:
    """Kept, since `fields` takes as long as a tenth of a small fit."""
    return tuple(field.name for field in fields(settings))


def as_vector(value: Any, size: int, name: str) -> Array:
    """A setting given as one number or one for each weight, as (size,)."""
    if isinstance(value, Mapping):
        raise InputError(f"{name} cannot be given by name here: give one number or {size}.")
    if np.shape(value) not in ((), (size,)):
        raise InputError(f"{name} must be one number or {size}, not of shape {np.shape(value)}.")
    return np.full(size, value, dtype=np.float64)


def as_matrix(value: Any, size: int, name: str) -> Array:
    """A setting given as a number, a diagonal or a matrix, as (size, size)."""
    if np.ndim(value) < 2:
        return np.diag(as_vector(value, size, name))
    if np.shape(value) != (size, size):
        raise InputError(f"{name} must be {size} by {size}, not of shape {np.shape(value)}.")
    return np.asarray(value, dtype=np.float64)


def _checked_names(name: str, values: Mapping[Any, Any]) -> dict[str, Any]:
    if name not in BY_NAME:
        raise InputError(f"{name} cannot be given by name; {', '.join(BY_NAME)} can.")
    checked = {}
    for key, value in values.items():
        if not isinstance(key, str):
            raise InputError(f"The keys of {name} must be coefficients' names, not {key!r}.")
        # With several targets, a coefficient has a mean for each.
        if finite_array(value, f"{name} of {key!r}").ndim > (name == "prior_mean"):
            raise InputError(f"{name} of {key!r} must be one number.")
        checked[key] = _plain(_checked(name, value))
    return checked


def _checked(name: str, value: Any) -> float | Array:
    most_axes, rule = _RULES[name]
    array = finite_array(value, name).copy()
    if array.ndim > most_axes:
        allowed = ("one number", "a number or a vector", "a number, a vector or a matrix")
        raise InputError(f"{name} must be {allowed[most_axes]}, not of shape {array.shape}.")
    if rule == _SEMIDEFINITE and array.ndim == 2:
        array = _semidefinite(name, array)
    elif rule != _ANY and (array <= 0 if rule == _POSITIVE else array < 0).any():
        wanted = _POSITIVE if rule == _POSITIVE else _NOT_NEGATIVE
        raise InputError(f"{name} must be {wanted}, not {array.min():g}.")
    if name in ("shape", "hyper_shape", "dof") and array > _LARGEST_SHAPE:
        raise InputError(
            f"{name} must be at most {_LARGEST_SHAPE:g}, or the evidence is lost to rounding: "
            "to fix a precision, use a variant in which it is known."
        )
    array.flags.writeable = False
    return array if array.ndim else float(array)


def _semidefinite(name: str, matrix: Array) -> Array:
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"{name} must be a square matrix, not of shape {matrix.shape}.")
    # Judge at unit diagonal, so that the weights' units do not matter.
    size = np.sqrt(np.abs(np.diag(matrix)))
    size[size == 0] = 1
    unit = matrix / np.outer(size, size)
    if np.abs(unit - unit.T).max() > np.sqrt(EPS):
        raise InputError(f"{name} must be a symmetric matrix.")
    if np.linalg.eigvalsh(unit)[0] < -16 * len(unit) * EPS:
        raise InputError(f"{name} must be positive semidefinite, but has a negative eigenvalue.")
    return (matrix + matrix.T) / 2


def _plain(value: Any) -> Any:
    if isinstance(value, Settings):
        return {"name": value.name, **value.as_dict()}
    if isinstance(value, np.ndarray):
        return value.tolist()
    return getattr(value, "__name__", repr(value)) if callable(value) else value


def settled[T](value: T | None) -> T:
    """A setting of `fit.variant`, where none is left out."""
    if value is None:
        raise InputError("A setting was left out: pass fit.variant, which has them all.")
    return value
