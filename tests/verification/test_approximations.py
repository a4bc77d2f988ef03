"""Mean fields, EM, Laplace approximations and derivatives."""

import itertools

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, optimize, special, stats
from verification_support import EVIDENCE, EXAMPLES, MEAN, POSTERIOR, SD, check, normal_mean, y

import conjugant as cj
from conjugant.checks.exact.differences import along
from conjugant.checks.replicates import heavy_tailed
from conjugant.claims import EM, Derivatives, Laplace, MeanField
from conjugant.densities.cubature import cubature
from conjugant.densities.sources import as_distribution
from conjugant.models.pymc.adapter import PyMCModel

slow = pytest.mark.slow


def example(name, right="", wrong=""):
    source = (EXAMPLES / "algorithms" / f"{name}.py").read_text()
    assert not right or source.count(right) == 1
    exec(source.replace(right, wrong), defined := {})
    return defined


def told(model, claim, verdict, words=""):
    result = check(model, claim)
    assert (result.verdict, words in result.diagnosis) == (verdict, True), result
    return result


@pytest.mark.parametrize(
    ("name", "right", "wrong", "words"),
    [
        ("variational_gaussian", "(n + 1) / 2", "n / 2", "shape of tau should be 8.0, not 7.5"),
        ("variational_regression", " + np.trace(S)", "", "rate of alpha should be"),
        pytest.param("variational_mixture", "d / beta + ", "", "probabilities of z", marks=slow),
        ("em_regression", " + np.trace(X.T @ X @ S)", "", "beta should be"),
        ("laplace_logistic", "= -hessian(mean)", "= X.T @ X / 4", "covariance of w"),
    ],
)
def test_a_worked_example_agrees_and_its_twin_does_not(name, right, wrong, words):
    worked, twin = example(name), example(name, right, wrong)
    told(worked["model"], worked["claim"], "agree")
    told(twin["model"], twin["claim"], "disagree", words)


def test_the_elbo_is_exact_and_its_gap_is_to_the_evidence():
    e = example("variational_regression")
    X, prior = e["X"], stats.gamma(e["a0"], scale=1 / e["b0"])

    def joint(alpha):
        cov = X @ X.T / alpha + np.eye(len(X)) / e["beta"]
        return stats.multivariate_normal.pdf(e["y"], cov=cov) * prior.pdf(alpha)

    gap = np.log(integrate.quad(joint, 1e-4, 30, epsabs=0)[0]) - e["bound"]
    told(e["model"], e["claim"], "agree", f"lies {gap:.3g} below the log evidence")
    told(e["model"], MeanField(e["q"], elbo=e["bound"] + 1e-5), "disagree", "The ELBO should be")


@slow
def test_an_unconverged_iteration_is_judged_by_its_last_update():
    e = example("variational_regression", "range(200)", "range(1)")
    told(e["model"], MeanField(e["q"], e["bound"], updated="alpha"), "agree")
    told(e["model"], MeanField(e["q"], updated="w"), "disagree")
    nearly = example("variational_gaussian", "range(50)", "range(4)")
    told(nearly["model"], nearly["claim"], "inconclusive", "iterate further")


def test_an_approximation_given_as_the_posterior_is_told_its_kind():
    e = example("variational_gaussian")
    told(e["model"], e["q"], "disagree", "claims.MeanField")
    twin = example("variational_gaussian", "(n + 1) / 2", "n / 2")
    assert "MeanField" not in check(twin["model"], twin["q"]).diagnosis
    e = example("laplace_logistic")
    told(e["model"], {"w": e["gaussian"]}, "disagree", "claims.Laplace")


def test_independent_entries_that_the_model_couples_are_each_a_factor():
    mean, precision = np.array([1.0, -2.0]), np.array([[2.0, 1.2], [1.2, 3.0]])
    with pm.Model() as model:
        pm.MvNormal("x", mean, tau=precision)
    elbo = (np.linalg.slogdet(precision)[1] - np.log(np.diag(precision)).sum()) / 2
    told(model, MeanField({"x": stats.norm(mean, np.diag(precision) ** -0.5)}, elbo), "agree")
    marginals = stats.norm(mean, np.diag(np.linalg.inv(precision)) ** 0.5)
    told(model, MeanField({"x": marginals}), "disagree", "The sd of x[0] should be 0.7071")


@slow
def test_coupled_labels():
    field, p = np.array([0.4, -0.7, 0.2, 1.0]), np.full(4, 0.5)
    with pm.Model() as model:
        z = pm.Bernoulli("z", logit_p=field)
        pm.Potential("ring", 0.8 * z @ pt.roll(z, 1))
    for _ in range(100):
        p = special.expit(field + 0.8 * (np.roll(p, 1) + np.roll(p, -1)))
    told(model, MeanField({"z": stats.bernoulli(p)}), "agree")
    # No draw of this q shows its last label at 1.
    told(model, MeanField({"z": stats.bernoulli(p * [1, 1, 1, 1e-9])}, updated="z[3]"), "disagree")


@slow
def test_a_pass_that_rests_on_sampling_states_its_size():
    X, counts = np.c_[np.ones(6), np.linspace(-1, 1, 6)], np.array([1, 0, 2, 4, 3, 7])
    with pm.Model() as model:
        rate = pm.Gamma("scale", 2, 1) * pm.math.exp(X @ pm.Normal("w", shape=2))
        pm.Poisson("y", rate, observed=counts)
    mean, cov = np.array([0.3, 0.8]), np.array([[0.2, 0.05], [0.05, 0.1]])

    def claim(spread):
        rate = 1 + np.exp(X @ mean + spread * np.sum(X @ cov * X, axis=1) / 2).sum()
        scale = stats.gamma(2 + counts.sum(), scale=1 / rate)
        return MeanField({"w": stats.multivariate_normal(mean, cov), "scale": scale}, None, "scale")

    result = told(model, claim(1), "agree", "4,096 draws of q, which resolve a relative error")
    assert 0 < result.check("mean field").figures["resolution"] < 0.05
    told(model, claim(0), "disagree", "rate of scale")


def test_draws_that_miss_a_heavy_tail_do_not_fault_a_right_update():
    with pm.Model() as model:
        rate = pm.Gamma("scale", 2, 1) * pm.math.exp(pm.Normal("w", shape=2).sum())
        pm.Poisson("y", rate, observed=3)
    normal = stats.multivariate_normal([0, 0], 18 * np.eye(2))
    q = {"w": normal, "scale": stats.gamma(5, scale=1 / (1 + np.exp(18)))}
    told(model, MeanField(q, updated="scale"), "inconclusive", "heavy tails")
    rng = np.random.default_rng(0)
    tails = [heavy_tailed(np.exp(sd * rng.normal(size=(1, 4096))), 1e-14) for sd in (1, 4)]
    assert tails == [False, True]


def test_a_factor_outside_the_support():
    e = example("variational_gaussian")
    told(e["model"], MeanField(e["q"] | {"tau": stats.norm(1, 1)}), "disagree", "rules out")
    told(normal_mean(), MeanField({"mu": stats.truncnorm(-7, 7, MEAN, SD)}), "disagree")


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.floats(0.5, 500), st.floats(1e-3, 1e3))
def test_the_rules_give_the_sufficient_statistics(shape, scale):
    def rule(source, size):
        dist = as_distribution(source, size, "x")
        return cubature(dist, None, np.random.default_rng(0), additive=True)

    x, weights = rule(stats.gamma(shape, scale=scale), ())
    assert weights @ x == pytest.approx(shape * scale, rel=1e-11)
    assert weights @ np.log(x / scale) == pytest.approx(special.digamma(shape), abs=1e-11)
    x, weights = rule(stats.dirichlet([shape, scale, 1]), (3,))
    assert weights @ np.log(x[:, 1]) == pytest.approx(
        special.digamma(scale) - special.digamma(shape + scale + 1), rel=1e-6, abs=1e-9
    )
    source = stats.invwishart(4 + shape, scale * np.array([[2, 0.5], [0.5, 1]]))
    x, weights = rule(source, (2, 2))
    assert weights @ x == pytest.approx(source.mean().ravel(), rel=1e-8)


@slow
def test_em_for_a_mixture():
    x = np.random.default_rng(1).normal(np.repeat([-1, 2], 15), 1)
    with pm.Model() as model:
        z = pm.Categorical("z", pm.Dirichlet("pi", np.ones(2)), shape=30)
        pm.Normal("x", pm.Flat("mu", shape=2)[z], pm.HalfFlat("sd", shape=2)[z], observed=x)
    old = {"pi": np.array([0.4, 0.6]), "mu": np.array([-0.5, 1.0]), "sd": np.array([1.0, 1.5])}
    r = special.softmax(np.log(old["pi"]) + stats.norm.logpdf(x[:, None], old["mu"], old["sd"]), 1)
    mu = x @ r / r.sum(axis=0)

    def step(centre):
        sd = np.sqrt(np.average((x[:, None] - centre) ** 2, axis=0, weights=r))
        return EM(old, {"pi": r.mean(axis=0), "mu": mu, "sd": sd})

    told(model, step(mu), "agree")
    told(model, step(old["mu"]), "disagree", "sd should be")


@slow
def test_em_for_a_students_location():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("mu"), tau=pm.Gamma("u", 2, 2, shape=8), observed=y)
    weights = 5 / (4 + (y - 1) ** 2)
    told(model, EM({"mu": 1}, {"mu": np.average(y, weights=weights)}), "agree")
    told(model, EM({"mu": 1}, {"mu": np.average(y, weights=weights**2)}), "disagree", "mu should")


@slow
def test_em_for_a_chain_of_labels():
    with pm.Model() as model:
        z, stay = pm.Bernoulli("z", 0.5, shape=8), pm.Uniform("stay")
        pm.Potential("moves", pt.log(pt.where(pt.eq(z[1:], z[:-1]), stay, 1 - stay)))
        pm.Normal("y", z, 1, observed=y)
    paths = np.array(list(itertools.product([0, 1], repeat=8)))
    stays = (np.diff(paths) == 0).sum(axis=1)
    weights = special.softmax(stays * special.logit(0.7) - ((y - paths) ** 2).sum(axis=1) / 2)
    told(model, EM({"stay": 0.7}, {"stay": weights @ stays / 7}), "agree")
    told(model, EM({"stay": 0.7}, {"stay": weights @ stays / 8}), "disagree")


def test_em_for_censored_values_draws_them_from_their_grids():
    with pm.Model() as model:
        z = pm.Normal("z", pm.Flat("mu"), 1, shape=8)
        pm.Potential("signs", pt.where(np.sign(y) * z > 0, 0, -np.inf))
    means = 0.2 + np.sign(y) * stats.norm.pdf(0.2) / special.ndtr(np.sign(y) * 0.2)
    told(model, EM({"mu": 0.2}, {"mu": means.mean()}), "agree", "rests on 4,096 draws of z")
    told(model, EM({"mu": 0.2}, {"mu": means.sum() / 7 + 0.1}), "disagree", "mu should be about")
    told(model, EM({"mu": 0.2}, {"mu": means.mean() + 0.03}), "inconclusive", "your own E step")


@slow
def test_em_for_coupled_weights_samples_the_model():
    X = np.random.default_rng(0).normal(size=(8, 2))
    with pm.Model() as model:
        w = pm.Normal("w", tau=pm.HalfFlat("alpha"), shape=2, initval=np.ones(2))
        pm.Bernoulli("y", logit_p=X @ w, observed=y > 0)
    grid = np.mgrid[-7:7:0.1, -7:7:0.1].reshape(2, -1).T
    squares = (grid**2).sum(axis=1)
    weights = special.softmax(special.log_expit(np.sign(y) * (grid @ X.T)).sum(1) - squares / 2)
    told(model, EM({"alpha": 1}, {"alpha": 2 / (weights @ squares)}), "agree", "draws of w")
    plugged_in = 2 / np.sum((weights @ grid) ** 2)
    told(model, EM({"alpha": 1}, {"alpha": plugged_in}), "disagree", "alpha should be about")


def test_laplace_is_exact_for_a_normal_and_in_the_declared_coordinates():
    told(normal_mean(), Laplace(POSTERIOR, EVIDENCE), "agree", "equals the log evidence")
    wrong = Laplace(POSTERIOR, EVIDENCE - np.log(2 * np.pi) / 2)
    told(normal_mean(), wrong, "disagree", "half of ln(2 pi)")
    with pm.Model() as model:
        pm.Gamma("x", 5, 2)
    told(model, Laplace({"x": stats.norm(2, 1)}), "agree")
    told(model, Laplace({"x": stats.norm(2.5, 1.25)}), "disagree", "should be 2.0, not 2.5")
    told(model, Laplace({"x": stats.norm(2, 1.001)}), "disagree", "The sd of x should be 1.0")


@slow
def test_fishers_information_is_not_the_curvature_of_a_probit():
    x, sign = np.linspace(-1, 2, 8), np.sign(y)
    with pm.Model() as model:
        pm.Bernoulli("y", pm.math.invprobit(x * pm.Normal("w")), observed=y > 0)

    def mills(t):
        return stats.norm.pdf(t) / stats.norm.cdf(t)

    w = optimize.brentq(lambda w: sign * x @ mills(sign * x * w) - w, -3, 3)
    t = sign * x * w
    for weights, verdict in ((mills(t) + t, "agree"), (mills(-t), "disagree")):
        told(model, Laplace(stats.norm(w, (1 + x**2 @ (mills(t) * weights)) ** -0.5)), verdict)


def test_derivatives_and_their_slips():
    e = example("laplace_logistic")
    model, gradient, hessian = e["model"], e["gradient"], e["hessian"]
    told(model, e["derivatives"], "agree")
    told(model, Derivatives(lambda w: gradient(w) + w / 2), "disagree", "leaves out the prior of w")
    told(model, Derivatives(hessian=lambda w: -hessian(w)), "disagree", "sign changed")
    told(model, Derivatives(hessian=lambda w: np.diag(np.diag(hessian(w)))), "disagree", "] and w[")


@slow
def test_derivatives_with_bounds_kinks_and_a_simplex():
    with pm.Model() as model:
        pm.Laplace("y", pm.Flat("mu"), pm.Exponential("b", 1), observed=y)
        pm.Dirichlet("p", [2, 3, 4])

    def gradient(mu, b, p, jacobian=0):
        by_b = np.abs(y - mu).sum() / b**2 - (8 - jacobian) / b - 1
        return {"mu": np.sign(y - mu).sum() / b, "b": by_b, "p": np.array([1, 2, 3]) / p}

    told(model, Derivatives(gradient), "agree")
    told(model, Derivatives(hessian={"p": lambda p: -np.diag([1, 2, 3] / p**2)}), "agree")
    told(model, Derivatives(lambda mu, b, p: gradient(mu, b, p, 1)), "disagree", "gradient by b")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.floats(-4, 0), st.floats(0.1, 3))
def test_differences_bound_their_error_beside_a_kink(power, rate):
    x = np.array([10.0**power])
    slope, bend = along(lambda v: np.sin(rate * v[:, 0]) + abs(v[:, 0]), x, np.ones((1, 1)), 1)
    assert abs(slope.value - rate * np.cos(rate * x) - 1) <= slope.error
    assert abs(bend.value + rate**2 * np.sin(rate * x)) <= bend.error


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        (MeanField({"mu": POSTERIOR}), "lacks tau"),
        (MeanField(lambda mu, tau: 0.0), "must be a distribution"),
        (MeanField({"mu": POSTERIOR, "tau": stats.expon()}, updated="taus"), "did you mean"),
        (MeanField({"mu": POSTERIOR, "tau": stats.expon()}, elbo=np.nan), "must be finite"),
        (EM({"mu": 0}, {"tau": 1}), "give both the same"),
        (EM({"tau": -1}, {"tau": 1}), "inside the model's support"),
        (EM({"tau": 1, "mu": 0}, {"tau": 1, "mu": 0}), "needs a latent variable"),
        (EM({"tau": [1, 2]}, {"tau": 1}), "has shape"),
        (Laplace({"mu": POSTERIOR}), "lacks tau"),
        (Laplace({"mu": POSTERIOR, "tau": stats.expon()}), "must be a normal"),
        (Derivatives(), "needs a gradient"),
        (Derivatives(np.zeros(2)), "must be a function"),
        (Derivatives(lambda mu, tau: mu), "only some variables"),
    ],
)
def test_bad_input(claim, message):
    with pytest.raises(cj.InputError, match=message):
        check(example("variational_gaussian")["model"], claim)


def test_one_bad_parameter_leaves_the_rest_of_a_batch_alone():
    with pm.Model() as model:
        pm.Normal("y", 0, pm.Flat("sd"), observed=y)
    heights = PyMCModel(model).log_joint({"sd": np.array([1.0, -1.0])})
    assert heights == pytest.approx([stats.norm.logpdf(y).sum(), -np.inf])


@slow
def test_probit_augmentation_and_a_factor_from_pymc():
    x, sign = np.linspace(-1, 2, 8), np.sign(y)
    with pm.Model() as model:
        z = pm.Normal("z", x * pm.Normal("w"), 1, shape=8)
        pm.Potential("signs", pt.where(sign * z > 0, 0, -np.inf))
    mean, variance = 0.0, 1 / (1 + x @ x)
    for _ in range(400):
        centre = x * mean
        mean = variance * x @ (centre + sign * stats.norm.pdf(centre) / special.ndtr(sign * centre))
    low, high = np.where(sign > 0, -centre, -np.inf), np.where(sign > 0, np.inf, -centre)
    q = {"z": stats.truncnorm(low, high, centre), "w": stats.norm(mean, variance**0.5)}
    assert "draws" not in told(model, MeanField(q), "agree").diagnosis
    e = example("variational_regression")
    q = e["q"] | {"alpha": pm.Gamma.dist(e["a"], e["b"])}
    told(e["model"], MeanField(q, e["bound"]), "agree", "draws of q put the ELBO at")
    told(e["model"], MeanField(q, e["bound"] + 0.3), "disagree", "The ELBO should be")


def test_a_gradient_that_takes_the_data_is_tried_on_other_data():
    told(normal_mean(), Derivatives(lambda mu, y: np.sum(y - mu) - mu), "agree", "other values")
    fixed = Derivatives(lambda mu, y: 9 * (MEAN - mu))
    told(normal_mean(), fixed, "disagree", "but not for other values")


def test_a_laplace_approximation_of_two_variables_in_any_order():
    with pm.Model() as model:
        pm.Normal("b", 2 * pm.Normal("a", 1), 1)
    normal = stats.multivariate_normal([2, 1], [[5, 2], [2, 1]])
    told(model, Laplace({("b", "a"): normal}, log_evidence=0), "agree")
    told(model, Laplace({("a", "b"): normal}), "disagree")
    e = example("variational_gaussian")
    told(e["model"], Laplace({"mu": POSTERIOR, "tau": stats.norm(-1)}), "disagree", "outside")
