"""Derived distributions as lines to be shown, in plain text or in LaTeX."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from conjugant.derivation import families
from conjugant.derivation.conditionals import Conditional
from conjugant.derivation.expressions import ZERO, Expr, Symbol, add, terms
from conjugant.derivation.joint import Joint, Names
from conjugant.derivation.notation import lowered
from conjugant.derivation.printing import Printer, symbols_in

_MOST_SHOWN = 6
"""Entries of an array that fit in a table's cell."""
_WIDEST = 150
"""Characters of LaTeX that fill about a line of an appendix."""
_HEADINGS = {"alpha": "α", "beta": "β", "shift": "precision × mean"}


@dataclass(frozen=True)
class Statement:
    """ "left ~ right", and the equations that its letters stand for."""

    left: str
    right: str
    equations: Sequence[tuple[str, str]] = ()
    relation: str = "~"

    def lines(self) -> list[str]:
        equations = (f"    {left} = {right}" for left, right in self.equations)
        return [f"{self.left} {self.relation} {self.right}", *equations]

    def rows(self) -> list[tuple[str, str]]:
        """For an `align`, each split at its relation. A long sum goes on over several rows."""
        relation = r"\sim" if self.relation == "~" else self.relation
        rows = []
        for left, sign, right in [
            (self.left, relation, self.right),
            *((a, "=", b) for a, b in self.equations),
        ]:
            first, *more = _broken(right)
            rows += [(left, f"{sign} {first}"), *(("", rf"\quad {line}") for line in more)]
        return rows


def _broken(latex: str) -> list[str]:
    lines, depth = [""], 0
    for token in re.split(r"( [+-] |[{}()\[\]]|\\left(?![a-z])|\\right|\\begin|\\end)", latex):
        if (
            token in (" + ", " - ")
            and not depth
            and len(lines[-1]) > _WIDEST
            and lines[-1].count(r"\|") % 2 == 0
        ):
            lines.append("")
        depth += (token in ("{", "(", "[", r"\left", r"\begin")) - (
            token in ("}", ")", "]", r"\right", r"\end")
        )
        lines[-1] += token
    return lines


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
        arguments, equations = list[str](), list[tuple[str, str]]()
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
            arguments.append(f"{label} = {value}")
        name = write.pick(found.family.name, rf"\operatorname{{{found.family.name}}}")
        right = name + write.bracket(write.pick(", ", r",\; ").join(arguments))
        equations += self.definitions(found.formulas.values())
        return Statement(
            write.tidied(left), write.tidied(right), equations, "=" if given == "q" else "~"
        )

    def _normal(
        self, found: Conditional, write: Printer
    ) -> tuple[list[str], list[tuple[str, str]]]:
        """As a mean and a covariance, with the precision spelt out."""
        event, at = bool(found.parameters["shift"].event), [write(i) for i in found.at]
        own, used = found.names[0], self.joint.names.used
        letters = [Names(used).new(name) for name in (f"{own}_hat", f"P_{own}", f"h_{own}")]
        mean, precision, linear = (write.name(letter, at, bold=event) for letter in letters)
        equations = []
        for name, letter in zip(found.family.parameters[:2], letters[1:], strict=True):
            places, value = by_entry(found.formulas[name], found, write)
            equations.append((write.name(letter, at + places, bold=event and not places), value))
        inverse = write.pick(f"{precision}⁻¹", f"{precision}^{{-1}}")
        if not places:
            linear, shift = equations.pop()[1], found.formulas["shift"]
            loose = (shift.args[0] if shift.op == "over" else shift).op == "add" or linear[0] == "-"
            linear = write.bracket(linear) if loose else linear
        zero = found.parameters["shift"].value == ZERO
        equations.append((mean, "0" if zero else write.tidied(f"{inverse} {linear}")))
        word = write.pick("{} = ", r"\text{{{}}} = ").format
        spread = word("covariance" if event else "variance") + inverse
        return [word("mean") + mean, spread], equations

    def definitions(self, formulas: Iterable[Expr]) -> list[tuple[str, str]]:
        new = [s for s in symbols_in(formulas) if s.kind == "defined" and s not in self._explained]
        self._explained.update(new)
        return [self.printer().equation(s.name, s.value, array=bool(s.axes)) for s in new]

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
            if s.kind == "size":
                owners = [a.name for a in arrays if s in a.axes and a.kind != "defined"]
                about = f"the length of an axis of {', '.join(owners)}" if owners else "a count"
            write = self.printer()
            shape = write.pick(" × ", r" \times ").join(write(axis()) for axis in s.axes)
            rows.append((write(s()), about, shape, _shown(s)))
        return rows


def by_entry(formula: Expr, found: Conditional, write: Printer) -> tuple[list[str], str]:
    """The indices that a parameter needs besides the subject's, and its formula in them."""
    if formula.op != "over":
        return [], write(formula)
    return [write(i) for i in formula.bound[len(found.at) :]], write(formula.args[0])


def _shown(symbol: Symbol) -> str:
    if symbol.kind not in ("data", "size") or np.size(symbol.value) > _MOST_SHOWN:
        return ""
    return ", ".join(f"{value:.6g}" for value in np.ravel(symbol.value))
