"""Variables that are normal together, stacked into one vector."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations

import numpy as np

from conjugant.core import limits
from conjugant.derivation import families
from conjugant.derivation.calculus import degree
from conjugant.derivation.conditionals import Conditional, NoFormula, Parameter, Shares
from conjugant.derivation.conditionals.normal import at_zero, precision_shares, slopes
from conjugant.derivation.expressions import Expr, Symbol, add, indices, number
from conjugant.derivation.joint import Joint
from conjugant.derivation.notation import lowered


def normal_blocks(joint: Joint, normal: Iterable[str]) -> list[list[str]]:
    """Variables that are normal given the rest, in groups that are coupled and normal together."""
    blocks = [[name] for name in normal]
    for a, b in combinations([name for (name,) in blocks], 2):
        first, second = (next(block for block in blocks if name in block) for name in (a, b))
        coupled = any({a, b} <= term.needs for term in joint.terms.values())
        if first is not second and coupled:
            both = first + second
            if all(degree(term, both) <= 2 for term in joint.holding(*both).values()):
                first += second
                blocks.remove(second)
    return blocks


def size_of(x: Symbol) -> int:
    return math.prod(x.shape)


def coupling(joint: Joint, held: Shares, x: Symbol, y: Symbol) -> Expr:
    """The part of the block's precision with rows for x and columns for y."""
    rows, columns = indices(x.axes), indices(y.axes)
    return lowered(
        add(*precision_shares(joint, held, x, rows, y, columns).values()), rows + columns
    )


def shift(joint: Joint, held: Shares, x: Symbol, block: Sequence[Symbol]) -> Expr:
    """The part for x of the block's precision times its mean."""
    at = indices(x.axes)
    return lowered(add(*at_zero(slopes(joint, held, x, at), block).values()), at)


def stacked(joint: Joint, block: Sequence[Symbol], held: Shares) -> Conditional:
    if (size := sum(map(size_of, block))) > limits.DERIVED_ENTRIES.most:
        raise NoFormula(f"The block has over {limits.DERIVED_ENTRIES.most:,} entries.")
    length = Symbol(str(size), "size", value=size, support="positive")
    j, k = indices([length] * 2)
    about = f"of the stacked ({', '.join(x.name for x in block)})"
    parts = Expr("block", [coupling(joint, held, x, y) for x in block for y in block], tuple(block))
    precision = joint.define(
        ("Lambda_N", "P"), parts, [length] * 2, f"a symmetric precision {about}", "matrix"
    )
    parts = Expr("stack", [shift(joint, held, x, block) for x in block], tuple(block))
    linear = joint.define(("h", "r"), parts, [length], f"the precision times the mean {about}")
    parameters = {
        "precision": Parameter.of(precision(j, k), (j, k)),
        "shift": Parameter.of(linear(j), (j,)),
    }
    return Conditional(tuple(block), families.MULTIVARIATE_NORMAL, parameters)


def place(joint: Joint, block: Sequence[Symbol], x: Symbol, at: Sequence[Expr]) -> Expr:
    """Where an entry of x stands in the stacked vector."""
    start = sum(map(size_of, block[: block.index(x)]))
    if not at:
        return number(start)
    key = ("place", tuple(block), x)
    if key not in joint.definitions:
        places = start + np.arange(size_of(x)).reshape(x.shape)
        about = f"where each entry of {x.name} stands in the stacked vector"
        name, offset = joint.names.new(f"at_{x.name}"), start if len(at) == 1 else None
        joint.definitions[key] = Symbol(name, "data", x.axes, places, about, offset=offset)
    return joint.definitions[key](*at)
