"""The right formula for a factor of a claim, and the slip that would turn it into the claim."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from conjugant.checks.exact.log_densities import LogDensities, evaluate
from conjugant.checks.exact.points import choose_points
from conjugant.checks.exact.tolerance import judge
from conjugant.core.arrays import Array, Point
from conjugant.core.errors import FAILURES
from conjugant.core.records import Status
from conjugant.densities.derived import derived_density
from conjugant.densities.factors import Factor, listed
from conjugant.derivation import families
from conjugant.derivation.code import compiled
from conjugant.derivation.collapse import Step, collapse
from conjugant.derivation.conditionals import Conditional, NoFormula, conditional
from conjugant.derivation.expressions import ZERO, Expr, add, indices
from conjugant.derivation.joint import Joint
from conjugant.derivation.notation import lowered
from conjugant.derivation.printing import symbols_in
from conjugant.derivation.slips import Slip, slips
from conjugant.derivation.statements import Writer, by_entry
from conjugant.derivation.sums import assign, total
from conjugant.diagnosis.claimed import claimed_parameters

_POINTS = 3
"""Values of the other variables. A slip that fits by chance at one does not at the next."""
_EXACT = 2e-7
"""How closely a slip must give the claim's parameter, relatively: a fit keeps half the digits."""
_MOST_SEARCHED = 500_000
"""Numbers in the data. With more, the few hundred trial formulas take too long."""
_MOST_NAMED = 3
"""If more slips than this fit, none is named."""

type Test = Callable[[int, Array], bool]
"""Whether the claim has this value of a parameter, at the point with this number."""


@dataclass(frozen=True)
class ByFormula:
    """Attributes:
    statement: the right distribution, as a sentence.
    causes: a sentence for each wrong parameter that a slip accounts for.
    wrong: the parameters that differ. None if the claim is of another family.
        symbolic: a slip was named that is more than a bare number, as a Jacobian's would be.
    """

    statement: str = ""
    causes: Sequence[str] = ()
    wrong: Sequence[str] | None = None
    symbolic: bool = False

    @property
    def text(self) -> str:
        return " ".join([*self.causes, self.statement]).strip()


def explain_by_formula(
    found: LogDensities, factor: Factor, base: Point, rng: np.random.Generator
) -> ByFormula:
    """Nothing, unless the right formula can be derived and passes the identity."""
    model = found.model
    if len(factor.names) > 1 or (joint := model.joint) is None:
        return ByFormula()
    try:
        steps, joint = collapse(joint.scratch(), _descendants(found, factor))
        right = conditional(joint, factor.names[0])
        density = derived_density(model, [right, *(step.factor for step in reversed(steps))])
        tested = evaluate(model, density, choose_points(model, density, rng))
        if right.one_at_a_time or judge(tested, None, None).check.status != Status.PASS:
            return ByFormula()
    except (NoFormula, *FAILURES):
        return ByFormula()
    statement = _statement(joint, right)
    with suppress(*FAILURES):
        points = _points(found, factor, base, right)
        claimed = [claimed_parameters(factor, right, point) for point in points]
        if readable := [each for each in claimed if each is not None]:
            points = [p for p, each in zip(points, claimed, strict=True) if each is not None]
            search = _Search(joint, right, steps, points, readable)
            return ByFormula(statement, search.causes(), search.wrong, search.symbolic)
    return ByFormula(statement)


def _descendants(found: LogDensities, factor: Factor) -> list[str]:
    names = list(factor.names)
    for other in found.claim.factors:
        names += other.names if set(other.parents) & set(names) else ()
    return names[len(factor.names) :]


def _points(found: LogDensities, factor: Factor, base: Point, right: Conditional) -> list[Point]:
    """The base, and typical points at which the variables that are given differ."""
    given = sorted({*right.given, *factor.parents})
    typical = [found.points[i] for i in np.flatnonzero(found.finite & found.typical)]
    points: dict[bytes, Point] = {}
    for point in (base, *found.bases, *typical):
        points.setdefault(b"".join(point[name].tobytes() for name in given), point)
    return list(points.values())[:_POINTS]


def _statement(joint: Joint, right: Conditional) -> str:
    shown = Writer(joint, latex=False).distribution(right)
    used = symbols_in(right.formulas.values())
    values = [
        f"{s.name} = {s.value:.6g}" for s in used if s.kind in ("data", "size") and not s.axes
    ]
    where = [*(f"{left} = {formula}" for left, formula in shown.equations), *values]
    return f"By derivation, {shown.lines()[0]}{f', where {listed(where)}' if where else ''}."


def _close(first: Array, second: Array) -> bool:
    scale = np.abs(second).max(initial=0)
    return bool(np.abs(first - second).max(initial=0) <= _EXACT * scale + _EXACT**2 < np.inf)


@dataclass
class _Search:
    joint: Joint
    right: Conditional
    steps: Sequence[Step]
    points: Sequence[Point]
    claimed: Sequence[Sequence[Array]]
    wrong: list[str] = field(default_factory=list)
    symbolic: bool = False

    def causes(self) -> list[str]:
        names, causes = list(self.right.parameters), list[str]()
        self.values = [list(self.right.values(point).values()) for point in self.points]
        for k, name in enumerate(names):
            tests = self._tests(k)
            if not any(all(test(n, v[k]) for n, v in enumerate(self.values)) for test in tests):
                self.wrong.append("mean" if name == "shift" else name)
                causes.append(self._cause(k, name, tests))
        return list(filter(None, causes))

    def _tests(self, k: int) -> list[Test]:
        if self.right.family is families.CATEGORICAL:
            return [
                lambda n, v: _close(
                    v - v[..., :1], self.claimed[n][0] - self.claimed[n][0][..., :1]
                )
            ]
        tests: list[Test] = [lambda n, value: _close(value, self.claimed[n][k])]
        if self.right.family in families.GAUSSIAN and k == 1:
            # The mean may have been found with the right precision, whatever the claim's own is.
            tests.append(lambda n, shift: self._has_mean(n, self.values[n][0], shift))
        return tests

    def _has_mean(self, n: int, precision: Array, shift: Array) -> bool:
        return _close(self._mean(precision, shift), self._mean(*self.claimed[n]))

    def _mean(self, precision: Array, shift: Array) -> Array:
        if self.right.family is families.NORMAL:
            return shift / precision
        return np.linalg.solve(precision.reshape(shift.size, -1), shift.ravel())

    def _cause(self, k: int, name: str, tests: Sequence[Test]) -> str:
        if any(self._whole(k, test) for test in tests):
            return ""  # The numbers say it better: the reciprocal, the square and so on.
        subject = "precision times its mean" if name == "shift" else name
        for shares in self._forms(name):
            if found := self._fitting(name, shares, tests):
                return self._sentence(name, f"The claim's {subject}", shares, found)
        if name != "shift":
            return ""
        precision, shift = (p.shares for p in self.right.parameters.values())
        for source in precision:
            without = [
                add(*(e for t, e in each.items() if t != source)) for each in (precision, shift)
            ]
            pairs = zip(*map(self._evaluate, self.right.parameters, without), strict=True)
            with suppress(*FAILURES):
                if all(self._has_mean(n, *pair) for n, pair in enumerate(pairs)):
                    return f"The claim's mean is what the model gives without {source}."
        if self.wrong == ["mean"]:
            test: Test = lambda n, value: self._has_mean(n, value, self.values[n][1])  # noqa: E731
            if found := self._fitting("precision", precision, [test]):
                return self._sentence(
                    "precision", "In the claim's mean, the precision", precision, found
                )
        return ""

    def _whole(self, k: int, test: Test) -> bool:
        """Whether the claim's parameter is a simple function of the right one."""
        matrix = len(list(self.right.parameters.values())[k].event) == 2
        changes: list[Callable[[Array], Array]] = [np.linalg.inv]
        if not matrix:
            changes = [np.reciprocal, np.square, np.sqrt, lambda v: v**-0.5, lambda v: v**-2.0]
        return any(all(test(n, f(v[k])) for n, v in enumerate(self.values)) for f in changes)

    def _forms(self, name: str) -> Iterator[Mapping[str, Expr]]:
        """The parameter as derived, and as textbooks complete the square."""
        shares = self.right.parameters[name].shares
        yield shares
        if len(self.steps) == 1 and name in ("rate", "scale") and not self.right.at:
            (step,) = self.steps
            if step.mean and step.unit_precision and not step.factor.at:
                j, k = (indices(step.mean.axes) for _ in range(2))
                square = total(step.mean(*j) * step.unit_precision(*j, *k) * step.mean(*k), *j, *k)
                plain = {t: assign(e, step.mean, lambda *_: ZERO) for t, e in shares.items()}
                yield plain | {"completing the square": -square / 2}

    def _evaluate(self, name: str, value: Expr) -> Iterator[Array]:
        function = compiled([self.right.formula(value, self.right.parameters[name].event)])
        return (function(point)[0] for point in self.points)

    def _fitting(self, name: str, shares: Mapping[str, Expr], tests: Sequence[Test]) -> list[Slip]:
        """The plainest slips that give the claim's parameter at every point."""
        symbols = symbols_in([*self.joint.terms.values(), *self.right.formulas.values()])
        symbols = [s for s in symbols if s.kind != "opaque" and (s.offset is None or s.labels)]
        symbols = list(dict.fromkeys([*symbols, *(axis for s in symbols for axis in s.axes)]))
        symbols = [s for s in symbols if self.right.names[0] not in s.needs]
        if sum(np.size(s.value) for s in symbols if s.kind == "data") > _MOST_SEARCHED:
            return []
        others = [p.shares for other, p in self.right.parameters.items() if other != name]
        others *= self.right.family not in families.GAUSSIAN
        whole, found = add(*shares.values()), list[Slip]()
        seen = {whole}
        for slip in sorted(slips(shares, others, symbols), key=lambda slip: slip.rank):
            if found and slip.rank > found[0].rank:
                break
            if (value := whole - slip.old + slip.new) not in seen:
                seen.add(value)
                # A slip may put a real number where an index belongs, and then is no formula.
                with suppress(*FAILURES, TypeError):
                    passing = list(tests)
                    for n, at_point in enumerate(self._evaluate(name, value)):
                        if not (passing := [test for test in passing if test(n, at_point)]):
                            break
                    found += [slip] * bool(passing)
        return found if len(found) <= _MOST_NAMED else []

    def _sentence(
        self, name: str, subject: str, shares: Mapping[str, Expr], found: Sequence[Slip]
    ) -> str:
        write, event = Writer(self.joint, latex=False).printer(), self.right.parameters[name].event

        def text(value: Expr) -> str:
            return by_entry(self.right.formula(value, event), self.right, write)[1]

        def words(slip: Slip) -> str:
            if slip.shown:
                old, new = (write(lowered(part)) for part in slip.shown)
                return slip.words.format(old=old, new=new)
            source = f", from {slip.source}" * bool(slip.source)
            return slip.words.format(old=text(slip.old) + source, new=text(slip.new))

        self.symbolic |= any(not (slip.old - slip.new).is_number for slip in found)
        whole = add(*shares.values())
        should = f"should be {text(whole)}"
        if len(found) > 1:
            either = "; or it ".join(map(words, found))
            return f"{subject} {should}. More than one slip would give its value: it {either}."
        (slip,) = found
        return (
            f"{subject} equals {text(whole - slip.old + slip.new)}, but {should}: it {words(slip)}."
        )
