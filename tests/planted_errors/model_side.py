"""A right derivation against a model that is not the one meant.

`verify` takes the model for the truth, so it describes each slip from the other side.
"""

import numpy as np
import pymc as pm
from planted_errors import problems
from planted_errors.planted import SEED, plant
from planted_errors.problems import S_N, V, X, a, a0, alpha, b, b0, beta, m, m0, m_N, ridge, y
from scipy import stats

import conjugant as cj


def known_noise(slip):
    with pm.Model() as model:
        mean = 0 * m0 if slip == "Prior mean not passed" else m0
        if slip == "Bounded prior for an unbounded one":
            w = pm.TruncatedNormal("w", mean, tau=alpha, lower=-5)
        else:
            w = pm.Normal("w", mean, tau=alpha)
        if slip == "Prior added again as a Potential":
            pm.Potential("penalty", -alpha / 2 * ((w - m0) ** 2).sum())
        sigma = {"Precision passed as sigma": beta, "Variance passed as sigma": 1 / beta}
        if slip != "Likelihood line missing":
            pm.Normal("y", X @ w, sigma.get(slip, beta**-0.5), observed=y)
    return cj.verify(model, {"w": stats.multivariate_normal(m_N, S_N)}, mcmc=False, seed=SEED)


def unknown_noise(slip):
    with pm.Model() as model:
        noise = pm.Gamma("noise", a0, 1 / b0 if slip == "Scale passed as a Gamma's rate" else b0)
        scaling = 1 if slip == "Weights' prior not scaled by the noise" else noise
        pm.Normal("y", X @ pm.Normal("w", m0, tau=ridge * scaling), tau=noise, observed=y)
    claim = {
        "noise": stats.gamma(a, scale=1 / b),
        "w": lambda noise: stats.multivariate_normal(m, V / noise),
    }
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def poisson_rate(slip):
    counts, exposure = problems.counts, problems.exposure
    with pm.Model() as model:
        rate = pm.Gamma("rate", 1.5, 0.4)
        observed = counts[:, None] if slip == "Column of data broadcast against a row" else counts
        mean = rate * (np.ones(len(counts)) if slip == "Exposure forgotten" else exposure)
        pm.Potential("counts", pm.logp(pm.Poisson.dist(mean), observed))
    claim = {"rate": stats.gamma(problems.shape, scale=1 / problems.rate)}
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def reference_prior(slip):
    """Flat in the log of the precision, which is a density of 1 / precision."""
    with pm.Model() as model:
        noise = pm.HalfFlat("noise")
        if not slip:
            pm.Potential("jacobian", -pm.math.log(noise))
        pm.Normal("y", 0, tau=noise, observed=y)
    claim = {"noise": stats.gamma(len(y) / 2, scale=2 / (y @ y))}
    return cj.verify(model, claim, mcmc=False, seed=SEED)


def new_target(slip):
    with pm.Model() as model:
        mu = pm.Normal("mu")
        pm.Normal("t", mu, 1, observed=3.0)
        pm.Deterministic("new", mu + (0 if slip else pm.Normal.dist()))
    claim = {"mu": stats.norm(1.5, np.sqrt(0.5))}
    predictive = {"new": stats.norm(1.5, np.sqrt(1.5))}
    return cj.verify(model, claim, predictive=predictive, mcmc=False, seed=SEED)


IDENTITY = "identity"
# fmt: off
_SLIPS = {
    known_noise: {
        "Precision passed as sigma": (IDENTITY, "w", "scale", "1/beta in place of beta²"),
        "Variance passed as sigma": (IDENTITY, "w", "scale", "s_y in place of s_y²"),
        "Prior mean not passed": (IDENTITY, "w", "location"),
        "Prior added again as a Potential": (IDENTITY, "w", "scale", "the potential penalty"),
        "Likelihood line missing": (IDENTITY, "w", "scale", "likelihood"),
        "Bounded prior for an unbounded one": (IDENTITY, "w", "support", "= -5"),
    },
    unknown_noise: {
        "Scale passed as a Gamma's rate": (IDENTITY, "noise", "scale", "reciprocal"),
        "Weights' prior not scaled by the noise": (IDENTITY, "w", "scale", "the prior of w"),
    },
    poisson_rate: {
        "Column of data broadcast against a row": (IDENTITY, "rate", "shape", "weight of one row"),
        "Exposure forgotten": (IDENTITY, "rate", "scale", "should be 5.4, not 6.1"),
    },
    reference_prior: {
        "Jacobian missing from a flat prior": (IDENTITY, "noise", "shape", "Jacobian"),
    },
    new_target: {"Predictions drawn without noise": ("predictive", "new", "scale", "too wide")},
}
# fmt: on
PLANTED = [error for problem, slips in _SLIPS.items() for error in plant("model", problem, slips)]
