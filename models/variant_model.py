"""A built-in variant's PyMC model on one data set, and the ways to sample it."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cached_property
from inspect import signature
from types import ModuleType
from typing import Any

from conjugant.core.arrays import Array
from conjugant.core.base import Sampler
from conjugant.core.data import Data
from conjugant.core.draws import Draws, Request
from conjugant.core.validation import Settings
from conjugant.models import samplers
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.interpreter import batched
from conjugant.models.source import source_of
from conjugant.models.variants import gaussian_process, model_average
from conjugant.models.variants.observations import observe_factor

_LONG = 100
"""With fewer rows than this, a gradient costs less than NUTS's own work on a step."""


def completed[S: Settings](given: S, chosen: Any) -> S:
    """The user's settings, with only those that were left out taken from `chosen`."""
    filled = {}
    for field in fields(given):
        value = getattr(given, field.name)
        if value is None:
            filled[field.name] = getattr(chosen, field.name)
        elif isinstance(value, Settings):
            filled[field.name] = completed(value, getattr(chosen, field.name))
    return replace(given, **filled)


class VariantModel:
    """A regression variant.

    Attributes:
        module: the variant's file in `models.variants`.
        settings: what its `model` function is given.
    """

    def __init__(self, module: ModuleType, settings: Any, data: Data) -> None:
        self.module, self.settings, self.data = module, settings, data

    @cached_property
    def pymc(self) -> Any:
        """The model, row by row."""
        return self.module.model(self.settings, self.data)

    @property
    def long(self) -> bool:
        """Whether the rows' triangular factor at least halves the work of a gradient."""
        reducible = "observe" in signature(self.module.model).parameters
        return reducible and self.data.rows > max(
            _LONG, 2 * (self.data.weights + self.data.outputs)
        )

    @cached_property
    def reduced(self) -> Any:
        """On long data, the same model with its likelihood written through the rows' factor."""
        return self.module.model(self.settings, self.data, observe_factor) if self.long else None

    @property
    def source(self) -> str:
        """A module that builds the model, and the one that the default sampler runs on."""
        if not self.long:
            return source_of(self.module.model)
        note = (
            "On these long data, the default sampler runs on model(settings, data, observe_factor)."
        )
        return f"# {note}\n{source_of(self.module.model, observe_factor)}"

    def sampler(self, name: str | None = None) -> Sampler:
        """Draws of the model's free variables. Only the default sampler uses `reduced`."""
        return self._prepare(self._sampled(name), name)

    def refitter(self, name: str | None = None) -> Callable[[Data], Sampler]:
        """The sampler for other targets on the same design, prepared once for them all."""
        model = type(self)(self.module, self.settings, self.data)._sampled(name)
        sampler = self._prepare(model, name)

        def refit(data: Data) -> Sampler:
            fresh = type(self)(self.module, self.settings, data)._sampled(name)
            for variable in model.data_vars:
                variable.set_value(fresh[variable.name].get_value())
            return sampler

        return refit

    def _sampled(self, name: str | None) -> Any:
        return self.reduced if self.long and name in (None, samplers.DEFAULT) else self.pymc

    def _prepare(self, model: Any, name: str | None) -> Sampler:
        return samplers.prepare(name or samplers.DEFAULT, model)


class AverageModel(VariantModel):
    """NUTS cannot move its indicators, so its default sampler is Metropolis-Hastings."""

    def _prepare(self, model: Any, name: str | None) -> Sampler:
        if name:
            return super()._prepare(model, name)
        log_joint = PyMCModel(model).log_joint
        return model_average.independence_sampler(self.settings, self.data, log_joint)


class GaussianProcessModel(VariantModel):
    """Its `pymc` has the latent function integrated out, so what is sampled is a second model.

    `sampler` gives draws of "f" at every training row.
    """

    @property
    def long(self) -> bool:
        return False

    @property
    def source(self) -> str:
        note = "The sampler runs on non_centred(...), since model(...) has no free variable."
        return f"# {note}\n{source_of(self.module.model, gaussian_process.non_centred)}"

    def latent_sampler(self, rows: Any, new_design: Array, name: str | None = None) -> Sampler:
        """Draws of "f", the latent function at these training rows and then at the new rows."""
        model = gaussian_process.non_centred(self.settings, self.data, rows, new_design)
        return self._prepare(model, name)

    def _sampled(self, name: str | None) -> Any:
        rows, nowhere = range(self.data.rows), self.data.design[:0]
        return gaussian_process.non_centred(self.settings, self.data, rows, nowhere)

    def _prepare(self, model: Any, name: str | None) -> Sampler:
        backend = super()._prepare(model, name)
        latent = batched([model["v"]], model["f"])

        def sample(run: Request) -> Draws:
            draws = backend(run)
            return replace(draws, values={"f": latent(draws.points["v"]).reshape(*draws.shape, -1)})

        return sample
