"""The formulas that are one slip away from a right one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from conjugant.derivation.expressions import (
    HALF,
    INDICATORS,
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    base_and_exponent,
    call,
    factors,
    indices,
    mul,
    terms,
)
from conjugant.derivation.log_densities import Entries
from conjugant.derivation.sums import assign, inverse, opened, substitute, total

_WEIGHTS = {
    Fraction(0): "leaves out {old}",
    Fraction(2): "has twice {old}",
    HALF: "has only half of {old}",
    Fraction(-1): "has the wrong sign on {old}",
}
_INSTEAD = "has {new} in place of {old}"
_EVERYWHERE = f"{_INSTEAD} throughout"
_POWERS = (Fraction(-1), Fraction(2), HALF, Fraction(-2), -HALF)
"""What becomes of a number when an sd, a variance and a precision are taken for one another."""


@dataclass(frozen=True)
class Slip:
    """`new` stands in for the part `old`, which comes from the model's term `source`.

    Attributes:
        words: what the claim does, with places for the two parts.
        rank: a slip is named only if none of a lower rank fits.
        shown: the old and new parts to quote, if they are smaller ones.
    """

    old: Expr
    new: Expr
    words: str
    source: str = ""
    rank: int = 0
    shown: tuple[Expr, Expr] | None = None


def slips(
    shares: Mapping[str, Expr], others: Sequence[Mapping[str, Expr]], symbols: Sequence[Symbol]
) -> Iterator[Slip]:
    """Of a parameter that is the sum of `shares`.

    Args:
        others: the shares of the family's other parameters.
        symbols: all that the model has, any of which could be used by mistake.
    """
    whole = add(*shares.values())
    sizes = [s() for s in symbols if s.kind == "size"]
    scalars = [s() for s in symbols if s.kind != "size" and not s.axes]
    for source, share in shares.items():
        parts = [term for term in terms(share) if term in terms(whole) or len(terms(share)) == 1]
        for part in dict.fromkeys([*parts, share] if share != ZERO else ()):
            for weight, words in _WEIGHTS.items():
                yield Slip(part, part * weight, words, source)
        for part in terms(share):
            for new, how in _changed(part, symbols):
                yield Slip(part, new, _INSTEAD + f" ({how})" * bool(how), source)
            for factor in (scalar**p for scalar in (*scalars, *sizes) for p in (1, -1)):
                yield Slip(part, part * factor, _INSTEAD, source, 1)
        for other in (other[source] for other in others if other.get(source, ZERO) != ZERO):
            if other.free <= whole.free:
                yield Slip(share, other, f"{_INSTEAD} (the other parameter's part)", source)
    for amount in (ONE, ONE / 2, *sizes, *(size / 2 for size in sizes)):
        yield Slip(ZERO, amount, "has an extra {new}")
        yield Slip(amount, ZERO, "is short by {old}")
    for symbol in dict.fromkeys(e.tag for e in whole.walk() if e.op == "entry"):
        if symbol.kind != "size" and symbol.offset is None:
            at = indices(symbol.axes)
            for entry in _stand_ins(symbol, symbols):
                change = symbol(*at), entry(*at)
                yield Slip(whole, assign(whole, symbol, entry), _EVERYWHERE, "", 1, change)


def _stand_ins(symbol: Symbol, symbols: Sequence[Symbol]) -> Iterator[Entries]:
    if _indexes(symbol):
        return
    yield from (lambda *_, value=value: value for value in (ZERO, ONE))
    if len(symbol.axes) < 2:
        yield from (lambda *at, p=p: symbol(*at) ** p for p in _POWERS)
    yield from _alike(symbol, symbols)


def _indexes(symbol: Symbol) -> bool:
    return symbol.about == "an index array" or bool(symbol.labels and symbol.labels.value > 2)


def _alike(symbol: Symbol, symbols: Sequence[Symbol]) -> list[Symbol]:
    same = (s for s in symbols if s.axes == symbol.axes and s is not symbol)
    return [s for s in same if (s.kind == "size") == (symbol.kind == "size") and not _indexes(s)]


def _changed(e: Expr, symbols: Sequence[Symbol]) -> Iterator[tuple[Expr, str]]:
    """A term with one change in it, and what kind of change that is."""
    parts = factors(e)
    for k, factor in enumerate(parts):
        rest = mul(*parts[:k], *parts[k + 1 :])
        base, exponent = base_and_exponent(factor)
        if factor.is_number:
            continue
        if base.op != "delta" or e.height == 0:
            yield rest, "a factor is missing"
        if base.op in ("entry", "add", "sum") and len(base.args) * (base.op == "entry") < 2:
            for p in _POWERS:
                yield rest * factor**p, "a reciprocal" if p == -1 else "the wrong power"
        for new, how in _inside(base, symbols):
            if new != ZERO:
                yield rest * new**exponent, how


def _inside(e: Expr, symbols: Sequence[Symbol]) -> Iterator[tuple[Expr, str]]:
    if e.op == "entry":
        if e.tag.kind == "size":
            fewer = [e - s() for s in _alike(e.tag, symbols) if s.value < e.tag.value]
            yield from ((count, "the wrong count") for count in (e - 1, e + 1, *fewer))
        how = "the wrong count" if e.tag.kind == "size" else "one quantity for another"
        yield from ((other(*e.args), how) for other in _alike(e.tag, symbols))
        if e.is_symmetric:
            i, j = indices(e.tag.axes[-2:])
            yield inverse(e.tag(*e.args[:-2], i, j), i, j, *e.args[-2:]), "a matrix is inverted"
        if len(e.args) == 1 and e.args[0].op == "index":
            (i,) = indices(e.tag.axes)
            yield total(e.tag(i), i), "a sum over all entries"
    elif e.op == "add":
        for part in e.args:
            yield e - part, "a term is missing inside"
            yield e - part * 2, "the wrong sign inside"
            yield from ((e - part + new, how) for new, how in _changed(part, symbols))
    elif e.op == "sum":
        body, (i,) = opened(e)
        yield e / i.size(), "a mean for a sum"
        yield i.size(), "a count for a sum"
        for place, which in ((0, "first"), (i.size.value - 1, "last")):
            yield e - substitute(body, {i: ONE * place}), f"the {which} term of the sum is missing"
        if body.op == "pow" and body.tag == 2:
            yield total(body.args[0], i) ** 2, "the square of a sum for a sum of squares"
        for test in (f for f in factors(body) if f.op == "delta"):
            whole = total(substitute(body, {test: ONE}), i)
            yield whole, "a sum over all rows, not the group's"
            yield e / total(test, i), "a mean for a sum"
        yield from ((total(new, i), how) for new, how in _changed(body, symbols))
    elif e.op == "inverse":
        body, pair = opened(e)
        yield substitute(body, dict(zip(pair, e.args[3:], strict=True))), "a matrix is not inverted"
    elif e.op in INDICATORS[1:]:
        yield 1 - e, "the opposite condition"
        if e.op != "equal":
            yield call("less" if e.op == "at_most" else "at_most", *e.args), "off by one"
