"""The other step of that Gibbs sampler: the noise precision given the weights.

The prior of w holds beta too, so w adds to both the shape and the rate.
"""

import numpy as np
from normal_gamma import X, a0, b0, m, model, n, ridge, y
from scipy import stats

__all__ = ["claim", "model"]


def noise_step(w):
    rate = b0 + (np.sum((y - X @ w) ** 2) + ridge * w @ w) / 2
    return stats.gamma(a0 + (n + m) / 2, scale=1 / rate)


claim = {"beta": noise_step}
