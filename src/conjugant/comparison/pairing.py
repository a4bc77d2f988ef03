"""A closed form beside its PyMC model: what each check is given by the two sides."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from conjugant.analytic.fit import Fit, JointDistribution
from conjugant.catalogue import side
from conjugant.checks.draws.assessment import Observation
from conjugant.checks.draws.loo import LeaveOneOut
from conjugant.checks.draws.quantities import Quantities, against_distribution, already_scored
from conjugant.checks.exact.identity import MARGIN, Identity, check_identity, rounding_bound
from conjugant.checks.exact.mode import check_mode
from conjugant.checks.exact.moments import moment_faults
from conjugant.comparison.probes import choose_probes, spread_rows
from conjugant.core import limits
from conjugant.core.arrays import EPS, Array, Points
from conjugant.core.data import Data
from conjugant.core.draws import Draws
from conjugant.core.errors import NoClosedFormError
from conjugant.core.plot_data import Entry, entries_of
from conjugant.core.records import Check, Finding, Status
from conjugant.models import samplers
from conjugant.models.fast import variants as fast_forms
from conjugant.models.fast.form import FastForm
from conjugant.models.likelihood import Likelihood
from conjugant.models.pymc.graphs import log_joint_function

_CELLS_FOR_POINTS = 40_000_000
"""Large data get fewer test points: a wrong formula is wrong at nearly every one."""
_SYMMETRY = 1e-3
"""A precision matrix may have been written out with few digits."""


@dataclass(frozen=True)
class ExactChecks:
    """`faults` are in the posterior or the predictive, by check, and need no draws to be seen."""

    identity: Identity
    fast_form: Check
    others: list[Check]
    faults: dict[str, list[Finding]] = field(default_factory=dict)


class Pairing:
    """Serves every variant with weights and an exact posterior. Others override parts of it."""

    def __init__(self, fit: Fit, data: Data) -> None:
        self.fit, self.data = fit, data
        self.side = side("models", type(fit.variant))
        self.model = self.side.model(fit.model_settings, data)
        self.probes = choose_probes(data)
        self.left_out = spread_rows(data.rows)

    @staticmethod
    def check_size(data: Data) -> None:
        limits.SAMPLED_WEIGHTS.enforce(data.weights * data.outputs, "This comparison")

    @cached_property
    def form(self) -> FastForm:
        form: FastForm = getattr(fast_forms, self.side.__name__.split(".")[-1])(
            self.fit.model_settings, self.data
        )
        return form

    @cached_property
    def log_joint(self) -> Callable[[Points], Array]:
        return log_joint_function(self.model)

    @cached_property
    def likelihood(self) -> Likelihood:
        return Likelihood(self.model)

    @property
    def dims(self) -> dict[str, tuple[str, ...]]:
        """The variables' axes, weights first."""
        names = sorted((rv.name for rv in self.model.free_RVs), key=lambda name: name != "w")
        return {name: tuple(self.model.named_vars_to_dims.get(name, ())) for name in names}

    @property
    def coords(self) -> dict[str, Any]:
        return dict(self.model.coords)

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        coords = self.coords
        return {name: tuple(len(coords[a]) for a in axes) for name, axes in self.dims.items()}

    @property
    def size(self) -> int:
        """The number of scalars in a draw."""
        return sum(map(math.prod, self.shapes.values()))

    def sample(self, sampler: str, **options: Any) -> Draws:
        return samplers.draw(sampler, self.model, **options)

    @cached_property
    def entries(self) -> dict[str, list[Entry]]:
        """The scalars with an exact marginal: of a precision matrix, its diagonal."""
        return {
            name: [
                entry
                for entry in entries_of(name, *(self.coords[axis] for axis in axes))
                if name == "w" or len(set(entry.index)) < 2
            ]
            for name, axes in self.dims.items()
        }

    def marginal(self, name: str) -> Any:
        return self.fit.posterior.marginal(name)

    def pair(self, first: int, second: int) -> JointDistribution:
        return self.fit.posterior.pair(first, second)

    def exact_checks(self, rng: np.random.Generator) -> ExactChecks:
        count = int(np.clip(_CELLS_FOR_POINTS // self.data.design.size, 8, 32))
        positions = self.form.scatter(count, rng)
        points = self.form.natural(positions)
        literal = self.log_joint(points)
        same = check_identity(literal, self.form.log_joint(positions), self.tolerance(points))
        identity = self.identity(points, literal, rng)
        fast_form = fast_form_check(same.check.status == Status.PASS, same.check.figures)
        return ExactChecks(identity, fast_form, self.optima(), self.moment_faults())

    def tolerance(self, points: Points) -> Array:
        return rounding_bound(self.form.magnitude(points)) + self.fit.quadrature_error

    def identity(self, points: Points, literal: Array, rng: np.random.Generator) -> Identity:
        """At the model's points, and at the closed form's own draws."""
        own = self.fit.posterior.rvs(len(literal) // 4, rng)
        both = {name: np.concatenate([points[name], own[name]]) for name in points}
        return check_identity(
            np.concatenate([literal, self.log_joint(own)]),
            self.fit.posterior.logpdf(both),
            self.tolerance(both),
            log_evidence=self.fit.log_evidence,
            dimensions=self.form.size,
            margin=MARGIN,
        )

    def optima(self) -> list[Check]:
        try:
            mode = {name: np.asarray(value)[None] for name, value in self.fit.mode.items()}
        except NoClosedFormError as error:
            return [Check("mode", Status.NOT_APPLICABLE, str(error))]
        if any(value.ndim == 1 and value[0] == 0 for value in mode.values()):
            return [Check("mode", Status.NOT_APPLICABLE, "The mode lies at a precision of zero.")]
        which = "mode of w"
        if len(mode) > 1:
            which = f"joint mode of ({', '.join(mode)}), taken with no Jacobian"
        claimed, tolerance = self.log_joint(mode)[0], self.tolerance(mode)[0]
        return [check_mode(claimed, self.log_joint(self.mode_rivals(mode)), tolerance, which)]

    def mode_rivals(self, mode: Points) -> Points:
        return self.form.find_modes()

    def moment_faults(self) -> dict[str, list[Finding]]:
        faults = []
        for name, entries in self.entries.items():
            stated = self.stated_moments() if name == "w" else ()
            faults += moment_faults([e.label for e in entries], self.marginal(name), *stated)
        noisy = self.fit.pointwise(self.probes.design, noise=True)
        predictive = moment_faults(self.prediction_labels(self.probes.labels, "noisy"), noisy)
        return {"posterior": faults, "predictive": predictive}

    def stated_moments(self) -> tuple[Array, Array]:
        mean = self.fit.mean
        return mean, np.sqrt(np.diag(self.fit.cov)).reshape(mean.shape)

    def observe(self, draws: Draws, rng: np.random.Generator) -> Observation:
        posterior = [self.scored(name, draws) for name in self.entries]
        if not all(_usable(name, values) for name, values in draws.values.items()):
            return spoilt(draws, posterior)
        scores = np.clip(self.fit.posterior.scores(draws.points), -8, 8).reshape(*draws.shape, -1)
        joint = already_scored(
            [f"whitened coordinate {j + 1}" for j in range(scores.shape[2])], scores
        )
        return Observation(draws, posterior, joint, self.predictive(draws, rng), self.loo(draws))

    def scored(self, name: str, draws: Draws) -> Quantities:
        values = draws.values[name]
        if name != "w" and values.ndim == 4:
            values = np.diagonal(values, axis1=2, axis2=3)
        return against_distribution(
            [e.label for e in self.entries[name]], values, self.marginal(name)
        )

    def predictions(self, draws: Draws, rng: np.random.Generator) -> tuple[Array, Array]:
        """PyMC's latent and noisy predictions at the probes, (points, probes, ...)."""
        return self.likelihood.predict(self.probes.design, draws.points, int(rng.integers(2**31)))

    def predictive(self, draws: Draws, rng: np.random.Generator) -> list[Quantities]:
        groups = []
        for kind, values in zip(("latent", "noisy"), self.predictions(draws, rng), strict=True):
            # Where every basis function is zero, the latent value is a constant.
            head = values[:: max(1, len(values) // 100)]
            varies = np.ptp(head, axis=0) > 1e-100 * np.abs(head).max() + 1e4 * EPS * np.abs(
                head[0]
            )
            kept = np.flatnonzero(varies.reshape(len(varies), -1).all(axis=1))
            if len(kept):
                exact = self.fit.pointwise(self.probes.design[kept], noise=kind == "noisy")
                labels = self.prediction_labels([self.probes.labels[j] for j in kept], kind)
                chains = values[:, kept].reshape(*draws.shape, len(kept), *values.shape[2:])
                groups.append(against_distribution(labels, chains, exact))
        return groups

    def prediction_labels(self, places: list[str], kind: str) -> list[str]:
        return [f"{kind} {t} at {place}" for place in places for t in self.data.target_names]

    def log_likelihood(self, rows: Data, draws: Draws) -> Array:
        return self.likelihood.log_likelihood(rows.design, rows.targets, draws.points)

    @cached_property
    def exact_loo(self) -> Array:
        return self.fit.loo(self.data.take(self.left_out))

    def loo(self, draws: Draws) -> LeaveOneOut:
        values = self.log_likelihood(self.data.take(self.left_out), draws)
        labels = tuple(f"row {row + 1}" for row in self.left_out)
        chains = np.ascontiguousarray(values.T).reshape(-1, *draws.shape)
        first = {name: values[0, :1] for name, values in draws.values.items()}
        return LeaveOneOut(labels, chains, self.exact_loo, float(self.tolerance(first)[0]))


def fast_form_check(matches: bool, figures: dict[str, float | None]) -> Check:
    """A mismatch spoils the draws, but says nothing about the closed form."""
    if matches:
        summary = "The sampled form has the literal model's log density, to rounding."
        return Check("fast form", Status.PASS, summary, figures)
    summary = "The sampled form could not be shown to equal the literal model."
    return Check("fast form", Status.INCONCLUSIVE, summary, figures)


def spoilt(draws: Draws, posterior: list[Quantities]) -> Observation:
    """Draws that cannot be put through the model, marked so that none of them is judged."""
    return Observation(draws, [replace(group, values=group.values * np.nan) for group in posterior])


def _usable(name: str, values: Array) -> bool:
    """Draws that are no values of the variable cannot be put through the model."""
    if not np.isfinite(values).all():
        return False
    if name == "w":
        return True
    if values.ndim < 4:
        return bool(values.min() > 0)
    # Each triangle may be the one that is read.
    if min(np.linalg.eigvalsh(matrices).min() for matrices in (values, values.mT)) <= 0:
        return False
    sds = np.sqrt(np.einsum("...kk->...k", values))
    return bool((np.abs(values - values.mT) / sds[..., None] / sds[..., None, :]).max() < _SYMMETRY)
