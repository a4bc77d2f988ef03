"""The formulas that are one slip away from the right ones."""

from collections.abc import Callable, Collection, Iterator, Mapping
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
    add,
    delta,
    factors,
    indices,
    terms,
)
from conjugant.derivation.slips.edits import INVERTED, POWERS, Edit, Editor, is_index
from conjugant.derivation.sums import assign, opened, rebuilt, substitute

type Parameters = Mapping[str, Parameter]

LOG_DENSITY = "log density"
"""The one parameter of a distribution that is known only by its log density."""
JACOBIAN = "a Jacobian"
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
_OTHER_PART = "the other parameter's part"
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


def slips(
    parameters: Parameters, wrong: Collection[str], at: tuple[Expr, ...], editor: Editor
) -> Iterator[Slip]:
    """Those of the editor's rank, the plainest first. `at` are the indices of the entries."""
    if not editor.rank and not any("" in p.shares for p in parameters.values()):
        yield from _of_sources(parameters, editor)
    for name in (name for name in parameters if name in wrong):
        own = replace(editor, scope=at + parameters[name].event)
        yield from _of_terms(name, parameters[name], own)
        yield from _of_whole(name, parameters, own)
    if not editor.rank:
        yield from _between(parameters)
    yield from _of_symbols(parameters, editor)


def _one(name: str, old: Expr, new: Expr, words: str, source: str = "", how: str = "") -> Slip:
    return Slip({name: (old, new)}, words, (old, new), source, how)


def _of_terms(name: str, parameter: Parameter, editor: Editor) -> Iterator[Slip]:
    shares = {
        source: share
        for source, share in parameter.shares.items()
        if share != ZERO and not _is_opaque(share)
    }
    every = {term for share in shares.values() for term in terms(share)}
    for source, share in shares.items():
        # A term that cancels against another share's is not in the formula that anyone writes.
        parts = [t for t in terms(share) if -t not in every or source.startswith("the Jacobian")]
        # The 1 of a flat prior's shape is better told as a slip in an exponent.
        parts = [t for t in parts if (t, name) != (ONE, "shape")]
        # Terms with a factor in common are often written as one.
        shared = dict.fromkeys(f for t in parts for f in factors(t) if not f.is_number)
        groups = [add(*(t for t in parts if f in factors(t))) for f in shared]
        groups += [add(*parts) - t for t in parts if len(parts) > 2]
        for part in dict.fromkeys([*parts, add(*parts), *groups]) if not editor.rank else ():
            for weight, words in _OF_A_TERM.items():
                yield _one(name, part, part * weight, words, source)
        for part in parts:
            # An edit may divide by a zero that it has made.
            with suppress(ZeroDivisionError):
                for new, how in editor.term(part):
                    yield _one(name, part, new, INSTEAD, source, how)
                for new, how, printable in editor.array(part):
                    laid = Slip({name: (part, new)}, f"has {{old}} {how}", (part, part), source)
                    plain = _one(name, part, new, INSTEAD, source, how)
                    yield plain if printable else replace(laid, spelt=False)


def _of_whole(name: str, parameters: Parameters, editor: Editor) -> Iterator[Slip]:
    """Something is added to a parameter, or multiplies all of it."""
    parameter = parameters[name]
    value = parameter.value
    if name == LOG_DENSITY:
        for each in editor.extras if not editor.rank else ():
            for pair, words in (
                ((ZERO, each), "has an extra {new} in its log, as a Jacobian would add"),
                ((each, ZERO), "is short by {old} in its log, as without a Jacobian"),
            ):
                yield Slip({name: pair}, words, pair, JACOBIAN, whole=True)
        return
    if editor.rank:
        for factor in editor.multipliers():
            for p, words in ((1, "is multiplied by {old}"), (-1, "is divided by {old}")):
                yield Slip({name: (value, value * factor**p)}, words, (factor, factor), spelt=False)
        if name == "precision" and not parameter.event:
            for noise in (each**p for each in editor.scalars() for p in (2, 1, -1)):
                words = "has {old} added to its variance, as the prediction of a new value would"
                yield Slip(
                    {name: (value, (value**-1 + noise) ** -1)}, words, (noise, noise), whole=True
                )
        if len(parameter.event) == 2:
            extras = [delta(*parameter.event) * each for each in (ONE, *editor.scalars())]
        else:
            extras = [*editor.numbers(), *editor.sums, *(each / 2 for each in editor.sums)]
            extras += [*(each / 2 for each in editor.scalars()), *editor.extras]
        yield from (_one(name, ZERO, each, "has an extra {new}") for each in extras)
        return
    if "location" in parameters and "scale" in name:
        ratio = parameters["dof"].value / (parameters["dof"].value - 2)
        for p in (1, -1):
            words = "confuses the squared scale with the variance, which is dof/(dof - 2) times it"
            yield Slip({name: (value, value * ratio**p)}, words, whole=True)
    yield _one(name, ZERO, ONE, f"has an extra 1, {_BY_ONE}")
    yield _one(name, ONE, ZERO, f"is short by 1, {_BY_ONE}")
    amounts = [ONE / 2, *editor.sizes, *(size / 2 for size in editor.sizes)]
    # A Wishart's exponent holds its dimension and one more.
    for amount in amounts + [size + 1 for size in editor.sizes if name == "dof"]:
        yield _one(name, ZERO, amount, "has an extra {new}")
        yield _one(name, amount, ZERO, "is short by {old}")
    for weight, words in ((Fraction(2), "is twice what it should be"), (HALF, "is halved")):
        yield Slip({name: (value, value * weight)}, words, spelt=False)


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
        if source.startswith("the prior") and "alpha" in shares and len(shares) == 2:
            yield slip(lambda _: ONE, f"has a flat prior in place of {source}")
            yield slip(lambda _: ONE / 2, f"has Jeffreys' prior in place of {source}")
        scales = [e for e in editor.scalars() if e.needs and "shift" in shares]
        for factor in (scale**p for scale in scales for p in (1, -1, 2, -2)):
            own = factor**-1 in factors(shares.get("precision", ONE))
            words = "leaves the factor {old} out of " if own else "has an extra factor {new} in "
            yield replace(slip(factor.__mul__, words + source), quoted=(factor**-1, factor))
        for size in (size for size in editor.sizes if size.tag.value > 2):
            count = size.tag.name
            yield slip(
                (size**-1).__mul__,
                f"gives {source} the weight of one row in {count}, as a mean for a sum does",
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
            if how == INVERTED and any(
                p.op == "inverse" and p.args[0].tag is symbol for p in parts
            ):
                quoted, how = quoted[::-1], "a matrix is not inverted"
            how = "not squared" if exponent == 2 and quoted[1] == symbol(*at) else how
            with suppress(ZeroDivisionError):
                changes = everywhere(partial(_assigned, symbol, at, new))
                yield Slip(changes, f"{INSTEAD} throughout", quoted, how=how, whole=True)
    for a, b in combinations(own, 2) if not editor.rank else ():
        if b in editor.alike(a) and "defined" not in (a.kind, b.kind):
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
        yield from ((value, "it is left out") for value in (ZERO, ONE))
        yield from ((entry**p, how) for p, how in POWERS.items() if len(at) < 2)
        if len(at) == 1:
            yield symbol(at[0].size() - 1 - at[0]), "the entries in reverse order"
    yield from replace(editor, scope=at).inside(entry)


def _between(parameters: Parameters) -> Iterator[Slip]:
    """What belongs in one parameter stands in another."""
    for (first, a), (second, b) in combinations(parameters.items(), 2):
        if a.event != b.event or second == "shift":
            continue
        by_one = {first: (ZERO, ONE), second: (ZERO, ONE)}
        yield Slip(by_one, f"has an extra 1 in each parameter, {_BY_ONE}", whole=True)
        short = {name: pair[::-1] for name, pair in by_one.items()}
        yield Slip(short, f"is short by 1 in each parameter, {_BY_ONE}", whole=True)
        whole = {first: (a.value, b.value), second: (b.value, a.value)}
        yield Slip(whole, "has its two parameters exchanged", whole=True)
        for source in (source for source in a.shares if source in b.shares):
            x, y = a.shares[source], b.shares[source]
            words = f"has exchanged what {source} adds to its two parameters"
            yield Slip({first: (x, y), second: (y, x)}, words, whole=True)
            yield _one(first, x, y, INSTEAD, source, _OTHER_PART)
            yield _one(second, y, x, INSTEAD, source, _OTHER_PART)
            for name, part in ((first, y), (second, x)):
                yield _one(name, ZERO, part, "has an extra {new}", "", _OTHER_PART)
                yield _one(name, part, ZERO, "is short by {old}", "", _OTHER_PART)
