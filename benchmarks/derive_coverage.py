"""How many of 40 conjugate models are fully derived, and how long each takes.

A model counts if every variable has a conditional. Each conditional is then tested afresh, by
differences of PyMC's own log density at a draw of the prior. Name models to run only those.
"""

import sys
import time
import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import conjugant as cj
from conjugant.densities.derived import derived_density

rng = np.random.default_rng(7)
N = 18
X, Y = rng.normal(size=(N, 3)), rng.normal(size=(N, 2))
x, y, t = rng.normal(size=N), rng.normal(1, 2, N), rng.gamma(2, 1, N) + 1
k, flips, trials = rng.poisson(4, N), rng.integers(2, size=N), rng.integers(12, 20, N)
g, h, words = np.arange(N) % 3, np.arange(N) // 5, rng.integers(4, size=N)
table = rng.poisson(3, (4, 5))
MODELS = {}


def case(build):
    MODELS[build.__name__] = build
    return build


@case
def geometric_beta():
    pm.Geometric("k", pm.Beta("p", 2.5, 1.5), observed=k + 1)


@case
def negative_binomial_beta():
    pm.NegativeBinomial("k", n=5, p=pm.Beta("p", mu=0.4, sigma=0.1), observed=k)


@case
def two_arms_by_switch():
    a, b = pm.Uniform("a", 0, 1), pm.Beta("b", 0.5, 0.5)
    pm.Binomial("k", trials, pt.where(flips, a, b), observed=k)


@case
def exponential_with_an_inverse_gamma_mean():
    pm.Exponential("t", scale=pm.InverseGamma("mean", 3, 4), observed=t)


@case
def gamma_of_known_shape():
    pm.Gamma("t", 3.5, pm.Gamma("rate", mu=2, sigma=1), observed=t)


@case
def pareto_index():
    pm.Pareto("t", pm.Gamma("index", 2, 0.7), 0.9, observed=t)


@case
def weibull_of_known_shape():
    pm.Weibull("t", 1.7, pm.InverseGamma("theta", 3, 2) ** (1 / 1.7), observed=t)


@case
def lognormal_data():
    tau = pm.Gamma("tau", 2, 2)
    pm.LogNormal("t", pm.Normal("mu", 0.3, tau=0.4 * tau), tau=tau, observed=t)


@case
def laplace_scale():
    pm.Laplace("y", 0.4, pm.InverseGamma("b", 3, 2), observed=y)


@case
def inverse_gaussian_shape():
    pm.Wald("t", mu=2.5, lam=pm.Gamma("lam", 2, 1), observed=t)


@case
def half_normal_precision():
    pm.HalfNormal("t", tau=pm.ChiSquared("tau", 5), observed=t)


@case
def censored_exponential():
    rate = pm.Gamma("rate", 1.5, 2.5)
    pm.Exponential("events", rate, observed=t[:12])
    pm.Potential("survivors", -rate * t[12:])


@case
def rows_of_counts():
    p = pm.Dirichlet("p", np.full(5, 0.8), shape=(4, 5))
    pm.Multinomial("table", table.sum(axis=1), p, observed=table)


@case
def markov_transitions():
    P = pm.Dirichlet("P", np.ones((4, 4)))
    pm.Categorical("next", P[words[:-1]], observed=words[1:])


@case
def poisson_rows_and_columns():
    a, b = pm.Gamma("a", 3, 2, shape=4), pm.Gamma("b", 4, 2, shape=5)
    pm.Poisson("table", pt.outer(a, b), observed=table)


@case
def hierarchical_rates_with_dims():
    pm.modelcontext(None).add_coord("ward", ["a", "b", "c"])
    rate = pm.Gamma("rate", 1.8, pm.Gamma("b", 2, 1), dims="ward")
    pm.Poisson("k", rate[pm.Data("ward_of", g)] * pm.Data("days", t), observed=pm.Data("cases", k))


@case
def zero_inflation_by_labels():
    z = pm.Bernoulli("z", pm.Beta("psi", 2, 2), shape=N)
    pm.Poisson("k", pm.math.switch(z, pm.Gamma("lam", 3, 1), 0.2), observed=k)


@case
def two_coins():
    z = pm.Categorical("z", [0.3, 0.7], shape=N)
    pm.Binomial("k", trials, pm.Beta("p", 2, 4, shape=2)[z], observed=k)


@case
def poisson_mixture_of_stacked_rates():
    rates = pt.stack([pm.Gamma("low", 2, 2), pm.Gamma("high", 6, 1)])
    pm.Poisson("k", rates[pm.Categorical("z", pm.Dirichlet("w", [2, 2]), shape=N)], observed=k)


@case
def topics():
    theta, phi = pm.Dirichlet("theta", np.ones((3, 2))), pm.Dirichlet("phi", np.ones((2, 4)))
    pm.Categorical("w", phi[pm.Categorical("z", theta[g])], observed=words)


@case
def crossed_effects():
    va, vb = pm.InverseGamma("va", 3, 2), pm.InverseGamma("vb", 3, 1)
    a, b = pm.Normal("a", 0, va**0.5, shape=3), pm.Normal("b", 0, pt.sqrt(vb), shape=4)
    pm.Normal("y", pm.Flat("mu") + a[g] + b[h], 1.3, observed=y)


@case
def group_means_and_precisions():
    tau = pm.Gamma("tau", 3, 2, shape=3)
    pm.Normal("y", pm.Normal("mu", 1, tau=0.2 * tau)[g], tau=tau[g], observed=y)


@case
def weighted_regression_with_jeffreys():
    sigma = pm.HalfFlat("sigma")
    pm.Potential("jeffreys", -pt.log(sigma))
    pm.Normal("y", pm.math.dot(X, pm.Flat("w", shape=3)), sigma / np.sqrt(t), observed=y)


@case
def generalised_least_squares():
    s2, C = pm.InverseGamma("s2", 3, 3), 0.6 ** np.abs(np.subtract.outer(range(N), range(N)))
    w = pm.MvNormal("w", np.zeros(3), cov=4 * s2 * np.eye(3))
    pm.MvNormal("y", X @ w, cov=s2 * C, observed=y)


@case
def zellner():
    phi = pm.Gamma("phi", 2, 2)
    w = pm.MvNormal("w", np.zeros(3), tau=phi * (X.T @ X) / N)
    pm.Normal("y", pm.Normal("a", 0, 5) + w @ X.T, tau=phi, observed=y)


@case
def kalman_update_by_cholesky():
    state = pm.MvNormal("state", [1, 0, -1], chol=np.tril(np.ones((3, 3))) / 2)
    pm.MvNormal("z", X[:2] @ state, cov=[[1, 0.2], [0.2, 0.5]], observed=y[:2])


@case
def several_outputs():
    P = pm.Wishart("P", nu=5, V=np.eye(2) / 3)
    W = pm.MatrixNormal("W", np.zeros((3, 2)), rowcov=2 * np.eye(3), colcov=pt.linalg.inv(P))
    pm.MvNormal("Y", X @ W, tau=P, observed=Y)


@case
def mixture_of_multivariate_normals():
    P, mu = pm.Wishart("P", nu=4, V=np.eye(2)), pm.Normal("mu", 0, 2, shape=(2, 2))
    pm.MvNormal("Y", mu[pm.Categorical("z", [0.5, 0.5], shape=N)], tau=P, observed=Y)


@case
def factor_analysis():
    W, F = pm.Normal("W", 0, 1, shape=(3, 2)), pm.Normal("F", 0, 1, shape=(N, 2))
    pm.Normal("X", F @ W.T, tau=pm.Gamma("psi", 3, 2, shape=3), observed=X)


@case
def errors_in_variables():
    true, b = pm.Normal("true", 0, 2, shape=N), pm.Normal("b", 0, 3, shape=2)
    pm.Normal("x", true, 0.4, observed=x)
    pm.Normal("y", b[0] + b[1] * true, tau=pm.Gamma("tau", 2, 2), observed=y)


@case
def horseshoe():
    nu, xi = pm.InverseGamma("nu", 0.5, 1, shape=3), pm.InverseGamma("xi", 0.5, 1)
    lam2, tau2 = pm.InverseGamma("lam2", 0.5, 1 / nu), pm.InverseGamma("tau2", 0.5, 1 / xi)
    pm.Normal("y", X @ pm.Normal("w", 0, pt.sqrt(lam2 * tau2)), 1.5, observed=y)


@case
def second_differences():
    f, lam = pm.Normal("f", 0, 10, shape=N), pm.Gamma("lam", 2, 0.5)
    pm.Potential("smooth", pm.logp(pm.Normal.dist(0, tau=lam), pt.diff(f, n=2)).sum())
    pm.Normal("y", f, 0.9, observed=y)


@case
def cumulative_steps():
    steps = pm.Normal("steps", pm.Normal("drift", 0, 1), pm.HalfNormal("s", 1), shape=N)
    pm.Normal("y", steps.cumsum(), 1.1, observed=y)


@case
def latent_autoregression():
    rho = pm.TruncatedNormal("rho", 0, 0.5, lower=-1, upper=1)
    f = pm.AR("f", rho[None], 0.7, init_dist=pm.Normal.dist(0, 1), ar_order=1, shape=N)
    pm.Normal("y", f, tau=pm.Gamma("tau", 2, 2), observed=y)


@case
def multivariate_random_walk():
    Q, start = pm.Wishart("Q", nu=4, V=np.eye(2)), pm.MvNormal.dist(np.zeros(2), np.eye(2))
    f = pm.MvGaussianRandomWalk("f", mu=np.zeros(2), tau=Q, init_dist=start, shape=(N, 2))
    pm.Normal("Y", f, 0.8, observed=Y)


@case
def paired_comparisons():
    skill = pm.Normal("skill", 0, tau=pm.Exponential("tau", 1.5), shape=4)
    pm.Normal("y", pm.HalfNormal("home", 2) + skill[h] - skill[words], 2, observed=y)


@case
def summed_product_with_a_deterministic():
    w = pm.Normal("w", 0, 2, shape=(3, 3))
    mean = pm.Deterministic("mean", (X * w[g]).sum(axis=1))
    pm.Normal("y", mean, pm.Deterministic("sd", 1 / pt.sqrt(pm.Gamma("tau", 2, 1))), observed=y)


@case
def missing_counts():
    pm.Poisson("k", pm.Gamma("lam", 3, 1) * t, observed=np.where(g == 1, np.nan, k))


@case
def missing_predictor():
    seen = pm.Normal("x", 0, 1.5, observed=np.where(h == 1, np.nan, x))
    pm.Normal("y", pm.Normal("slope", 0, 3) * seen, 1.2, observed=y)


@case
def truncated_gamma_prior():
    rate = pm.Truncated("rate", pm.Gamma.dist(2, 0.5), lower=1, upper=6)
    pm.Poisson("k", rate, observed=k)


def wrong(derivation):
    """The variables whose conditional is not the model's density up to a constant."""
    model = derivation.model
    (point,) = model.prior_draws(1, 3)
    for name, found in derivation.conditionals.items():
        claim = derived_density(model, [found])
        points = [claim.draw(point, rng) for _ in range(4)]
        gaps = np.array([model.logp(each) - claim.log_density(each) for each in points])
        if not np.ptp(gaps) < 1e-6 * (1 + np.abs(gaps).max()):
            yield name


def main(chosen):
    whole, times = 0, []
    for name in chosen:
        with warnings.catch_warnings(action="ignore"), pm.Model() as model:
            MODELS[name]()
        started = time.process_time()
        try:
            derivation = cj.derive(model, names=globals(), seed=1)
            times.append(time.process_time() - started)
            repr(derivation), derivation._repr_html_()
            faults = derivation.unsolved | dict.fromkeys(wrong(derivation), "WRONG")
            outcome = faults or ("collapses" if derivation.steps else "derived")
        except Exception as error:
            faults = outcome = f"CRASH {error!r}"
        whole += not faults
        print(f"{name}: {outcome} ({time.process_time() - started:.1f} s)", flush=True)
    quick = sum(seconds < 3 for seconds in times)
    print(f"{whole} of {len(chosen)} are fully derived. {quick} take under 3 s of CPU.")
    print(f"The median is {np.median(times):.1f} s, and the longest {max(times):.1f} s.")


if __name__ == "__main__":
    main(sys.argv[1:] or MODELS)
