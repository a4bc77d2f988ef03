"""The right formula for a factor of a claim, and the slip that would turn it into the claim."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from conjugant.checks.exact.log_densities import LogDensities, evaluate
from conjugant.checks.exact.points import Group, usable
from conjugant.checks.exact.tolerance import judge
from conjugant.core.arrays import Array, Point
from conjugant.core.errors import FAILURES
from conjugant.core.optimise import evenly_spaced
from conjugant.core.records import Status
from conjugant.densities.derived import derived_density
from conjugant.densities.distributions import Independent
from conjugant.densities.factors import Density, Factor, attempt, listed
from conjugant.derivation import families
from conjugant.derivation.code import compiled
from conjugant.derivation.conditionals import Conditional
from conjugant.derivation.expressions import Expr, in_order
from conjugant.derivation.joint import prior_of
from conjugant.derivation.notation import lowered
from conjugant.derivation.printing import symbols_in
from conjugant.derivation.slips import LOG_DENSITY
from conjugant.derivation.slips.problem import Problem, Setting
from conjugant.derivation.statements import Writer, by_entry
from conjugant.diagnosis.causes import TITLES, sentence
from conjugant.diagnosis.claimed import claimed_parameters
from conjugant.diagnosis.families import Parameter, differing, paired
from conjugant.diagnosis.search import Search, Values
from conjugant.diagnosis.wording import confusion

_STATES = 4
"""Values of the other variables. A slip that fits by chance at one does not at the next."""
_TESTED = 8
"""At each state, so many draws of a formula and so many of the claim's test points check it."""
_MOST_WHOLE = 6
"""Of more independent entries than a sentence shows, the worst is described."""
_LONGEST = 400
"""Characters of a log density that are worth showing."""


@dataclass(frozen=True)
class ByFormula:
    """What the derivation says of one factor.

    Attributes:
        statement: the right distribution, as a sentence.
        causes: a sentence for each slip that was found.
        wrong: the parameters that differ at `point`, for the entries that `label` names.
            None if the claim is of another family.
    """

    statement: str = ""
    causes: Sequence[str] = ()
    wrong: Sequence[Parameter] | None = None
    label: str = ""
    point: Point | None = None

    @property
    def text(self) -> str:
        return " ".join([*self.causes, self.statement]).strip()


def explain_by_formula(
    setting: Callable[[], Setting | None],
    found: LogDensities,
    rng: np.random.Generator,
    factor: Factor,
    base: Point | None,
    *,
    search: bool = True,
) -> ByFormula:
    """Nothing, unless the right formula can be derived and passes the identity."""
    # A formula that the rules trip over must not cost the user a verdict.
    with suppress(Exception):
        if known := setting():
            problem = known.problem(factor.names, _descendants(found, factor))
            explainer = partial(_Explainer, problem, found, factor, base, rng)
            with suppress(Exception):
                return explainer().explain(search=search)
            return explainer().explain(search=False)
    return ByFormula()


def _descendants(found: LogDensities, factor: Factor) -> list[str]:
    names = list(factor.names)
    for other in found.claim.factors:
        names += other.names if set(other.parents) & set(names) else ()
    return names[len(factor.names) :]


class _Explainer:
    def __init__(
        self,
        problem: Problem,
        found: LogDensities,
        factor: Factor,
        base: Point | None,
        rng: np.random.Generator,
    ) -> None:
        self.problem, self.found, self.factor, self.rng = problem, found, factor, rng
        self.writer, self.quoted = Writer(problem.joint, latex=False), list[Expr]()
        allowed = np.isfinite(found.joint) & found.typical
        self.typical = [found.points[i] for i in np.flatnonzero(allowed)]
        given = sorted({*factor.parents, *problem.given.intersection(found.model.names)})
        states: dict[bytes, Point] = {}
        for point in (*[base] * (base is not None), *found.bases, *self.typical):
            assert point is not None
            states.setdefault(b"".join(point[name].tobytes() for name in given), point)
        self.states = [state | problem.setting.moments for state in states.values()][:_STATES]

    def explain(self, *, search: bool) -> ByFormula:
        right = self.problem.right
        if not (right and self._holds(derived_density(self.found.model, [right]).factors[0])):
            right = None
        told = self._by_parameters(right, search=search) if right else None
        if told is None:
            told = self._by_log_density(right, search=search)
        return replace(told, statement=self._statement(right) if right else told.statement)

    def _holds(self, own: Factor) -> bool:
        """Whether a formula for this factor, times its descendants', passes the identity."""
        model, moments = self.found.model, self.problem.setting.moments
        rest = derived_density(model, self.problem.descendants).factors
        factors = [replace(f, source=partial(_with, f.source, moments)) for f in (own, *rest)]
        names = [name for f in factors for name in f.names]
        density = Density(tuple(factors), tuple(n for n in model.names if n not in names))
        # An integral is known to be good only at typical points.
        slack = self.found.coarseness[self.found.typical].max(initial=0)
        others = evenly_spaced(self.typical if slack else self.found.points, _TESTED)
        groups = []
        for state in ({name: each[name] for name in model.names} for each in self.states):
            drawn = [density.draw(state, self.rng) for _ in range(_TESTED * (not own.plain))]
            moved = [state | {name: point[name] for name in names} for point in others]
            points = usable(model, [*drawn, *moved, *self.typical[: _TESTED * (not density.given)]])
            groups.append(Group(points, len(points)))
        tested = evaluate(model, density, groups)
        tested = replace(tested, coarseness=tested.coarseness + slack)
        return judge(tested, None).check.status == Status.PASS

    def _by_parameters(self, right: Conditional, *, search: bool) -> ByFormula | None:
        rows = []
        for state in self.states:
            with suppress(*FAILURES):
                values = right.values(state)
                claimed = claimed_parameters(self.factor, right, values, state)
                if claimed and not any(np.isnan(each).any() for each in claimed.values()):
                    rows.append((state, claimed, *_compared(right, self.factor, claimed, values)))
        if not rows:
            return None
        states, claims, labels, wrong = zip(*rows, strict=True)
        first = next((k for k, each in enumerate(wrong) if each), 0)
        # The numbers themselves say that a parameter is the right one's reciprocal or square.
        names = dict.fromkeys(
            _NAMES.get(p.name, p.name) for ps in wrong for p in ps if not confusion(p)
        )
        names = {name if name in right.formulas else _OWN.get(name, name): None for name in names}
        causes = []
        if "log weight" in names and all(map(partial(_is_unnormalised, right), states, claims)):
            causes = ["The claim's probability is one label's weight, not divided by their sum."]
        elif search and names:
            points, prior = [[state] for state in states], prior_of(self.problem.names[0])
            forms, editor = self.problem.forms(right), self.problem.editor(right)
            found = Search(forms, right.at, editor, points, claims, prior).causes(list(names))
            causes = [sentence(cause, partial(self._text, right)) for cause in found]
        return ByFormula("", causes, wrong[first], labels[first], states[first])

    def _by_log_density(self, right: Conditional | None, *, search: bool) -> ByFormula:
        problem, factor = self.problem, self.factor
        causes = list(self._other_family(right)) if search else []
        if problem.setting.updates:
            return ByFormula("", causes)
        forms = problem.log_densities()
        formula = lowered(forms[0][LOG_DENSITY].value)
        heights, given = (
            compiled([formula]),
            tuple(sorted(problem.given & {*self.found.model.names})),
        )
        own = factor.part(factor.names, lambda p: heights(problem.setting.seen(p))[0], given)
        if not self._holds(own):
            return ByFormula("", causes)
        points, claimed = [], []
        for group in self._groups():
            values = np.array([attempt(factor.log_density, point) for point in group])
            if np.isfinite(values).all():
                points.append([problem.setting.seen(point) for point in group])
                claimed.append({LOG_DENSITY: values[1:] - values[0]})
        if search and points:
            found = Search(forms, (), problem.editor(None), points, claimed).causes([LOG_DENSITY])
            causes += [sentence(cause, partial(self._text, None)) for cause in found]
        text = self.writer.printer()(formula)
        if len(text) > _LONGEST or any(s.kind == "opaque" for s in symbols_in([formula])):
            return ByFormula("", causes)
        text = f"the log density of {factor.label} is {text} plus a constant"
        return ByFormula(f"By derivation, {text}{self._where([formula])}.", causes)

    def _groups(self) -> Iterator[list[Point]]:
        """At each state, a few values of the factor that both sides allow."""
        found, factor = self.found, self.factor
        values = (factor.get(found.points[i]) for i in np.flatnonzero(found.finite & found.typical))
        distinct = list({value.tobytes(): value for value in values}.values())
        for k in range(_STATES if len(distinct) > 1 else 0):
            state = self.states[k % len(self.states)]
            yield [factor.put(state, distinct[(3 * k + j) % len(distinct)]) for j in range(3)]

    def _other_family(self, right: Conditional | None) -> Iterator[str]:
        if right and right.family.scipy and right.power == 1 and not self.factor.plain:
            dist = self.factor.distribution(self.states[0])
            family = dist.source.dist if isinstance(dist, Independent) else dist.source
            own, wanted = (
                type(each).__name__.removesuffix("_gen").removesuffix("_frozen")
                for each in (family, right.family.scipy)
            )
            normal = dist.gaussian and right.family in families.GAUSSIAN
            if type(family).__module__.startswith("scipy") and own != wanted and not normal:
                yield f"The claim has the wrong family: SciPy's {own}, where {wanted} belongs."

    def _text(self, right: Conditional | None, value: Expr, name: str) -> str:
        write = self.writer.printer()
        self.quoted.append(value)
        if not (right and name and value.free):
            axes = in_order(value.free)
            return write(lowered(value, axes if len(axes) == 2 else ()))
        self.writer.subject(right, write)
        return by_entry(right.formula(value, right.parameters[name].event), right, write)[1]

    def _statement(self, right: Conditional) -> str:
        shown = self.writer.distribution(right, "q" if self.problem.setting.updates else None)
        where = self._where(right.formulas.values(), shown.equations)
        return f"By derivation, {shown.lines()[0]}{where}."

    def _where(self, formulas: Iterable[Expr], equations: Sequence[tuple[str, str]] = ()) -> str:
        every = [*formulas, *self.quoted]
        parts = [f"{a} = {b}" for a, b in (*equations, *self.writer.definitions(every))]
        numbers = (s for s in symbols_in(every) if s.kind in ("data", "size") and not s.axes)
        parts += [f"{s.name} = {s.value:.6g}" for s in numbers if not s.name.isdigit()]
        return f", where {listed(parts)}" if parts else ""


def _is_unnormalised(right: Conditional, state: Point, claimed: Values) -> bool:
    """Whether the chance of the last label is its weight, times one number for all entries."""
    gaps = (claimed["log weight"] - right.values(state)["log weight"])[..., -1]
    own = claimed["log weight"][..., -1]
    return gaps.size > 2 and not np.allclose(own, own.flat[0]) and np.allclose(gaps, gaps.flat[0])


def _with(source: Callable[[Point], Any], moments: Point, point: Point) -> Any:
    return source(point | moments)


_NAMES = {title: name for name, title in TITLES.items()} | {
    "sd": "precision",
    "covariance": "precision",
    "probabilities": "log weight",
    "loc": "location",
}
_OWN = {"scale matrix": "inverse scale", "scale": "squared scale"}


def _compared(
    right: Conditional, factor: Factor, claimed: Values, values: Values
) -> tuple[str, list[Parameter]]:
    """The parameters that differ, as a user passes them, and the entries that they are of."""
    batch = tuple(i.size.value for i in right.at)
    whole = len(batch) == 1 and batch[0] <= _MOST_WHOLE
    if not batch or (whole and not any(p.event for p in right.parameters.values())):
        return factor.label, differing(paired(_as_passed(claimed), _as_passed(values)))
    gaps = []
    for name, value in values.items():
        a, b = (softmax(v, axis=-1) if name == "log weight" else v for v in (claimed[name], value))
        gap = np.nan_to_num(np.abs(a - b) / (np.abs(a) + np.abs(b)).mean())
        gaps.append(gap.reshape(np.prod(batch), -1).max(axis=1))
    worst = int(np.sum(gaps, axis=0).argmax())
    index = np.unravel_index(worst, batch)
    sides = [_as_passed({name: v[index] for name, v in side.items()}) for side in (claimed, values)]
    label = f"{factor.label}[{', '.join(map(str, index))}]"
    return factor.entries[worst].label if batch == factor.shape else label, differing(
        paired(*sides)
    )


def _as_passed(values: Mapping[str, Array]) -> dict[str, Array]:
    own = {name: np.asarray(value) for name, value in values.items()}
    if "shift" in own:
        precision, shift = own.pop("precision"), own.pop("shift")
        if precision.size == shift.size:
            precision = precision.reshape(shift.shape)
            return {"mean": shift / precision, "sd": precision**-0.5, **own}
        covariance = np.linalg.inv(precision.reshape(shift.size, -1))
        return {"mean": covariance @ shift.ravel(), "covariance": covariance}
    if "log weight" in own:
        return {"probabilities": softmax(own["log weight"], axis=-1)}
    if "inverse scale" in own:
        own["scale matrix"] = np.linalg.inv(own.pop("inverse scale"))
    if "squared scale" in own:
        own["scale"] = np.sqrt(own.pop("squared scale"))
    return {(TITLES | {"location": "loc"}).get(name, name): value for name, value in own.items()}
