"""Whether each predictor is in a regression, with the weights and the noise integrated out."""

import numpy as np
import pymc as pm
from scipy import special, stats

from conjugant import claims

rng = np.random.default_rng(0)
X = rng.normal(size=(23, 5))
y = X @ [0.8, 0, 0, -0.5, 0] + rng.normal(size=23)
share, slab, shape, rate = 0.3, 4.0, 2.5, 1.5

with pm.Model() as model:
    included = pm.Bernoulli("included", share, shape=5)
    beta = pm.Gamma("beta", shape, rate)
    w = pm.Normal("w", 0, tau=beta / slab, shape=5)
    pm.Normal("y", X @ (included * w), tau=beta, observed=y)


def log_evidence_of(chosen):
    columns = X[:, chosen == 1]
    covariance = np.eye(len(y)) + slab * columns @ columns.T
    squares = y @ np.linalg.solve(covariance, y)
    return -np.linalg.slogdet(covariance)[1] / 2 - (shape + len(y) / 2) * np.log(rate + squares / 2)


def inclusion(i, included):
    with_it, without = (np.where(np.arange(5) == i, value, included) for value in (1, 0))
    log_odds = special.logit(share) + log_evidence_of(with_it) - log_evidence_of(without)
    return stats.bernoulli(special.expit(log_odds))


claim = claims.Marginal({"included[i]": inclusion}, over=["w", "beta"])
