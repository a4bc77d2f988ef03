"""An observed variable at rows that the model has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from conjugant.core.arrays import Array
from conjugant.derivation.conditionals import NoFormula
from conjugant.derivation.expressions import Expr, Support, Symbol, add, index, terms
from conjugant.derivation.joint import Joint, Observed
from conjugant.derivation.sums import assign, rebuilt, total


def row_arrays(rows: Observed) -> dict[Symbol, int]:
    """The arrays from which the parameters take an entry at each row, and along which axis."""
    entries = (e for parameter in rows.parameters for e in parameter.walk() if e.op == "entry")
    return {e.tag: e.args.index(i) for e in entries for i in rows.at[:1] if i in e.args}


def at_new_rows(
    joint: Joint, rows: Observed, values: Mapping[Symbol, Array], *, example: bool = False
) -> Observed:
    """With other values, all of one length along the rows, for each of `row_arrays`."""
    old, axes = rows.at[0], row_arrays(rows)
    count = next(values[array].shape[axis] for array, axis in axes.items())
    name = joint.names.new(f"{old.size.name}_new")
    i = index(Symbol(name, "size", value=count, support="positive", example=example))

    def moved(array: Symbol, axis: int, value: Array) -> Symbol:
        sizes = (*array.axes[:axis], i.size, *array.axes[axis + 1 :])
        name, about = joint.names.new(f"{array.name}_new"), f"{array.name} at the new rows"
        support: Support = "positive" if (value >= 0).all() else "real"
        return Symbol(name, "data", sizes, value, about, support, example=example)

    new = {array: moved(array, axis, values[array]) for array, axis in axes.items()}
    seen = replace(rows.values, axes=(i.size, *rows.values.axes[1:]))

    def changed(e: Expr) -> Expr:
        if e == old:
            raise NoFormula("Its parameters depend on the position of a row.")
        if e.op == "entry" and old in e.args:
            return new.get(e.tag, seen)(*(i if arg == old else changed(arg) for arg in e.args))
        return rebuilt(e, changed) if old in e.free else e

    parameters = [*map(changed, rows.parameters)]
    return Observed(
        rows.law, (i, *rows.at[1:]), seen, parameters, changed(rows.log_density), rows.event
    )


def seen_too(joint: Joint, rows: Observed, values: Array, place: Sequence[int]) -> Joint:
    """The log joint if one of these rows were observed as well, to be as in `values`."""
    sizes = tuple(i.size for i in rows.at)
    chosen = Symbol("chosen", "data", sizes, np.zeros([size.value for size in sizes]))
    chosen.value[tuple(place)] = 1
    seen = replace(rows.values, name="seen", value=values.astype(rows.values.value.dtype))
    density = assign(rows.log_density, rows.values, seen)
    extra = add(*(total(chosen(*rows.at) * term, *rows.at) for term in terms(density)))
    return replace(joint.scratch(), terms={**joint.terms, "the new observation": extra})
