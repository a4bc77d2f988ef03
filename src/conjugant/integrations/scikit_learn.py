"""Any single-output variant as a scikit-learn regressor."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from conjugant import catalogue
from conjugant.analytic.fit import Fit
from conjugant.bases import INTERCEPT
from conjugant.core.arrays import Array, finite_array
from conjugant.core.data import Data
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.settings import (
    Autoregressive,
    GaussianProcess,
    MultiOutput,
    NormalGamma,
    Variant,
)
from conjugant.core.validation import Settings


class Regressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """An exact Bayesian regression, for pipelines and searches.

    Args:
        variant: by default `NormalGamma()`, which also fits collinear and wide data. Its settings
            are parameters too, as in `variant__prior_precision` or `variant__kernel__lengthscale`.
        fit_intercept: put a constant column first; it is flat unless you give the prior.
            A Gaussian process has a prior mean instead, and gets no such column.

    Attributes:
        fit_: the exact fit, with its covariance, evidence and predictive distributions.
        coef_, intercept_: the posterior mean; for a lasso that has no exact mean, the mode.
            A Gaussian process has neither.
    """

    def __init__(self, variant: Variant | None = None, *, fit_intercept: bool = True) -> None:
        self.variant = variant
        self.fit_intercept = fit_intercept

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`sample_weight` multiplies each row's noise precision; a zero leaves the row out."""
        variant = self._variant()
        if isinstance(variant, MultiOutput):
            raise InputError("Regressor takes one target: fit MultiOutput with conjugant.fit.")
        self._constant = bool(self.fit_intercept) and not isinstance(variant, GaussianProcess)
        data = self._data(X, y, sample_weight, reset=True)
        try:
            return self._keep(catalogue.fit(variant, data))
        except InputError as error:
            if data.rows > 1:
                raise
            # scikit-learn's checks recognise this refusal by its wording.
            raise InputError(f"With only 1 sample: {error}") from None

    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from more rows. Settings that were left out stay as the first rows set them."""
        if not self.__sklearn_is_fitted__():
            return self.fit(X, y, sample_weight)
        return self._keep(self.fit_.update(self._data(X, y, sample_weight, reset=False)))

    def predict(self, X: ArrayLike, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The predictive mean, and if asked its standard deviation, noise included."""
        check_is_fitted(self)
        design = self._design(validate_data(self, X, reset=False, dtype=np.float64))
        forecast = isinstance(self.fit_.variant, Autoregressive)  # It adds the last residual.
        if self._weights is not None and not (return_std or forecast):
            return design @ self._weights
        predictive = self.fit_.pointwise(design, noise=True)
        return (predictive.mean(), predictive.std()) if return_std else predictive.mean()

    @property
    def coef_(self) -> Array:
        return self._fitted_weights()[int(self._constant) :]

    @property
    def intercept_(self) -> float:
        return float(self._fitted_weights()[: int(self._constant)].sum())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        own: dict[str, Any] = super().get_params(deep=False)
        return own | _flattened(self._variant(), "variant__") if deep else own

    def set_params(self, **params: Any) -> Self:
        """Settings are frozen, so setting one of them makes a new variant."""
        own = {key: value for key, value in params.items() if not key.startswith("variant__")}
        super().set_params(**own)
        for key in sorted(params.keys() - own.keys()):  # A kernel before its own settings.
            if self.get_params().get(key, key) is not params[key]:
                self.variant = _with_setting(self._variant(), key.split("__")[1:], params[key])
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "fit_")

    def _fitted_weights(self) -> Array:
        check_is_fitted(self)
        if self._weights is None:
            raise AttributeError("A Gaussian process has no coefficients.")
        return self._weights

    def _variant(self) -> Variant:
        return NormalGamma() if self.variant is None else self.variant

    def _design(self, features: Array) -> Array:
        return np.hstack([np.ones((len(features), int(self._constant))), features])

    def _data(self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, *, reset: bool) -> Data:
        features, targets = validate_data(self, X, y, reset=reset, dtype=np.float64, y_numeric=True)
        given = getattr(self, "feature_names_in_", [f"x{j}" for j in range(features.shape[1])])
        names = [*[INTERCEPT] * self._constant, *given]
        design, targets = self._design(features), np.array(targets)
        if weights is None:
            return Data(design, targets, names)
        weights = finite_array(np.asarray(weights), "sample_weight")
        # Ones stand in for the zeros, so that a message names the right row.
        data = Data(design, targets, names, row_weights=np.where(weights == 0, 1, weights))
        if not weights.any():
            raise InputError("Every sample weight is zero.")
        return data if weights.all() else data.take(np.flatnonzero(weights))

    def _keep(self, fit: Fit) -> Self:
        self._weights: Array | None = None
        if not isinstance(fit.variant, GaussianProcess):
            try:
                self._weights = fit.mean
            except NoClosedFormError:
                self._weights = fit.mode["w"]
        self.fit_ = fit
        return self


def _flattened(settings: Any, prefix: str) -> dict[str, Any]:
    found = {}
    for field in fields(settings) if isinstance(settings, Settings) else ():
        value = found[prefix + field.name] = getattr(settings, field.name)
        found.update(_flattened(value, f"{prefix}{field.name}__"))
    return found


def _with_setting(settings: Any, path: list[str], value: Any) -> Any:
    name, *rest = path
    if name not in _flattened(settings, ""):
        raise InputError(f"{settings!r} has no setting {name!r}.")
    inner = _with_setting(getattr(settings, name), rest, value) if rest else value
    return replace(settings, **{name: inner})
