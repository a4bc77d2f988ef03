"""Where a verification's draws come from, and what they add to its result."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from conjugant.checks.draws.assessment import Assessment
from conjugant.checks.draws.scoring import MOST_PANELS, marginals
from conjugant.checks.draws.sequential import Rerun
from conjugant.checks.exact.points import claimed_points
from conjugant.checks.exact.typical_set import own_points, typical_coordinates
from conjugant.claims.posterior import Exact
from conjugant.claims.predictive import Observer, from_claim, read_predictive
from conjugant.core.arrays import Point
from conjugant.core.draws import Draws, Kind, Progress, check_run_length
from conjugant.core.errors import InputError
from conjugant.core.optimise import evenly_spaced
from conjugant.core.plot_data import PlotData
from conjugant.core.records import Check, Status
from conjugant.densities.batching import each_point
from conjugant.densities.factors import Density, Factor
from conjugant.models import samplers
from conjugant.models.pymc.adapter import PyMCModel

_DRAWS = 2000
_QUICK_DRAWS = 4000
"""With fewer, even good chains fall short of the promised sensitivity and are run again."""
_CHEAP_DRAWS = 5000
"""Four times this many independent draws show an sd that is 3% off."""
_MOST_CHEAP_ENTRIES = 50
_TESTED_DRAWS = 100


@dataclass(frozen=True)
class Plan:
    """The arguments of `verify` that concern draws."""

    mcmc: bool
    draws: int | None
    chains: int
    tune: int | None
    sampler: str | None
    against: Any
    names: Any
    kind: Kind | None


@dataclass(frozen=True)
class Sampled:
    checks: Sequence[Check]
    assessment: Assessment | None = None
    exhibits: PlotData = field(default_factory=PlotData)
    tree: Any = None

    @property
    def resolution(self) -> str:
        """What the draws could have seen of a wrong predictive, which no exact check covers."""
        done = self.assessment
        if not done or not done.sensitivity.mean or not done.sensitivity.sd:
            return ""

        def share(sort: str) -> float:
            """The sensitivity is the posterior's, if that was judged too."""
            tests = done.run.tests
            own, stated = (
                max(float(t.standard_error.max()) for t in group if t.sort == sort)
                for group in (tests.get("predictive", tests["posterior"]), tests["posterior"])
            )
            return own / stated

        mean, sd = done.sensitivity.mean * share("mean"), done.sensitivity.sd * share("sd")
        return (
            f"The predictive rests on draws, which can miss a mean off by under {mean:.2g} sd or "
            f"an sd off by under {sd:.1%}."
        )


class _NoDrawsError(Exception):
    """The default sampler cannot run, which must not cost the user the identity's answer."""


class Runs:
    """Refuses a bad plan when it is made, and samples only when asked."""

    def __init__(
        self,
        model: PyMCModel,
        claim: Density | None,
        predictive: Mapping[str, Any],
        plan: Plan,
        say: Progress,
        rng: np.random.Generator,
    ) -> None:
        self._model, self._claim, self._plan, self._say, self._rng = model, claim, plan, say, rng
        self._length = _DRAWS if plan.draws is None else plan.draws
        check_run_length(self._length, plan.chains, plan.tune or 0, len(model.owners))
        if plan.sampler is not None:
            samplers.check_name(plan.sampler)
        self._predictive = read_predictive(predictive, model)
        self._scorable = claim if claim and claim.drawable else None
        self._given = None
        if plan.against is not None:
            if plan.sampler is not None:
                raise InputError("Give either a sampler or draws to compare against, not both.")
            if not self._scorable and not predictive:
                raise InputError("Draws can be judged only against a claim made of distributions.")
            from conjugant.io.draws import load_draws

            self._given = load_draws(plan.against, model.shapes, plan.names, plan.kind)
        elif not plan.mcmc:
            factors = [*(claim.factors if claim else ()), *self._predictive]
            cheap = sum(len(factor.entries) for factor in factors) <= _MOST_CHEAP_ENTRIES
            length = _CHEAP_DRAWS if cheap and plan.draws is None else self._length
            self._own_draws = from_claim(claim, length * plan.chains, rng)

    def test_points(self) -> list[Point]:
        """Draws cannot be scored by a plain function, but they show the identity where to look."""
        if self._claim and not self._scorable and self._plan.mcmc and self._given is None:
            with suppress(_NoDrawsError):
                points = evenly_spaced(each_point(self._first.points), _TESTED_DRAWS)
                return [{name: point[name] for name in self._model.names} for point in points]
        return []

    def judge(self, exact: Exact) -> Sampled | None:
        try:
            return self._judge(exact)
        except _NoDrawsError as error:
            name = "posterior" if self._scorable else "predictive"
            summary = f"{error} With mcmc=False the verdict rests on the exact checks alone."
            wanted = self._scorable or self._predictive
            return Sampled([Check(name, Status.INCONCLUSIVE, summary)]) if wanted else None

    def _judge(self, exact: Exact) -> Sampled | None:
        extend = self._plan.draws is None
        if self._given is None and not self._plan.mcmc:
            if not exact.holds:
                return None
            observer = Observer(self._model, None, self._predictive, self._rng)
            done = observer.assess(self._own_draws, repeatable=True, extend=extend)
            return Sampled(done.checks, done, PlotData(ecdfs=tuple(done.ecdfs)))
        if not self._scorable and not self._predictive:
            return self._shown(None, self._first) if self._claim else None
        observer = Observer(self._model, self._scorable, self._predictive, self._rng)
        done = observer.assess(self._draw, repeatable=self._given is None, extend=extend)
        return self._shown(done, done.run.observation.draws)

    @cached_property
    def _first(self) -> Draws:
        return self._draw(Rerun())

    @cached_property
    def _sampled(self) -> tuple[Any, str]:
        """The model to sample, and its default sampler."""
        model, rng = self._model, self._rng
        if np.isfinite(model.logp(model.start)):
            return model.to_sample(None), "pymc" if model.discrete else "nutpie"
        own = own_points(model, rng)
        claimed = claimed_points(self._claim, own, rng) if self._claim else ()
        start = model.constrain(typical_coordinates(model, chain(own, claimed), rng)[0])[0]
        # The data cut the support short, and NUTS diverges at such a wall.
        return model.to_sample(start), "pymc" if model.discrete else "slice"

    def _draw(self, request: Rerun) -> Draws:
        if self._given is not None:
            return self._given
        self._say("sampling" + (" again, for longer" if request.length > 1 else ""))
        plan = self._plan
        try:
            model, default = self._sampled
            sampler = plan.sampler or default
            quick = plan.draws is None and sampler == "nutpie" and not request.careful
            run = samplers.draw(
                sampler,
                model,
                draws=(_QUICK_DRAWS if quick else self._length) * request.length,
                chains=plan.chains,
                tune=plan.tune,
                seed=int(self._rng.integers(2**31)),
                careful=request.careful,
            )
        except InputError as error:
            if plan.sampler:
                raise
            raise _NoDrawsError(str(error)) from error
        self._say("checking the draws")
        return run

    def _shown(self, done: Assessment | None, draws: Draws) -> Sampled:
        model = self._model.pymc
        names = self._claim.names if self._claim else self._model.names
        entries = Factor.over(self._model, names).entries
        curves = marginals(self._scorable, draws, self._rng) if self._scorable else []
        exhibits = PlotData(
            entries=tuple(entries[:MOST_PANELS]),
            marginals=tuple(curves),
            ecdfs=tuple(done.ecdfs) if done else (),
        )
        dims = {name: model.named_vars_to_dims.get(name, ()) for name in draws.values}
        dims = {name: axes for name, axes in dims.items() if axes and all(axes)}
        coords = {axis: labels for axis, labels in model.coords.items() if labels is not None}
        return Sampled(done.checks if done else [], done, exhibits, draws.to_datatree(dims, coords))
