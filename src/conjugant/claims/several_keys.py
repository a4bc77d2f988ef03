"""Entry keys beside other keys, restated as a claim whose keys are all variables.

Keys that cover a variable become one list of distributions. Others become variables of a view.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from inspect import Parameter, Signature
from itertools import combinations
from typing import Any

import numpy as np

from conjugant.core.base import Model
from conjugant.core.errors import FAILURES, InputError
from conjugant.densities.factors import Factor, listed
from conjugant.densities.keys import EntryKey, Index, entry_label, members
from conjugant.densities.parsing import arguments, by_name, require_free
from conjugant.integration.split import Split, splits

_SWEEP = "give the steps of a Gibbs sampler to claims.Sweep"

type Names = tuple[str, ...]
type Keys = dict[str, dict[str, EntryKey]]
"""By variable, the keys that name its entries, as written and as read."""


def as_lists(claim: Any, model: Model, *, always: bool = False) -> Any:
    """The claim with a list for each variable whose entries it gives independently, one by one.

    With `always`, a variable whose entry keys are no such list is an error.
    """
    for name, keys in _entry_keys(claim, model).items():
        if obstacle := _obstacle(claim, model, name, keys):
            if always or any(key.letters(model) for key in keys.values()):
                raise InputError(obstacle)
            continue
        rows, first = _rows(claim, model, name, keys), next(iter(keys))
        kept = ((k, source) for k, source in claim.items() if k == first or k not in keys)
        claim = dict((name, rows) if k == first else (k, source) for k, source in kept)
    return claim


def as_variables(claim: Any, model: Model) -> tuple[Any, Model]:
    """The claim and the model, with each entry that a key names as a variable."""
    labels: dict[Any, str] = {}
    for name, keys in _entry_keys(claim, model).items():
        model = view = Split(model, name, list(_sources(keys, model)))
        labels |= zip(keys, view.labels, strict=True)
    if not labels:
        return claim, model
    blocks = {tuple(labels.get(k, k) for k in members(key)): s for key, s in claim.items()}

    def needed(block: Names) -> list[Names]:
        taken = set(arguments(blocks[block]))
        taken |= {n for view in splits(model) if view.whole_name in taken for n in view.labels}
        return [other for other in blocks if other != block and taken & set(other)]

    needs = {block: needed(block) for block in blocks}
    for first, second in combinations(blocks, 2):
        # Each may take a whole variable, although the first reads none of the second's entries.
        mutual = second in needs[first] and first in needs[second]
        entries = set(second) <= set(labels.values())
        if mutual and entries and _ignores(first, blocks[first], second, model):
            needs[first].remove(second)
    try:
        order = list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        loop = " needs ".join(map(listed, reversed(error.args[1])))
        raise InputError(
            f"The claim is circular: {loop}. Its keys make one joint distribution; {_SWEEP}."
        ) from None
    return {block: _given_wholes(blocks[block], model) for block in order}, model


def _ignores(block: Names, source: Any, entries: Names, model: Model) -> bool:
    """Whether the distribution that `source` gives stays the same when these entries move."""
    rng, function = np.random.default_rng(0), model.adopt(_given_wholes(source, model))
    call = by_name(function, model, f"The claim for {listed(block)}", model.names)[0]
    factor = replace(Factor.over(model, block), source=call, parents=tuple(model.names))
    free = np.where(model.whole, model.unconstrain(model.start), rng.normal(size=(2, 1)))
    point, other = (model.constrain(each)[0] for each in free)
    for name in model.discrete:
        other[name] = (other[name] + 1) % model.label_counts.get(name, np.inf)
    with suppress(*FAILURES):
        value = factor.distribution(point).draw(1, rng)[0]
        moved = factor.distribution(point | {name: other[name] for name in entries})
        return moved.log_density(value) == factor.distribution(point).log_density(value)
    return False


def _entry_keys(claim: Any, model: Model) -> Keys:
    found: Keys = {}
    written = [k for key in claim for k in members(key)] if isinstance(claim, Mapping) else []
    for text in written:
        if key := EntryKey.read(text, model):
            require_free(key.name, model, "The claim")
            if key.name in written or written.count(text) > 1:
                raise InputError(f"The claim gives {text!r} more than one distribution.")
            found.setdefault(key.name, {})[text] = key
    return found


def _sources(keys: Mapping[str, EntryKey], model: Model) -> dict[Index, str]:
    """The key of each entry that has one."""
    sources: dict[Index, str] = {}
    for text, key in keys.items():
        for index in key.indices(model):
            if index in sources:
                label = entry_label(model, key.name, index)
                raise InputError(f"The claim gives {label!r} more than one distribution.")
            sources[index] = text
    if len(set(map(len, sources))) > 1:
        raise InputError(f"{listed(map(repr, keys))} must have equally many subscripts.")
    return sources


def _obstacle(claim: Any, model: Model, name: str, keys: Mapping[str, EntryKey]) -> str | None:
    """Why these keys are not a list of independent distributions."""
    sources = _sources(keys, model)
    for text in keys:
        if text not in claim:
            return f"{text!r} is in a tuple, but here each entry needs its own distribution."
        if name in arguments(claim[text]):
            return (
                f"The claim for {text} takes {name}, so it is no factor of one distribution with "
                f"the other keys: {_SWEEP}."
            )
    for index in np.ndindex(model.shapes[name][: len(next(iter(sources)))]):
        if index not in sources:
            lacking = entry_label(model, name, index)
            return f"The claim must cover {name} here, but lacks {lacking}."
    return None


def _rows(claim: Any, model: Model, name: str, keys: Mapping[str, EntryKey]) -> Any:
    """The nested list, or a function that returns it."""
    sources, taken = _sources(keys, model), {text: arguments(claim[text]) for text in keys}
    letters = {text: key.letters(model) for text, key in keys.items()}

    def rows(index: Index, values: Mapping[str, Any]) -> Any:
        if index not in sources:
            return [rows((*index, k), values) for k in range(model.shapes[name][len(index)])]
        if not taken[text := sources[index]]:
            return claim[text]
        values = {**values, **{letter: index[axis] for axis, letter in letters[text].items()}}
        return claim[text](**{each: values[each] for each in taken[text]})

    names = [each for text in keys for each in taken[text] if each not in letters[text].values()]
    return _taking(names, lambda **values: rows((), values)) if names else rows((), {})


def _given_wholes(source: Any, model: Model) -> Any:
    """A function that takes a variable is given it whole, with the earlier keys' entries in it."""
    taken = arguments(source)
    views = [view for view in splits(model) if view.whole_name in taken]
    if not views:
        return source

    def function(point: Mapping[str, Any], **values: Any) -> Any:
        for view in views:
            kind = int if view.whole_name in view.base.discrete else float
            values[view.whole_name] = view.joined(point).astype(kind)
        return source(**values)

    return _taking(["point", *taken], function)


def _taking(names: Iterable[str], function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, declared to take these names, by which it will be given its values."""
    parameters = [Parameter(name, Parameter.KEYWORD_ONLY) for name in dict.fromkeys(names)]
    function.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return function
