"""Which parameter of a claimed distribution is invalid, where SciPy only answers NaN."""

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import Array, Point
from conjugant.core.errors import FAILURES
from conjugant.densities.distributions import Distribution, Independent, MultivariateNormal, Stacked
from conjugant.densities.factors import Factor, listed

_MOST_SHOWN = 8
"""Entries of a value that fit in a sentence."""
_ORDINARY = (0.5, 1, 10**6)
"""Between them, these are valid for a probability, a count and a population."""


def describe_invalid(factor: Factor, point: Point) -> str:
    """A sentence that names the parameter and the parents' values, or "" if all seem valid."""
    if factor.plain:
        return ""
    try:
        dist = factor.distribution(point)
        if fault := _invalid(dist):
            where = at(factor, point)
            return f"The claim for {factor.label} has an invalid parameter{where}: {fault}."
        dist.log_density(factor.get(point))
    except FAILURES as error:
        return describe_failure(factor, point, error)
    return ""


def describe_failure(factor: Factor, point: Point, error: Exception) -> str:
    cause = " ".join(str(error).strip().splitlines()[:1]).split(". ")[0].rstrip(".")
    remedy = "; if it is only ill-conditioned, pass allow_singular=True"
    remedy = remedy if isinstance(error, np.linalg.LinAlgError) else ""
    return f"The claim for {factor.label} cannot be evaluated{at(factor, point)} ({cause}){remedy}."


def at(factor: Factor, point: Point) -> str:
    """The parents' values, as " at b = -0.3"."""
    values = [f"{name} = {_text(point[name])}" for name in factor.parents]
    return f" at {listed(values)}" if values else ""


def _text(value: Array) -> str:
    parts = [f"{entry:.4g}" for entry in value.ravel()[:_MOST_SHOWN]]
    return (
        f"[{', '.join(parts + ['...'] * (value.size > _MOST_SHOWN))}]" if value.ndim else parts[0]
    )


def _invalid(dist: Distribution) -> str:
    if isinstance(dist, Stacked):
        faults = ((k, _invalid(row)) for k, row in enumerate(dist.source))
        return next((f"in row {k}, {fault}" for k, fault in faults if fault), "")
    given = dist.parameters if isinstance(dist, Independent) else {}
    given = {"mean": dist.mean} if isinstance(dist, MultivariateNormal) else given
    given = {name: np.asarray(value, dtype=float) for name, value in given.items()}
    suspects = [(name, np.isnan(value)) for name, value in given.items()]
    suspects += [
        (name, np.isinf(given[name])) for name in ("loc", "mean", "scale") if name in given
    ]
    if isinstance(dist, Independent) and given:
        suspects.append(("scale", np.asarray(given.get("scale", 1) <= 0)))

        def refused(**changed: Array) -> NDArray[np.bool]:
            return np.asarray(np.isnan(dist.source.dist.support(**given | changed)[0]))

        # SciPy does not say which shape it refuses: it is the one that another value would mend.
        for name in sorted(given, key=lambda name: given[name].min() > 0):
            mended = np.any([~refused(**{name: v + 0 * given[name]}) for v in _ORDINARY], axis=0)
            suspects.append((name, refused() & mended))
        suspects += [
            (name, refused() & (value <= 0)) for name, value in given.items() if name != "loc"
        ]
    for name, wrong in suspects:
        if wrong.any():
            index = np.unravel_index(wrong.argmax(), wrong.shape)
            value = np.broadcast_to(given[name], wrong.shape)[index]
            return f"{name}{list(map(int, index)) if given[name].ndim else ''} is {value:.4g}"
    return ""
