"""The claim that every run of draws makes: that it comes from the model's posterior."""

from functools import partial

import numpy as np

from conjugant.checks.draws.flux import Flux
from conjugant.checks.draws.observation import Observation
from conjugant.checks.draws.quantities import already_scored
from conjugant.claims.base import Claim, Context, Outcome
from conjugant.core.arrays import as_columns
from conjugant.core.base import Model
from conjugant.core.draws import Draws
from conjugant.core.optimise import evenly_spaced
from conjugant.core.plot_data import PlotData

_MOST_PANELS = 12
"""As many as a page can show."""


class PosteriorDraws(Claim):
    """The draws of every variable follow the model, judged with no formula for the posterior."""

    def check(self, context: Context) -> Outcome:
        model = context.model
        share = max(1, _MOST_PANELS // len(model.names))
        entries = [e for name in model.names for e in evenly_spaced(model.entries(name), share)]
        return Outcome(
            observe=partial(observe, model),
            plot=lambda _: PlotData(tuple(entries)),
            source="The draws come from the model's posterior.",
        )


def observe(model: Model, draws: Draws) -> Observation:
    """Set a run against the model alone."""
    entries = [entry for name in model.names for entry in model.entries(name)]
    values = as_columns(draws.points[name] for name in model.names)
    # A label may be all but certain, and a correlation matrix has ones on its diagonal.
    may_rest = [entry.variable in model.discrete | model.constrained for entry in entries]
    watched = (np.ptp(values, axis=0) != 0) | ~np.array(may_rest)
    every = already_scored([entry.label for entry in entries], values.reshape(*draws.shape, -1))
    monitored = every.take(watched) if watched.any() else every
    return Observation(draws, monitored=[monitored], fluxes=[Flux(model, draws)])
