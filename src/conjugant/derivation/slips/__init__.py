"""The formulas that are one slip away from the right ones."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import combinations

from conjugant.derivation.conditionals import Parameter
from conjugant.derivation.expressions import (
    HALF,
    ONE,
    ZERO,
    Expr,
    Symbol,
    delta,
    indices,
    terms,
)
from conjugant.derivation.slips.edits import INVERTED, POWERS, Edit, Editor, is_index
from conjugant.derivation.sums import assign, opened, rebuilt, substitute

type Parameters = Mapping[str, Parameter]

INSTEAD = "has {new} in place of {old}"
_OF_A_TERM = {
    Fraction(0): "leaves out {old}",
    Fraction(2): "has twice {old}",
    HALF: "has only half of {old}",
    Fraction(-1): "has the wrong sign on {old}",
}
_OF_A_SOURCE = {
    Fraction(0): "is what the model gives without {}",
    Fraction(2): "counts {} twice, where the model counts it once",
    HALF: "gives {} half its weight",
    Fraction(-1): "has the wrong sign on the log of {}",
}
_BY_ONE = "as a miscount, a Jacobian, or an exponent taken for the parameter would make it"


@dataclass(frozen=True)
class Slip:
    """A mistake, as the part of each parameter that it replaces and what it puts there.

    Attributes:
        words: what the claim does, with places for the `quoted` old and new parts.
        source: the model's term that the old part comes from.
        spelt: whether the slipped formula can be read.
        whole: whether the words are of the whole claim, and not of one parameter.
    """

    changes: Mapping[str, tuple[Expr, Expr]]
    words: str
    quoted: tuple[Expr, Expr] = (ZERO, ZERO)
    source: str = ""
    how: str = ""
    spelt: bool = True
    whole: bool = False


def slips(parameters: Parameters, at: tuple[Expr, ...], editor: Editor) -> Iterator[Slip]:
    """Those of the editor's rank, the plainest first. `at` are the indices of the entries."""
    if not editor.rank and not any("" in p.shares for p in parameters.values()):
        yield from _of_sources(parameters, editor)
    for name, parameter in parameters.items():
        yield from _of_terms(name, parameter, replace(editor, scope=at + parameter.event))
    yield from _of_symbols(parameters, editor)
    if not editor.rank:
        yield from _between(parameters)


def _one(name: str, old: Expr, new: Expr, words: str, source: str = "", how: str = "") -> Slip:
    return Slip({name: (old, new)}, words, (old, new), source, how)


def _of_terms(name: str, parameter: Parameter, editor: Editor) -> Iterator[Slip]:
    shares = {
        source: share
        for source, share in parameter.shares.items()
        if share != ZERO and not _is_opaque(share)
    }
    for source, share in shares.items():
        # A term that cancels against another share's is not in the formula that anyone writes.
        parts = [t for t in terms(share) if t in terms(parameter.value) or len(terms(share)) == 1]
        for part in dict.fromkeys([*parts, share]) if not editor.rank else ():
            for weight, words in _OF_A_TERM.items():
                yield _one(name, part, part * weight, words, source)
        for part in terms(share):
            # An edit may divide by a zero that it has made.
            with suppress(ZeroDivisionError):
                for new, how in editor.term(part):
                    yield _one(name, part, new, INSTEAD, source, how)
                for new, how, printable in editor.array(part):
                    laid = Slip({name: (part, new)}, f"has {{old}} {how}", (part, part), source)
                    plain = _one(name, part, new, INSTEAD, source, how)
                    yield plain if printable else replace(laid, spelt=False)
    if name == LOG_DENSITY:
        for each in editor.jacobians if not editor.rank else ():
            yield _one(name, ZERO, each, "has an extra {new}, as a Jacobian would add")
            yield _one(name, each, ZERO, "is short by {old}, as without a Jacobian")
        return
    if editor.rank:
        if len(parameter.event) == 2:
            extras = [delta(*parameter.event) * each for each in (ONE, *editor.scalars())]
        else:
            extras = [*editor.numbers(), *editor.sums, *(each / 2 for each in editor.sums)]
            extras += [each / 2 for each in editor.scalars()]
        yield from (_one(name, ZERO, each, "has an extra {new}") for each in extras)
        return
    yield _one(name, ZERO, ONE, f"has an extra 1, {_BY_ONE}")
    yield _one(name, ONE, ZERO, f"is short by 1, {_BY_ONE}")
    for amount in (ONE / 2, *editor.sizes, *(size / 2 for size in editor.sizes)):
        yield _one(name, ZERO, amount, "has an extra {new}")
        yield _one(name, amount, ZERO, "is short by {old}")
    for weight, words in ((Fraction(2), "is twice what it should be"), (HALF, "is halved")):
        yield _one(name, parameter.value, parameter.value * weight, words)


LOG_DENSITY = "log density"
"""The one parameter of a distribution that is known only by its log density."""


def _of_sources(parameters: Parameters, editor: Editor) -> Iterator[Slip]:
    """A prior or a likelihood that has the wrong weight, in every parameter at once."""
    for source in dict.fromkeys(source for p in parameters.values() for source in p.shares):
        shares = {
            n: p.shares[source] for n, p in parameters.items() if terms(p.shares.get(source, ZERO))
        }
        if len(shares) < 2 and LOG_DENSITY not in shares:
            continue

        slip = partial(_of_source, source, shares)
        # A lone term that is doubled has more often lost its half than been counted twice.
        parts = [part for share in shares.values() for part in terms(share)]
        lone = len(parts) == 1 and not _is_opaque(parts[0])
        for weight, words in _OF_A_SOURCE.items():
            if not (lone and weight > 0):
                yield slip((ONE * weight).__mul__, words.format(source))
        for size in (size for size in editor.sizes if size.tag.value > 2):
            count = size.tag.name
            yield slip(
                (size**-1).__mul__, f"divides the log of {source} by {count}, a mean for a sum"
            )
            yield slip(
                size.__mul__, f"counts {source} {count} times, where the model counts it once"
            )
            for place, which in ((-1, "last"), (0, "first")):
                fewer = partial(_without_row, size.tag, place % size.tag.value)
                yield slip(fewer, f"leaves out the {which} of the {count} rows of {source}")


def _of_source(
    source: str, shares: Mapping[str, Expr], change: Callable[[Expr], Expr], words: str
) -> Slip:
    changes = {name: (e, change(e)) for name, e in shares.items()}
    return Slip(changes, words, source=source, whole=True)


def _is_opaque(e: Expr) -> bool:
    return e.op == "entry" and e.tag.kind == "opaque"


def _without_row(size: Symbol, place: int, e: Expr) -> Expr:
    if e.op == "sum" and e.bound[0].size is size:
        body, (i,) = opened(e)
        return e - substitute(body, {i: ONE * place})
    return e - 1 if e == size() else rebuilt(e, partial(_without_row, size, place))


def _of_symbols(parameters: Parameters, editor: Editor) -> Iterator[Slip]:
    """One quantity that is wrong wherever it stands."""
    parts = [part for p in parameters.values() for part in p.value.walk()]
    used = dict.fromkeys(part.tag for part in parts if part.op == "entry")
    own = [s for s in used if s in editor.symbols and not is_index(s)]

    def everywhere(change: Callable[[Expr], Expr]) -> dict[str, tuple[Expr, Expr]]:
        pairs = {name: (p.value, change(p.value)) for name, p in parameters.items()}
        return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}

    for symbol in own:
        at = indices(symbol.axes)
        raised = (p for p in parts if p.op == "pow" and p.args[0].tag is symbol)
        exponent = next((abs(part.tag) for part in raised), 1)
        for new, how in _stand_ins(symbol, at, editor):
            quoted = (symbol(*at), new)
            quoted = (quoted[0] ** exponent, new**exponent) if new != ZERO else quoted
            if how == INVERTED and any(p.op == "inverse" and p.args[0].tag is symbol for p in parts):
                quoted, how = quoted[::-1], "a matrix is not inverted"
            how = "not squared" if exponent == 2 and quoted[1] == symbol(*at) else how
            with suppress(ZeroDivisionError):
                changes = everywhere(partial(_assigned, symbol, at, new))
                yield Slip(changes, f"{INSTEAD} throughout", quoted, how=how, whole=True)
    for a, b in combinations(own, 2) if not editor.rank else ():
        if b in editor.alike(a):
            changes = everywhere(partial(_exchanged, a, b))
            yield Slip(changes, f"has {a.name} and {b.name} exchanged", whole=True)


def _assigned(symbol: Symbol, at: tuple[Expr, ...], new: Expr, e: Expr) -> Expr:
    return assign(e, symbol, lambda *i: substitute(new, dict(zip(at, i, strict=True))))


def _exchanged(a: Symbol, b: Symbol, e: Expr) -> Expr:
    spare = replace(a)
    return assign(assign(assign(e, a, spare), b, a), spare, b)


def _stand_ins(symbol: Symbol, at: tuple[Expr, ...], editor: Editor) -> Iterator[Edit]:
    entry = symbol(*at)
    if not editor.rank and symbol.kind != "size":
        yield from ((value, "") for value in (ZERO, ONE))
        yield from ((entry**p, how) for p, how in POWERS.items() if len(at) < 2)
        if len(at) == 1:
            yield symbol(at[0].size() - 1 - at[0]), "the entries in reverse order"
    yield from replace(editor, scope=at).inside(entry)


def _between(parameters: Parameters) -> Iterator[Slip]:
    """What belongs in one parameter stands in another."""
    for (first, a), (second, b) in combinations(parameters.items(), 2):
        if a.event != b.event:
            continue
        by_one = {first: (ZERO, ONE), second: (ZERO, ONE)}
        yield Slip(by_one, f"has an extra 1 in each parameter, {_BY_ONE}", whole=True)
        short = {name: pair[::-1] for name, pair in by_one.items()}
        yield Slip(short, f"is short by 1 in each parameter, {_BY_ONE}", whole=True)
        whole = {first: (a.value, b.value), second: (b.value, a.value)}
        yield Slip(whole, f"has its {first} and its {second} exchanged", whole=True)
        for source in a.shares.keys() & b.shares.keys():
            x, y = a.shares[source], b.shares[source]
            words = f"has exchanged what {source} adds to its {first} and to its {second}"
            yield Slip({first: (x, y), second: (y, x)}, words, whole=True)
            yield _one(first, x, y, INSTEAD, source, f"the part of the {second}")
            yield _one(second, y, x, INSTEAD, source, f"the part of the {first}")
