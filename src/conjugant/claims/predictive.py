"""A claimed predictive distribution, against the model's own predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.scoring import dependence, score_factor
from conjugant.checks.exact.points import require_drawable
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.identity import joined
from conjugant.claims.marginal import MOST_UNASKED, check_reading
from conjugant.claims.reading import Reading
from conjugant.core.base import Model
from conjugant.core.draws import Draws
from conjugant.core.errors import InputError
from conjugant.core.plot_data import PlotData, Slice
from conjugant.core.records import Check, Finding, Status
from conjugant.densities.distributions import MultivariateNormal
from conjugant.densities.factors import Factor, unknown_name
from conjugant.densities.fit import adopted
from conjugant.densities.sources import is_distribution

_MOST_ENTRIES = 60
"""With more, even a Gaussian integral takes longer than the draws do."""
_DIRECTIONS = {"location": ("too low", "too high"), "scale": ("too narrow", "too wide")}


@dataclass(frozen=True)
class Predictive(Claim):
    """The distributions, given the data, of any quantities that the model can predict.

    A univariate distribution claims each entry alone, and a multivariate one all together.

    Attributes:
        labels: for a quantity, the name of each entry, if not its indices.
        integrate: each is also set against the model's own integral, where that is quick.
        always_draw: draws are judged even for a quantity that its integral has settled.
        no_draws: why there will be no draws, which is an error if any are needed.
    """

    distributions: Mapping[str, Any]
    labels: Mapping[str, list[str]] | None = None
    integrate: bool = False
    always_draw: bool = True
    no_draws: str = ""

    def check(self, context: Context) -> Outcome:
        factors = self.factors(context.model)
        exact = [
            self._integrated(context, factor) if self.integrate else None for factor in factors
        ]
        open_ = [factor for factor, outcome in zip(factors, exact, strict=True) if not outcome]
        if open_ and self.no_draws:
            raise InputError(self.no_draws)
        why = "There were no draws to predict from."
        unreached = Outcome([Check("predictive", Status.NOT_APPLICABLE, why)])
        drawn = factors if self.always_draw else open_
        return replace(
            joined([unreached, *filter(None, exact)]),
            observe=partial(self._observe, context, drawn) if drawn else None,
        )

    def _integrated(self, context: Context, factor: Factor) -> Outcome | None:
        """The predictive as a marginal of the model with the quantity in it, if that decides."""
        (name,) = factor.names
        small = len(factor.entries) <= _MOST_ENTRIES and len(context.model.owners) <= MOST_UNASKED
        if not (found := small and context.model.with_prediction(name)):
            return None
        model, variable = found
        reading = Reading.of({variable: self.distributions[name]}, model)
        each = factor.distribution({}).entrywise
        own = Context(model, context.rng, context.say)
        outcome = check_reading(own, reading, reading.unnamed, entrywise=each, most=2)
        if (check := outcome.checks[0]).status == Status.INCONCLUSIVE:
            return None
        lead = f"The predictive of {name}"
        findings = [replace(fault, variable=name) for fault in outcome.findings]
        if findings:
            how = _how_off(findings[0], outcome.plots.slices)
            findings[0] = replace(findings[0], text=f"{lead} is {how}. {findings[0].text}")
        return Outcome(
            [replace(check, name="predictive", summary=f"{lead}: {check.summary}")],
            findings,
            PlotData(slices=outcome.plots.slices),
            statement=f"{lead} is the model's, by integration and not only by draws.",
            integral_error=outcome.integral_error,
        )

    def factors(self, model: Model) -> list[Factor]:
        """Each claimed distribution, once its name and its shape prove sound."""
        return [self._factor(name, model) for name in self.distributions]

    def _factor(self, name: str, model: Model) -> Factor:
        if name not in (known := [*model.names, *model.other_names]):
            raise unknown_name(name, known, "The predictive")
        if not is_distribution(source := model.adopt(self.distributions)[name]):
            found = type(source).__name__
            raise InputError(f"The predictive of {name} must be a SciPy distribution, not {found}.")
        ((value,),) = model.predict([name], model.stack([model.start]), 0)
        shape, labels = np.shape(value), (self.labels or {}).get(name)
        factor = Factor({name: shape}, adopted(source, shape, name), labels=labels)
        require_drawable(factor, [{}], np.random.default_rng(0))
        return factor

    def _observe(self, context: Context, factors: list[Factor], draws: Draws) -> Observation:
        names, rng = [factor.names[0] for factor in factors], context.rng
        try:
            columns = context.model.predict(names, draws.points, int(rng.integers(2**31)))
        except ValueError as error:
            raise InputError(f"The model cannot predict from these draws ({error}).") from error
        values = {
            name: np.reshape(column, (*draws.shape, *factor.shape))
            for name, factor, column in zip(names, factors, columns, strict=True)
        }
        groups = []
        for factor in factors:
            scored = score_factor(factor, replace(draws, values=values), rng)
            groups += scored.groups
            normal = isinstance(factor.distribution({}), MultivariateNormal)
            if normal and scored.independent is not None and len(factor.entries) > 1:
                groups.append(dependence(factor, scored.independent))
        return Observation(draws, predictive=groups)


def _how_off(fault: Finding, slices: Sequence[Slice]) -> str:
    """In the words used of draws. The direction is read off the two curves of the worst entry."""
    if fault.aspect not in _DIRECTIONS or not slices:
        return "not the model's"
    grid, moments = np.array(slices[0].grid), []
    for curve in (slices[0].claim, slices[0].truth):
        mass = curve * np.gradient(grid)
        moments.append((mean := mass @ grid, mass @ (grid - mean) ** 2)[fault.aspect == "scale"])
    return _DIRECTIONS[fault.aspect][int(moments[0] > moments[1])]
