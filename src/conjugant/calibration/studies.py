"""What is calibrated: a built-in variant or a user's model, each with up to two posteriors."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from conjugant import catalogue, datasets
from conjugant.calibration.simulator import Simulator, Values
from conjugant.core import limits, settings
from conjugant.core.arrays import Points
from conjugant.core.base import Sampler
from conjugant.core.data import Data
from conjugant.core.draws import Draws, Request
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.settings import Variant
from conjugant.densities.batching import draw_factor
from conjugant.densities.parsing import read_density
from conjugant.densities.text import written
from conjugant.integrations.executors import PYTENSOR
from conjugant.io.draws import load_draws
from conjugant.models import samplers
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.text import model_text
from conjugant.models.variant_model import GaussianProcessModel, VariantModel
from conjugant.models.variants import gaussian_process

type SamplerChoice = str | Callable[..., Any] | None

CLOSED_FORM, SAMPLER = "closed form", "sampler"
FIRST_TUNING = {"nutpie": 200, samplers.DEFAULT: 100}
"""nutpie tunes from gradients, which is quick, and a fit that needs more is repeated."""


class Study:
    """A PyMC model. Only what it was made from is pickled: each worker compiles for itself.

    Attributes:
        absent: for each side that is not tested, the reason.
    """

    def __init__(
        self, model: Any, claim: Callable[..., Any] | None, sampler: SamplerChoice, mcmc: bool
    ) -> None:
        if claim is not None and not callable(claim):
            raise InputError(
                "To calibrate, claim must be a function from the simulated observations to a claim."
            )
        if sampler is not None and not callable(sampler):
            samplers.check_name(sampler)
        self.model, self.claim, self.sampler = model, claim, sampler
        self.absent = {} if mcmc else {SAMPLER: "Sampling was switched off."}
        if claim is None:
            self.absent[CLOSED_FORM] = "No claim was given."

    def __getstate__(self) -> dict[str, Any]:
        compiled = ("simulator", "_variables", "_backend", "_refit")
        return {name: value for name, value in vars(self).items() if name not in compiled}

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.model)

    @property
    def sides(self) -> list[str]:
        return [side for side in (CLOSED_FORM, SAMPLER) if side not in self.absent]

    @property
    def name(self) -> str:
        return str(self.model.name or "model")

    @property
    def source(self) -> str:
        return model_text(self.model)

    @property
    def claim_source(self) -> str:
        """The user's own claim and sampler."""
        parts = {"claim": self.claim, "sampler": self.sampler}
        return written({name: part for name, part in parts.items() if callable(part)})

    @property
    def sampler_name(self) -> str:
        if callable(self.sampler):
            return "your sampler"
        return self.sampler or ("pymc" if self.model.discrete_value_vars else samplers.DEFAULT)

    @property
    def first_tuning(self) -> int | None:
        return FIRST_TUNING.get(self.sampler_name)

    def exact(self, truth: Values, observed: Values, size: int, rng: np.random.Generator) -> Points:
        """Independent draws. A full conditional is given the true values of what it leaves out."""
        assert self.claim is not None
        with PYTENSOR:
            variables = self._variables
        claim = read_density(_call(self.claim, observed), variables)
        if not claim.drawable:
            raise InputError("Calibration draws from the claim, so a log density is not enough.")
        true = {name: value.astype(np.float64) for name, value in truth.items()}
        columns = {name: np.broadcast_to(v, (size, *v.shape)) for name, v in true.items()}
        for factor in claim.factors:
            factor.check_shape({name: values[0] for name, values in columns.items()})
            if set(factor.parents) <= set(claim.given):
                columns |= factor.split(factor.distribution(true).draw(size, rng), (size,))
            else:
                columns |= draw_factor(factor, columns, size, rng)
        return columns

    def sample(self, truth: Values, observed: Values, run: Request) -> Draws:
        """`truth` gives the shapes, and is never shown to a sampler."""
        if callable(self.sampler):
            output = _call(self.sampler, observed, np.random.default_rng(run.seed), run.draws)
            return load_draws(output, {name: value.shape for name, value in truth.items()})
        with PYTENSOR:
            return self._sampler_for(observed)(run)

    def _sampler_for(self, observed: Values) -> Sampler:
        self.simulator.observe(observed)
        return self._backend

    @cached_property
    def _variables(self) -> PyMCModel:
        return PyMCModel(self.simulator.model)

    @cached_property
    def _backend(self) -> Sampler:
        return samplers.prepare(self.sampler_name, self.simulator.model)


class VariantStudy(Study):
    """A variant, on the design of `data`. Its targets only fix the settings that were left out."""

    def __init__(
        self, variant: Variant, data: Data | None, sampler: SamplerChoice, mcmc: bool
    ) -> None:
        if isinstance(variant, settings.ChosenByEvidence):
            raise InputError(
                f"The {variant.name} prior is chosen from each data set, so there is no one prior "
                "to simulate from: calibrate gaussian or hierarchical."
            )
        variant = settings.with_proper_defaults(variant)
        self._latent = isinstance(variant, settings.GaussianProcess)
        self.given = _bundled(variant) if data is None else data
        fit = catalogue.fit(variant, self.given)
        if self._latent:
            limits.GP_SAMPLED_ROWS.enforce(self.given.rows)
        else:
            limits.SAMPLED_WEIGHTS.enforce(self.given.weights * self.given.outputs)
        if not fit.evidence_comparable:
            raise InputError(
                f"Calibration draws from the prior, and this {variant.name} prior is improper: "
                "use one that leaves no weight flat, such as normal-gamma."
            )
        if not self.given.rows:
            raise InputError("Calibration needs a design with at least one row.")
        side = catalogue.variant_model(variant, fit, self.given)
        self.variant: Any = side.settings
        self._source, self._long = side.source, side.long
        latent = self._latent and gaussian_process.centred(self.variant, self.given)
        super().__init__(latent or side.pymc, None, sampler, mcmc)
        try:
            fit.posterior.rvs(1, 0)
            del self.absent[CLOSED_FORM]
        except NoClosedFormError as error:
            self.absent[CLOSED_FORM] = str(error)

    @property
    def name(self) -> str:
        return str(self.variant.name)

    @property
    def source(self) -> str:
        return self._source

    def exact(self, truth: Values, observed: Values, size: int, rng: np.random.Generator) -> Points:
        return catalogue.fit(self.variant, self._data(observed)).posterior.rvs(size, rng)

    def _sampler_for(self, observed: Values) -> Sampler:
        if not self._latent and not (self._long and self.sampler_name == samplers.DEFAULT):
            return super()._sampler_for(observed)
        return self._refit(self._data(observed))

    @cached_property
    def _refit(self) -> Callable[[Data], Sampler]:
        """For a model that holds a factor of the targets, which each data set needs afresh."""
        kind = GaussianProcessModel if self._latent else VariantModel
        module = catalogue.side("models", type(self.variant))
        return kind(module, self.variant, self.given).refitter(self.sampler_name)

    def _data(self, observed: Values) -> Data:
        return self.given.with_targets(observed["t"])


class OwnVariantStudy(Study):
    """A user's subclass of `Variant`, whose claim is given the simulated targets as its data."""

    def __init__(
        self, variant: Variant, data: Data | None, sampler: SamplerChoice, mcmc: bool
    ) -> None:
        self.variant, self.given = variant, _bundled(variant) if data is None else data
        settings.require_weights_taken(variant, self.given)
        model = variant.model(self.given)
        if not isinstance(model, pm.Model) or len(model.observed_RVs) != 1:
            raise InputError("To be calibrated, a variant's model must observe only the targets.")
        super().__init__(model, self._claim, sampler, mcmc)

    @property
    def name(self) -> str:
        return self.variant.name

    @property
    def claim_source(self) -> str:
        return written({"claim": self.variant.claim})

    def _claim(self, targets: Any) -> Any:
        return self.variant.claim(self.given.with_targets(targets))


def _bundled(variant: Variant) -> Data:
    if isinstance(variant, settings.MultiOutput):
        return datasets.two_outputs()
    return datasets.sine("t ~ 0 + x" if isinstance(variant, settings.GaussianProcess) else "t ~ x")


def _call(function: Callable[..., Any], observed: Values, *first: Any) -> Any:
    """One observed variable is passed by position, and several by name. Each is a copy."""
    copies = {name: value.copy()[()] for name, value in observed.items()}
    return function(*first, *copies.values()) if len(copies) == 1 else function(*first, **copies)
