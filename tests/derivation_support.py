"""Textbook models. Each function builds its model in the open context, and returns its names."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

rng = np.random.default_rng(0)
X = rng.normal(size=(23, 4))
x = rng.normal(30, 1, 23)
y = X @ [1.0, -2.0, 0.0, 0.5] + rng.normal(size=23)
g = np.arange(23) % 5
counts = rng.poisson(3, 23)
exposure = rng.uniform(1, 2, 23)
Y = rng.normal(size=(23, 2))
NAMES = {"X": X, "x": x, "y": y, "g": g, "counts": counts, "exposure": exposure, "Y": Y}
MODELS = {}


def textbook(build):
    def built():
        with pm.Model() as model:
            build()
        return model

    MODELS[build.__name__] = built
    return built


@textbook
def beta_binomial():
    pm.Binomial("k", 12, pm.Beta("p", 2, 3), observed=counts)


@textbook
def gamma_poisson():
    pm.Poisson("k", pm.Gamma("rate", 2, 3) * exposure, observed=counts)


@textbook
def dirichlet_multinomial():
    pm.Categorical("c", pm.Dirichlet("p", [1.0, 2, 3, 4, 5]), observed=g)


@textbook
def bishop():
    w = pm.MvNormal("w", np.arange(4.0), cov=np.eye(4) + 0.3)
    pm.Normal("t", X @ w, tau=2.5, observed=y)


@textbook
def normal_gamma():
    beta = pm.Gamma("beta", 2, 3)
    w = pm.Normal("w", 0, tau=0.3 * beta, shape=4)
    pm.Normal("t", X @ w, tau=beta, observed=y)


@textbook
def normal_inverse_gamma():
    s2 = pm.InverseGamma("s2", 3, 2)
    mu = pm.Normal("mu", 0.5, pt.sqrt(s2 / 3))
    pm.Normal("t", mu, pt.sqrt(s2), observed=y)


@textbook
def everyday():
    a, b = pm.Normal("a", 0, 100), pm.Normal("b", 0, 10)
    pm.Normal("t", a + b * x, pm.HalfNormal("sigma", 2), observed=y)


@textbook
def columns():
    b = pm.Normal("b", 0, 10, shape=3)
    pm.Normal("t", b[0] + b[1] * x + b[2] * exposure, pm.Uniform("sigma", 0, 20), observed=y)


@textbook
def random_intercepts():
    mu, tau, beta = pm.Normal("mu", 0, 5), pm.Gamma("tau", 2, 1), pm.Gamma("beta", 3, 2)
    u = pm.Normal("u", mu, tau=tau, shape=5)
    w = pm.Normal("w", 0, 2, shape=4)
    pm.Normal("t", X @ w + u[g], tau=beta, observed=y)


@textbook
def group_effects():
    u = pm.Normal("u", 0, 2, shape=6)  # The last group is empty.
    pm.Normal("t", pm.Normal("mu", 0, 5) + u[g], tau=pm.Gamma("tau", 3, 2), observed=y)


@textbook
def stacked():
    a, w = pm.Normal("a", 0, 3), pm.Normal("w", 0, 2, shape=4)
    pm.Normal("t", a + X @ w + pm.Normal("u", 0, 1, shape=5)[g], 0.7, observed=y)


@textbook
def non_centred():
    s, z = pm.HalfNormal("s", 2), pm.Normal("z", 0, 1, shape=23)
    pm.Normal("t", pm.Normal("mu", 0, 5) + s * z, exposure, observed=y)


@textbook
def ard():
    alpha, beta = pm.Gamma("alpha", 2, 1, shape=4), pm.Gamma("beta", 3, 2)
    pm.Normal("t", X @ pm.Normal("w", 0, tau=alpha), tau=beta, observed=y)


@textbook
def lasso():
    s2, lambda2 = pm.InverseGamma("s2", 3, 2), pm.Gamma("lambda2", 2, 1.5)
    tau2 = pm.Exponential("tau2", lambda2 / 2, shape=4)
    beta = pm.Normal("beta", 0, pt.sqrt(s2 * tau2))
    pm.Normal("t", X @ beta, pt.sqrt(s2), observed=y)


@textbook
def student_mixture():
    lam = pm.Gamma("lambda", 2, 2, shape=23)
    tau = pm.Gamma("tau", 2, 1)
    pm.Normal("t", X @ pm.Normal("w", 0, 3, shape=4), tau=tau * lam, observed=y)


@textbook
def gaussian_mixture():
    z = pm.Categorical("z", pm.Dirichlet("p", np.ones(3)), shape=23)
    mu, tau = pm.Normal("mu", 0, 3, shape=3), pm.Gamma("tau", 3, 2, shape=3)
    pm.Normal("t", mu[z], tau=tau[z], observed=y)


@textbook
def normal_wishart():
    precision = pm.Wishart("Lambda", nu=5, V=np.array([[2.0, 0.3], [0.3, 1.0]]))
    mu = pm.MvNormal("mu", [0.5, 0.0], tau=0.7 * precision)
    pm.MvNormal("t", mu, tau=precision, observed=Y)


@textbook
def change_point():
    k = pm.DiscreteUniform("k", 1, 21)
    early, late = pm.Exponential("early", 0.4), pm.Exponential("late", 0.3)
    pm.Poisson("t", pm.math.switch(k >= np.arange(23), early, late), observed=counts)


@textbook
def spike_and_slab():
    z = pm.Bernoulli("z", pm.Beta("p", 1, 1), shape=4)
    w = pm.Normal("w", 0, z * 3 + (1 - z) * 0.1)
    pm.Normal("t", X @ w, 1, observed=y)


@textbook
def selection():
    z, w = pm.Bernoulli("z", 0.3, shape=4), pm.Normal("w", 0, 2, shape=4)
    pm.Normal("t", X @ (z * w), 1, observed=y)


@textbook
def random_walk():
    q = pm.InverseGamma("q", 3, 2)
    level = pm.GaussianRandomWalk(
        "level", sigma=pt.sqrt(q), init_dist=pm.Normal.dist(0, 3), steps=22
    )
    pm.Normal("t", level, 0.8, observed=y)


@textbook
def autoregression():
    rho, tau = pm.Normal("rho", 0, 0.5, shape=3), pm.Gamma("tau", 2, 1)
    pm.AR("t", rho, tau=tau, constant=True, init_dist=pm.Normal.dist(0, 3), observed=y)


@textbook
def missing_values():
    w = pm.Normal("w", 0, 2, shape=4)
    pm.Normal("t", X @ w, tau=pm.Gamma("tau", 2, 1), observed=np.where(g == 2, np.nan, y))


@textbook
def pareto():
    pm.Uniform("t", 0, pm.Pareto("theta", 3, 1.5), observed=exposure)


@textbook
def random_slopes():
    precision = pm.Wishart("Omega", nu=4, V=np.eye(2))
    b = pm.MvNormal("b", np.zeros(2), tau=precision, shape=(5, 2))
    pm.Normal("t", b[g, 0] + b[g, 1] * exposure, 0.9, observed=y)


@textbook
def logistic():
    tau = pm.Gamma("tau", 2, 1)
    pm.Bernoulli("t", logit_p=X @ pm.Normal("w", 0, tau=tau, shape=4), observed=y > 0)


@textbook
def zero_inflation():
    z = pm.Bernoulli("z", pm.Beta("psi", 30, 1), shape=23)
    pm.Poisson("k", z * pm.Gamma("rate", 2, 1), observed=counts * (g == 0))


@textbook
def probit():
    z = pm.Normal("z", X @ pm.Normal("w", 0, 2, shape=4), 1, initval=np.sign(y))
    pm.Potential("sign", pt.switch(pt.eq(z > 0, y > 0), 0, -np.inf))


@textbook
def generalised_least_squares():
    mean = pt.einsum("ij,j->i", X, pm.Normal("w", 0, 2, shape=4))
    pm.MvNormal("t", mean, cov=pm.InverseGamma("s2", 3, 2) * (np.eye(23) + 0.2), observed=y)


@textbook
def weibull():
    pm.Weibull("t", 1.7, pm.InverseGamma("theta", 3, 2) ** (1 / 1.7), observed=exposure)
