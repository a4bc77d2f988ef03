"""Right answers as a student might write them, by other routes than the references take."""

from functools import cache

import cloudpickle

from conjugant.marking.attempt import _answer
from conjugant.marking.exercises import EXERCISES
from conjugant.marking.judging import judge
from conjugant.marking.mistakes import Explainer
from conjugant.marking.problem_set import ProblemSet

RIGHT = """\
import numpy as np
from numpy.linalg import inv

def least_squares(Phi, t):
    return np.linalg.lstsq(Phi, t)[0]

def gradient_step(Phi, t, w, eta):
    w -= eta * sum((row @ w - target) * row for row, target in zip(Phi, t))
    return w

def ridge(Phi, t, lam):
    return Phi.T @ np.linalg.solve(Phi @ Phi.T + lam * np.eye(len(t)), t)

def posterior(Phi, t, alpha, beta):
    S = inv(alpha * np.eye(Phi.shape[1]) + beta * Phi.T @ Phi)
    m = beta * S @ Phi.T @ t
    return m, S

def sequential_update(m, S, phi, t_new, beta):
    gain = S @ phi / (phi @ S @ phi + 1 / beta)
    return m + gain * (t_new - phi @ m), S - np.outer(gain, S @ phi)

def bayesian_predictive(m, S, phi, beta):
    return m @ phi, 1 / beta + phi @ S @ phi

def ml_predictive(Phi, t, phi):
    w = np.linalg.pinv(Phi) @ t
    return w @ phi, np.mean((t - Phi @ w) ** 2)

def map_predictive(Phi, t, phi, alpha, beta):
    return ridge(Phi, t, alpha / beta) @ phi, beta**-1

def normal_gamma(Phi, t, m0, A, a0, b0):
    P = A + Phi.T @ Phi
    m = np.linalg.solve(P, A @ m0 + Phi.T @ t)
    return m, inv(P), a0 + len(t) / 2, b0 + (t @ t + m0 @ A @ m0 - m @ P @ m) / 2

def equivalent_kernel(Phi, phi, alpha, beta):
    return np.linalg.solve(Phi @ Phi.T + alpha / beta * np.eye(len(Phi)), Phi @ phi)

def evidence(Phi, t, alpha, beta):
    C = np.eye(len(t)) / beta + Phi @ Phi.T / alpha
    return -(t @ inv(C) @ t + np.log(np.linalg.det(2 * np.pi * C))) / 2
"""


def edited(*edits):
    """The right answers, with each `old, new` pair replaced."""
    source = RIGHT
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert source.count(old) == 1, old
        source = source.replace(old, new)
    return source


@cache
def explainer(name, seed=0):
    return Explainer(ProblemSet(EXERCISES[name], seed))


def mark_here(name, source, seed=0):
    """Mark in this process, which saves starting one."""
    if isinstance(source, str):
        exec(source, scope := {"__name__": "student"})
        source = scope[EXERCISES[name].function]
    chosen, records = explainer(name, seed), []
    _answer(chosen.problems.job(cloudpickle.dumps(source)), lambda **each: records.append(each))
    return judge(chosen, records, "")
