"""Whether the methods of one distribution describe the same thing. No model takes part."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from conjugant.checks.draws.quantities import LEVELS, light_tailed
from conjugant.checks.exact.moments import moment_faults
from conjugant.core.arrays import EPS, Array
from conjugant.core.errors import NoClosedFormError
from conjugant.core.records import Finding, number

_RELATIVE = 1e-6
"""Two routes to one number share their factorisation, but a quantile search or a quadrature may
stop at 1e-7."""
_FAR = 7.5
"""A |z| that independent draws reach once in 1e13 times, so that even the 100,000 pairs of 500
weights take nothing from the false-alarm budget."""
_PRODUCTS = 2
"""Products have heavier tails than their factors, whose own must end within two 90% ranges."""
_DRAWS = 4000
"""Enough to show a generator whose sd is off by a sixth, or a density off by a tenth."""


def differ(
    what: str,
    labels: Sequence[str],
    stated: ArrayLike,
    implied: ArrayLike,
    unit: ArrayLike = 0.0,
    slack: float | None = None,
) -> Iterator[Finding]:
    """The worst entry at which two routes part by more than `slack`, or a millionth of their size.

    A moment that does not exist, by the second route, is passed over.
    """
    given, right, unit = (np.ravel(v) for v in np.broadcast_arrays(stated, implied, unit))
    allowed = _RELATIVE * (np.abs(right) + unit) if slack is None else slack
    excess = np.nan_to_num(np.abs(given - right) - allowed, nan=np.inf)
    excess[~np.isfinite(right + unit)] = 0
    if excess[j := int(excess.argmax())] > 0:
        label = labels[j % len(labels)]
        text = f"The {what} of {label} is given as {given[j]:.8g}, but its distribution has "
        yield _fault(label, what, given[j] - right[j], f"{text}{right[j]:.8g}.")


def batch_faults(labels: Sequence[str], exact: Any, rng: np.random.Generator) -> Iterator[Finding]:
    """Every method of a SciPy-style batch of distributions against its CDF."""
    yield from moment_faults(labels, exact)
    quantiles, levels, slack = _quantiles(exact)
    low, centre, high = quantiles
    yield from differ("CDF at a quantile", labels, exact.cdf(quantiles), levels, slack / _RELATIVE)
    yield from differ("upper tail", labels, exact.sf(centre), 1 - exact.cdf(centre))
    ends = exact.interval(LEVELS[2] - LEVELS[0])
    yield from differ("interval", labels, ends, [low, high], high - low)
    yield from differ("variance", labels, exact.var(), exact.std() ** 2)
    yield from differ("log density", labels, exact.logpdf(high), np.log(exact.pdf(high)), 1.0)
    yield from generator_faults("rvs", labels, exact, exact.rvs(_DRAWS // len(labels) + 200, rng))


def generator_faults(
    method: str, labels: Sequence[str], exact: Any, draws: Array
) -> Iterator[Finding]:
    """Independent draws, (draws, *batch), against the quantiles of each entry."""
    quantiles, levels, slack = _quantiles(exact)
    below = (draws.reshape(len(draws), 1, *quantiles.shape[1:]) <= quantiles).sum(axis=0)
    count, rare = len(draws), stats.norm.sf(_FAR)
    few = stats.binom.cdf(below, count, (levels - slack).clip(0)) < rare
    many = stats.binom.sf(below - 1, count, (levels + slack).clip(max=1)) < rare
    for j in np.flatnonzero(few | many)[:1]:
        label, share = labels[j % len(labels)], below.flat[j] / count
        text = f"{method} puts {share:.1%} of its draws of {label} below the {levels.flat[j]:.0%}"
        yield _fault(label, "draws", share - levels.flat[j], f"{text} quantile.")


def score_faults(method: str, scores: Array) -> Iterator[Finding]:
    """Independent draws, (draws, entries), whose entries should be independent standard normals."""
    count, size = scores.shape
    products = scores.T @ scores / count
    z = np.abs(products - np.eye(size)) * np.sqrt(count / (1 + np.eye(size)))
    if size and not max(z.max(), np.abs(scores.mean(axis=0)).max() * np.sqrt(count)) < _FAR:
        sd = float(np.sqrt(np.diag(products)[np.abs(np.diag(z)).argmax()]))
        how = f"{sd:.3g} times as wide as" if np.diag(z).max() > _FAR else "not distributed as"
        yield _fault(method, "draws", sd, f"The draws of {method} are {how} its density says.")


def joint_faults(
    label: str, joint: Any, rng: np.random.Generator, alone: Any = None, *, density: bool = True
) -> Iterator[Finding]:
    """A distribution's draws against its entries `alone`, its covariance and its density."""
    draws, pilot = joint.rvs(_DRAWS, rng), joint.rvs(_DRAWS, rng)
    if alone is not None:
        yield from generator_faults("rvs", [label], alone, draws)
    low, centre, high = np.quantile(pilot, LEVELS, axis=0)
    if (high - low <= 1e4 * EPS * np.abs(centre)).any():
        return
    unit = (draws - joint.mean()) / (high - low)
    if light_tailed(np.vstack([pilot, draws]), _PRODUCTS).all():
        products = unit[:, :, None] * unit[:, None, :]
        gaps = products.mean(axis=0) - joint.cov() / np.outer(high - low, high - low)
        if not (np.abs(gaps) <= _FAR * products.std(axis=0) / np.sqrt(_DRAWS)).all():
            yield _fault(label, "covariance", None, f"The draws of {label} lack its covariance.")
    with suppress(NoClosedFormError, np.linalg.LinAlgError):
        if density and abs(total := _log_total(joint, draws, pilot)) > 0:
            text = f"The density of {label} is {np.exp(-total):.3g} times what its draws show."
            yield _fault(label, "density", total, text)


def _log_total(joint: Any, draws: Array, pilot: Array) -> float:
    """The log of the average of q / p over draws of p, or 0 if that is within chance of it.

    q is uniform on an ellipsoid in the bulk, so the ratio is bounded (Gelfand and Dey, 1994).
    """
    centre = np.median(pilot, axis=0)
    inner = pilot - centre
    # Heavy tails would set the covariance, so it is taken from the inner half, twice over.
    for _ in range(2):
        root = np.linalg.qr(inner, mode="r")
        distances = np.linalg.norm(np.linalg.solve(root.T, (pilot - centre).T), axis=0)
        radius, size = np.median(distances), len(root)
        inner = (pilot - centre)[distances <= radius]
    if np.linalg.cond(root / np.linalg.norm(root, axis=0)) > 1 / _RELATIVE:
        return 0.0
    inside = np.linalg.norm(np.linalg.solve(root.T, (draws - centre).T), axis=0) <= radius
    ball = size * np.log(radius * np.sqrt(np.pi)) - special.gammaln(size / 2 + 1)
    ratios = np.zeros(len(draws))
    ratios[inside] = np.exp(-ball - np.linalg.slogdet(root)[1] - joint.logpdf(draws[inside]))
    chance = abs(ratios.mean() - 1) <= _FAR * ratios.std() / np.sqrt(len(ratios)) < np.inf
    return 0.0 if chance else float(np.nan_to_num(np.log(ratios.mean()), nan=np.inf))


def _quantiles(exact: Any) -> tuple[Array, Array, Array]:
    """The quantiles at `LEVELS`, those levels, and what rounding a quantile does to its level."""
    batch = np.shape(exact.mean())
    levels = LEVELS.reshape(-1, *(1,) * len(batch)) + np.zeros(batch)
    low, centre, high = quantiles = exact.ppf(levels)
    slack = np.nan_to_num(100 * EPS * np.abs(centre) / (high - low), nan=1, posinf=1)
    return quantiles, levels, slack + np.zeros(levels.shape)


def _fault(label: str, what: str, size: float | None, text: str) -> Finding:
    if "mean" in what:
        return Finding("formula or model", label, "location", number(size), text)
    if what == "covariance":
        return Finding("formula or model", label, "correlation", number(size), text)
    return Finding("formula or model", label, "scale", number(size), text)
