"""A claimed predictive distribution, against the model's own predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.scoring import dependence, score_factor
from conjugant.checks.exact.points import require_drawable
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.base import Model
from conjugant.core.draws import Draws
from conjugant.core.errors import InputError
from conjugant.core.records import Check, Status
from conjugant.densities.distributions import MultivariateNormal
from conjugant.densities.factors import Factor, unknown_name
from conjugant.densities.fit import adopted
from conjugant.densities.sources import is_distribution


@dataclass(frozen=True)
class Predictive(Claim):
    """The distributions, given the data, of any quantities that the model can predict.

    A univariate distribution claims each entry alone, and a multivariate one all together.

    Attributes:
        labels: for a quantity, the name of each entry, if not its indices.
    """

    distributions: Mapping[str, Any]
    labels: Mapping[str, list[str]] | None = None

    def check(self, context: Context) -> Outcome:
        factors = self.factors(context.model)
        unreached = Check(
            "predictive", Status.NOT_APPLICABLE, "There were no draws to predict from."
        )
        return Outcome([unreached], observe=partial(self._observe, context, factors))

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
        names, rng = list(self.distributions), context.rng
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
