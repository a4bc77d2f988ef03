"""`derive`: the formulas of a PyMC model's posterior, each checked before it is shown."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from conjugant.api.gibbs import TUNE, Checks, GibbsSampler
from conjugant.api.mean_field import MeanFieldUpdates
from conjugant.api.predictive import Predictives
from conjugant.checks.exact.typical_set import one_search
from conjugant.claims.derived import Derived
from conjugant.core.arrays import finite_array
from conjugant.core.draws import Progress, Request, check_run_length
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.densities.factors import listed, unknown_name
from conjugant.derivation import collapse
from conjugant.derivation.code import compiled
from conjugant.derivation.conditionals import Conditional, NoFormula, conditional
from conjugant.derivation.expressions import Expr, add
from conjugant.derivation.notation import lowered
from conjugant.io.scripts import definitions, user_names
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.formulas import read_joint, refuse_if_large
from conjugant.results.provenance import settle_seed


def derive(
    model: Any,
    *,
    names: Mapping[str, Any] | None = None,
    seed: int | None = None,
    progress: Progress | None = None,
) -> "Derivation":
    """Derive each variable's full conditional and, where the model collapses, its posterior.

    Args:
        model: a PyMC model, or a Bambi one.
        names: what to call the arrays and numbers that the model leaves unnamed, as a dict from
            names to values. By default, the caller's own variables.
        seed: of the points at which the formulas are checked.
    """
    names = user_names() if names is None else names
    if not isinstance(names, Mapping) or not all(isinstance(name, str) for name in names):
        raise InputError(
            "names must be a dict from names to the arrays and numbers they stand for."
        )
    refuse_if_large(model)
    return Derivation(PyMCModel(model), names, settle_seed(seed), progress or (lambda _: None))


def derive_file(path: str | PathLike[str], **options: Any) -> "Derivation":
    """Run the file, as Python would, and derive the `model` that it defines, in its names."""
    with definitions(path, "model") as defined:
        derivation = derive(defined["model"], **options)
    derivation.title = (
        defined["model"].name if getattr(defined["model"], "name", "") else Path(path).stem
    )
    return derivation


class Derivation:
    """What has been derived from a model. It holds no formula that has not passed its check.

    Attributes:
        conditionals: the formulas of each full conditional, by variable.
        unsolved: why each other variable has no named conditional.
        steps: the posterior's factors, the last one to be drawn first. Empty if it has none.
        evidence: the formula of the log evidence, if there is one.
        marginals: the Student marginals of the normal factors.
    """

    @one_search()
    def __init__(
        self, model: PyMCModel, names: Mapping[str, Any], seed: int, say: Progress
    ) -> None:
        self.model, self.title, self.seed = model, model.name, seed
        self._checks, self.joint = Checks(model, seed), read_joint(model, names)
        self.conditionals: dict[str, Conditional] = {}
        self.unsolved: dict[str, str] = {}
        self.steps: list[collapse.Step] = []
        self.marginals: list[Conditional] = []
        self.evidence: Expr | None = None
        self.log_evidence: float | None = None
        for name in model.names:
            say(f"deriving {name}")
            try:
                found = conditional(self.joint, name)
                if objection := self._checks.objection_to(found):
                    raise NoFormula(objection)
                self.conditionals[name] = found
            except NoFormula as reason:
                self.unsolved[name] = str(reason)
        say("collapsing")
        with suppress(NoFormula):
            self._collapse()

    def _collapse(self) -> None:
        steps, left = collapse.collapse(self.joint, self.model.names)
        factors = [step.factor for step in reversed(steps)]
        evidence = lowered(add(*left.terms.values()))
        with suppress(NoFormula):
            if np.isfinite(value := float(compiled([evidence])({})[0])):
                self._checks.require(Derived(factors, value))
                self.evidence, self.log_evidence = evidence, value
        if self.evidence is None:
            self._checks.require(Derived(factors))
        self.steps = steps
        for step in steps:
            with suppress(NoFormula):
                self._marginal(step)

    def _marginal(self, step: collapse.Step) -> None:
        """It is right if its product with its scale's conditional is the posterior."""
        if not (marginal := collapse.student_marginal(step, self.steps)):
            return
        (scale,) = step.scales
        others = [s.factor for s in self.steps if s is not step and scale not in s.factor.variables]
        sharing = [name for other in others if scale.name in other.given for name in other.names]
        given = conditional(collapse.collapse(self.joint.scratch(), sharing)[1], scale.name)
        self._checks.require(Derived([marginal, given, *reversed(others)]))
        self.marginals.append(marginal)

    @property
    def posterior(self) -> dict[Any, Any] | None:
        """The joint posterior, as `verify` takes a claim. None if the model does not collapse."""
        factors = [step.factor for step in reversed(self.steps)]
        return {_key(found): _function(found) for found in factors} or None

    def conditional(self, name: str, given: Mapping[str, Any] | None = None) -> Any:
        """A variable's full conditional at these values of the others, as a SciPy distribution."""
        if name not in self.model.names:
            raise unknown_name(name, self.model.names, "conditional")
        if name in self.unsolved:
            raise NoClosedFormError(f"{name} has no named conditional. {self.unsolved[name]}")
        found, point = self.conditionals[name], {}
        if not isinstance(given, Mapping | None):
            raise InputError("given must be a dict from variable names to their values.")
        for other, value in (given or {}).items():
            if other not in self.model.names:
                raise unknown_name(other, self.model.names, "given")
            point[other] = finite_array(value, f"The value of {other}")
            if point[other].shape != (shape := self.model.shapes[other]):
                raise InputError(f"{other} has shape {shape}, not {point[other].shape}.")
        if missing := [n for n in self.model.names if n in found.given and n not in point]:
            raise InputError(
                f"The conditional of {name} needs a value for {listed(missing)} in given."
            )
        free = self.model.unconstrain(self.model.start | point)
        if outside := [n for n in point if np.isnan(free[self.model.owners == n]).any()]:
            raise InputError(f"The value given for {outside[0]} is outside its support.")
        return found.distribution(point)

    def marginal(self, name: str) -> Any:
        """A variable's marginal posterior, or that of the block it is stacked in."""
        if name not in self.model.names:
            raise unknown_name(name, self.model.names, "marginal")
        for found in [*self.marginals, *(step.factor for step in self.steps)]:
            if name in found.names and not found.given:
                return found.distribution({})
        raise NoClosedFormError(f"No closed form was found for the marginal posterior of {name}.")

    def _predictives(self, name: str) -> Predictives:
        if self.log_evidence is None:
            raise NoFormula("The model does not collapse.")
        if name not in self.joint.observed:
            raise NoFormula
        return Predictives(self.model, self.joint, self.steps, self.log_evidence, self._checks)

    @cached_property
    def predictives(self) -> dict[str, Conditional]:
        """The formulas of one more observation at each row, by observed variable."""
        checked = {}
        for name in self.joint.observed:
            with suppress(NoFormula):
                checked[name] = self._predictives(name).formula(name)
        return checked

    def predictive(self, name: str, data: Mapping[str, Any] | None = None) -> Any:
        """The distribution of one more observation of an observed variable, at each row.

        Args:
            data: new rows, as `pm.set_data` takes them. By default, the model's own.
        """
        if name not in self.model.data:
            raise InputError(f"{name!r} is not an observed variable of the model.")
        try:
            return self._predictives(name).at(name, data).distribution({})
        except NoFormula as reason:
            raise NoClosedFormError(
                f"No closed form was found for the predictive of {name}. {reason}".strip()
            ) from None

    def mean_field(self) -> MeanFieldUpdates:
        """The updates of coordinate-ascent variational Bayes, and the factors they converge to."""
        try:
            for name in self.unsolved:
                raise NoFormula(f"{name} has no named conditional.")
            return MeanFieldUpdates(self.joint.scratch(), self.conditionals, self._checks)
        except NoFormula as reason:
            raise NoClosedFormError(f"No mean-field updates were found. {reason}") from None

    @cached_property
    def _sampler(self) -> GibbsSampler:
        return GibbsSampler(self.model, self.joint, self._checks)

    def sample(
        self, draws: int = 1000, chains: int = 4, seed: int | None = None, *, tune: int = TUNE
    ) -> Any:
        """Draws of the free variables by blocked Gibbs, as a DataTree. `tune` are thrown away."""
        check_run_length(draws, chains, tune, sum(map(self.model.size, self.model.names)))
        made = self._sampler(Request(draws, chains, tune, settle_seed(seed)))
        return made.to_datatree(self.model.dims, self.model.coords)

    def step(
        self, rng: np.random.Generator, state: Mapping[str, Any], data: Mapping[str, Any]
    ) -> dict[str, Any]:
        """One sweep of that sampler, as `claims.Transition` takes it."""
        return dict(self._sampler.program.module["step"](rng, state, data))

    def source(self) -> str:
        """That sampler with its data, as a Python file that needs only NumPy and SciPy."""
        return self._sampler.program.source()

    def latex(self) -> str:
        """The formulas and a table of symbols, for a document that loads amsmath."""
        from conjugant.reports import derivation

        return derivation.as_latex(derivation.outline(self, latex=True))

    def save(self, folder: str | PathLike[str]) -> Path:
        """Write index.html, derivation.tex and sampler.py, all or none. Returns the page."""
        from conjugant.reports import derivation

        return derivation.save(self, folder)

    def __repr__(self) -> str:
        from conjugant.reports import derivation

        return derivation.as_text(derivation.outline(self, latex=False))

    def _repr_html_(self) -> str:
        from conjugant.reports import derivation

        return derivation.as_fragment(derivation.outline(self, latex=True))


def _key(found: Conditional) -> str | tuple[str, ...]:
    return found.names if len(found.names) > 1 else found.names[0]


def _function(found: Conditional) -> Any:
    return (lambda **point: found.distribution(point)) if found.given else found.distribution({})
