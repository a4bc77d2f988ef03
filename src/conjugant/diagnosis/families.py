"""The parameters that the claimed family would need in order to equal the model's density.

A fit is reported only if it reproduces that density, at more points than it has parameters.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from scipy import stats
from scipy.optimize import least_squares

from conjugant.core.arrays import Array
from conjugant.core.errors import FAILURES
from conjugant.core.optimise import LogDensity, quadratic
from conjugant.densities.distributions import Distribution, Independent, MultivariateNormal
from conjugant.densities.sources import MultivariateStudent
from conjugant.diagnosis.conditional import Conditional, Profile

type Aspect = Literal["location", "scale", "correlation", "shape", "support", "constant"]
type Values = dict[str, Array]

_MOST_GAUSSIAN = 60
"""Entries. A normal's fit takes half the square of this many evaluations, twice a side."""
_MOST_STUDENT = 10
"""Entries. A Student's fit is nonlinear, and has 66 parameters at this size."""
_MOST_LABELS = 6
"""A message shows no more numbers than this."""
_FARTHEST = 14.0
"""The log of the factor by which a fit may move a parameter: about a million."""
_DEEPEST = 60.0
"""Further below the peak than this, in logs, rounding in a value would outweigh the bulk."""
_EXACT = 1e-7
"""What a right fit may miss by, as a share of the log density's range: half a double's digits."""
_UNEXPLAINED = 1e-3
"""A fit must also account for all but this share of the claim's error, however small that is."""
_SOLVED = 1e-13
"""The solver's tolerance, well inside `_EXACT`."""
_ASPECTS: dict[str, Aspect] = {
    **dict.fromkeys(("mean", "median", "loc", "mu", "p", "probabilities"), "location"),
    **dict.fromkeys(
        ("sd", "log sd", "scale", "rate", "precision", "covariance", "scale matrix"), "scale"
    ),
}


@dataclass(frozen=True, eq=False)
class Parameter:
    """One of a family's parameters, on both sides.

    Attributes:
        unit: what a difference is measured in, if not the right value itself.
    """

    name: str
    claimed: Array
    right: Array
    unit: Array | None = None

    @property
    def aspect(self) -> Aspect:
        return _ASPECTS.get(self.name, "shape")

    @property
    def error(self) -> float:
        """A location's distance in sds, and otherwise the largest relative error."""
        difference = np.where(self.claimed == self.right, 0, self.claimed - self.right)
        if self.unit is not None:
            return float(np.linalg.norm(np.linalg.solve(self.unit, np.atleast_1d(difference))))
        if difference.ndim == 2:
            root = np.linalg.cholesky(self.right)
            return float(
                np.linalg.norm(np.linalg.solve(root, np.linalg.solve(root, difference).T), 2)
            )
        return float(np.max(np.abs(difference) / np.maximum(np.abs(self.right), 1e-300)))


def paired(claimed: Values | None, right: Values | None) -> list[Parameter]:
    if claimed is None or right is None:
        return []
    unit = None
    for name in right.keys() & {"sd", "scale", "covariance", "scale matrix"}:
        spread = right[name]
        unit = np.linalg.cholesky(spread) if np.ndim(spread) == 2 else np.diag(np.ravel(spread))
    return [
        Parameter(n, np.asarray(claimed[n]), np.asarray(v), unit if n in ("mean", "loc") else None)
        for n, v in right.items()
    ]


def differing(parameters: list[Parameter]) -> list[Parameter]:
    """Those that are off by more than a fit's own error, the worst first."""
    ordered = sorted(parameters, key=lambda parameter: -parameter.error)
    return [p for p in ordered if p.error > max(min(1e-5, 0.01 * ordered[0].error), 1e-13)]


@dataclass(frozen=True, eq=False)
class Fitter:
    """Fits families to a conditional. `noise` is the rounding of a log density near its base."""

    conditional: Conditional
    noise: float

    def whole(self) -> list[Parameter]:
        """The parameters of a family for all the factor's entries at once."""
        conditional, model = self.conditional, self.conditional.found.model
        names = set(conditional.factor.names)
        if names & model.discrete or len(conditional.centre) > _MOST_GAUSSIAN:
            return []
        try:
            if names & model.constrained:
                return self._matrix(*names) if len(names) == 1 else []
            if isinstance(conditional.dist, MultivariateStudent):
                return self._student(conditional.dist)
            claimed = self._gaussian(conditional.claim)
            right = claimed and self._gaussian(conditional.truth)
            if (
                claimed
                and right
                and isinstance(conditional.dist, Independent)
                and _uncorrelated(right)
            ):
                for side in (claimed, right):
                    side["sd"] = np.sqrt(np.diag(side.pop("covariance")))
            return paired(claimed, right)
        except FAILURES:
            return []

    def along(self, profile: Profile) -> list[Parameter]:
        """The parameters of a family for one entry."""
        near, dist = _near_peaks(profile), self.conditional.dist
        if isinstance(dist, Independent) and (parameters := self._frozen(dist, near)):
            return parameters
        if profile.discrete:
            few = (
                len(profile.grid) <= _MOST_LABELS
                and np.isfinite(profile.truth + profile.claim).all()
            )
            masses = (
                {"probabilities": profile.masses(side)} for side in (profile.claim, profile.truth)
            )
            return paired(*masses) if few else []
        for features, named in _SCALAR_FAMILIES:
            fit = partial(self._linear, features(near.grid), named=named)
            if parameters := paired(fit(near.claim), fit(near.truth)):
                return parameters
        return []

    def _holds(self, misses: Array, heights: Array) -> bool:
        span = np.ptp(heights)
        slack = self.noise * (10 + span) + min(
            _EXACT * span, _UNEXPLAINED * self.conditional.variation
        )
        return bool(np.ptp(misses) <= slack < np.inf)

    def _linear(
        self, features: Array, heights: Array, named: Callable[[Array], Values]
    ) -> Values | None:
        """An exponential family, whose log density is linear in `features`, (points, count)."""
        if len(heights) < features.shape[1] + 3 or not np.isfinite(features.sum() + heights.sum()):
            return None
        centred, target = features - features.mean(axis=0), heights - heights.mean()
        scale = np.linalg.norm(centred, axis=0)
        natural = np.linalg.lstsq(centred / scale, target)[0] / scale
        values = named(natural) if self._holds(target - centred @ natural, target) else {}
        return values if values and all(map(_positive, values.values())) else None

    def _gaussian(self, density: LogDensity) -> Values | None:
        dist, mean = self.conditional.dist, self.conditional.centre
        axes = (
            dist.root if isinstance(dist, MultivariateNormal) else np.diag(self.conditional.spread)
        )
        # The second pass works at the density's own scale, however far that is from the claim's.
        for _ in range(2):
            slope, precision = quadratic(density, mean, axes)
            if not np.isfinite(precision).all():
                return None
            mean = mean + axes @ np.linalg.solve(precision, slope)
            axes = axes @ np.linalg.inv(np.linalg.cholesky(precision)).T
            # Within a factor of ten of that scale, the differences have lost few digits.
            if np.abs(slope).max() < 100 and 0.01 < np.abs(precision).max() < 100:
                break
        # Five fixed, irregular points within three sds, none of which the fit has used.
        white = 3 * np.sin(np.arange(1.0, 5 * len(mean) + 1) ** 2).reshape(5, -1)
        heights = np.array([density(mean + axes @ step) for step in white])
        if not self._holds(heights + (white**2).sum(axis=1) / 2, heights):
            return None
        if len(mean) == 1:
            return {"mean": mean[0], "sd": np.abs(axes[0, 0])}
        return {"mean": mean, "covariance": axes @ axes.T}

    def _matrix(self, name: str) -> list[Parameter]:
        """A Wishart or an inverse Wishart."""
        conditional, model = self.conditional, self.conditional.found.model
        value, centre = conditional.base[name], model.unconstrain(conditional.base)
        if value.ndim != 2 or value.shape != value.T.shape or not np.allclose(value, value.T):
            return []
        # Six more points than parameters, near enough to keep the matrix well conditioned.
        noise = np.random.default_rng(0).standard_normal((model.size(name) + 6, len(centre)))
        steps = 0.3 * (model.owners == name) * noise
        x = np.array([model.constrain(centre + step)[0][name] for step in steps])
        claim, truth = (np.array(list(map(f, x))) for f in (conditional.claim, conditional.truth))
        for features, named in (_wishart(x, inverse) for inverse in (False, True)):
            if claimed := self._linear(features, claim, named):
                return paired(claimed, self._linear(features, truth, named))
        return []

    def _student(self, dist: Distribution) -> list[Parameter]:
        source, size = dist.source, len(self.conditional.centre)
        if size > _MOST_STUDENT:
            return []
        root, lower = np.linalg.cholesky(source.shape), np.tril_indices(size)
        white = 2 * np.random.default_rng(0).standard_normal((2 * (len(lower[0]) + size) + 6, size))
        truth = np.array([self.conditional.truth(source.loc + root @ step) for step in white])

        def unpack(theta: Array) -> tuple[Array, Array, Array]:
            inverse = np.eye(size)
            inverse[lower] += theta[size + 1 :]
            return source.df * np.exp(theta[0]), theta[1 : size + 1], inverse

        def fitted(theta: Array) -> Array:
            dof, shift, inverse = unpack(theta)
            squares = (((white - shift) @ inverse.T) ** 2).sum(axis=1)
            return np.asarray(-(dof + size) / 2 * np.log1p(squares / dof))

        if (theta := self._solve(fitted, truth, 1 + size + len(lower[0]))) is None:
            return []
        dof, shift, inverse = unpack(theta)
        axes = root @ np.linalg.inv(inverse)
        names = ("degrees of freedom", "loc", "scale matrix")
        claimed = dict(zip(names, (source.df, source.loc, source.shape), strict=True))
        right = (dof, source.loc + root @ shift, axes @ axes.T)
        return paired(claimed, dict(zip(names, right, strict=True)))

    def _frozen(self, dist: Independent, profile: Profile) -> list[Parameter]:
        """SciPy's other univariate families, with as few parameters moved as will do."""
        if not (given := dist.parameters) or dist.is_a(stats.gamma, stats.invgamma, stats.beta):
            return []
        family, x, truth = dist.source.dist, profile.grid, profile.truth
        claimed = {
            n: np.broadcast_to(v, dist.shape).ravel()[profile.entry] for n, v in given.items()
        }
        movable = [n for n in claimed if n != "loc" or np.isinf(dist.ends()).all()]
        density = family.logpmf if dist.discrete else family.logpdf

        def moved(free: list[str], theta: Array) -> Values:
            values = dict(claimed)
            for name, step in zip(free, theta, strict=True):
                shifted = name == "loc" or values[name] <= 0
                values[name] = (
                    values[name] + np.ptp(x) * step if shifted else values[name] * np.exp(step)
                )
            return values

        for free in [*([name] for name in movable), *[movable] * (len(movable) > 1)]:
            # Two values with one free parameter fit exactly, and a Bernoulli has no more.
            if len(x) > len(free) + 1 or dist.is_a(stats.bernoulli):
                theta = self._solve(lambda t, f=free: density(x, **moved(f, t)), truth, len(free))  # type: ignore[misc]
                # A parameter that runs off, as a Student's df does to fit a normal, is no fit.
                if theta is not None and np.abs(theta).max() < _FARTHEST:
                    return paired(claimed, moved(free, theta))
        return []

    def _solve(self, fitted: Callable[[Array], Array], truth: Array, size: int) -> Array | None:
        def misses(theta: Array) -> Array:
            gaps = fitted(theta) - truth
            return np.nan_to_num(gaps - gaps.mean(), nan=1e10, posinf=1e10, neginf=1e10)

        tight = dict.fromkeys(("xtol", "ftol"), _SOLVED)
        theta = least_squares(misses, np.zeros(size), gtol=None, max_nfev=60, **tight).x
        gaps = fitted(theta) - truth
        return np.asarray(theta) if self._holds(gaps, truth) else None


_SCALAR_FAMILIES: list[tuple[Callable[[Array], Array], Callable[[Array], Values]]] = [
    (lambda x: np.c_[np.log(x), x], lambda c: {"shape": c[0] + 1, "rate": -c[1]}),
    (
        lambda x: np.c_[np.log(x), 1 / x],
        lambda c: {"shape": -c[0] - 1, "scale": -c[1]},
    ),
    (
        lambda x: np.c_[np.log(x), np.log1p(-x)],
        lambda c: {"first shape": c[0] + 1, "second shape": c[1] + 1},
    ),
    (
        lambda x: np.c_[np.log(x), np.log(x) ** 2],
        lambda c: {"median": np.exp((c[0] + 1) / (-2 * c[1])), "log sd": (-2 * c[1]) ** -0.5},
    ),
]
"""Gamma, inverse gamma, beta and lognormal: their statistics, and from their weights the rest."""


def _near_peaks(profile: Profile) -> Profile:
    """The profile without the values at which either density is zero, or both are negligible."""
    near = np.fmax(
        profile.truth - np.nanmax(profile.truth), profile.claim - np.nanmax(profile.claim)
    )
    return profile.only(np.isfinite(profile.truth + profile.claim) & (near > -_DEEPEST))


def _uncorrelated(gaussian: Values) -> bool:
    if "covariance" not in gaussian:
        return False
    sd = np.sqrt(np.diag(gaussian["covariance"]))
    return bool(np.allclose(gaussian["covariance"] / np.outer(sd, sd), np.eye(len(sd))))


def _wishart(x: Array, inverse: bool) -> tuple[Array, Callable[[Array], Values]]:
    size = x.shape[1]
    rows, columns = np.tril_indices(size)

    def named(natural: Array) -> Values:
        half = np.zeros((size, size))
        half[rows, columns] = -natural[1:]
        if inverse:
            return {"degrees of freedom": -2 * natural[0] - size - 1, "scale matrix": half + half.T}
        scale = np.linalg.inv(half + half.T)
        return {"degrees of freedom": 2 * natural[0] + size + 1, "scale matrix": scale}

    entries = (np.linalg.inv(x) if inverse else x)[:, rows, columns]
    return np.c_[np.linalg.slogdet(x)[1], entries], named


def _positive(value: Array) -> bool:
    return bool(np.all((np.linalg.eigvalsh(value) if np.ndim(value) == 2 else value) > 0))
