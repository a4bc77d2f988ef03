"""From another program's variables to ours. Text is parsed, and never evaluated."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from conjugant.core import limits
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.io.draws.axes import axis_labels, chain_first, check_joined_order, in_our_order
from conjugant.io.draws.digits import rounding_of

type Recipe = str | Sequence[str] | Callable[[Mapping[str, Array]], Any]
type Names = Mapping[str, Recipe] | str | Sequence[str]
type Labels = Sequence[str] | Sequence[Sequence[Any]]

_TERM = re.compile(
    r"(?P<inverse>1\s*/\s*)?(?P<name>[^\[\]^*]+?)(?:\[(?P<index>[^\[\]]+)\])?"
    r"(?:\s*(?:\^|\*\*)\s*(?P<power>[-+]?\d*\.?\d+))?"
)
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^\[\]]*\])")
_MOST_LISTED = 20


def parse_names(names: Names | None) -> dict[str, Recipe]:
    if isinstance(names, Mapping):
        return dict(names)
    recipes: dict[str, Recipe] = {}
    for text in [names] if isinstance(names, str) else names or ():
        ours, _, theirs = (part.strip() for part in str(text).partition("="))
        if not ours or not theirs:
            raise InputError(f"Write a name as ours=theirs, such as w=beta, not as {text!r}.")
        if ours in recipes:
            raise InputError(
                f"{ours} is named twice; to join variables, write {ours}=first,second."
            )
        recipes[ours] = theirs
    return recipes


class Variables(Mapping[str, Array]):
    """Their variables, each read when it is first needed. Labelled ones are (chain, draw, ...).

    Args:
        rng: if given, moves each value at random within the step that it was rounded to.

    Attributes:
        rounded: in words, how each variable that has been read was rounded, if it was.
    """

    def __init__(self, source: Mapping[str, Any], rng: np.random.Generator | None = None) -> None:
        self._source, self._rng = source, rng
        self._read: dict[str, Any] = {}
        self.rounded: list[str] = []

    def __iter__(self) -> Iterator[str]:
        return iter(self._source)

    def __len__(self) -> int:
        return len(self._source)

    def __contains__(self, name: object) -> bool:
        return name in self._source

    def __getitem__(self, name: str) -> Array:
        return _numbers(self._variable(name), name)

    def take(
        self,
        ours: str,
        shape: tuple[int, ...],
        recipe: Recipe | None,
        labels: Labels,
        dims: Sequence[str],
    ) -> Array:
        """Our variable, (chain, draw, *shape)."""
        axes: Any = [labels] if len(labels) and isinstance(labels[0], str) else labels
        if recipe is None:
            # Formula interfaces such as Bambi keep each weight under its column's name.
            by_label = ours not in self and len(axes) == 1 and all(x in self for x in axes[0])
            recipe = axes[0] if by_label else ours
        if callable(recipe):
            parts = [recipe(self)]
        else:
            if isinstance(recipe, str):
                recipe = [recipe] if recipe in self else _COMMA_OUTSIDE_BRACKETS.split(recipe)
            parts = [self._term(str(term)) for term in recipe]
        if len(parts) == 1 and isinstance(parts[0], xr.DataArray):
            parts = [in_our_order(chain_first(parts[0], ours), ours, axes, dims)]
        elif len(shape) == 1 and axes:
            check_joined_order(parts, ours, axes[0])
        return _assemble(parts, ours, shape)

    def _variable(self, name: str) -> Any:
        if name not in self:
            held = [str(key) for key in self if not str(key).endswith("__")]
            listed = ", ".join(held[:_MOST_LISTED]) + (", ..." if held[_MOST_LISTED:] else "")
            raise InputError(
                f"The draws have no variable {name!r}; they hold {listed or 'nothing'} "
                "(map the names, as in w=beta or noise_precision=sigma^-2)."
            )
        if name not in self._read:
            self._read[name] = self._load(name)
        return self._read[name]

    def _load(self, name: str) -> Any:
        variable = self._source[name]
        if labelled := isinstance(variable, xr.DataArray):
            variable = chain_first(variable, name)
        values = _numbers(variable, name)
        if rounding := rounding_of(values):
            self.rounded.append(rounding[0])
            if self._rng:
                moved = values + rounding[1] * self._rng.uniform(-0.5, 0.5, values.shape)
                # A positive value that was rounded to zero stays positive.
                values = np.copysign(moved, values)
        return variable.copy(data=values) if labelled else values

    def _term(self, text: str) -> Any:
        """`name`, `name[label]`, `name^power` or `1/name^power`."""
        found = None if text in self else _TERM.fullmatch(text.strip())
        if found is None:
            return self._variable(text)
        variable = self._variable(found["name"].strip())
        if found["index"]:
            variable = _entry(variable, text, found["index"].split(","))
        power = float(found["power"] or 1) * (-1 if found["inverse"] else 1)
        if power == 1:
            return variable
        with np.errstate(all="ignore"):
            values = _numbers(variable, text) ** power
        return variable.copy(data=values) if isinstance(variable, xr.DataArray) else values


def _numbers(variable: Any, name: str) -> Array:
    """Values that are not finite stay, for the mixing check to report."""
    try:
        array = variable if isinstance(variable, xr.DataArray) else np.asanyarray(variable)
    except ValueError:
        raise InputError(f"The draws of {name} have chains of different lengths.") from None
    if array.dtype.kind not in "biuf" or (isinstance(array, np.ndarray) and np.ma.is_masked(array)):
        raise InputError(f"The draws of {name} must all be real numbers.")
    limits.DRAW_CELLS.enforce(array.size, f"Reading {name}")
    return np.asarray(array, dtype=np.float64)


def _entry(variable: Any, text: str, index: Sequence[str]) -> Any:
    """By label, so that Stan's entries count from 1 and ArviZ's from 0."""
    axes = axis_labels(variable) if isinstance(variable, xr.DataArray) else []
    try:
        places = [axis.index(label.strip()) for axis, label in zip(axes, index, strict=True)]
    except ValueError:
        known = "; ".join(", ".join(axis[:_MOST_LISTED]) for axis in axes) or "none"
        raise InputError(f"The draws have no entry {text}; its labels are {known}.") from None
    return variable[:, :, *places]


def _assemble(parts: Sequence[Any], name: str, shape: tuple[int, ...]) -> Array:
    """Join the parts, after finding whether they start (chain, draw) or only (draw,)."""
    arrays = [_numbers(part, name) for part in parts]
    labelled = any(isinstance(part, xr.DataArray) for part in parts)
    # A lone (draw, 1) would also pass for many chains of one draw.
    one_chain = len(arrays) == 1 and arrays[0].shape[1:] == shape
    for lead in (2,) if labelled else (1,) if one_chain else (2, 1):
        layouts = {array.shape[:lead] for array in arrays}
        if len(layouts) != 1 or min(array.ndim for array in arrays) < lead:
            continue
        layout = (1, *layouts.pop())[-2:]
        own = [array.shape[lead:] for array in arrays]
        if len(own) == 1 and [n for n in own[0] if n != 1] == [n for n in shape if n != 1]:
            return arrays[0].reshape(*layout, *shape)
        # Parts are stacked along our first axis: each is one slice of it, or several.
        slices = all(shape[1:] in (s, s[1:]) for s in own) or all(s == () for s in own)
        if shape and slices and sum(map(math.prod, own)) == math.prod(shape):
            flat = [a.reshape(*layout, math.prod(s)) for a, s in zip(arrays, own, strict=True)]
            return np.concatenate(flat, axis=-1).reshape(*layout, *shape)
    found = " and ".join(str(array.shape) for array in arrays) or "empty"
    wanted = ", ".join(["chain", "draw", *map(str, shape)])
    raise InputError(f"The draws of {name} must have shape ({wanted}), but are {found}.")
