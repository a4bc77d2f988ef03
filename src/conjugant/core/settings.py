"""The variants' frozen settings.

A setting that is given means what it says, in the data's units, intercept included. One that is
left out is chosen from the data's scale at the first fit, and `fit.variant` holds the value.
`prior_precision` is a number, a vector or a matrix, and a zero leaves that weight flat;
`flat_intercept=True` puts that zero on the constant column. Left out, it is true unless you give
the prior on the weights. Gamma priors take a shape and a rate.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.validation import Settings
from conjugant.kernels import EVERY_KIND, Kernel

type PerWeight = ArrayLike | Mapping[str, ArrayLike]
"""In the design's order, or by coefficient name. A weight that is not named keeps its default."""


class Variant(Settings):
    """One regression variant. `name` is its spelling in reports and on the command line.

    A variant of your own is a subclass that defines `model` and `claim`. Give it settings by making
    it a frozen dataclass. Set `takes_row_weights` if both read `data.row_weights`.
    """

    takes_row_weights: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        cls.name = vars(cls).get("name", cls.__name__)

    def model(self, data: Data) -> Any:
        """The PyMC model of these data."""
        raise InputError(f"{type(self).__name__} must define model(self, data).")

    def claim(self, data: Data) -> Any:
        """Its posterior, in any form that `verify` takes."""
        raise InputError(f"{type(self).__name__} must define claim(self, data).")


def require_weights_taken(own: Variant, data: Data) -> None:
    """Refuse weighted rows for a user's variant whose two sides would agree by ignoring them."""
    if data.row_weights is not None and not own.takes_row_weights:
        raise InputError(
            f"These rows have weights: read data.row_weights in {type(own).__name__}, and set "
            "takes_row_weights = True on it."
        )


def with_proper_defaults[V: Variant](variant: V) -> V:
    """`variant`, for methods that draw from the prior: what was left out leaves no weight flat."""
    given: Any = variant
    if getattr(variant, "flat_intercept", False) is None:
        given = replace(given, flat_intercept=False)
    return cast("V", given)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Flat(Variant):
    """Flat weights and known noise. The mode is maximum likelihood."""

    name: ClassVar[str] = "flat"
    noise_precision: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Gaussian(Variant):
    """w ~ N(prior_mean, inverse(prior_precision)), with known noise. The mode is ridge."""

    name: ClassVar[str] = "gaussian"
    prior_mean: PerWeight = 0.0
    prior_precision: PerWeight | None = None
    noise_precision: float | None = None
    flat_intercept: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class NormalGamma(Variant):
    """Noise precision ~ Gamma; given it, w has precision prior_precision * noise precision."""

    name: ClassVar[str] = "normal-gamma"
    prior_mean: PerWeight = 0.0
    prior_precision: PerWeight | None = None
    shape: float | None = None
    rate: float | None = None
    flat_intercept: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Reference(Variant):
    """Flat weights, and density 1/sigma² in sigma² (least squares t intervals) or 1 in sigma."""

    name: ClassVar[str] = "reference"
    flat_on: Literal["log-sigma", "sigma"] = "log-sigma"

    def __post_init__(self) -> None:
        if self.flat_on not in ("log-sigma", "sigma"):
            raise InputError(f"flat_on must be 'log-sigma' or 'sigma', not {self.flat_on!r}.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GPrior(Variant):
    """Zellner's prior on the centred predictors, with a flat intercept. g defaults to the rows."""

    name: ClassVar[str] = "g-prior"
    g: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ModelAverage(Variant):
    """`GPrior` on every subset of the terms, each of which is in with `prior_inclusion`.

    `hyper_g` is the a of a prior on g, (a - 2) / 2 (1 + g)^(-a/2), in place of one value.
    """

    name: ClassVar[str] = "model-average"
    g: float | None = None
    hyper_g: float | None = None
    prior_inclusion: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.g and self.hyper_g:
            raise InputError("Give either g or hyper_g, which puts a prior on g, not both.")
        if self.hyper_g and self.hyper_g <= 2:
            raise InputError(f"hyper_g must be over 2 for a proper prior, not {self.hyper_g:g}.")
        if self.prior_inclusion is None or self.prior_inclusion >= 1:
            raise InputError(f"prior_inclusion must be under 1, not {self.prior_inclusion}.")

    def as_dict(self) -> dict[str, Any]:
        """Of `g` and `hyper_g`, only the one that applies."""
        unused = "g" if self.hyper_g else "hyper_g"
        return {name: value for name, value in super().as_dict().items() if name != unused}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MultiOutput(Variant):
    """Noise covariance ~ InverseWishart(dof, scale); given it, the weights are matrix normal."""

    name: ClassVar[str] = "multi-output"
    prior_mean: PerWeight = 0.0
    prior_precision: PerWeight | None = None
    dof: float | None = None
    scale: ArrayLike | None = None
    flat_intercept: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class GaussianProcess(Variant):
    """A kernel chosen directly, a constant prior mean, and known noise."""

    name: ClassVar[str] = "gp"
    kernel: Kernel | None = None
    prior_mean: float | None = None
    noise_precision: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel is not None and type(self.kernel) not in EVERY_KIND:
            raise InputError(f"kernel must come from conjugant.kernels, not be {self.kernel!r}.")
        if not isinstance(self.prior_mean, float | None):
            raise InputError("A Gaussian process takes one number as prior_mean.")


class ChosenByEvidence(Variant):
    """A Gaussian prior and a noise that every fit chooses afresh, at the evidence's maximum."""

    @property
    def estimated(self) -> tuple[str, ...]:
        return ("prior_precision", "noise_precision")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class EmpiricalBayes(ChosenByEvidence):
    """An isotropic Gaussian prior, with both precisions at the global maximum of the evidence.

    It is isotropic in columns of unit spread, or with `standardise=False` in their own units.
    """

    name: ClassVar[str] = "empirical-bayes"
    flat_intercept: bool | None = None
    standardise: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ARD(ChosenByEvidence):
    """Automatic relevance determination: each weight has its own precision, and may be pruned."""

    name: ClassVar[str] = "ard"
    flat_intercept: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SemiConjugate(Variant):
    """Independent priors: Gaussian on the weights, Gamma on the noise precision."""

    name: ClassVar[str] = "semi-conjugate"
    prior_mean: PerWeight = 0.0
    prior_precision: PerWeight | None = None
    shape: float | None = None
    rate: float | None = None
    flat_intercept: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Hierarchical(Variant):
    """Isotropic Gaussian weights of precision ~ Gamma(hyper_shape, hyper_rate); Gamma noise.

    It is each weight times its `column_scale` that has that precision; a zero leaves it flat.
    """

    name: ClassVar[str] = "hierarchical"
    hyper_shape: float | None = None
    hyper_rate: float | None = None
    shape: float | None = None
    rate: float | None = None
    column_scale: ArrayLike | None = None
    flat_intercept: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Lasso(Variant):
    """Weights of density (c/2) exp(-c |w|) with c = prior_rate, and known noise. Zero is flat."""

    name: ClassVar[str] = "lasso"
    prior_rate: PerWeight | None = None
    noise_precision: float | None = None
    flat_intercept: bool | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Mixed(Variant):
    """Flat fixed effects, and normal effects for the groups of a formula's terms such as (1 | g).

    The variances are at their REML values; one variance can instead be "integrated", under a flat
    prior on its sd. `group_scale` fixes them: it is the sd of each of the terms' columns, or the
    lower Cholesky factor of their covariance.
    """

    name: ClassVar[str] = "mixed"
    variances: Literal["reml", "integrated"] = "reml"
    group_scale: ArrayLike | None = None
    noise_precision: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variances not in ("reml", "integrated"):
            raise InputError(f"variances must be 'reml' or 'integrated', not {self.variances!r}.")
        if self.group_scale is None:
            return
        if self.variances == "integrated" or self.noise_precision is None:
            raise InputError("group_scale fixes the variances: give it with noise_precision alone.")
        scale = np.asarray(self.group_scale, float)
        scale = scale if scale.ndim == 2 else np.diag(scale.ravel())
        if np.triu(scale, 1).any() or (scale.diagonal() <= 0).any():
            raise InputError("group_scale must be positive sds, or a lower Cholesky factor.")

    @property
    def estimated(self) -> tuple[str, ...]:
        return () if self.variances == "integrated" else super().estimated


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Autoregressive(Variant):
    """`Reference`, with AR(1) errors along the rows. A `correlation` left out is integrated out."""

    name: ClassVar[str] = "autoregressive"
    correlation: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.correlation is not None and not -1 < self.correlation < 1:
            raise InputError(f"correlation must lie between -1 and 1, not be {self.correlation:g}.")

    @property
    def estimated(self) -> tuple[str, ...]:
        return ()
