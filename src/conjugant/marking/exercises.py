"""The exercises that follow the lessons: each one's task, closed form and usual mistakes.

The docstrings are what students read in their starter files.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.linalg import inv, slogdet

from conjugant.marking.exercise import Exercise, Slips
from conjugant.marking.problems import regression

type Array = Any

EXERCISES: dict[str, Exercise] = {}


def starters(lesson: int) -> dict[str, str]:
    """The text of a lesson's starter files, by file name."""
    return {
        f"{each.function}.py": f"# Check with: conjugant mark {each.function}.py\n{each.starter}"
        for each in EXERCISES.values()
        if each.lesson == lesson
    }


def _exercise[F: Callable[..., Any]](
    lesson: int, *returns: str, tall: bool = False
) -> Callable[[F], F]:
    def register(reference: F) -> F:
        name = reference.__name__.replace("_", "-")
        problem = regression(tall=tall)
        EXERCISES[name] = Exercise(name, reference, problem, returns=returns, lesson=lesson)
        return reference

    return register


def _inverse(matrix: Array, slip: Slips) -> Array:
    elementwise = "The inverse is elementwise: use np.linalg.inv, not 1 / or ** -1."
    inverse = slip(inv, np.reciprocal, elementwise)
    return slip(inverse, np.array, "A matrix is used where its inverse belongs.")(matrix)


def _times_identity(value: float, symbol: str, size: int, slip: Slips) -> Array:
    missing = f"The identity matrix is missing: {symbol} is added to every entry, "
    matrix = slip(value * np.eye(size), value, f"{missing}where {symbol} * I adds to the diagonal.")
    matrix = slip(matrix, -matrix, f"{symbol} * I is subtracted, where it should be added.")
    return slip(matrix, 0, f"The term {symbol} * I is missing.")


def _beta(beta: float, place: str, slip: Slips) -> Array:
    inverted = f"beta is inverted in {place}: it is a precision, so multiply by it."
    return slip(slip(beta, 1, f"beta is missing from {place}."), 1 / beta, inverted)


def _covariance(Phi: Array, alpha: float, beta: float, slip: Slips) -> Array:
    swapped = "alpha and beta are swapped in the precision: alpha goes with I."
    alpha, beta = slip((alpha, beta), (beta, alpha), swapped)
    prior = _times_identity(alpha, "alpha", Phi.shape[1], slip)
    return _inverse(prior + _beta(beta, "the precision", slip) * Phi.T @ Phi, slip)


def _noise_variance(beta: float, slip: Slips) -> Array:
    noise = slip(1 / beta, beta, "beta is a precision: the noise variance is 1 / beta, not beta.")
    return slip(noise, 0, "The noise variance 1 / beta is missing from the variance.")


@_exercise(1, "w", tall=True)
def least_squares(Phi: Array, t: Array, *, slip: Slips) -> Array:
    """The weights w that minimise |t - Phi w|^2.

    Phi is the N by M design, to be used as it is, and t holds the N targets.
    """
    return _inverse(Phi.T @ Phi, slip) @ Phi.T @ t


@_exercise(3, "w_new")
def gradient_step(Phi: Array, t: Array, w: Array, eta: float, *, slip: Slips) -> Array:
    """The weights after one step of batch gradient descent on |t - Phi w|^2 / 2.

    Phi is the N by M design, t holds the N targets, w the M weights, and eta is the step size.
    """
    step = eta * Phi.T @ (t - Phi @ w)
    step = slip(step, -step, "The step goes uphill: its sign is wrong.")
    step = slip(step, 2 * step, "The step is twice too long: the cost is half the sum of squares.")
    step = slip(step, step / len(t), "The gradient is averaged over the N rows, not summed.")
    return slip(w, 0, "The step is returned alone: add it to w.") + step


@_exercise(4, "w")
def ridge(Phi: Array, t: Array, lam: float, *, slip: Slips) -> Array:
    """The weights w that minimise |t - Phi w|^2 / 2 + lam |w|^2 / 2.

    Phi is the N by M design, and t holds the N targets. Every weight is penalised.
    """
    lam = slip(lam, len(t) * lam, "lam is multiplied by N, as if the squares were averaged.")
    penalty = _times_identity(lam, "lam", Phi.shape[1], slip)
    spared = np.diag([0, *[lam] * (Phi.shape[1] - 1)])
    penalty = slip(penalty, spared, "The first weight is not penalised, and here it should be.")
    return _inverse(penalty + Phi.T @ Phi, slip) @ Phi.T @ t


@_exercise(6, "mean", "covariance")
def posterior(Phi: Array, t: Array, alpha: float, beta: float, *, slip: Slips) -> Array:
    """The posterior of w, when w ~ Normal(0, I / alpha) and t ~ Normal(Phi w, I / beta).

    Phi is the N by M design, and t holds the N targets. alpha and beta are precisions.
    """
    S = _covariance(Phi, alpha, beta, slip)
    return _beta(beta, "the mean", slip) * S @ Phi.T @ t, S


@_exercise(6, "mean", "covariance")
def sequential_update(
    m: Array, S: Array, phi: Array, t_new: float, beta: float, *, slip: Slips
) -> Array:
    """The posterior of w ~ Normal(m, S) after one more target, t_new ~ Normal(phi . w, 1 / beta).

    m and phi have M entries, S is an M by M covariance, and beta is the noise precision.
    """
    before = slip(_inverse(S, slip), S, "S is a covariance, and is used as the prior's precision.")
    inner = "phi @ phi is a number: the precision needs the matrix np.outer(phi, phi)."
    outer = slip(np.outer(phi, phi), phi @ phi, inner)
    after = _inverse(before + _beta(beta, "the precision", slip) * outer, slip)
    prior = slip(before @ m, m, "m is not multiplied by the prior's precision, inv(S).")
    prior = slip(prior, 0, "The prior's mean m is missing from the mean.")
    seen = _beta(beta, "the mean", slip) * phi * t_new
    return slip(after, S, "The mean uses the old S, not the new one.") @ (prior + seen), after


@_exercise(7, "mean", "variance")
def bayesian_predictive(m: Array, S: Array, phi: Array, beta: float, *, slip: Slips) -> Array:
    """The predictive of a new target, Normal(phi . w, 1 / beta), averaged over w ~ Normal(m, S).

    m and phi have M entries, S is an M by M covariance, and beta is the noise precision.
    """
    S = slip(S, inv(S), "S is a covariance already: its inverse, the precision, is used instead.")
    S = slip(S, np.diag(np.diag(S)), "Only the diagonal of S is used, without the covariances.")
    missing = "The weights' variance, phi @ S @ phi, is missing from the variance."
    return phi @ m, _noise_variance(beta, slip) + slip(phi @ S @ phi, 0, missing)


@_exercise(8, "mean", "variance", tall=True)
def ml_predictive(Phi: Array, t: Array, phi: Array, *, slip: Slips) -> Array:
    """The predictive of a new target, with maximum likelihood weights and noise variance.

    Phi is the N by M design, t holds the N targets, and phi the M features of the new point.
    """
    (N, M), w = Phi.shape, least_squares(Phi, t, slip=slip)
    count = slip(N, N - M, "The variance divides by N - M: maximum likelihood divides by N.")
    count = slip(count, max(N - 1, 1), "The variance divides by N - 1, not by N.")
    count = slip(count, 1, "The variance is the sum of squared residuals, not divided by N.")
    noise = np.sum((t - Phi @ w) ** 2) / count
    return phi @ w, slip(noise, 0, "The noise is missing from the variance.")


@_exercise(8, "mean", "variance")
def map_predictive(
    Phi: Array, t: Array, phi: Array, alpha: float, beta: float, *, slip: Slips
) -> Array:
    """The predictive of a new target, with the most probable weights (MAP) plugged in.

    The model is w ~ Normal(0, I / alpha) and t ~ Normal(Phi w, I / beta). Phi is the N by M
    design, t holds the N targets, and phi the M features of the new point.
    """
    m, S = posterior(Phi, t, alpha, beta, slip=slip)
    added = "The variance includes the weights' variance, phi @ S @ phi, which MAP leaves out."
    return phi @ m, _noise_variance(beta, slip) + slip(0, phi @ S @ phi, added)


@_exercise(8, "m", "V", "a", "b")
def normal_gamma(
    Phi: Array, t: Array, m0: Array, A: Array, a0: float, b0: float, *, slip: Slips
) -> Array:
    """The posterior of the weights w and an unknown noise precision beta.

    The prior is beta ~ Gamma(shape a0, rate b0) and w ~ Normal(m0, inv(A) / beta), and
    t ~ Normal(Phi w, I / beta). Phi is the N by M design, and t holds the N targets.
    The posterior is beta ~ Gamma(shape a, rate b) and w ~ Normal(m, V / beta).
    """
    N, M = Phi.shape
    A = slip(A, inv(A), "A is a precision already: its inverse is used instead.")
    V = _inverse(A + Phi.T @ Phi, slip)
    m = V @ (slip(A @ m0, 0, "The prior's term A @ m0 is missing from m.") + Phi.T @ t)
    shift = slip(m - m0, m, "m0 is missing from the prior's term in b.")
    prior = slip(shift @ A @ shift, 0, "The term (m - m0) @ A @ (m - m0) is missing from b.")
    count = slip(N, N + M, "a counts the M weights too, as in beta's conditional given w.")
    a = a0 + count / slip(2, 1, "The half is missing from a.")
    b = b0 + (np.sum((t - Phi @ m) ** 2) + prior) / slip(2, 1, "The half is missing from b.")
    return m, V, a, slip(b, 1 / b, "b is returned as a scale, where a rate is wanted.")


@_exercise(9, "k")
def equivalent_kernel(Phi: Array, phi: Array, alpha: float, beta: float, *, slip: Slips) -> Array:
    """The N weights k for which the predictive mean at a new point is k . t.

    The model is w ~ Normal(0, I / alpha) and t ~ Normal(Phi w, I / beta). Phi is the N by M
    design, and phi holds the M features of the new point.
    """
    S = _covariance(Phi, alpha, beta, slip)
    k = _beta(beta, "the front of k", slip) * Phi @ S @ phi
    return slip(k, k / k.sum(), "k is scaled to sum to one, which it need not do.")


@_exercise(10, "log_evidence")
def evidence(Phi: Array, t: Array, alpha: float, beta: float, *, slip: Slips) -> Array:
    """The natural log of p(t), when w ~ Normal(0, I / alpha) and t ~ Normal(Phi w, I / beta).

    Phi is the N by M design, and t holds the N targets. Keep every constant.
    """
    (N, M), (m, S) = Phi.shape, posterior(Phi, t, alpha, beta, slip=slip)
    volume = slogdet(S)[1]
    volume = slip(volume, -volume, "The log determinant has the wrong sign: ln|S| = -ln|inv(S)|.")
    volume = slip(volume, 2 * volume, "The half is missing from the log determinant.")
    terms = {
        "M / 2 * ln(alpha)": M * np.log(alpha),
        "N / 2 * ln(beta)": N * np.log(beta),
        "-N / 2 * ln(2 pi)": -N * np.log(2 * np.pi),
        "-beta / 2 * |t - Phi @ m|^2": -beta * np.sum((t - Phi @ m) ** 2),
        "-alpha / 2 * m @ m": -alpha * m @ m,
        "ln|S| / 2": volume,
    }
    total = sum(slip(term, 0, f"The term {name} is missing.") for name, term in terms.items()) / 2
    return slip(total, np.exp(total), "The evidence is returned, where its log is wanted.")
