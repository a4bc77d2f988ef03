"""Normal conditionals, from the first two derivatives of a quadratic."""

import math
from collections.abc import Mapping, Sequence

from conjugant.core import limits
from conjugant.derivation import families
from conjugant.derivation.calculus import derivative
from conjugant.derivation.conditionals.base import (
    INFINITY,
    Conditional,
    NoFormula,
    Parameter,
    Shares,
)
from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    factored,
    in_order,
    indices,
    partition,
)
from conjugant.derivation.joint import Joint
from conjugant.derivation.sums import assign, on_diagonal, substitute


def slopes(
    joint: Joint, held: Shares, x: Symbol, at: Sequence[Expr], earlier: Sequence[Expr] = ()
) -> dict[str, Expr]:
    """Each term's derivative. A sum of several columns is gathered into a design matrix.

    Args:
        earlier: the indices of a derivative that has been taken already.
    """

    def gather(slope: Expr) -> Expr:
        sums, rest = partition(factored(slope), lambda f: f.op == "add" and f.free & set(at))
        rows = [i for i in in_order(sums.free) if i not in at]
        if not rows or sums.free.intersection(earlier):
            return slope
        columns = [i for i in at if i in sums.free]
        about = f"how much each entry of {x.name} adds to each row"
        return rest * joint.name(("Z", "A", "B"), sums, rows + columns, about)

    return {label: derivative(term, x, at, gather) for label, term in held.items()}


def precision_shares(
    joint: Joint, held: Shares, x: Symbol, rows: Sequence[Expr], y: Symbol, columns: Sequence[Expr]
) -> dict[str, Expr]:
    second = slopes(joint, slopes(joint, held, x, rows), y, columns, rows)
    return {label: -share for label, share in second.items()}


def at_zero(held: Shares, variables: Sequence[Symbol]) -> dict[str, Expr]:
    for x in variables:
        held = {label: assign(e, x, lambda *_: ZERO) for label, e in held.items()}
    return dict(held)


def normal_conditional(
    joint: Joint,
    x: Symbol,
    held: Shares,
    at: tuple[Expr, ...],
    ends: Mapping[str, Parameter] | None,
    most: int | None = None,
) -> Conditional:
    """`ends` is None for the log of a positive variable, which has none."""
    other = indices(x.axes)
    precision = precision_shares(joint, held, x, at, x, other)
    apart = 0
    while apart < len(at[:most]) and all(
        on_diagonal(e, at[apart], other[apart]) for e in precision.values()
    ):
        apart += 1
    same = dict(zip(other[:apart], at, strict=False))
    event = at[apart:]
    parameters = {
        "precision": Parameter(
            {label: substitute(e, same) for label, e in precision.items()}, event + other[apart:]
        ),
        "shift": Parameter(at_zero(slopes(joint, held, x, at), [x]), event),
    }
    family = families.MULTIVARIATE_NORMAL if event else families.NORMAL
    if (size := math.prod(x.shape[apart:])) > limits.DERIVED_ENTRIES.most:
        raise NoFormula(
            f"It is normal in {size:,} coupled entries, over the limit of "
            f"{limits.DERIVED_ENTRIES.most:,}."
        )
    if ends is not None and (ends or x.support != "real"):
        if event:
            raise NoFormula("It is a normal with coupled entries, cut off at a bound.")
        family = families.TRUNCATED_NORMAL
        parameters["lower"] = Parameter.of(-INFINITY if x.support == "real" else ZERO)
        parameters["upper"] = Parameter.of(ONE if x.support == "unit" else INFINITY)
        parameters |= ends
    return Conditional((x,), family, parameters, at[:apart])
