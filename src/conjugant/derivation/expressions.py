"""Scalar expressions with named indices, as in Σ_i X[i, j] y[i]. The constructors simplify."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from typing import Any, Literal

type Kind = Literal["variable", "data", "size", "defined", "opaque"]
type Support = Literal["real", "positive", "unit", "simplex", "matrix", "integer", "other"]
type Operand = Expr | int | Fraction

HALF = Fraction(1, 2)
INDICATORS = ("delta", "equal", "less", "at_most")
"""Each is 0 or 1. A "delta" compares two positions along one axis, so it can remove a sum."""
_BINDERS = {"sum": 1, "max": 1, "min": 1, "logsumexp": 1, "logdet": 2, "inverse": 2}
"""The arguments of each are a body, so many bound indices, and for an inverse the entry taken."""
_IDS = count(1)


@dataclass(eq=False)
class Symbol:
    """A named array.

    Attributes:
        axes: the symbol of the length of each.
        value: an array; the formula of a defined symbol; or an opaque one's function of a point.
        needs: the variables that it depends on.
        labels: for a variable with finitely many values, how many.
        offset: a label's lowest value. In an index array of consecutive numbers, the first.
        equals: for a size, what it is in terms of another.
        example: its value only stands for any that a user may give.
    """

    name: str
    kind: Kind
    axes: tuple[Symbol, ...] = ()
    value: Any = None
    about: str = ""
    support: Support = "real"
    needs: frozenset[str] = frozenset()
    labels: Symbol | None = None
    offset: int | None = None
    equals: Expr | None = None
    example: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(int(axis.value) for axis in self.axes)

    def __call__(self, *indices: Expr) -> Expr:
        """One entry. With no index, a number or the whole array."""
        if self.kind == "data" and indices and self.offset is not None and indices[0].is_number:
            return number(self.offset + indices[0].tag)
        return self.equals or Expr("entry", indices, self)


class Expr:
    """An operation `op` on `args`. `tag` is a number's value, a symbol, or an exponent.

    Attributes:
        free: the indices that nothing in it binds.
        needs: the names of the variables that it depends on.
        height: how deeply its sums are nested.
    """

    __slots__ = ("_hash", "_key", "args", "free", "height", "needs", "op", "tag")

    def __init__(self, op: str, args: Sequence[Expr] = (), tag: Any = None) -> None:
        self.op, self.args, self.tag = op, tuple(args), tag
        unordered = len(args) if op in ("add", "mul", "delta") else 2 * self.is_symmetric
        cut = max(len(args) - unordered, 0)
        self._key = op, self.args[:cut], frozenset(args[cut:]), tag
        self._hash = hash(self._key)
        self.needs: frozenset[str] = frozenset(tag.needs if op == "entry" else ())
        self.needs = self.needs.union(*(arg.needs for arg in args))
        self.free: frozenset[Expr] = frozenset([self] if op == "index" else ())
        self.free = self.free.union(*(arg.free for arg in args)).difference(self.bound)
        self.height: int = max((arg.height for arg in args), default=0) + bool(self.bound)

    @property
    def bound(self) -> tuple[Expr, ...]:
        return self.args[1:] if self.op == "over" else self.args[1 : 1 + _BINDERS.get(self.op, 0)]

    @property
    def is_symmetric(self) -> bool:
        """Whether it is a symmetric matrix, or an entry of one."""
        return bool(self.tag.support == "matrix" if self.op == "entry" else self.tag == "symmetric")

    @property
    def is_number(self) -> bool:
        return self.op == "number"

    @property
    def size(self) -> Symbol:
        """How many values an index takes."""
        symbol: Symbol = self.tag[1]
        return symbol

    def walk(self) -> Iterator[Expr]:
        yield self
        for arg in self.args:
            yield from arg.walk()

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Expr) and self._hash == other._hash and self._key == other._key

    def __add__(self, other: Operand) -> Expr:
        return add(self, _expr(other))

    def __sub__(self, other: Operand) -> Expr:
        return add(self, -_expr(other))

    def __rsub__(self, other: Operand) -> Expr:
        return add(_expr(other), -self)

    def __mul__(self, other: Operand) -> Expr:
        return mul(self, _expr(other))

    def __truediv__(self, other: Operand) -> Expr:
        return mul(self, power(_expr(other), -1))

    def __neg__(self) -> Expr:
        return self * -1

    def __pow__(self, exponent: int | Fraction) -> Expr:
        return power(self, exponent)


def number(value: int | Fraction) -> Expr:
    return Expr("number", (), Fraction(value))


def _expr(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else number(value)


ZERO, ONE = number(0), number(1)
PI = Symbol("pi", "data", value=math.pi, support="positive")


def index(size: Symbol) -> Expr:
    """An index that is in use nowhere else."""
    return Expr("index", (), (next(_IDS), size))


def indices(sizes: Iterable[Symbol]) -> tuple[Expr, ...]:
    return tuple(map(index, sizes))


def in_order(free: Iterable[Expr]) -> list[Expr]:
    """Indices, the oldest first, so that no result depends on the order of a set."""
    return sorted(free, key=lambda i: i.tag[0])


def terms(e: Expr) -> tuple[Expr, ...]:
    return e.args if e.op == "add" else () if e == ZERO else (e,)


def factors(e: Expr) -> tuple[Expr, ...]:
    return e.args if e.op == "mul" else () if e == ONE else (e,)


def coefficient(e: Expr) -> tuple[Fraction, Expr]:
    """A term as a number times the rest."""
    first, *rest = factors(e) or (ONE,)
    return (first.tag, _joined("mul", rest, ONE)) if first.is_number else (Fraction(1), e)


def base_and_exponent(e: Expr) -> tuple[Expr, Fraction]:
    return (e.args[0], e.tag) if e.op == "pow" else (e, Fraction(1))


def _joined(op: str, parts: Sequence[Expr], empty: Expr) -> Expr:
    return Expr(op, parts) if len(parts) > 1 else parts[0] if parts else empty


def add(*parts: Expr) -> Expr:
    shares: dict[Expr, Fraction] = {}
    for part in parts:
        for term in terms(part):
            weight, rest = coefficient(term)
            for inner, core in map(coefficient, terms(rest)):
                shares[core] = shares.get(core, Fraction(0)) + weight * inner
    return _joined("add", [mul(number(w), core) for core, w in shares.items() if w], ZERO)


def mul(*parts: Expr) -> Expr:
    weight, exponents = Fraction(1), dict[Expr, Fraction]()
    for factor in (factor for part in parts for factor in factors(part)):
        if factor.is_number:
            weight *= factor.tag
            continue
        base, exponent = base_and_exponent(factor)
        if base.op == "add" and exponent.denominator == 1 and _all_negative(base):
            base, weight = add(*(-t for t in base.args)), weight * (-1) ** int(exponent % 2)
        exponents[base] = exponents.get(base, Fraction(0)) + exponent
    if not weight or any(is_binary(b) and 1 - b in exponents for b in _sums_beside(exponents)):
        return ZERO
    kept = [_raised(base, exponent) for base, exponent in exponents.items() if exponent]
    if any(factor.op in ("mul", "number") for factor in kept):
        return mul(number(weight), *kept)
    return _joined("mul", [number(weight)] * (weight != 1) + kept, ONE)


def _sums_beside(exponents: Mapping[Expr, Fraction]) -> list[Expr]:
    """The factors that could be the c of c (1 - c)."""
    return [b for b in exponents if b.op != "add"] if any(b.op == "add" for b in exponents) else []


def _all_negative(e: Expr) -> bool:
    return all(coefficient(term)[0] < 0 for term in e.args)


def _raised(base: Expr, exponent: Fraction) -> Expr:
    if exponent == 1 or (exponent > 0 and is_binary(base)):
        return base
    if base.op in ("mul", "number", "pow") and exponent.denominator == 1:
        return power(base, exponent)
    return Expr("pow", (base,), exponent)


def power(base: Expr, exponent: int | Fraction) -> Expr:
    """A fractional power is spread only over factors that are positive."""
    exponent = Fraction(exponent)
    if not exponent or base == ONE:
        return ONE
    whole = exponent.denominator == 1
    if base.is_number and whole and (base.tag or exponent > 0):
        return number(base.tag ** int(exponent))
    if base.is_number:
        return ZERO if exponent > 0 and not base.tag else Expr("pow", (base,), exponent)
    spread, rest = (factors(base), ONE) if whole else _positive_factors(base)
    raised = [
        power(b, p * exponent) if b.is_number else _raised(b, p * exponent)
        for b, p in map(base_and_exponent, spread)
    ]
    return mul(*raised, *([] if rest == ONE else [Expr("pow", (rest,), exponent)]))


def _positive_factors(e: Expr) -> tuple[list[Expr], Expr]:
    """Of a product that is positive, the powers of a positive base, and what is left."""
    sure = [f for f in factors(e) if is_positive(base_and_exponent(f)[0])]
    rest = [f for f in factors(e) if f not in sure]
    if len(rest) == 1 and base_and_exponent(rest[0])[1] % 2 != 0 and not rest[0].is_number:
        return [*factors(e)], ONE
    return sure, _joined("mul", rest, ONE)


def is_positive(e: Expr) -> bool:
    """Whether it is known never to be negative."""
    match e.op:
        case "number":
            return bool(e.tag >= 0)
        case "entry":
            return e.tag.support in ("positive", "unit", "simplex") or is_binary(e)
        case "pow":
            return e.tag % 2 != 1 or is_positive(e.args[0])
        case "add" | "mul":
            return all(map(is_positive, e.args)) or is_binary(e)
        case "sum" | "max" | "min" | "power":
            return is_positive(e.args[0])
    return e.op in ("exp", "abs", "sigmoid", "softplus", *INDICATORS)


def is_binary(e: Expr) -> bool:
    if e.op == "add" and len(e.args) == 2 and ONE in e.args:
        weight, rest = coefficient(e.args[e.args[0] == ONE])
        return weight == -1 and is_binary(rest)
    if e.op == "entry":
        return bool(e.tag.labels and e.tag.labels.value == 2 and not e.tag.offset)
    return e.op in INDICATORS


def log(e: Expr) -> Expr:
    if e.op == "exp":
        return e.args[0]
    if e.op == "power" and is_positive(e.args[0]):
        return e.args[1] * log(e.args[0])
    if e.op == "sigmoid":
        return -call("softplus", -e.args[0])
    if e.op == "add" and (1 - e).op == "sigmoid":
        return -call("softplus", (1 - e).args[0])
    if e.op not in ("mul", "pow"):
        return ZERO if e == ONE else Expr("log", (e,))
    spread, rest = _positive_factors(e)
    logs = [log(base) * exponent for base, exponent in map(base_and_exponent, spread)]
    return add(*logs, *([] if rest == ONE else [Expr("log", (rest,))]))


def delta(first: Expr, second: Expr) -> Expr:
    if first == second or (first.is_number and second.is_number):
        return number(first == second)
    if any(i.op == "index" and i.size.value == 1 for i in (first, second)):
        return ONE
    # As it is read: an entry, then an index, then a number.
    pair = sorted((first, second), key=lambda e: (e.is_number, e.tag[0] if e.op == "index" else 0))
    return Expr("delta", pair)


def call(function: str, *args: Expr) -> Expr:
    """A function of numbers. "require" is 0 where its indicator holds, and -inf elsewhere."""
    first = args[0]
    match function:
        case "log":
            return log(first)
        case "delta":
            return delta(*args)
        case "abs" if is_positive(first):
            return first
        case "exp" if all(coefficient(term)[1].op == "log" for term in terms(first)):
            return mul(*(e.args[0] ** weight for weight, e in map(coefficient, terms(first))))
        case "lgamma" if first in (ONE, number(2)):
            return ZERO
        case "require" if not first.needs:
            return ZERO
        case "require" if first.op == "mul" and all(map(is_binary, first.args)):
            return add(*(call("require", test) for test in first.args))
        case "power" if args[1].is_number:
            return power(first, args[1].tag)
        case "power" if first.op == "power" and is_positive(first.args[0]):
            return call("power", first.args[0], _exponent(first.args[1], args[1]))
        case "power" if first.op in ("mul", "pow") and _positive_factors(first)[1] == ONE:
            pairs = map(base_and_exponent, factors(first))
            return mul(*(call("power", base, args[1]) ** p for base, p in pairs))
        case "equal" if first.is_number and args[1].is_number:
            return number(first == args[1])
        case "where" if first.is_number:
            return args[1] if first.tag else args[2]
        case "less" if first.is_number and args[1].is_number:
            return number(first.tag < args[1].tag)
        case "equal" if is_binary(first) and args[1] in (ZERO, ONE):
            return first if args[1] == ONE else 1 - first
    return Expr(function, args)


def _exponent(inner: Expr, outer: Expr) -> Expr:
    """Their product. In (x ** (1 / 1.7)) ** 1.7, PyMC sees only two numbers."""
    plain = all(e.op == "entry" and e.tag.kind == "data" and not e.args for e in (inner, outer))
    product = inner.tag.value * outer.tag.value if plain else 0
    return ONE * round(product) if math.isclose(abs(product), 1, rel_tol=1e-15) else inner * outer


def partition(e: Expr, inside: Callable[[Expr], Any]) -> tuple[Expr, Expr]:
    """A product as the factors that pass a test, and the others."""
    return mul(*filter(inside, factors(e))), mul(*(f for f in factors(e) if not inside(f)))


def factored(e: Expr) -> Expr:
    """The same value, with what all the terms of a sum share taken out of it."""
    if e.op == "mul":
        return mul(*map(factored, e.args))
    if e.op != "add":
        return e
    first, *others = (factors(term) for term in e.args)
    shared = [f for f in first if not f.is_number and all(f in other for other in others)]
    return mul(*shared, add(*(partition(t, shared.__contains__)[1] for t in e.args)))
