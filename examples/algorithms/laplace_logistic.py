"""Laplace's approximation for logistic regression, and the derivatives that it is found by."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import expit

from conjugant import claims

rng = np.random.default_rng(0)
n, m, alpha = 40, 3, 0.5
X = np.c_[np.ones(n), rng.standard_normal((n, m - 1))]
y = rng.binomial(1, expit(X @ [0.3, 1.5, -1.0]))

with pm.Model() as model:
    pm.Bernoulli("y", logit_p=X @ pm.Normal("w", 0, tau=alpha, shape=m), observed=y)


def gradient(w):
    return X.T @ (y - expit(X @ w)) - alpha * w


def hessian(w):
    p = expit(X @ w)
    return -(X.T * p * (1 - p)) @ X - alpha * np.eye(m)


mean = np.zeros(m)
for _ in range(20):
    mean = mean - np.linalg.solve(hessian(mean), gradient(mean))

precision = -hessian(mean)
fit = stats.bernoulli.logpmf(y, expit(X @ mean)).sum() - alpha * mean @ mean / 2
approximate = fit + (m * np.log(alpha) - np.linalg.slogdet(precision)[1]) / 2

gaussian = stats.multivariate_normal(mean, np.linalg.inv(precision))
claim = claims.Laplace({"w": gaussian}, log_evidence=approximate)
derivatives = claims.Derivatives(gradient=gradient, hessian=hessian)
