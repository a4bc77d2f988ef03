"""A variational mixture of Gaussians, as in section 10.2 of Bishop's PRML."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import digamma, softmax

from conjugant import claims

rng = np.random.default_rng(0)
n, d, k = 16, 2, 2
x = rng.standard_normal((n, d)) + np.repeat([[-1.5, 0.0], [2.0, 1.0]], n // 2, axis=0)
alpha0, beta0, nu0, m0, W0 = 2.0, 0.5, 4.0, np.array([0.2, -0.1]), np.eye(d) / 3

with pm.Model() as model:
    z = pm.Categorical("z", pm.Dirichlet("pi", np.full(k, alpha0)), shape=n)
    for j in range(k):
        precision = pm.Wishart(f"Lambda{j}", nu=nu0, V=W0)
        centre = pm.MvNormal(f"mu{j}", m0, tau=beta0 * precision)
        density = pm.logp(pm.MvNormal.dist(centre, tau=precision), x)
        pm.Potential(f"x{j}", pt.eq(z, j) * density)

r = softmax(np.outer(x[:, 0], [-1, 1]), axis=1)
for _ in range(300):
    counts = r.sum(axis=0)
    alpha, beta, nu = alpha0 + counts, beta0 + counts, nu0 + counts
    m = (beta0 * m0 + r.T @ x) / beta[:, None]
    offsets = x - m[:, None]
    scatter = (offsets.mT * r.T[:, None]) @ offsets
    shrinkage = beta0 * (m - m0)[:, :, None] * (m - m0)[:, None]
    W = np.linalg.inv(np.linalg.inv(W0) + scatter + shrinkage)
    log_det = digamma((nu[:, None] - np.arange(d)) / 2).sum(axis=1) + np.linalg.slogdet(2 * W)[1]
    squares = d / beta + nu * np.sum(offsets @ W * offsets, axis=2).T
    r = softmax(digamma(alpha) + (log_det - squares) / 2, axis=1)


def centre_given(j, precision):
    return stats.multivariate_normal(m[j], np.linalg.inv(beta[j] * precision))


# A component's mean is a function of its precision, so the two make one normal-Wishart factor.
claim = claims.MeanField(
    {
        "z": pm.Categorical.dist(r),
        "pi": stats.dirichlet(alpha),
        "Lambda0": stats.wishart(nu[0], W[0]),
        "Lambda1": stats.wishart(nu[1], W[1]),
        "mu0": lambda Lambda0: centre_given(0, Lambda0),
        "mu1": lambda Lambda1: centre_given(1, Lambda1),
    }
)
