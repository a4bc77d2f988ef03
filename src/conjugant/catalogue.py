"""Every variant, and the way to its two sides.

A variant's closed form is `fit` in `analytic/variants/<file>.py`, and its PyMC side is `model` in
`models/variants/<file>.py`. Both are imported on first use, so fitting never loads PyMC.
"""

from collections.abc import Iterable
from contextlib import nullcontext
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from conjugant.analytic.fit import Fit
from conjugant.analytic.fits.named import fit_by_name
from conjugant.analytic.notation import Formulas
from conjugant.core import settings
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.groups import refuse_groups
from conjugant.core.settings import Variant
from conjugant.core.threads import serial_numpy

if TYPE_CHECKING:
    from conjugant.models.variant_model import VariantModel

FILES: dict[type[Variant], str] = {
    settings.Flat: "flat",
    settings.Gaussian: "gaussian",
    settings.NormalGamma: "normal_gamma",
    settings.Reference: "reference",
    settings.GPrior: "g_prior",
    settings.MultiOutput: "multi_output",
    settings.GaussianProcess: "gaussian_process",
    settings.EmpiricalBayes: "empirical_bayes",
    settings.SemiConjugate: "semi_conjugate",
    settings.Hierarchical: "hierarchical",
    settings.Lasso: "lasso",
    settings.Mixed: "mixed",
    settings.Autoregressive: "autoregressive",
    settings.ARD: "ard",
    settings.ModelAverage: "model_average",
}
VARIANTS: dict[str, type[Variant]] = {variant.name: variant for variant in FILES}


_load = cache(import_module)
_THREADED_CELLS = 4096
"""BLAS starts no threads for a smaller design."""


def side(package: str, variant: type[Variant]) -> ModuleType:
    """The variant's module in `analytic` or in `models`."""
    if variant not in FILES:
        raise InputError("The first argument must be a variant, such as conjugant.Reference().")
    return _load(f"conjugant.{package}.variants.{FILES[variant]}")


def fit(variant: Variant, data: Data) -> Fit:
    """The exact posterior of `variant` given `data`."""
    closed_form = side("analytic", type(variant))
    if not isinstance(data, Data):
        raise InputError("The data must come from conjugant.read or conjugant.Data.")
    _check_outputs(variant, data.outputs)
    if not isinstance(variant, settings.Mixed):
        refuse_groups(data.groups, f"The {variant.name} variant")
    with serial_numpy if data.design.size > _THREADED_CELLS else nullcontext():
        return fit_by_name(lambda v: closed_form.fit(v, data), variant, data.names, data.outputs)


@serial_numpy
def fit_stream(variant: Variant, chunks: Iterable[Data]) -> Fit:
    """The fit of all the chunks' rows, in memory that does not grow with them."""
    closed_form = side("analytic", type(variant))
    if not hasattr(closed_form, "from_factor"):
        raise InputError(f"The {variant.name} variant needs every row at once: use conjugant.fit.")
    from conjugant.analytic.linalg.stream import (
        reduce_chunks,  # SciPy, which `--help` does without.
    )

    factor = reduce_chunks(chunks)
    _check_outputs(variant, factor.outputs)
    return fit_by_name(
        lambda v: closed_form.from_factor(v, factor), variant, factor.names, factor.outputs
    )


def formulas(name: str) -> Formulas:
    """The LaTeX of the built-in variant of this name; none for any other name."""
    return side("analytic", VARIANTS[name]).FORMULAS if name in VARIANTS else ()


def _check_outputs(variant: Variant, outputs: int) -> None:
    if outputs > 1 and not isinstance(variant, settings.MultiOutput):
        raise InputError(
            f"The {variant.name} variant takes one target, not {outputs}: use multi-output."
        )


def pymc_model(variant: Variant, data: Data) -> Any:
    """The variant as a plain PyMC model, row by row, for you to read, sample or change."""
    return variant_model(variant, fit(variant, data), data).pymc


def variant_model(variant: Variant, exact: Fit, data: Data) -> "VariantModel":
    """The variant's PyMC side. It reads the user's settings; `exact` supplies those left out."""
    from conjugant.models.named import in_design_order
    from conjugant.models.variant_model import (
        AverageModel,
        GaussianProcessModel,
        VariantModel,
        completed,
    )

    module = side("models", type(variant))
    variant = in_design_order(variant, exact.variant, data)
    if isinstance(variant, settings.ChosenByEvidence):
        return VariantModel(module, module.model_settings(variant, exact, data), data)
    if isinstance(variant, settings.ModelAverage):
        return AverageModel(module, completed(variant, exact.variant), data)
    kind = GaussianProcessModel if isinstance(variant, settings.GaussianProcess) else VariantModel
    return kind(module, completed(variant, exact.variant), data)
