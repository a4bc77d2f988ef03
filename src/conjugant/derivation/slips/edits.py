"""One term of a formula with one thing changed in it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import permutations

import numpy as np

from conjugant.derivation.expressions import (
    HALF,
    ONE,
    ZERO,
    Expr,
    Symbol,
    base_and_exponent,
    call,
    delta,
    factors,
    in_order,
    indices,
    is_binary,
    is_positive,
    mul,
)
from conjugant.derivation.joint import prior_of
from conjugant.derivation.sums import extreme, inverse, opened, substitute, total

type Edit = tuple[Expr, str]
"""The changed expression, and the kind of change in words."""

POWERS = {
    Fraction(-1): "a reciprocal",
    Fraction(2): "squared once too often",
    HALF: "a square root too many",
    Fraction(-2): "the wrong power",
    -HALF: "the wrong power",
}
"""What becomes of a number when an sd, a variance and a precision are taken for one another."""
INVERTED = "a matrix is inverted"
_COUNT, OTHER = "the wrong count", "one quantity for another"
_MEAN, _SUM = "a mean for a sum", "a sum over all entries"
_ONE_ROW = "one row for all"
FAR_FETCHED = (OTHER, _ONE_ROW)
"""Kinds with so many members that one of them may well fit by chance."""
_FUNCTIONS = {"softplus": ("exp", "sigmoid"), "sigmoid": ("exp",), "lgamma": ("log",)}
"""What each is mistaken for."""


def is_index(symbol: Symbol) -> bool:
    """Whether its values are places, so that no arithmetic is done on them."""
    many = symbol.labels and symbol.labels.value > 2 and symbol.axes
    return bool(many or symbol.about == "an index array")


@dataclass(frozen=True)
class Editor:
    """Makes the changes of one `rank`: 0 for the common ones, and 1 for the rarer.

    Attributes:
        symbols, sums: what the model has, any of which could be used by mistake.
        extras: terms that belong elsewhere. For a log density, the logs of Jacobians.
        scope: the indices that an expression may use.
    """

    symbols: Sequence[Symbol]
    sums: Sequence[Expr]
    extras: Sequence[Expr] = ()
    scope: tuple[Expr, ...] = ()
    rank: int = 0

    @property
    def sizes(self) -> list[Expr]:
        return [s() for s in self.symbols if s.kind == "size" and not s.equals]

    @property
    def vectors(self) -> list[Symbol]:
        return [s for s in self.symbols if len(s.axes) == 1 and not is_index(s)]

    def alike(self, symbol: Symbol) -> list[Symbol]:
        kind = symbol.shape, symbol.kind == "size", is_index(symbol)
        same = (s for s in self.symbols if (s.shape, s.kind == "size", is_index(s)) == kind)
        return [s for s in same if s is not symbol]

    def numbers(self) -> list[Expr]:
        """Every scalar, and the entry of each vector that an index in scope can pick."""
        entries = [v(i) for v in self.vectors for i in self.scope if v.shape == (i.size.value,)]
        return [*self.scalars(), *entries]

    def scalars(self) -> list[Expr]:
        return [s() for s in self.symbols if not s.axes and s.kind != "size"]

    def multipliers(self) -> list[Expr]:
        """With the variance of each number that could be an sd."""
        squares = (each**2 for each in self.scalars() if is_positive(each))
        return [*self.numbers(), *self.sizes, *squares]

    def totals(self) -> Iterator[tuple[Expr, Expr]]:
        """The sum of each vector, and its length."""
        for v in self.vectors:
            (i,) = indices(v.axes)
            yield total(v(i), i), i.size()

    def term(self, e: Expr) -> Iterator[Edit]:
        """Of a product."""
        parts = factors(e)
        for k, factor in enumerate(parts):
            if factor.is_number:
                continue
            rest = mul(*parts[:k], *parts[k + 1 :])
            base, exponent = base_and_exponent(factor)
            if not self.rank:
                yield rest, _missing(base)
                for part in (p for p in parts if exponent == -1 and p in base.args):
                    yield rest / part, "a shrinkage factor is missing"
                if sum(i.op == "index" for i in base.args) < 2 or base.op in ("add", "mul"):
                    for p, how in POWERS.items():
                        how = "not squared" if abs(exponent) == 2 and p == HALF else how
                        yield rest * base ** (exponent * p), how
            elif exponent == 2 and not is_positive(base):
                yield rest * call("abs", base), "an absolute value for a square"
            for new, how in self.inside(base):
                if new != ZERO:
                    yield rest * new**exponent, how
        scalars = [factor for factor in parts if not (factor.is_number or factor.free)]
        if not self.rank and len(scalars) > 1:
            for p, how in (POWERS | {Fraction(-1): "a ratio upside down"}).items():
                yield e * mul(*scalars) ** (p - 1), how
        for factor in self.multipliers() if self.rank else ():
            yield from ((e * factor**p, "an extra factor") for p in (1, -1))

    def inside(self, e: Expr) -> Iterator[Edit]:
        match e.op:
            case "entry" if e.tag.kind == "size":
                yield from self._size(e)
            case "entry":
                yield from self._entry(e)
            case "add":
                yield from self._add(e)
            case "sum":
                yield from self._sum(e)
            case "max" | "min" | "inverse" | "logdet":
                yield from () if self.rank else _binder(e)
            case "number" | "index" | "logsumexp" | "infinity":
                pass
            case _:
                yield from () if self.rank else _function(e)
                for k, arg in enumerate(e.args):
                    for new, how in self._argument(arg, place=e.op == "delta"):
                        yield call(e.op, *e.args[:k], new, *e.args[k + 1 :]), how

    def _argument(self, e: Expr, *, place: bool) -> Iterator[Edit]:
        if not place:
            yield from self.term(e)
        elif e.op == "entry" and not self.rank:
            yield from ((other(*e.args), "the wrong index") for other in self.alike(e.tag))

    def _size(self, e: Expr) -> Iterator[Edit]:
        others = self.alike(e.tag)
        if not self.rank:
            yield from ((other(), _COUNT) for other in others)
            yield from ((e - other(), _COUNT) for other in others if other.value < e.tag.value)
            yield from ((count, "off by one") for count in (e - 1, e + 1))
            yield from ((whole, "a sum for a count") for whole, size in self.totals() if size == e)
            return
        yield from ((count, _COUNT) for other in others for count in (e + other(), e / other()))
        yield from ((other, OTHER) for other in self.numbers())
        yield from ((other, "a sum for a count") for other in self.sums)
        for v in (v for v in self.vectors if v.axes[0] is e.tag):
            (i,) = indices(v.axes)
            yield total(call("less", ZERO, v(i)), i), "the zeros are not counted"

    def _entry(self, e: Expr) -> Iterator[Edit]:
        symbol, numbers = e.tag, [number for number in self.numbers() if number != e]
        if self.rank:
            yield from ((number, OTHER) for number in numbers)
            if len(e.args) < 2:
                yield from ((whole / size, "a mean in its place") for whole, size in self.totals())
            if is_positive(e) and len(e.args) < 2:
                squared = (number**p for number in filter(is_positive, numbers) for p in (2, -1))
                yield from ((number, OTHER) for number in squared)
                yield call("log", e), "a log too many"
                yield call("exp", e), "an exp too many, or a log too few"
            own = [
                s() for s in self.symbols if not s.axes and s.about.endswith(prior_of(symbol.name))
            ]
            for a, b in permutations(own, 2):
                yield from (
                    (a / each, "its prior mean for its value") for each in (b, b - 1, a + b)
                )
            if len(e.args) == 1:
                yield symbol(ZERO), _ONE_ROW
            return
        yield from ((other(*e.args), OTHER) for other in self.alike(symbol))
        if is_binary(e) or symbol.support == "unit" or _holds_zeros_and_ones(symbol):
            yield 1 - e, "the complement"
        if len(e.args) == 2 and symbol.shape[0] == symbol.shape[1]:
            i, j = indices(symbol.axes)
            yield inverse(symbol(i, j), i, j, *e.args), INVERTED
            yield symbol(*e.args[::-1]), "a matrix is transposed"
            yield e * delta(*e.args), "only the diagonal"
            yield delta(*e.args), "the identity for a matrix"
        if len(e.args) == 1:
            (i,) = indices(symbol.axes)
            yield total(symbol(i), i), _SUM
            yield total(symbol(i), i) / i.size(), "the mean of all entries"
            if is_positive(e):
                yield (total(symbol(i) ** 2, i) / i.size()) ** HALF, "one pooled value for all"
        for k, arg in enumerate(e.args):
            for new, how in self._argument(arg, place=True):
                yield symbol(*e.args[:k], new, *e.args[k + 1 :]), how

    def _add(self, e: Expr) -> Iterator[Edit]:
        for part in e.args:
            if self.rank:
                yield e + part, "a term inside is doubled"
                yield e - part / 2, "a term inside is halved"
            else:
                yield e - part, "a term is missing inside"
                yield e - part * 2, "the wrong sign inside"
            yield from ((e - part + new, how) for new, how in self.term(part))
        if self.rank:
            yield from ((e - number, "an extra term inside") for number in self.numbers())

    def _sum(self, e: Expr) -> Iterator[Edit]:
        body, (i,) = opened(e)
        size, tests = i.size(), [f for f in factors(body) if f.op in ("delta", "less", "at_most")]
        tests += [f for f in factors(body) if is_binary(f) and f not in tests]
        inner = replace(self, scope=(*self.scope, i))
        if self.rank:
            yield from ((other, "another sum") for other in self.sums)
            yield from ((whole * size / n, "another mean") for whole, n in self.totals())
            yield total(call("less", ZERO, body), i), "a count of the entries above zero"
            yield substitute(body, {i: ZERO}), _ONE_ROW
            yield substitute(body, {i: ONE * (i.size.value - 1)}), _ONE_ROW
            yield from ((size * n, "an expected count") for n in self.numbers() if tests == [body])
            yield from ((size / n, "an average count") for n in self.sizes if tests == [body])
        else:
            yield e / size, _MEAN
            yield size, "a count for a sum"
            yield e * size, "a sum for a mean"
            for place, which in ((0, "first"), (i.size.value - 1, "last")):
                yield e - substitute(body, {i: ONE * place}), f"the {which} row is missing"
            if body.op == "pow" and body.tag == 2:
                yield total(body.args[0], i) ** 2, "the square of a sum for a sum of squares"
            if body.op in ("log", "exp", "lgamma", "softplus"):
                yield call(body.op, total(body.args[0], i)), "a function of the sum for a sum"
                mean = total(body.args[0], i) / size
                yield size * call(body.op, mean), "a function of the mean for each term"
            yield e / (size - 1), "a sample variance for a sum of squares"
            for ratio in (size / (size - 1), (size - 1) / size):
                yield e * ratio, "a variance with the wrong divisor"
            for test in tests:
                yield e / total(test, i), _MEAN
                yield total(substitute(body, {test: ONE}), i), "all the rows, not only its own"
                yield total(substitute(body, {test: 1 - test}), i), "the other rows, not its own"
                yield total(test, i), "a count for a sum"
        yield from ((total(new, i), how) for new, how in inner.term(body))

    def array(self, e: Expr) -> Iterator[tuple[Expr, str, bool]]:
        """Changes to how a term's entries are laid out, and whether each can be printed."""
        axes = in_order(e.free)
        for j in axes if not self.rank else ():
            if not any(part.op == "delta" and j in part.args for part in e.walk()):
                yield total(e, j), _SUM, True
            yield total(e, j) / j.size(), "the mean of all entries", True
            places = [*range(j.size.value)]
            for order, how in (
                (places[::-1], "in reverse order"),
                (places[1:] + places[:1], "shifted by one place"),
                (places[-1:] + places[:-1], "shifted by one place"),
            ):
                moved = Symbol("order", "data", (j.size,), np.array(order))
                yield substitute(e, {j: moved(j)}), how, False
            for step in (1, -1):
                yield substitute(e, {j: j + step}), "shifted by one place", False
        if len(axes) > 1 and not self.rank and axes[-1].size.value == axes[-2].size.value:
            *_, j, k = axes
            trace = total(substitute(e, {k: j}), j)
            yield substitute(e, {j: k, k: j}), "transposed", False
            yield e * delta(j, k), "cut down to its diagonal", False
            yield from (
                (new, "an inner product for an outer", True) for new in (trace, trace * delta(j, k))
            )
            yield inverse(e, j, k, j, k), INVERTED, True


def _missing(factor: Expr) -> str:
    if factor.op == "delta" and not factor.needs and all(i.op == "index" for i in factor.args):
        return "added to every entry, not only the diagonal"
    return "a factor is missing"


def _holds_zeros_and_ones(symbol: Symbol) -> bool:
    return symbol.kind == "data" and bool(np.isin(symbol.value, (0, 1)).all())


def _binder(e: Expr) -> Iterator[Edit]:
    body, bound = opened(e)
    if e.op == "inverse":
        at = e.args[3:]
        plain = substitute(body, dict(zip(bound, at, strict=True)))
        yield plain, "a matrix is not inverted"
        yield plain**-1, "inverted entry by entry"
        yield delta(*at) / plain, "only the diagonal"
        yield delta(*at), "the identity for a matrix"
    elif e.op == "logdet":
        yield call("exp", e), "the log is missing"
    else:
        yield extreme("min" if e.op == "max" else "max", body, *bound), "the other extreme"
        yield total(body, *bound), "a sum for an extreme"
        yield total(body, *bound) / bound[0].size(), "a mean for an extreme"
        yield substitute(body, {bound[0]: ONE * (bound[0].size.value - 1)}), "the last row alone"


def _function(e: Expr) -> Iterator[Edit]:
    first = e.args[0]
    if e.op in ("equal", "less", "at_most"):
        yield 1 - e, "the opposite condition"
        if e.op != "equal":
            yield call("less" if e.op == "at_most" else "at_most", *e.args), "off by one"
            yield from ((call(e.op, first + k, e.args[1]), "off by one") for k in (1, -1))
    elif e.op in ("maximum", "minimum"):
        yield from ((arg, "one of the two bounds is ignored") for arg in e.args)
        yield call("minimum" if e.op == "maximum" else "maximum", *e.args), "the other extreme"
        yield first + e.args[1], "a sum for an extreme"
    elif len(e.args) == 1 and e.op != "require":
        yield first, f"the {e.op.replace('lgamma', 'log gamma')} is missing"
        yield call(e.op, -first), "the wrong sign inside"
        yield from ((call(f, first), "the wrong function") for f in _FUNCTIONS.get(e.op, ()))
        yield from ((call(e.op, first + k), "off by one") for k in (1, -1))
