"""The posterior and predictive checks of a claim, on draws from a sampler, a file or the claim."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conjugant.checks.draws.assessment import Assessment, Observation
from conjugant.checks.draws.quantities import Quantities, already_scored
from conjugant.checks.draws.scoring import TOGETHER, dependence, score_factor
from conjugant.checks.draws.sequential import Rerun, assess
from conjugant.checks.exact.points import require_drawable
from conjugant.core.base import Model
from conjugant.core.draws import Draws
from conjugant.core.errors import InputError
from conjugant.core.optimise import evenly_spaced
from conjugant.core.records import Finding, Status
from conjugant.densities.batching import draw_factor, each_point
from conjugant.densities.distributions import MultivariateNormal
from conjugant.densities.factors import Density, Factor, listed, unknown_name
from conjugant.densities.sources import is_distribution
from conjugant.diagnosis.wording import finding

type Source = Callable[[Rerun], Draws]

_INSPECTED = 200


def read_predictive(predictive: Mapping[str, Any], model: Model) -> list[Factor]:
    factors = []
    for name, source in predictive.items():
        if name not in (known := [*model.names, *model.other_names]):
            raise unknown_name(name, known, "The predictive")
        ((value,),) = model.predict([name], model.stack([model.start]), 0)
        if not is_distribution(source):
            found = type(source).__name__
            raise InputError(f"The predictive of {name} must be a SciPy distribution, not {found}.")
        factors.append(Factor({name: np.shape(value)}, source))
        require_drawable(factors[-1], [{}], np.random.default_rng(0))
    return factors


def from_claim(claim: Density | None, size: int, rng: np.random.Generator) -> Source:
    """Once the identity holds, the claim's own draws are exact draws of the posterior."""
    if claim is None or claim.given or not claim.drawable:
        missing = listed(claim.given) if claim and claim.given else "every variable"
        raise InputError(
            f"A predictive needs draws: pass mcmc=True, or claim a distribution for {missing}."
        )

    def draw(request: Rerun) -> Draws:
        count = size * request.length
        columns: dict[str, Any] = {}
        for factor in claim.factors:
            columns |= draw_factor(factor, columns, count, rng)
        return Draws({name: v[None] for name, v in columns.items()}, "the claim", "independent")

    return draw


@dataclass(frozen=True, eq=False)
class Observer:
    """Scores runs. `posterior` is None if the draws are not to be judged against the claim."""

    model: Model
    posterior: Density | None
    predictive: list[Factor]
    rng: np.random.Generator

    def assess(self, source: Source, *, repeatable: bool, extend: bool) -> Assessment:
        done = assess(lambda ask: self._observe(source(ask)), repeatable=repeatable, extend=extend)
        if self.posterior is None:
            done = replace(
                done,
                checks=[replace(check, name="predictive") for check in done.checks],
                rows=[replace(row, check="predictive") for row in done.rows],
            )
        if any(c.name == "posterior" and c.status == Status.FAIL for c in done.checks):
            return replace(done, findings=[self._of_draws(f, done) for f in done.findings])
        return replace(done, findings=[_of_predictive(fault, done) for fault in done.findings])

    def _of_draws(self, fault: Finding, done: Assessment) -> Finding:
        """Draws that the model forbids explain a miss better than any shift or stretch."""
        points = evenly_spaced(each_point(done.run.observation.draws.points), _INSPECTED)
        located = [self.model.locate(point)[1] for point in points]
        stray = np.isnan(located)
        if stray.any():
            name = str(self.model.owners[stray.sum(axis=0).argmax()])
            share = stray[:, self.model.owners == name].any(axis=1).mean()
            text = f"About {share:.0%} of the draws of {name} lie outside its support."
            return Finding("sampler", name, "support", float(share), text)
        if fault.aspect == "correlation" and self.posterior:
            return replace(fault, variable=listed(self.posterior.names))
        return fault

    def _observe(self, draws: Draws) -> Observation:
        predictive = self._predictions(draws)
        names = self.posterior.names if self.posterior else self.model.names
        block = Factor.over(self.model, names)
        values = block.get(draws.values, draws.shape).reshape(*draws.shape, -1).astype(np.float64)
        monitored = already_scored([entry.label for entry in block.entries], values)
        if self.posterior is None:
            return Observation(draws, predictive, monitored=[*predictive, *_moving(monitored, [])])
        scored = [(f, score_factor(f, draws, self.rng)) for f in self.posterior.factors]
        groups = [group for _, scores in scored for group in scores.groups]
        apart = [(f, s.independent) for f, s in scored if s.independent is not None]
        labels = [f"whitened {entry.label}" for factor, _ in apart for entry in factor.entries]
        joint = already_scored(labels, np.concatenate([s for _, s in apart], -1)) if apart else None
        entrywise = [scores.groups[0] for _, scores in scored]
        return Observation(draws, groups, joint, predictive, None, _moving(monitored, entrywise))

    def _predictions(self, draws: Draws) -> list[Quantities]:
        if not self.predictive:
            return []
        names = [factor.names[0] for factor in self.predictive]
        try:
            columns = self.model.predict(names, draws.points, int(self.rng.integers(2**31)))
        except ValueError as error:
            raise InputError(f"The model cannot predict from these draws ({error}).") from error
        values = {
            name: np.reshape(column, (*draws.shape, *factor.shape)).astype(np.float64)
            for name, factor, column in zip(names, self.predictive, columns, strict=True)
        }
        predicted = replace(draws, values=values)
        scored = [(f, score_factor(f, predicted, self.rng)) for f in self.predictive]
        groups = [group for _, scores in scored for group in scores.groups]
        # A univariate distribution claims each entry alone; a multivariate one, all together.
        return groups + [
            dependence(factor, scores.independent)
            for factor, scores in scored
            if isinstance(factor.distribution({}), MultivariateNormal)
            and scores.independent is not None
            and len(factor.entries) > 1
        ]


def _moving(monitored: Quantities, scored: list[Quantities]) -> list[Quantities]:
    """An entry that never moves is no sign of a stuck chain if it is all but certain."""
    frozen = np.ptp(monitored.values, axis=(1, 2)) == 0
    if not scored:
        return [monitored.take(~frozen)]
    scores = np.concatenate([group.scores for group in scored])
    certain = frozen & (np.abs(scores.std(axis=(1, 2)) - 1) < 0.05)
    return [replace(monitored, values=np.where(certain[:, None, None], scores, monitored.values))]


def _of_predictive(fault: Finding, done: Assessment) -> Finding:
    """The same miss seen from the other side: here the draws are right, and the claim is not."""
    if fault.variable.endswith(TOGETHER):
        text = f"The claimed predictive has the wrong correlations: it misses {fault.variable}."
        return finding(fault.variable, "correlation", fault.size, text)
    seen = done.run.observation
    for group in seen.predictive or seen.posterior:
        if fault.variable in group.labels and fault.aspect in ("location", "scale"):
            j = group.labels.index(fault.variable)
            values, subject = group.values[j], f"The claimed predictive of {fault.variable}"
            centre, spread = group.mean[j], group.sd[j]
            right_centre, right_spread = values.mean(), values.std()
            if not np.isfinite(spread):
                low, right_centre, high = np.quantile(values, [0.05, 0.5, 0.95])
                centre, spread = group.quantiles[1, j], np.ptp(group.quantiles[:, j]) / 3.29
                right_spread = (high - low) / 3.29
            shift, ratio = (centre - right_centre) / right_spread, spread / right_spread
            if abs(shift) > abs(np.log(ratio)):
                side = "high" if shift > 0 else "low"
                text = f"{subject} lies about {abs(shift):.2g} sd too {side}."
                return finding(fault.variable, "location", shift, text)
            how = "wide" if ratio > 1 else "narrow"
            text = f"{subject} is too {how}: about {ratio:.2f} times the model's spread."
            return finding(fault.variable, "scale", ratio, text)
    return replace(fault, side="formula or model")
