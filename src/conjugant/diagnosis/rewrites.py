"""Whether a claim becomes right once a well-known slip in writing it down is undone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from conjugant.checks.exact.points import around_ends
from conjugant.core.arrays import Array
from conjugant.core.errors import FAILURES
from conjugant.core.optimise import LogDensity
from conjugant.densities.distributions import Independent
from conjugant.diagnosis.conditional import Conditional

type Rewrite = tuple[str, LogDensity]
"""The slip in words, and the claim's log density without it."""

_EXACT = 1e-7
"""What a right rewriting may miss by, as a share of the log density's range: half the digits."""
_PLAINLY = 1e3
"""The claim as written must miss by this many times more, or the rewriting changed nothing."""
_POWERS = {"1 / {}": -1.0, "{}²": 2.0, "the square root of {}": 0.5, "1 / {}²": -2.0}


def explain_by_rewriting(conditional: Conditional) -> str:
    """A sentence if one rewriting gives the model's density, and otherwise nothing."""
    values = conditional.test_values[np.isfinite(conditional.residuals)]
    if not conditional.conclusive:
        return ""
    for words, density in (*_of_functions(conditional), *_of_other_variables(conditional, values)):
        if _mends(conditional, density, values):
            return words
    for words, dist in _of_calls(conditional):
        ends = [
            value.ravel() for value in around_ends(dist, conditional.centre.reshape(dist.shape))
        ]
        if _mends(conditional, partial(_flat, dist), [*values, *ends]):
            return words
    return ""


def _mends(conditional: Conditional, density: LogDensity, values: Sequence[Array] | Array) -> bool:
    """Whether `density` is the model's at these values, and the claim as written is not."""
    truth = np.array([conditional.truth(value) for value in values])
    allowed = np.isfinite(truth)

    def miss(side: LogDensity) -> float:
        with suppress(*FAILURES):
            heights = np.array([side(value) for value in values])
            if (np.isfinite(heights) == allowed).all():
                return float(np.ptp((truth - heights)[allowed]))
        return np.inf

    slack = _EXACT * np.ptp(truth[allowed])
    return bool(miss(density) <= slack and miss(conditional.claim) > _PLAINLY * slack)


def _flat(dist: Independent, value: Array) -> float:
    return dist.log_density(value.reshape(dist.shape))


def _of_functions(conditional: Conditional) -> Iterator[Rewrite]:
    if conditional.factor.plain:
        claim = conditional.claim
        yield "The function returns minus the right log density.", lambda x: -claim(x)
        yield "The function returns the density itself, not its log.", lambda x: np.log(claim(x))


def _of_other_variables(conditional: Conditional, values: Array) -> Iterator[Rewrite]:
    """The right distribution of the wrong variable, as a precision's is for a variance."""
    model, claim, shape = conditional.found.model, conditional.claim, conditional.factor.shape
    name = conditional.factor.label

    def of(other: str, density: LogDensity) -> Rewrite:
        return f"The claim is the distribution of {other.format(name)}, not of {name}.", density

    def power(p: float, x: Array) -> float:
        return claim(x**p) + (p - 1) * float(np.log(x).sum())

    def inverse(x: Array) -> float:
        matrix = x.reshape(shape)
        log_jacobian = -(len(matrix) + 1) * float(np.linalg.slogdet(matrix)[1])
        return claim(np.linalg.inv(matrix)) + log_jacobian

    if name in model.constrained:
        if len(shape) == 2:
            yield of("the inverse of {}", inverse)
        return
    if name in model.transformed:
        yield from (of(other, partial(power, p)) for other, p in _POWERS.items())
        yield of("the log of {}", lambda x: claim(np.log(x)) - float(np.log(x).sum()))
    if name in model.transformed | model.discrete and ((values >= 0) & (values <= 1)).all():
        yield of("1 - {}", lambda x: claim(1 - x))


def _of_calls(conditional: Conditional) -> Iterator[tuple[str, Independent]]:
    """The right numbers, in a call that SciPy reads otherwise."""
    dist = conditional.dist
    if not isinstance(dist, Independent) or dist.discrete or not dist.parameters:
        return
    given = {name: np.asarray(value, dtype=float) for name, value in dist.parameters.items()}
    family, loc, scale = dist.source.dist, given["loc"], given["scale"]

    def called(**changed: Array | float) -> Independent:
        return replace(dist, source=family(**given | changed))

    if len(dist.source.args) == family.numargs + 1 and not dist.source.kwds:
        words = f"SciPy reads the last argument of {family.name} as loc: pass it as scale="
        yield f"{words}.", called(loc=0, scale=loc)
        yield f"{words}, and as its reciprocal.", called(loc=0, scale=1 / loc)
    if dist.is_a(stats.truncnorm):
        words = "SciPy counts the bounds of truncnorm in sds from loc: pass (bound - loc) / scale."
        for shift in (loc, 0):
            yield words, called(a=(given["a"] - shift) / scale, b=(given["b"] - shift) / scale)
    if dist.is_a(stats.lognorm):
        words = "The scale of SciPy's lognorm is the median: pass exp of the mean of the log."
        yield words, called(scale=np.exp(scale))
