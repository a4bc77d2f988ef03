"""The rate of a Poisson process, from counts over unequal exposures."""

import numpy as np
import pymc as pm
from scipy import stats
from scipy.special import gammaln

counts = np.array([3, 0, 7, 4, 2, 9])
exposure = np.array([1.0, 0.5, 2.5, 1.5, 1.0, 3.0])
a, b = 1.5, 0.5

with pm.Model() as model:
    rate = pm.Gamma("rate", a, b)
    pm.Poisson("counts", rate * exposure, observed=counts)

a_n, b_n = a + counts.sum(), b + exposure.sum()

claim = {"rate": stats.gamma(a_n, scale=1 / b_n)}
log_evidence = (
    np.sum(counts * np.log(exposure) - gammaln(counts + 1))
    + (a * np.log(b) - gammaln(a))
    - (a_n * np.log(b_n) - gammaln(a_n))
)
