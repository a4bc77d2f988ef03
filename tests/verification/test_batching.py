"""A function that is followed for many draws at once gives just what it gives for each alone."""

import math
from contextlib import suppress

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

from conjugant.checks import curves as exact_curves
from conjugant.checks.draws.scoring import score_factor
from conjugant.core.draws import Draws
from conjugant.core.errors import InputError
from conjugant.densities.batching import distributions_at, draw_factor, each_point
from conjugant.densities.parsing import read_density
from conjugant.models.pymc.adapter import PyMCModel

A = np.array([[2.0, 0.5, 0.1], [0.5, 1.0, 0.2], [0.1, 0.2, 3.0]])
RARE = 0.99
"""Only the second draw of `s` is above this: no spot check meets it."""


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        pm.Uniform("s"), pm.Normal("v", shape=3), pm.Normal("x", shape=3)
    return PyMCModel(model)


def factor_of(function, model):
    return read_density({"x": function}, model).factors[0]


def drawn(count):
    rng = np.random.default_rng(0)
    s = rng.uniform(0.2, 0.9, count)
    s[1] = 0.995
    return {"s": s, "v": rng.normal(size=(count, 3)), "x": rng.normal(size=(count, 3))}


def adds_in_place(v):
    total = np.ones(3)
    total += v
    return stats.norm(total)


def adds_at(s):
    total = np.ones(3)
    np.add.at(total, [0, 1], s)
    return stats.norm(total)


def branches_on_what_it_read(v):
    mean = np.asarray(v)
    return stats.multivariate_normal(mean, A * (1 + (mean[0] == drawn(9)["v"][1, 0])))


def swallows_errors(s):
    try:
        return stats.norm(math.sqrt(s))
    except TypeError:
        return stats.norm()


def swallows_a_rare_error(s):
    try:
        return stats.norm(np.linalg.cholesky(A * (RARE - s))[0, 0])
    except np.linalg.LinAlgError:
        return stats.norm(7)


def swallows_a_refusal(s):
    with suppress(TypeError):
        if s > RARE:
            return stats.norm(5)
    return stats.norm()


FOLLOWED = {
    "a number for every entry": lambda s: stats.norm(s, scale=s**-0.5),
    "a sum": lambda v, s: stats.norm(v.sum() / len(v), np.sum(v**2) + s),
    "a maximum": lambda v: stats.t(3, v - np.max(v)),
    "products": lambda v: stats.laplace(A @ v, v @ v),
    "indices": lambda v: stats.norm(v[::-1], special.expit(v[0])),
    "a rare case": lambda s: stats.norm(np.where(s > RARE, 5, 0)),
    "a covariance": lambda s: stats.multivariate_normal(A[0], A / s),
    "a NumPy scalar": lambda s: stats.gamma(2, scale=np.float64(2) * s),
    "a rare case of a type": lambda s: stats.norm(5 * (np.isscalar(s) and s > RARE)),
    "both": lambda v: stats.multivariate_normal(v, np.linalg.inv(A + np.diag(v**2))),
}
ONE_BY_ONE = {
    "a mean": lambda v: stats.multivariate_normal(np.linalg.solve(A, v), A),
    "a rare branch": lambda s: stats.norm(5 if np.all(s > RARE) else 0),
    "a builtin": lambda s: stats.norm(max(s, RARE)),
    "math": lambda s: stats.norm(math.log(s)),
    "a list": lambda s: stats.norm([s, 0, 1]),
    "pandas": lambda s: stats.norm((pd.Series(A[0]) * s).to_numpy()),
    "a test of type": lambda s: stats.norm(s if np.isscalar(s) else 2 * s),
    "variances": lambda v: stats.multivariate_normal(A[0], 1 + v**2),
    **{f.__name__: f for f in (adds_in_place, adds_at, branches_on_what_it_read, swallows_errors)},
    **{f.__name__: f for f in (swallows_a_rare_error, swallows_a_refusal)},
}


# With as many draws as entries, a function that was simply given all the draws would raise nothing.
@pytest.mark.parametrize("count", [3, 9])
@pytest.mark.parametrize("name", FOLLOWED | ONE_BY_ONE)
def test_each_draw_is_scored_as_it_would_be_alone(model, name, count):
    factor, columns = factor_of((FOLLOWED | ONE_BY_ONE)[name], model), drawn(count)
    points, rng = each_point(columns), np.random.default_rng(0)
    scored = score_factor(factor, Draws({n: v[None] for n, v in columns.items()}, ""), rng)
    alone = np.array([factor.distribution(point).scores(point["x"], rng) for point in points])
    assert pytest.approx(alone.clip(-8, 8), abs=1e-9) == scored.groups[0].scores[:, 0].T
    if name in FOLLOWED:
        assert len(list(distributions_at(factor, points))) == 1


@pytest.mark.parametrize("name", ["a sum", "a covariance", "a mean", "both", "math"])
def test_draws_given_their_parents_have_standard_scores(model, name):
    count = 2500
    factor, columns = factor_of((FOLLOWED | ONE_BY_ONE)[name], model), drawn(count)
    rng = np.random.default_rng(1)
    columns |= draw_factor(factor, columns, count, rng)
    white = score_factor(factor, Draws({n: v[None] for n, v in columns.items()}, ""), rng)
    moments = white.independent[0].T @ white.independent[0] / count
    assert moments == pytest.approx(np.eye(3), abs=5 * np.sqrt(2 / count))


def test_a_claim_that_fails_at_one_of_its_own_draws_is_refused(model):
    factor = factor_of(lambda s: stats.multivariate_normal(cov=A * (RARE - s)), model)
    with pytest.raises(InputError, match="x cannot be evaluated at some of its own draws"):
        draw_factor(factor, drawn(9), 9, np.random.default_rng(0))


@pytest.mark.parametrize("scale", [lambda s: s, float], ids=["followed", "one by one"])
def test_the_curve_of_a_conditional_is_its_average_over_the_draws(model, scale):
    claim = read_density({"x": lambda s: stats.norm(A[0], scale(s))}, model)
    draws = Draws({name: v[None, [0, 0]] for name, v in drawn(9).items()}, "")
    curves = exact_curves.curves(claim, np.random.default_rng(0), draws).marginals
    for curve, mean in zip(curves, A[0], strict=True):
        assert curve.density == pytest.approx(
            stats.norm(mean, draws.values["s"][0, 0]).pdf(curve.grid)
        )
