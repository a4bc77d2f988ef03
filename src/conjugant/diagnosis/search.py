"""The slip that turns the right parameters into the claim's, among all that are one step away."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, partial
from itertools import chain, islice

import numpy as np
from scipy.special import softmax

from conjugant.core.arrays import Array, Point
from conjugant.core.errors import FAILURES
from conjugant.derivation.code import compiled
from conjugant.derivation.expressions import ZERO, Expr, terms
from conjugant.derivation.slips import JACOBIAN, LOG_DENSITY, Parameters, Slip, slips
from conjugant.derivation.slips.edits import FAR_FETCHED, Editor
from conjugant.derivation.slips.normal import COVARIANCES, MEANS, Update

type Values = Mapping[str, Array]

_EXACT, _ROUNDING = 1e-8, 1e-10
"""What a slip may miss by: a share of the claim's error, plus a share of the parameter."""
_PLAINLY = 1e4
"""An error must be this many times what a slip may miss by."""
_MOST_NAMED = 3
"""If more slips than this fit, none is named."""
_FEWEST_VALUES = 3
"""An error with so many different values is matched by no formula by chance."""
_TIDY = 20
"""One that is a whole number of twentieths often is, by counts or by rounded data."""
_MOST_TRIED = 3000
"""Slips of one rank, which take about a second to write out."""
_BUDGET = 3e8
"""Numbers worked through for the slips of one rank, which takes about a second."""
_KEPT = 30
"""What a number that is kept counts for, which holds them all to about 200 MB."""
_NO_FORMULA = (*FAILURES, TypeError)
"""A slip may put a real number where an index belongs."""
_CALLS: dict[str, Callable[[Array], Array]] = {
    "is given as its reciprocal": np.reciprocal,
    "is given as a variance where an sd belongs": np.sqrt,
}
"""From a parameter that was passed wrongly to what was meant."""
_PASSED = ("precision", "rate", "scale", "inverse scale")


@dataclass(frozen=True, eq=False)
class Trial:
    """Slips that are made together in one `form` of the parameters.

    Attributes:
        values: the parameters that they give, at the point with this number.
        call: what is also wrong in how the parameter is passed on.
    """

    slips: Sequence[Slip]
    form: Parameters
    values: Callable[[int], Values]
    call: str = ""


@dataclass(frozen=True)
class Cause:
    """`trials` all give the claim's `quantity`, or the whole claim if that is empty."""

    quantity: str
    trials: Sequence[Trial]
    sure: bool = True


@dataclass(eq=False)
class Search:
    """Tries slips against a claim, the common ones first.

    Attributes:
        forms: the right parameters, and other ways to write them.
        at: the indices of independent entries.
        points: each has one point, or for a log density several, whose differences are taken.
        claimed: the claim's parameters at each.
        prior: the name of the variable's own term.
    """

    forms: Sequence[Parameters]
    at: tuple[Expr, ...]
    editor: Editor
    points: Sequence[Sequence[Point]]
    claimed: Sequence[Values]
    prior: str = ""
    _known: dict[tuple[str, Expr], Callable[[int], Array]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.numbers, self.normal = range(len(self.points)), "shift" in self.forms[0]
        self.right = [self._values(self.forms[0], n) for n in self.numbers]
        self._goal = cache(self._goal_at)

    def causes(self, wrong: Sequence[str]) -> list[Cause]:
        """For these quantities: the parameters, but with a normal's mean for its shift."""
        every = list(map(_quantity, self.forms[0]))
        unchanged = Trial((), self.forms[0], self.right.__getitem__)
        left = [name for name in wrong if self._is_plain(name) and not self._fits(unchanged, name)]
        forms = [form for form in self.forms if self._is_right(form)]
        found, common = list[Cause](), list[Trial]()
        for rank in (0, 1):
            trials = list(self._trials(forms, left, rank)) if left else []
            common = common or trials
            whole = [t for t in trials if all(self._fits(t, name) for name in (*left, *every))]
            # A normal's mean or precision alone may be wrong by a slip that would change both.
            plain = any(trial.slips[0].how not in FAR_FETCHED for trial in whole)
            likely = len(left) > 1 or (plain and (not self.normal or len(wrong) > 1))
            if likely and (cause := self._cause("", wrong, whole, rank)):
                return [cause]
            for name in list(left):
                fitting = [trial for trial in trials if self._fits(trial, name)]
                if cause := self._cause(name, [name], fitting, rank):
                    alone = len(wrong) == 1 and cause.trials[0] in whole
                    found.append(replace(cause, quantity="") if alone else cause)
                # Where many fit, a rarer slip would only be one more.
                left = [each for each in left if each != name or not fitting]
        for name in (name for name in left if self._telling([name])):
            key = "shift" if self.normal and name == "mean" else name
            weighted = {trial.slips[0].source: trial for trial in self._weighted(key)}
            rarer = chain(self._pairs(key, common), weighted.values() if len(weighted) == 1 else ())
            found += [Cause(name, [trial]) for trial in islice(rarer, 1)]
        return found

    def _cause(
        self, quantity: str, names: Sequence[str], fit: list[Trial], rank: int
    ) -> Cause | None:
        telling = self._telling(names) if fit else False
        likely = [trial for trial in fit if trial.slips[0].how not in FAR_FETCHED]
        fit = likely or (fit if telling or not rank else [])
        # A slip in one parameter is the plainer account of one parameter.
        fit = sorted(fit, key=lambda t: (bool(t.slips[0].how), t.slips[0].whole and bool(quantity)))
        if telling:
            # They are then one formula, and differ at most in which of the model's terms is blamed.
            own = {trial.slips[0].source: trial for trial in reversed(fit)}
            others = [t for source, t in own.items() if source and t is not fit[0]]
            fit = [fit[0], *(others if fit[0].slips[0].source else ())]
        return Cause(quantity, fit, telling or not rank) if 0 < len(fit) <= _MOST_NAMED else None

    def _is_plain(self, name: str) -> bool:
        """Whether the error stands out enough from rounding for a fit to mean something."""
        goals = (self._goal(name, n) for n in self.numbers)
        return any(
            (np.abs(claimed - right) > _PLAINLY * slack).any() for claimed, right, slack in goals
        )

    def _telling(self, names: Sequence[str]) -> bool:
        """Whether no formula would have the claim's error by chance."""
        pairs = [self._goal(name, n) for name in names for n in self.numbers]
        errors = np.concatenate([np.ravel(claimed - right) for claimed, right, _ in pairs])
        steps = np.round(errors[np.isfinite(errors)] * _TIDY, 6)
        return bool((steps % 1).any() or len(set(steps) - {0}) >= _FEWEST_VALUES)

    def _value(self, name: str, e: Expr, n: int) -> Array:
        if (name, e) not in self._known:
            axes = self.at + self.forms[0][name].event
            function = compiled([Expr("over", (e, *axes)) if axes else e])

            def value(n: int) -> Array:
                first, *others = (function(point)[0] for point in self.points[n])
                return np.asarray(np.array(others) - first if others else first)

            self._known[name, e] = cache(value)
        return self._known[name, e](n)

    def _values(self, form: Parameters, n: int) -> Values:
        return {name: self._value(name, p.value, n) for name, p in form.items()}

    def _is_right(self, form: Parameters) -> bool:
        with suppress(*_NO_FORMULA):
            pairs = zip(self._values(form, 0).values(), self.right[0].values(), strict=True)
            return all(np.allclose(*pair, rtol=_ROUNDING, atol=_ROUNDING) for pair in pairs)
        return False

    def _slipped(self, made: Sequence[Slip], n: int) -> Values:
        values = dict(self.right[n])
        for name, (old, new) in (change for slip in made for change in slip.changes.items()):
            values[name] = values[name] - self._value(name, old, n) + self._value(name, new, n)
        return values

    def _trial(self, form: Parameters, *made: Slip) -> Trial:
        return Trial(made, form, cache(partial(self._slipped, made)))

    def _trials(
        self, forms: Sequence[Parameters], wrong: Sequence[str], rank: int
    ) -> Iterator[Trial]:
        seen, editor = set[frozenset[tuple[str, Expr]]](), replace(self.editor, rank=rank)
        names = ("precision", "shift") if self.normal and "mean" in wrong else wrong
        every = ((form, slip) for form in forms for slip in slips(form, names, self.at, editor))
        # Of slips that make one formula the first is kept, and whole terms are the plainest.
        made = sorted(islice(every, _MOST_TRIED), key=lambda pair: bool(pair[1].how))
        if len(made) * self._cost() > _BUDGET:
            made = [pair for pair in made if not (rank or pair[1].how)]
        for form, slip in made if len(made) * self._cost() <= _BUDGET else ():
            key = frozenset((n, new - old) for n, (old, new) in slip.changes.items() if new != old)
            if key and (key not in seen or slip.source == JACOBIAN):
                seen.add(key)
                yield self._trial(form, slip)
        if self.normal and not rank:
            for quantity, table in (("mean", MEANS), ("precision", COVARIANCES)):
                for words, formula in table.items():
                    values = cache(partial(self._updated, quantity, formula))
                    yield Trial([Slip({}, words, whole=True)], forms[0], values)

    def _cost(self) -> int:
        """The entries of the largest array that is worked through, or of the results kept."""
        parts = (part for p in self.forms[0].values() for part in p.value.walk())
        largest = max(math.prod(i.size.value for i in part.free) for part in parts)
        return int(max(largest, _KEPT * sum(value.size for value in self.right[0].values())))

    def _stacks(self, precision: Array, shift: Array) -> tuple[Array, Array]:
        size = precision.size // shift.size
        return precision.reshape(-1, size, size), shift.reshape(-1, size, 1)

    def _updated(self, quantity: str, formula: Callable[[Update], Array], n: int) -> Values:
        right, names = self.right[n], ("precision", "shift")
        own = [self._value(k, self.forms[0][k].shares.get(self.prior, ZERO), n) for k in names]
        rest = (right[name] - each for name, each in zip(names, own, strict=True))
        value = formula(Update(*self._stacks(*own), *self._stacks(*rest)))
        if quantity == "mean":
            return {**right, "mean": value}
        return {**right, "precision": np.linalg.inv(value).reshape(right["precision"].shape)}

    def _seen(self, values: Values, name: str) -> Array:
        if name == "log weight":
            return np.asarray(softmax(values[name], axis=-1))
        if name in values:
            return values[name]
        return np.linalg.solve(*self._stacks(values["precision"], values["shift"]))

    def _goal_at(self, name: str, n: int) -> tuple[Array, Array, float]:
        """The claim's value, the right one, and what the former may be missed by."""
        claimed, right = (self._seen(side[n], name) for side in (self.claimed, self.right))
        error, size = (np.abs(v[np.isfinite(v)]).max(initial=0) for v in (claimed - right, claimed))
        floor = max(size, error, name == LOG_DENSITY)
        return claimed, right, _EXACT * error + _ROUNDING * floor

    def _fits(self, trial: Trial, name: str) -> bool:
        def close(n: int, kept: Values) -> bool:
            claimed, _, slack = self._goal(name, n)
            value = self._seen({**trial.values(n), **kept}, name)
            return bool(((np.abs(value - claimed) <= slack) | (value == claimed)).all())

        def everywhere(kept: Iterable[str]) -> bool:
            with suppress(*_NO_FORMULA):
                return all(close(n, {k: self.claimed[n][k] for k in kept}) for n in self.numbers)
            return False

        # A mean may have been found with the claim's own precision, whatever is wrong with that.
        return everywhere(()) or (self.normal and name == "mean" and everywhere(["precision"]))

    def _flat(self, name: str, values: Iterable[Array]) -> Array:
        """One vector for all the points. Log weights count only by their differences."""
        arrays = (v - v[..., :1] if name == "log weight" else v for v in values)
        return np.concatenate([np.ravel(v) for v in arrays])

    def _weighted(self, name: str) -> Iterator[Trial]:
        """A term with any other weight, if it varies enough for that to be a finding."""
        form, quantity = self.forms[0], _quantity(name)
        error = self._flat(
            name, (self.claimed[n][name] - self.right[n][name] for n in self.numbers)
        )
        for source, share in form[name].shares.items():
            # In a log density, a term without a sum has the form of too many others.
            parts = (part for part in (share, *terms(share)) if part.height or name != LOG_DENSITY)
            for part in dict.fromkeys(parts):
                with suppress(*_NO_FORMULA):
                    term = self._flat(name, (self._value(name, part, n) for n in self.numbers))
                    weight = 1 + float(error @ term) / float(term @ term)
                    words = f"has {weight:.6g} times {{old}}"
                    changes = {name: (part, part * Fraction(weight))}
                    trial = self._trial(
                        form, Slip(changes, words, (part, part), source, spelt=False)
                    )
                    if len(set(term) - {0}) >= _FEWEST_VALUES and self._fits(trial, quantity):
                        yield trial

    def _pairs(self, name: str, trials: Sequence[Trial]) -> Iterator[Trial]:
        """Two common slips in one parameter, or one in it and one in how it is passed on."""
        own, changes = list[Trial](), list[Array]()
        for trial in (t for t in trials if set(t.slips[0].changes) == {name} and t.slips[0].spelt):
            with suppress(*_NO_FORMULA):
                changes.append(self._flat(name, [trial.values(0)[name] - self.right[0][name]]))
                own.append(trial)
        if not own:
            return
        matrix = len(self.forms[0][name].event) == 2
        for words, meant in _CALLS.items() if name in _PASSED else ():
            undo = np.linalg.inv if matrix else meant
            claimed = [{**each, name: undo(each[name])} for each in self.claimed]
            other = replace(self, claimed=claimed)
            if name == "precision" or meant is np.reciprocal:
                yield from (replace(t, call=words) for t in own if other._fits(t, name))
        mixture = np.sin(np.arange(1.0, len(changes[0]) + 1))
        steps = np.array(changes) @ mixture
        goal = self._flat(name, [self.claimed[0][name] - self.right[0][name]]) @ mixture
        near = np.abs(steps + steps[:, None] - goal) <= _EXACT * abs(goal)
        for i, j in np.argwhere(np.triu(near, 1)):
            first, second = own[i], own[j]
            (a,), (b,) = first.slips, second.slips
            apart = set(terms(a.quoted[0])).isdisjoint(terms(b.quoted[0]))
            # Two slips of one functional form add up to many a simpler error.
            apart &= name != LOG_DENSITY or _independent(changes[i], changes[j])
            trial = self._trial(first.form, a, b)
            if apart and first.form is second.form and self._fits(trial, _quantity(name)):
                yield trial


def _independent(a: Array, b: Array) -> bool:
    return bool((a @ b) ** 2 < (1 - _EXACT) * (a @ a) * (b @ b))


def _quantity(parameter: str) -> str:
    return "mean" if parameter == "shift" else parameter
