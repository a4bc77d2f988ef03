"""Derived distributions as lines to be shown, in plain text or in LaTeX."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from conjugant.derivation import families
from conjugant.derivation import latex as tex
from conjugant.derivation.conditionals import Conditional
from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    base_and_exponent,
    mul,
    terms,
)
from conjugant.derivation.joint import Joint, Names
from conjugant.derivation.notation import all_factors, by_rows, lowered, matmul
from conjugant.derivation.printing import Printer, symbols_in

_MOST_SHOWN = 6
"""Entries of an array that fit in a table's cell."""
_HEADINGS = {"alpha": "α", "beta": "β", "shift": "precision × mean"}


@dataclass(frozen=True)
class Statement:
    """A distribution or a value, and the equations that its letters stand for.

    Attributes:
        short, parameters: the right side with only the names of its parameters, and their values.
    """

    left: str
    right: str
    equations: Sequence[tuple[str, str]] = ()
    relation: str = "~"
    short: str = ""
    parameters: Sequence[tuple[str, str]] = ()

    def lines(self) -> list[str]:
        equations = (f"    {left} = {right}" for left, right in self.equations)
        return [f"{self.left} {self.relation} {self.right}", *equations]

    @property
    def margin(self) -> float:
        """The width of its widest left side, in ems."""
        lefts = [self.left, *(left for left, _ in (*self.equations, *self.parameters))]
        return max(map(tex.width, lefts))

    def rows(self, margin: float | None = None, line: float = tex.LINE) -> list[tuple[str, str]]:
        """For an `align`, each split at its relation. What is too long takes several rows."""
        room = line - (margin or self.margin) - tex.width("=")
        apart = self.short and tex.width(self.right) > room
        sign = r"\sim" if self.relation == "~" else self.relation
        equations = [*(self.parameters if apart else ()), *self.equations]
        rows = []
        for left, right in [(self.left, self.short if apart else self.right), *equations]:
            first, *more = tex.broken(right, room)
            rows += [(left, f"{sign} {first}"), *(("", rf"\quad {{}} {line}") for line in more)]
            sign = "="
        return rows


class Writer:
    """Writes statements. A defined symbol is spelt out where it is first used."""

    def __init__(self, joint: Joint, latex: bool) -> None:
        self.joint, self.latex = joint, latex
        self._explained: set[Symbol] = set()

    def printer(self) -> Printer:
        return Printer(self.latex, self.joint.names.used)

    def subject(self, found: Conditional, write: Printer) -> str:
        if len(found.variables) > 1:
            return write.bracket(", ".join(write(x()) for x in found.variables))
        (x,) = found.variables
        return write(x(*found.at) ** found.power)

    def distribution(self, found: Conditional, given: str | None = None) -> Statement:
        """`given` is by default what it depends on, and the data. "q" is for a factor of q."""
        write, formulas = self.printer(), dict(found.formulas)
        parents = [write(x()) for name, x in self.joint.variables.items() if name in found.given]
        word = write.pick("{}", r"\text{{{}}}").format
        left = self.subject(found, write) + write.pick(" | ", r" \mid ")
        left += word(given) if given else ", ".join([*parents, word("data")])
        if given == "q":
            left = "q" + write.bracket(self.subject(found, write))
        arguments, equations = list[tuple[str, str]](), list[tuple[str, str]]()
        if "shift" in formulas:
            arguments, equations = self._normal(found, write)
            del formulas["precision"], formulas["shift"]
        for name, formula in formulas.items():
            label = word(_HEADINGS.get(name, name)) if len(name) > 1 else name
            if self.latex and name in ("alpha", "beta"):
                label = f"\\{name}"
            places, value = by_entry(formula, found, write)
            if places and found.family is families.CATEGORICAL:
                k = found.parameters[name].event[0] + (found.variables[0].offset or 0)
                label = word("log weight of ") + write(k)
            elif places:
                label += write.pick("[{}]", "_{{{}}}").format(", ".join(places))
            arguments.append((label, value))

        def called(parts: Iterable[str]) -> str:
            name = write.pick(found.family.name, rf"\operatorname{{{found.family.name}}}")
            return write.tidied(name + write.bracket(write.pick(", ", r",\; ").join(parts)))

        return Statement(
            write.tidied(left),
            called(map(" = ".join, arguments)),
            equations + self.definitions(found.formulas.values()),
            "=" if given == "q" else "~",
            called(label for label, _ in arguments),
            arguments,
        )

    def _normal(
        self, found: Conditional, write: Printer
    ) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
        """As a mean and a covariance. A scale that cancels from the mean is kept out of it."""
        event, (own, *_) = found.parameters["shift"].event, found.names
        (pair, precision), (places, shift) = (
            _entry(found.formulas[name], found) for name in found.family.parameters[:2]
        )
        scales = _shared_scales([precision] if shift == ZERO else [precision, shift])
        precision, shift = (_without(e, scales) for e in (precision, shift))
        equations = list[tuple[str, str]]()

        def named(name: str, value: Expr, at: Sequence[Expr] = (), rank: int = 1) -> Expr:
            axes = [i.size for i in (*found.at, *event * rank)]
            symbol = Symbol(Names(self.joint.names.used).new(name), "defined", tuple(axes))
            equations.append((write(symbol(*found.at, *at)), write(value)))
            return symbol(*found.at)

        if precision != ONE:
            precision = named(f"{'A' if scales else 'P'}_{own}", precision, pair, 2)
        shift = named(f"h_{own}", shift, places) if places else shift
        inverse = Expr("inv", (precision,)) if event else precision**-1
        *scalars, vector = all_factors(shift)
        if found.parameters["shift"].value == ZERO:
            mean = ZERO
        elif event:
            mean = Expr("mul", [*scalars, matmul(inverse, vector)])
        else:
            mean = Expr("mul", [shift, inverse])
        word = write.pick("{}", r"\text{{{}}}").format
        spread = write(Expr("mul", [mul(*scales) ** -1, inverse]))
        arguments = [(word("mean"), write(named(f"{own}_hat", mean)))]
        return [*arguments, (word("covariance" if event else "variance"), spread)], equations

    def definitions(self, formulas: Iterable[Expr]) -> list[tuple[str, str]]:
        new = [s for s in symbols_in(formulas) if s.kind == "defined" and s not in self._explained]
        self._explained.update(new)
        return [equation for symbol in new for equation in self._definition(symbol)]

    def _definition(self, symbol: Symbol) -> Iterator[tuple[str, str]]:
        """An array over stacked variables is given block by block."""
        value = symbol.value
        if value.op not in ("block", "stack") or len(value.args) == 1:
            value = value.args[0] if value.op in ("block", "stack") else value
            yield self.printer().equation(symbol.name, value, array=bool(symbol.axes))
            return
        corners = product(enumerate(value.tag), repeat=len(symbol.axes))
        for corner, cell in zip(corners, value.args, strict=True):
            if corner[0][0] <= corner[-1][0]:
                write = self.printer()
                left = f"{write(symbol())}[{', '.join(write(x()) for _, x in corner)}]"
                at = ", ".join(map(write, cell.bound)) if cell.op == "over" else ""
                left += write.pick(f"[{at}]", f"_{{{at}}}") * bool(at)
                yield left, write(cell.args[0] if at else cell)

    def evidence(self, formula: Expr) -> Statement:
        write = self.printer()
        left = write.pick("log p(data)", r"\log p(\text{data})")
        return Statement(left, write(formula), self.definitions([formula]), "=")

    def steps(self, found: Conditional) -> tuple[list[str], list[tuple[str, list[str]]]]:
        """A table of the terms that hold the variable, and what each adds to each parameter."""
        summed = {name: p for name, p in found.parameters.items() if "" not in p.shares}
        rows = []
        # A flat prior has no term, but still adds its 1 to a shape.
        flat = {t: ZERO for p in summed.values() for t, share in p.shares.items() if share != ZERO}
        for label, term in (flat | dict(found.terms)).items():
            write = self.printer()
            self.subject(found, write)
            held = add(*(part for part in terms(term) if found.names[0] in part.needs))
            shares = (found.formula(p.shares.get(label, ZERO), p.event) for p in summed.values())
            cells = [by_entry(share, found, write)[1] for share in shares]
            rows.append((label, [self.printer()(lowered(held)), *cells]))
        return [_HEADINGS.get(name, name) for name in summed], rows

    def symbols(self, formulas: Sequence[Expr]) -> list[tuple[str, str, str, str]]:
        """Each symbol, what it is, its shape, and its value if that is short."""
        every = dict.fromkeys([*self.joint.variables.values(), *symbols_in(formulas)])
        every = {s: None for s in every if not (s.kind == "variable" and s.value)}  # No moments.
        arrays = [s for s in every if s.kind != "size" and (s.offset is None or s.kind != "data")]
        sizes = [
            *(axis for s in arrays for axis in s.axes),
            *(s for s in every if s.kind == "size"),
        ]
        rows = []
        for s in [
            *arrays,
            *(size for size in dict.fromkeys(sizes) if not (size.name.isdigit() or size.equals)),
        ]:
            about = s.about
            if self.latex and s.kind == "variable":
                about = about.replace("a variable", f"the variable {s.name}")
            if s.kind == "size":
                owners = [a.name for a in arrays if s in a.axes and a.kind != "defined"]
                about = f"the length of an axis of {', '.join(owners)}" if owners else "a count"
            write = self.printer()
            shape = write.pick(" × ", r" \times ").join(write(axis()) for axis in s.axes)
            rows.append((write(s()), about, shape, _shown(s)))
        return rows


def by_entry(formula: Expr, found: Conditional, write: Printer) -> tuple[list[str], str]:
    """The indices that a parameter needs besides the subject's, and its formula in them."""
    places, value = _entry(formula, found)
    return [*map(write, places)], write(value)


def _entry(formula: Expr, found: Conditional) -> tuple[Sequence[Expr], Expr]:
    if formula.op != "over":
        return (), formula
    body, event = formula.args[0], formula.bound[len(found.at) :]
    rows = 0 < len(event) <= 2 and found.family is not families.CATEGORICAL
    return ((), whole) if rows and (whole := by_rows(body, event)) else (event, body)


def _shared_scales(sums: Sequence[Expr]) -> list[Expr]:
    """The powers of single values of variables that every term of these has as a factor."""
    first, *others = (all_factors(term) for e in sums for term in terms(e))
    bases = ((factor, base_and_exponent(factor)[0]) for factor in first)
    return [
        factor
        for factor, base in bases
        if base.op == "entry" and base.needs and len(base.args) == len(base.tag.axes)
        if all(other.count(factor) == 1 for other in (first, *others))
    ]


def _without(e: Expr, scales: Sequence[Expr]) -> Expr:
    if e.op == "add":
        return Expr("add", [_without(term, scales) for term in e.args])
    kept = [factor for factor in all_factors(e) if factor not in scales] or [ONE]
    return Expr("mul", kept) if len(kept) > 1 else kept[0]


def _shown(symbol: Symbol) -> str:
    if symbol.kind not in ("data", "size") or symbol.example or np.size(symbol.value) > _MOST_SHOWN:
        return ""
    return ", ".join(f"{value:.6g}" for value in np.ravel(symbol.value))
