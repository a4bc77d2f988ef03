"""Count the verdicts that rest on sampled integrals, on right work and on slips.

Each run is a claim's whole check with fresh random numbers, and each model is built once. The right
answers come from closed forms or Gauss-Hermite quadrature. Exits with 1 if right work disagrees.
"""

import sys
from functools import partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from algorithm_error_rates import built, main
from scipy import special, stats

from conjugant.claims import EM, Marginal, MeanField
from conjugant.claims.base import Context
from conjugant.claims.evidence import Evidence
from conjugant.results.result import verdict_of

COUNTS = np.array([3, 0, 5, 2, 9])
SIGNS = np.sign(COUNTS - 2.5)
X = np.c_[np.ones(5), np.linspace(-1, 1, 5)]
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(80)
WEIGHTS = WEIGHTS / WEIGHTS.sum()


def poisson():
    rate = pm.Gamma("scale", 2, 1) * pm.math.exp(X @ pm.Normal("w", shape=2))
    pm.Poisson("y", rate, observed=COUNTS)


def rates():
    pm.Binomial("y", 10, logit_p=pm.Normal("x", shape=5), observed=COUNTS)


def groups(mean):
    pm.Binomial("y", 10, logit_p=pm.Normal("x", mean, shape=3), observed=COUNTS[:3])


def signs():
    z = pm.Normal("z", pm.Flat("mu"), shape=5)
    pm.Potential("signs", pt.where(SIGNS * z > 0, 0, -np.inf))


def classes():
    w = pm.Normal("w", tau=pm.HalfFlat("alpha"), shape=2)
    pm.Bernoulli("y", logit_p=X @ w, observed=SIGNS > 0)


POISSON, RATES, CENSORED, LOGISTIC = map(built, (poisson, rates, signs, classes))
LEVEL = built(lambda: groups(pm.Categorical("level", np.ones(4) / 4) - 2))
MEAN = built(lambda: groups(pm.Normal("mu")))


def mean_field(width=1.0, rate_times=1.0, elbo_plus=0.0):
    """The update of a Poisson regression's scale, and the ELBO. A wide q(w) skews the draws."""
    mean, cov = np.array([0.3, 0.8]), width**2 * np.array([[0.2, 0.05], [0.05, 0.1]])
    exposure = np.exp(X @ mean + np.sum(X @ cov * X, axis=1) / 2).sum()
    shape, rate = 2 + COUNTS.sum(), (1 + exposure) * rate_times
    q = {"w": stats.multivariate_normal(mean, cov), "scale": stats.gamma(shape, scale=1 / rate)}
    elbo = (shape - 1) * (special.digamma(shape) - np.log(rate)) - (1 + exposure) * shape / rate
    elbo += COUNTS @ X @ mean - special.gammaln(COUNTS + 1).sum()
    elbo += sum(each.entropy() for each in q.values())
    elbo -= (mean @ mean + np.trace(cov)) / 2 + np.log(2 * np.pi)
    return POISSON, MeanField(q, elbo + elbo_plus, updated="scale")


def log_masses(counts, mean):
    """In logs throughout, since far from the data a probability rounds to one."""
    k, x = counts[:, None], mean + NODES
    terms = k * special.log_expit(x) + (10 - k) * special.log_expit(-x)
    return np.sum(np.log(special.comb(10, counts)) + special.logsumexp(terms, 1, WEIGHTS))


def evidence(plus=0.0):
    return RATES, Evidence(log_masses(COUNTS, 0) + plus)


def level(tilt=0.0):
    p = special.softmax([log_masses(COUNTS[:3], k - 2) + tilt * (k == 1) for k in range(4)])
    return LEVEL, Marginal({"level": stats.rv_discrete(values=(range(4), p))()})


def mean(prior_precision=1.0):
    return MEAN, Marginal(lambda mu: log_masses(COUNTS[:3], mu) - prior_precision * mu**2 / 2)


def censored(shift=0.0):
    """The mean of values of which only the sign is seen. `shift` is in sds of the M step."""
    means = 0.2 + SIGNS * stats.norm.pdf(0.2) / special.ndtr(0.2 * SIGNS)
    return CENSORED, EM({"mu": 0.2}, {"mu": means.mean() + shift / np.sqrt(len(SIGNS))})


def logistic(times=1.0):
    """The precision of two coupled weights, whose E step is sampled by NUTS."""
    w = np.stack(np.meshgrid(NODES, NODES), axis=-1).reshape(-1, 2)
    weights = np.outer(WEIGHTS, WEIGHTS).ravel() * special.expit(SIGNS * (w @ X.T)).prod(axis=1)
    return LOGISTIC, EM({"alpha": 1}, {"alpha": times * 2 / np.average((w**2).sum(1), 0, weights)})


def judge(model, claim, rng):
    return verdict_of(claim.check(Context(model, rng)).checks)


def cases():
    for label, share, case in (
        ("Mean field, right", 0.6, mean_field()),
        ("Mean field, right: q twice as wide", 0.3, mean_field(2)),
        ("Mean field, right: q five times as wide", 0.1, mean_field(5)),
        ("Mean field: a rate off by 3%", 0.02, mean_field(rate_times=1.03)),
        ("Mean field: an ELBO off by 0.5", 0.02, mean_field(elbo_plus=0.5)),
        ("M step, right: censored values", 0.97, censored()),
        ("M step, right: logistic weights", 0.03, logistic()),
        ("M step: a mean off by 0.2 sd", 0.02, censored(0.2)),
        ("M step: a precision off by 25%", 0.005, logistic(1.25)),
        ("Evidence, right", 1, evidence()),
        ("Evidence: 0.03 short", 0.05, evidence(-0.03)),
        ("Marginal, right: a label", 0.9, level()),
        ("Marginal, right: a mean", 0.1, mean()),
        ("Marginal: a probability off by 5%", 0.02, level(0.05)),
        ("Marginal: a prior precision off by 10%", 0.005, mean(1.1)),
    ):
        yield label, share, "right" in label, partial(judge, *case)


if __name__ == "__main__":
    sys.exit(main(cases, __doc__))
