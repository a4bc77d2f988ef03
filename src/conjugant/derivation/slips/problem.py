"""What a claim's author had to derive, and what they had to hand."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from conjugant.core.arrays import Point
from conjugant.derivation import families
from conjugant.derivation.collapse import Step, collapse, student_marginal
from conjugant.derivation.conditionals import Conditional, NoFormula, Parameter, conditional
from conjugant.derivation.expressions import (
    ONE,
    ZERO,
    Expr,
    Symbol,
    add,
    indices,
    log,
    terms,
)
from conjugant.derivation.joint import Joint
from conjugant.derivation.printing import symbols_in
from conjugant.derivation.slips import LOG_DENSITY, Parameters
from conjugant.derivation.slips.edits import Editor, is_index
from conjugant.derivation.slips.forms import (
    as_ridge,
    as_written,
    by_log_odds,
    least_squares,
    multiplied_out,
    other_forms,
    spelt_out,
)
from conjugant.derivation.sums import substitute, total


@dataclass(frozen=True)
class Setting:
    """The model that a claim is held to, in terms of a log joint.

    Attributes:
        over: the variables that are integrated out.
        entry: the variable and the index, if the claim is about one entry.
        seen: from a point of the claim's model to one of the log joint.
        updates, moments: for a mean field, each factor's formula, and the moments that they read.
    """

    joint: Joint
    over: tuple[str, ...] = ()
    entry: tuple[str, tuple[int, ...]] | None = None
    seen: Callable[[Point], Point] = dict
    updates: Mapping[str, Conditional] = field(default_factory=dict)
    moments: Point = field(default_factory=dict)

    def problem(self, names: Sequence[str], descendants: Sequence[str]) -> "Problem":
        """For the factor over `names`, from which the claim goes on to draw `descendants`."""
        whole = self.joint.scratch()
        first, joint = collapse(whole, self.over)
        later, joint = collapse(joint, descendants)
        own = (self.entry[0],) if self.entry else tuple(names)
        if not set(own) <= set(joint.variables):
            raise NoFormula
        return Problem(self, whole, joint, own, names[0], first, later)


@dataclass(frozen=True)
class Problem:
    """The distribution of `names` in `joint`: `whole` after the steps `first` and `later`."""

    setting: Setting
    whole: Joint
    joint: Joint
    names: tuple[str, ...]
    label: str
    first: Sequence[Step]
    later: Sequence[Step]

    @property
    def descendants(self) -> list[Conditional]:
        return [step.factor for step in reversed(self.later)]

    @property
    def given(self) -> set[str]:
        needs = (term.needs for term in self.joint.holding(*self.names).values())
        return set[str]().union(*needs).difference(() if self.setting.entry else self.names)

    @cached_property
    def right(self) -> Conditional | None:
        """If it has a named family."""
        name, *others = self.names
        if others or self.setting.updates:
            return None if others else self.setting.updates.get(name)
        with suppress(NoFormula):
            found = conditional(self.joint, name)
            if self.setting.entry:
                return _of_entry(found, self.label, self.setting.entry[1])
            return None if found.one_at_a_time else found
        with suppress(NoFormula):
            gone = [n for step in (*self.first, *self.later) for n in step.factor.names]
            steps = collapse(self.whole, [name, *gone])[0]
            if steps[0].factor.names == self.names and not self.setting.entry:
                return student_marginal(steps[0], steps)
        return None

    def forms(self, right: Conditional) -> list[Parameters]:
        if right.family in families.GAUSSIAN:
            parameters = {name: as_written(p) for name, p in right.parameters.items()}
            return [parameters, *as_ridge(parameters, self.names[0])]
        if right.family in (families.STUDENT, families.MULTIVARIATE_STUDENT):
            return [*spelt_out(self.whole, right)] or [right.parameters]
        return [
            right.parameters,
            *other_forms(self.whole, right.parameters, [*self.first, *self.later]),
        ]

    def log_densities(self) -> list[Parameters]:
        """The terms that hold the variables, in each way that they are written."""
        shares = {
            source: add(*(t for t in terms(term) if t.needs & {*self.names} and not _is_bound(t)))
            for source, term in self.joint.holding(*self.names).items()
        }
        every = [shares, *by_log_odds(self.joint, shares)]
        every += multiplied_out(shares, self.names[0]) if len(self.names) == 1 else ()
        return [{LOG_DENSITY: Parameter(each)} for each in every]

    def editor(self, right: Conditional | None) -> Editor:
        """For the parameters of `right`, or else for the log density."""
        joint, own = self.whole, [p.value for p in right.parameters.values()] if right else []
        formulas = [*own, *(() if self.setting.updates else joint.terms.values())]
        symbols = symbols_in([*formulas, *self.joint.terms.values()])
        estimates = (least_squares(joint, name) for name in joint.variables if right)
        symbols += [each.value for each in estimates if each]
        symbols += [axis for s in symbols for axis in s.axes if not axis.equals]
        known = set(self.joint.variables)
        known -= {*self.names} if right and not self.setting.entry else set()
        known = set(self.setting.moments) if self.setting.updates else known
        symbols = [
            s
            for s in dict.fromkeys(symbols)
            if s.needs <= known and s.kind != "opaque" and (s.offset is None or s.needs)
        ]
        sums = [part for e in formulas for part in e.walk() if part.op == "sum" and not part.free]
        for v in (s for s in symbols if len(s.axes) == 1 and not is_index(s)):
            (i,) = indices(v.axes)
            sums += [total(v(i), i), total(v(i) ** 2, i)]
        sums = [each for each in dict.fromkeys(sums) if each.needs <= known]
        extras = [j for name in self.names for j in _jacobians(joint.variables[name])]
        if right:
            parts = (part for e in joint.terms.values() for part in terms(e) if part.height)
            extras = [-part for part in parts if part.needs <= known]
        return Editor(symbols, sums, extras)


def _is_bound(term: Expr) -> bool:
    return any(part.op == "require" for part in term.walk())


def _jacobians(x: Symbol) -> list[Expr]:
    """The logs of those of the usual changes of variable."""
    at = indices(x.axes)
    logs = {"positive": [log(x(*at)), log(x(*at)) * 2], "simplex": [log(x(*at))]}
    logs["unit"] = [log(x(*at)) + log(1 - x(*at))]
    return [total(each, *at) for each in logs.get(x.support, ())]


def _of_entry(found: Conditional, label: str, index: tuple[int, ...]) -> Conditional:
    """One entry or row of a variable, given the others."""
    (x,), parameters, at, family = found.variables, dict(found.parameters), found.at, found.family
    if family is families.MULTIVARIATE_NORMAL and len(index) == len(x.axes):
        precision, shift = parameters.values()
        rows, columns = shift.event, precision.event[len(shift.event) :]
        same = dict(zip(columns, rows, strict=True))
        own = {source: substitute(e, same) for source, e in precision.shares.items()}
        others = {
            source: own[source] * x(*at, *rows) - total(e * x(*at, *columns), *columns)
            for source, e in precision.shares.items()
        }
        linear = {source: e + others.get(source, ZERO) for source, e in shift.shares.items()}
        parameters = {"precision": Parameter(own), "shift": Parameter(linear)}
        at, family = at + rows, families.NORMAL
    if len(index) > len(at):
        raise NoFormula
    place = {i: ONE * k for i, k in zip(at, index, strict=False)}
    parameters = {
        name: replace(p, shares={source: substitute(e, place) for source, e in p.shares.items()})
        for name, p in parameters.items()
    }
    entry = replace(x, name=label, axes=x.axes[len(index) :], needs=frozenset([label]))
    return Conditional((entry,), family, parameters, at[len(index) :], found.power)
