"""AR(1) errors: the reference posterior of the innovations, mixed over the correlation."""

from __future__ import annotations

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import optimize

from conjugant.analytic.fit import Fit
from conjugant.analytic.fits.conjugate import require_rows, rounding_squares, student_loo
from conjugant.analytic.fits.linear import fitted_indices
from conjugant.analytic.linalg.factor import TriangularFactor, log_jacobians
from conjugant.analytic.linalg.solve import ImproperError, solve
from conjugant.analytic.linalg.triangles import CANCELLATION
from conjugant.analytic.notation import GAMMA, NORMAL, STUDENT, Formulas
from conjugant.analytic.quadrature import LOG_CUTOFF, Curve, Grid, Tabulated, extent
from conjugant.analytic.variants.autoregressive.distributions import (
    AutoregressivePosterior,
    Forecast,
    Together,
)
from conjugant.analytic.variants.autoregressive.series import Correlations, Series
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.errors import InputError
from conjugant.core.limits import JOINT_ROWS
from conjugant.core.settings import Autoregressive

FORMULAS: Formulas = (
    ("Likelihood", rf"L (t - \Phi w) \sim {NORMAL}(0,\ \beta^{{-1}} I)"),
    ("", r"(L e)_1 = \sqrt{1 - \rho^2}\, e_1, \quad (L e)_i = e_i - \rho\, e_{i-1}"),
    ("Prior", r"p(w, \beta) = 1 / \beta, \quad p(\rho) = 3 (1 - \rho^2) / 4 \text{ unless given}"),
    ("Posterior", rf"w \mid \beta, \rho, t \sim {NORMAL}(m,\ V / \beta)"),
    ("", rf"\beta \mid \rho, t \sim {GAMMA}(a,\ b)"),
    ("", r"p(\rho \mid t) \propto p(\rho) \sqrt{1 - \rho^2}\, |V|^{1/2}\, b^{-a}"),
    ("", r"V^{-1} = \Phi^\top L^\top L \Phi, \quad m = V \Phi^\top L^\top L t"),
    ("", r"a = (N - M) / 2, \quad b = \Vert L (t - \Phi m) \Vert^2 / 2"),
    ("Predictive", rf"\text{{E}}[{STUDENT}_{{2a}}(\rho^h t_N + d^\top m,\ v\, b / a) \mid t]"),
    ("", r"d = \phi - \rho^h \phi_N, \quad v = d^\top V d + (1 - \rho^{2h}) / (1 - \rho^2)"),
)

_FARTHEST = 18.0
"""Beyond this u, ρ = tanh u rounds to 1."""
_WIDEST_STEP = 0.2
"""Functions of tanh u bend over about one unit, so a scan at this step sees every peak."""


class AutoregressiveFit(Fit):
    """A fit that keeps its rows, which are equally spaced steps in order.

    Attributes:
        nodes, shares: the quadrature rule over ρ; one node if ρ is given.
        solved, noise_scales: least squares, and √(b / a), at each node.
    """

    variant: Autoregressive

    def __init__(self, variant: Autoregressive, data: Data) -> None:
        self.variant, self.factor = variant, TriangularFactor.of(data)
        _require_series(variant, self.factor, data)
        self.data, self.series = data, Series(data, self.factor)
        self.names, self.target_names = data.names, data.target_names
        self.rows, self.coding = data.rows, data.coding
        if variant.correlation is None:
            self._grid, self._error = self._integrate()
            self.nodes, self.shares = Correlations.tanh(self._grid.nodes), self._grid.weights
        else:
            self.nodes, self.shares = Correlations.of(variant.correlation), np.ones(1)
            self._error = 0.0
        self.solved = self.series.solve(self.nodes)
        self.noise_scales = np.sqrt(self.solved.squares / (2 * self.series.shape))

    def _log_density(self, u: Array) -> Array:
        """ln p(t, u). The prior gives one factor of 1 − ρ², and dρ/du another."""
        at = Correlations.tanh(u)
        logs = self.series.log_evidence(at) + np.log(0.75) + 2 * np.log(at.unexplained)
        return np.reshape(logs, np.shape(u))

    def _integrate(self) -> tuple[Grid, float]:
        tops = _peaks(self._log_density)
        heights = self._log_density(tops)
        at_ends = np.exp(self._log_density(np.array([-_FARTHEST, _FARTHEST])) - heights.max()).sum()
        # The intercept's variance grows as the root of this falls, so it then keeps five digits.
        if at_ends > 1e-10:
            raise ImproperError(
                "The residuals are constant or alternate exactly, so the correlation runs to ±1: "
                "add an intercept, or give the correlation."
            )
        kept = tops[heights > heights.max() - LOG_CUTOFF]
        spans = np.clip(
            [extent(self._log_density, u, 2 * _FARTHEST) for u in kept], -_FARTHEST, _FARTHEST
        )
        # A normal density spans 22 sds before the cutoff, so 45 steps are each half an sd.
        step = min(_WIDEST_STEP, np.diff(spans).min() / 45)
        rounding = 16 * EPS * (float(np.abs(heights).max()) + self.rows + LOG_CUTOFF)
        before = np.inf
        for _ in range(10):
            grid, finer = (
                Grid.of(self._log_density, spans.min(), spans.max(), h) for h in (step, 0.7 * step)
            )
            error = abs(grid.log_total - finer.log_total)
            # The rule's error falls geometrically, so one that does not is the density's rounding.
            if error < rounding or before / 10 < error < 1e-6:
                break
            before, step = error, 0.7 * step
        return grid, 2 * error + rounding + float(at_ends)

    @cached_property
    def table(self) -> Tabulated:
        """The posterior of u = artanh ρ."""
        nodes = self._grid.nodes
        return Tabulated(self._log_density, np.linspace(nodes[0], nodes[-1], len(nodes) // 3 + 2))

    @cached_property
    def posterior(self) -> AutoregressivePosterior:
        return AutoregressivePosterior(self)

    @cached_property
    def coefficients(self) -> Forecast:
        """Each weight's own posterior."""
        return Forecast(self, np.eye(self.columns), None)

    @property
    def mean(self) -> Array:
        return self.coefficients.centre.copy()

    @property
    def cov(self) -> Array:
        return self.coefficients.jointly().cov()

    @property
    def mode(self) -> dict[str, Array]:
        power, at, found = max(self.rows - 2, 0), self.nodes, {}

        def profile(u: Array) -> Array:
            """The log joint at the best w and β: β^(N/2 − 1) (1 − ρ²)^(3/2), with β ∝ 1 / Q."""
            at = Correlations.tanh(u)
            return 1.5 * np.log(at.unexplained) - power * self.series.log_diagonals(at)[:, -1]

        if self.variant.correlation is None:
            tops = _peaks(profile)
            at = Correlations.tanh(tops[profile(tops).argmax()])
            found["correlation"] = np.asarray(at.rho[0])
        (mean,), (squares,), _ = self.series.solve(at)
        back, offset = self.series.shifted(np.eye(self.columns))
        return {"w": back @ mean + offset, "noise_precision": np.asarray(power / squares), **found}

    @property
    def log_evidence(self) -> float:
        if self.variant.correlation is None:
            return self._grid.log_total
        return float(self.series.log_evidence(self.nodes)[0])

    @property
    def evidence_comparable(self) -> bool:
        return False

    @property
    def quadrature_error(self) -> float:
        return self._error

    def pointwise(self, design: Array, *, noise: bool) -> Forecast:
        return Forecast(self, design, np.ones(len(design)) if noise else None)

    def jointly(self, design: Array, *, noise: bool) -> Together:
        JOINT_ROWS.enforce(len(design) * noise)
        return self.pointwise(design, noise=noise).jointly()

    def weighted_predictive(self, design: Array, row_weights: Array, *, joint: bool) -> Any:
        JOINT_ROWS.enforce(len(design) * joint)
        forecast = Forecast(self, design, np.sqrt(row_weights))
        return forecast.jointly() if joint else forecast

    def loo(self, data: Data | None = None) -> Array:
        rows = np.arange(self.rows) if data is None else self._steps(data)

        def given(which: np.ndarray, at: Correlations) -> Array:
            scores, precisions, squares = self.series.loo_terms(rows[which], at)
            precisions[precisions < CANCELLATION] = np.nan
            return student_loo(scores, precisions, self.series.shape, squares / 2)

        with np.errstate(all="ignore"):
            if self.variant.correlation is None:
                # 1 / p(tᵢ | the rest) is the posterior mean of 1 / p(tᵢ | the rest, ρ).
                values = -self._grid.log_expect(
                    lambda which, u: -given(which, Correlations.tanh(u)), len(rows)
                )
            else:
                values = given(np.arange(len(rows)), self.nodes)[:, 0]
        return values + log_jacobians(self.data)[rows]

    def _steps(self, data: Data) -> np.ndarray:
        """Where these rows are in the series. Equal rows are told apart by their row numbers."""
        self.require_same_columns(data)
        found = fitted_indices(self.data, data)
        if data.rows == self.rows:
            return found
        steps = {number: step for step, number in enumerate(self.data.row_numbers)}
        numbered = [steps.get(n, step) for n, step in zip(data.row_numbers, found, strict=True)]
        same = (self.series.rows[numbered] == self.series.rows[found]).all(axis=1)
        return np.where(same, numbered, found)

    def require_fitted(self, data: Data) -> None:
        self._steps(data)

    def update(self, data: Data) -> Self:
        """The fit of the series continued by these rows."""
        self.require_same_columns(data)
        _require_no_gaps(data)
        return type(self)(self.variant, self.data.followed_by(data))

    def merge(self, other: Self) -> Self:
        """The fit of this series continued by the other's."""
        self.require_same_model(other)
        return self.update(other.data)

    def _summary(self) -> list[str]:
        if self.variant.correlation is not None:
            return super()._summary()
        rho = self.posterior.marginal("correlation")
        return [*super()._summary(), f"correlation {rho.mean():.3g}, sd {rho.std():.2g}"]


def _peaks(curve: Curve) -> Array:
    """Every local maximum of a function of u."""
    scan = np.arange(-_FARTHEST, _FARTHEST, _WIDEST_STEP)
    values = np.pad(curve(scan), 1, constant_values=-np.inf)
    tops = scan[(values[1:-1] > values[:-2]) & (values[1:-1] >= values[2:])]

    def refined(top: float) -> float:
        def cost(move: float) -> float:
            return -float(curve(np.array([top + move]))[0])

        bounds = -_WIDEST_STEP, _WIDEST_STEP
        return top + float(optimize.minimize_scalar(cost, bounds=bounds, options={"xatol": 1e-9}).x)

    return np.array([refined(top) for top in tops])


def _require_series(variant: Autoregressive, factor: TriangularFactor, data: Data) -> None:
    require_rows(variant, factor, factor.weights + 1)
    _require_no_gaps(data)
    least_squares = solve(factor, None, data)
    if least_squares.squares < rounding_squares(factor, least_squares.mean[:, 0], None):
        raise ImproperError("The targets fit the design exactly, which leaves no errors to model.")


def _require_no_gaps(data: Data) -> None:
    if data.origin.dropped_rows and data.rows > 1:
        steps = np.abs(np.diff(data.row_numbers))
        if (gaps := np.flatnonzero(steps != steps.min())).size:
            raise InputError(
                f"A row was dropped after row {data.row_numbers[gaps[0]]}, and autoregressive "
                "errors need every step: fill it in, or fit a stretch without gaps."
            )


def fit(variant: Autoregressive, data: Data) -> AutoregressiveFit:
    return AutoregressiveFit(variant, data)
