"""One step of a Gibbs sampler for Normal-Gamma regression: the weights given the noise.

The claim leaves beta out, which makes it a full conditional.
"""

import numpy as np
from normal_gamma import X, m, model, ridge, y
from scipy import stats

__all__ = ["claim", "model"]


def weights_step(beta):
    covariance = np.linalg.inv(beta * (ridge * np.eye(m) + X.T @ X))
    return stats.multivariate_normal(beta * covariance @ X.T @ y, covariance)


claim = {"w": weights_step}
