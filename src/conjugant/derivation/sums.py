"""Sums, inverses and determinants over indices, and substitution into them."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    call,
    delta,
    factored,
    factors,
    indices,
    log,
    mul,
    partition,
    power,
)


def _renamed(e: Expr, names: Mapping[Expr, Expr]) -> Expr:
    if e.free.isdisjoint(names):
        return e
    if e.op == "index":
        return names[e]
    args = [_renamed(arg, names) for arg in e.args]
    return delta(*args) if e.op == "delta" else Expr(e.op, args, e.tag)


def _closed(op: str, body: Expr, bound: Sequence[Expr], at: Sequence[Expr] = ()) -> Expr:
    """Bound indices are named for their depth, so that equal sums compare equal."""
    depth = 2 * max(e.height for e in (body, *at)) + 1
    names = {i: Expr("index", (), (-depth - k, i.size)) for k, i in enumerate(bound)}
    symmetric = at and _renamed(body, dict(zip(bound, bound[::-1], strict=True))) == body
    tag = "symmetric" if symmetric else None
    return Expr(op, (_renamed(body, names), *names.values(), *at), tag)


def opened(e: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    """The body of a sum or a matrix function, in fresh indices, and those indices."""
    fresh = indices(i.size for i in e.bound)
    return _renamed(e.args[0], dict(zip(e.bound, fresh, strict=True))), fresh


def total(body: Expr, *over: Expr) -> Expr:
    """The sum over these indices, the last one innermost."""
    return reduce(_total, reversed(over), body)


def _total(body: Expr, i: Expr) -> Expr:
    inside, outside = partition(body, lambda factor: i in factor.free)
    if inside == ONE:
        return i.size() * outside
    if inside.op == "add" and any(
        i not in t.free or any(f.op == "delta" for f in factors(t)) for t in inside.args
    ):
        return outside * add(*(_total(term, i) for term in inside.args))
    for choice in (f for f in factors(inside) if f.op == "add"):
        if all(any(f.op == "delta" and i in f.args for f in factors(t)) for t in choice.args):
            others = partition(inside, choice.__ne__)[0]
            return outside * add(*(_total(term * others, i) for term in choice.args))
    pairs = [(f, *p) for f in factors(inside) if f.op == "delta" for p in (f.args, f.args[::-1])]
    for link, moving, fixed in sorted(pairs, key=lambda pair: pair[1] != i):
        if i not in fixed.free:
            others = partition(inside, link.__ne__)[0]
            rest = substitute(others, {moving: fixed})
            if moving == i:
                return outside * rest
            if rest != others:
                return outside * _total(link * rest, i)
    return outside * _closed("sum", inside, [i])


def extreme(op: str, body: Expr, *over: Expr) -> Expr:
    """The "max", "min" or "logsumexp" over these indices."""
    for i in reversed(over):
        body = _closed(op, body, [i]) if i in body.free or op == "logsumexp" else body
    return body


def _diagonal(body: Expr, i: Expr, j: Expr) -> Expr | None:
    return substitute(body, {j: i}) if on_diagonal(body, i, j) else None


def on_diagonal(e: Expr, i: Expr, j: Expr) -> bool:
    """Whether it is plainly zero unless the two indices are equal."""
    if e.op == "mul":
        return any(on_diagonal(factor, i, j) for factor in e.args)
    return all(on_diagonal(t, i, j) for t in e.args) if e.op == "add" else e in (delta(i, j), ZERO)


def inverse(body: Expr, i: Expr, j: Expr, row: Expr, column: Expr) -> Expr:
    """One entry of the inverse of the matrix whose entry [i, j] is `body`."""
    if (diagonal := _diagonal(body, i, j)) is not None:
        return delta(row, column) / substitute(diagonal, {i: row})
    matrix, scale = partition(factored(body), lambda factor: factor.free & {i, j})
    if matrix.op == "inverse" and set(matrix.args[3:]) == {i, j}:
        inner, pair = opened(matrix)
        places = ({i: row, j: column}[each] for each in matrix.args[3:])
        return substitute(inner, dict(zip(pair, places, strict=True))) / scale
    return _closed("inverse", matrix, (i, j), (row, column)) / scale


def logdet(body: Expr, i: Expr, j: Expr) -> Expr:
    """The log determinant of the matrix whose entry [i, j] is `body`."""
    if (diagonal := _diagonal(body, i, j)) is not None:
        return total(log(diagonal), i)
    matrix, scale = partition(factored(body), lambda factor: factor.free & {i, j})
    if matrix.op == "inverse" and set(matrix.args[3:]) == {i, j}:
        inner, pair = opened(matrix)
        return i.size() * log(scale) - logdet(inner, *pair)
    return i.size() * log(scale) + _closed("logdet", matrix, (i, j))


def rebuilt(e: Expr, change: Callable[[Expr], Expr]) -> Expr:
    """The same operation on changed arguments, simplified afresh."""
    if e.bound:
        body, bound = opened(e)
        body, at = change(body), [change(arg) for arg in e.args[1 + len(bound) :]]
        if e.op in ("max", "min", "logsumexp"):
            return extreme(e.op, body, *bound)
        builders: dict[str, Callable[..., Expr]] = {"sum": total, "inverse": inverse}
        return builders.get(e.op, logdet)(body, *bound, *at)
    if not (args := [change(arg) for arg in e.args]):
        return e
    match e.op:
        case "entry":
            symbol: Symbol = e.tag
            return symbol(*args)
        case "pow":
            return power(args[0], e.tag)
        case "add":
            return add(*args)
        case "mul":
            return mul(*args)
    return call(e.op, *args)


def substitute(e: Expr, changes: Mapping[Expr, Expr]) -> Expr:
    if e in changes:
        return changes[e]
    if not any(old.free <= e.free and old.needs <= e.needs for old in changes):
        return e
    return rebuilt(e, lambda arg: substitute(arg, changes))


def assign(e: Expr, symbol: Symbol, entry: Callable[..., Expr]) -> Expr:
    """With each entry of a symbol replaced by `entry` of its indices."""
    if not symbol.needs <= e.needs:
        return e
    if e.op == "entry" and e.tag is symbol:
        return entry(*(assign(arg, symbol, entry) for arg in e.args))
    return rebuilt(e, lambda arg: assign(arg, symbol, entry))
