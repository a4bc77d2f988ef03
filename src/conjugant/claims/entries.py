"""A claimed full conditional of each entry of a vector, given all the other entries."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from conjugant.checks.draws.observation import Observation, SteinResiduals
from conjugant.checks.draws.quantities import already_scored
from conjugant.checks.exact.identity import MARGIN, check_identity
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.arrays import Array, Point
from conjugant.core.draws import Draws
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Status
from conjugant.densities.scores import normal_scores

_STEP = 1e-3
"""In conditional sds: a central difference is then good to a millionth, and seldom spans a kink."""


@dataclass(frozen=True)
class EachEntry(Claim):
    """The model's only variable, entry by entry.

    Attributes:
        conditional: from (points, entries) values to each entry's distribution given the others.
        centre, root: a rough Gaussian, centre + root z, which only places points and directions.
        rounding: bounds the error of a log density at a point.
    """

    conditional: Callable[[Array], Any]
    centre: Array
    root: Array
    rounding: Callable[[Point], float]

    def check(self, context: Context) -> Outcome:
        """Along each entry's own axis: near a typical point, far from it, and across zero."""
        (name,), count = context.model.names, len(self.centre)
        base = self.centre + self.root @ context.rng.standard_normal(count)
        sds = self.conditional(base).std()
        moved = np.stack([base, base + 30 * sds, base - 3 * sds, -base / 2], axis=1)
        groups = np.repeat(np.arange(count), moved.shape[1])
        values, own = np.tile(base, (len(groups), 1)), (np.arange(len(groups)), groups)
        values[own] = moved.ravel()
        identity = check_identity(
            np.array([context.model.logp({name: value}) for value in values]),
            self.conditional(values).logpdf(values)[own],
            np.array([self.rounding({name: value}) for value in values]),
            groups=groups,
            margin=MARGIN,
        )
        check = identity.check
        entries = context.model.entries(name)
        return Outcome(
            [replace(check, summary=f"For each weight given the others: {check.summary}")],
            plots=PlotData(entries=tuple(entries), residuals=identity.residuals),
            doubt="The identity is in doubt." * (check.status == Status.INCONCLUSIVE),
            smallest_error=identity.smallest_error,
            observe=partial(self._observe, name, [entry.label for entry in entries], sds),
        )

    def _observe(self, name: str, labels: list[str], sds: Array, draws: Draws) -> Observation:
        values = draws.points[name]
        given = self.conditional(np.nan_to_num(values, posinf=0, neginf=0))
        scores = normal_scores(given.cdf(values), given.sf(values)).reshape(*draws.shape, -1)
        # Correlated entries can drift together far before any one conditional shows it. Stein's
        # identities see that, along each entry's regression on the others.
        ahead, behind = values + _STEP * sds, values - _STEP * sds
        slopes = (given.logpdf(ahead) - given.logpdf(behind)) / (ahead - behind)
        spreads = np.linalg.norm(self.root, axis=1)
        shifts = -(slopes @ self.root) @ self.root.T / spreads
        series = shifts, shifts * (values - self.centre) / spreads - 1
        return Observation(
            draws,
            [already_scored([f"score of {label} given the others" for label in labels], scores)],
            monitored=[already_scored(labels, draws.values[name])],
            residuals=[
                SteinResiduals(tuple(labels), *(s.T.reshape(-1, *draws.shape) for s in series))
            ],
        )
