"""The mean and covariance of a bivariate normal: a matrix variable.

PyMC has no inverse Wishart. A covariance is InverseWishart(dof, S) just when its inverse, the
precision, is Wishart(dof, inverse(S)), so the model and the claim are both in the precision.
"""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import multigammaln

import conjugant as cj

Y = cj.datasets.two_outputs(rows=15).targets
n, d = Y.shape
mu0, kappa0, dof0, S0 = np.array([0.5, 0.0]), 0.5, 5, np.array([[2.0, 0.3], [0.3, 1.0]])

with pm.Model() as model:
    precision = pm.Wishart("precision", nu=dof0, V=np.linalg.inv(S0))
    mu = pm.MvNormal("mu", mu0, tau=kappa0 * precision)
    pm.MvNormal("Y", mu, tau=precision, observed=Y)

mean = Y.mean(axis=0)
kappa_n, dof_n = kappa0 + n, dof0 + n
mu_n = (kappa0 * mu0 + n * mean) / kappa_n
S_n = S0 + (Y - mean).T @ (Y - mean) + kappa0 * n / kappa_n * np.outer(mean - mu0, mean - mu0)

claim = {
    "precision": stats.wishart(dof_n, np.linalg.inv(S_n)),
    "mu": lambda precision: stats.multivariate_normal(mu_n, np.linalg.inv(kappa_n * precision)),
}
log_evidence = (
    d / 2 * np.log(kappa0 / kappa_n)
    - n * d / 2 * np.log(np.pi)
    + (dof0 / 2 * np.linalg.slogdet(S0)[1] - multigammaln(dof0 / 2, d))
    - (dof_n / 2 * np.linalg.slogdet(S_n)[1] - multigammaln(dof_n / 2, d))
)
