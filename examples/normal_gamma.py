"""Linear regression with unknown noise: the joint posterior, its evidence and its mode."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import gammaln

import conjugant as cj

data = cj.datasets.sine("t ~ x + I(x**2) + I(x**3)", rows=20)
X, y = data.design, data.targets
n, m = X.shape
a0, b0, ridge = 2.0, 0.5, 0.1

with pm.Model() as model:
    beta = pm.Gamma("beta", a0, b0)
    w = pm.Normal("w", 0, tau=ridge * beta, shape=m)
    pm.Normal("y", X @ w, tau=beta, observed=y)

V_n = np.linalg.inv(ridge * np.eye(m) + X.T @ X)
m_n = V_n @ X.T @ y
a_n = a0 + n / 2
b_n = b0 + (np.sum((y - X @ m_n) ** 2) + ridge * m_n @ m_n) / 2

claim = {
    "beta": stats.gamma(a_n, scale=1 / b_n),
    "w": lambda beta: stats.multivariate_normal(m_n, V_n / beta),
}
log_evidence = (
    np.linalg.slogdet(ridge * V_n)[1] / 2
    - n / 2 * np.log(2 * np.pi)
    + (a0 * np.log(b0) - gammaln(a0))
    - (a_n * np.log(b_n) - gammaln(a_n))
)
mode = {"w": m_n, "beta": (a_n + m / 2 - 1) / b_n}
