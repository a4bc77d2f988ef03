"""Variational linear regression and its lower bound, as in section 10.3 of Bishop's PRML."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import digamma, gammaln

from conjugant import claims

rng = np.random.default_rng(0)
n, m, beta, a0, b0 = 20, 4, 11.0, 2.0, 0.5
X = np.vander(rng.uniform(-1, 1, n), m, increasing=True)
y = X @ [0.5, -1.0, 0.0, 2.0] + 0.3 * rng.standard_normal(n)

with pm.Model() as model:
    w = pm.Normal("w", 0, tau=pm.Gamma("alpha", a0, b0), shape=m)
    pm.Normal("y", X @ w, tau=beta, observed=y)

a, b = a0 + m / 2, b0
for _ in range(200):
    S = np.linalg.inv(a / b * np.eye(m) + beta * X.T @ X)
    mean = beta * S @ X.T @ y
    b = b0 + (mean @ mean + np.trace(S)) / 2

q = {"w": stats.multivariate_normal(mean, S), "alpha": stats.gamma(a, scale=1 / b)}
log_alpha, misfit = digamma(a) - np.log(b), y - X @ mean
bound = (
    n / 2 * np.log(beta / (2 * np.pi))
    - beta / 2 * (misfit @ misfit + np.sum(X @ S * X))
    + m / 2 * (log_alpha - np.log(2 * np.pi))
    - a / b * (mean @ mean + np.sum(S.diagonal())) / 2
    + (a0 * np.log(b0) - gammaln(a0) + (a0 - 1) * log_alpha - b0 * a / b)
    + (q["w"].entropy() + q["alpha"].entropy())
)
claim = claims.MeanField(q, elbo=bound)
