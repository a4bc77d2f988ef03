"""The posterior and the forecasts, which are Student given the correlation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from conjugant.analytic.distributions.joint import Elliptical
from conjugant.analytic.distributions.mixtures import Mixture, Rowwise
from conjugant.analytic.distributions.univariate import LOG_TWO_PI, Batch, Gamma, Student, doubles
from conjugant.analytic.fit import unknown_variable
from conjugant.analytic.quadrature import Tabulated
from conjugant.analytic.variants.autoregressive.series import Correlations
from conjugant.core.arrays import Array, Points, Seed

if TYPE_CHECKING:
    from conjugant.analytic.variants.autoregressive import AutoregressiveFit


@dataclass(frozen=True, eq=False)
class Correlation(Batch):
    """The distribution of ρ = tanh u, from a table of u."""

    table: Tabulated

    def mean(self) -> Array:
        return doubles(self.table.expect(np.tanh))

    def var(self) -> Array:
        return doubles(self.table.expect(lambda u: (np.tanh(u) - self.mean()) ** 2))

    def logpdf(self, x: ArrayLike) -> Array:
        inside = np.abs(doubles(x)) < 1
        rho = np.where(inside, x, 0.0)
        density = self.table.logpdf(np.arctanh(rho)) - np.log((1 - rho) * (1 + rho))
        return np.where(inside, density, -np.inf)

    @np.errstate(divide="ignore")
    def cdf(self, x: ArrayLike) -> Array:
        return self.table.cdf(np.arctanh(np.clip(doubles(x), -1, 1)))

    @np.errstate(divide="ignore")
    def sf(self, x: ArrayLike) -> Array:
        return self.table.sf(np.arctanh(np.clip(doubles(x), -1, 1)))

    def ppf(self, q: ArrayLike) -> Array:
        return np.tanh(self.table.ppf(q))


class _LongTailed(Mixture):
    """Half the nodes hold no probability that shows. They count only for densities and moments."""

    def cdf(self, x: ArrayLike) -> Array:
        return self._bulk.cdf(x)

    def sf(self, x: ArrayLike) -> Array:
        return self._bulk.sf(x)


@dataclass(frozen=True, eq=False)
class Together:
    """A finite mixture of distributions of a vector, each built by `part` when it is needed."""

    weights: Array
    part: Callable[[int], Elliptical]

    def _parts(self) -> zip[tuple[float, Elliptical]]:
        return zip(self.weights, map(self.part, range(len(self.weights))), strict=True)

    def mean(self) -> Array:
        return doubles(sum(weight * part.mean() for weight, part in self._parts()))

    def cov(self) -> Array:
        centre = doubles(sum(weight * part.centre for weight, part in self._parts()))
        return doubles(
            sum(
                weight * (part.cov() + np.outer(part.centre - centre, part.centre - centre))
                for weight, part in self._parts()
            )
        )

    def logpdf(self, x: ArrayLike) -> Array:
        logs = [np.log(weight) + part.logpdf(x) for weight, part in self._parts()]
        return doubles(special.logsumexp(logs, axis=0))

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        rng = np.random.default_rng(random_state)
        counts = rng.multinomial(1 if size is None else size, self.weights)
        drawn = [self.part(int(k)).rvs(counts[k], rng) for k in np.flatnonzero(counts)]
        draws = rng.permutation(np.concatenate(drawn or [self.part(0).rvs(0)]))
        return doubles(draws[0] if size is None else draws)


class Forecast(Rowwise):
    """Targets at the steps after the data, or without `roots` the regression line at any rows.

    `roots` are those of the new rows' weights.
    """

    def __init__(self, fit: AutoregressiveFit, design: Array, roots: Array | None) -> None:
        self._fit, self._roots = fit, roots
        self._design, self._offset = fit.series.shifted(design)
        super().__init__(np.empty(len(design)), np.empty(len(design)), step=1024)
        self.centre = np.empty(len(design))
        for run in self._runs():
            part = self.part(run)
            self._mean[run], self._var[run] = part.mean(), part.var()
            self.centre[run] = vars(part.parts)["location"] @ part.weights

    def _given(self, node: int, rows: slice) -> tuple[Array, Array]:
        """The centres given ρ, and the loadings of the weights' error in units of the noise."""
        fit, design, centre = self._fit, self._design[rows], self._offset[rows]
        if self._roots is not None:
            # What is left of the last residual, which itself depends on the weights.
            steps = np.array(range(1, len(self._design) + 1)[rows])
            left = fit.nodes.rho[node] ** steps / self._roots[rows]
            design = design - np.outer(left, fit.series.rows[-1, :-1])
            centre = centre + left * fit.series.rows[-1, -1]
        return centre + design @ fit.solved.mean[node], design @ fit.solved.loadings[node]

    def part(self, rows: slice) -> Mixture:
        fit = self._fit
        centres, variances = np.empty((2, len(self._design[rows]), len(fit.shares)))
        for node in range(len(fit.shares)):
            centres[:, node], loadings = self._given(node, rows)
            variances[:, node] = np.square(loadings).sum(axis=1)
        if self._roots is not None:
            steps = np.array(range(1, len(self._design) + 1)[rows])[:, None]
            with np.errstate(divide="ignore"):  # 1 + ρ² + ... + ρ^(2h − 2)
                spread = -np.expm1(steps * np.log1p(-np.minimum(fit.nodes.unexplained, 1)))
            variances += spread / fit.nodes.unexplained / self._roots[rows, None] ** 2
        scales = fit.noise_scales * np.sqrt(variances)
        return _LongTailed(fit.shares, Student(centres, scales, 2 * fit.series.shape))

    def jointly(self) -> Together:
        return Together(self._fit.shares, self._joint_part)

    def _joint_part(self, node: int) -> Elliptical:
        fit, (centre, loadings) = self._fit, self._given(node, slice(None))
        if self._roots is not None:
            steps = np.arange(len(centre))
            carried = np.tril(fit.nodes.rho[node] ** np.abs(steps[:, None] - steps))
            loadings = np.hstack([loadings, carried / self._roots[:, None]])
        return Elliptical(centre, fit.noise_scales[node] * loadings, dof=2 * fit.series.shape)


@dataclass(frozen=True, eq=False)
class AutoregressivePosterior:
    """ρ's own posterior if it is unknown, times the Normal-Gamma posterior given it."""

    fit: AutoregressiveFit

    @property
    def variables(self) -> tuple[str, ...]:
        return ("w", "noise_precision", *["correlation"] * (self.fit.variant.correlation is None))

    def _whitened(self, points: Points) -> tuple[Array, Gamma, Array]:
        """The weights whitened given β and ρ, β's distribution given ρ, and ln |V|^(−1/2)."""
        series, beta = self.fit.series, doubles(points["noise_precision"])
        w = series.shifted_weights(doubles(points["w"]))
        rho = points.get("correlation", self.fit.variant.correlation)
        at = Correlations.of(np.broadcast_to(doubles(rho), len(w)))
        white, diagonals = np.empty_like(w), np.empty((len(w), w.shape[1] + 1))
        for run in series.runs(len(w)):
            triangles = series.triangles(at.take(run))
            diagonals[run] = np.linalg.diagonal(triangles)
            white[run] = np.vecdot(triangles[:, :-1, :-1], w[run, None]) - triangles[:, :-1, -1]
        white *= np.sign(diagonals[:, :-1]) * np.sqrt(beta)[:, None]
        noise = Gamma(series.shape, diagonals[:, -1] ** 2 / 2)
        return white, noise, np.log(np.abs(diagonals[:, :-1])).sum(axis=1)

    def logpdf(self, points: Points) -> Array:
        (white, noise, volume), beta = self._whitened(points), points["noise_precision"]
        normal = (white.shape[1] * (np.log(beta) - LOG_TWO_PI) - np.vecdot(white, white)) / 2
        density = volume + normal + noise.logpdf(beta)
        if "correlation" in self.variables:
            density += self.marginal("correlation").logpdf(points["correlation"])
        return doubles(density)

    def scores(self, points: Points) -> Array:
        white, noise, _ = self._whitened(points)
        others = [self.marginal(name).score(points[name]) for name in self.variables[2:]]
        return np.column_stack([white, noise.score(points["noise_precision"]), *others])

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]:
        series, rng = self.fit.series, np.random.default_rng(random_state)
        drawn = {name: self.marginal(name).rvs(size, rng) for name in self.variables[2:]}
        at = Correlations.of(drawn.get("correlation", np.full(size, self.fit.nodes.rho[0])))
        beta, w = rng.gamma(series.shape, size=size), rng.standard_normal((size, self.fit.columns))
        for run in series.runs(size):
            mean, squares, loadings = series.solve(at.take(run))
            beta[run] /= squares / 2
            w[run] = mean + np.vecdot(loadings, w[run, None]) / np.sqrt(beta[run, None])
        back, offset = series.shifted(np.eye(self.fit.columns))
        return {"w": w @ back.T + offset, "noise_precision": beta, **drawn}

    def marginal(self, name: str) -> Batch:
        fit = self.fit
        if name not in self.variables:
            raise unknown_variable(name, self.variables)
        if name == "w":
            return fit.coefficients
        if name == "correlation":
            return Correlation(fit.table)
        return Mixture(fit.shares, Gamma(fit.series.shape, fit.solved.squares / 2))

    def pair(self, first: int, second: int) -> Together:
        return self.fit.jointly(np.eye(self.fit.columns)[[first, second]], noise=False)
