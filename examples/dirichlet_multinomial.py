"""The probabilities of four categories: a variable on the simplex."""

import numpy as np
import pymc as pm
from scipy import stats

counts = np.array([12, 5, 0, 8])
concentration = np.array([1.0, 2.0, 0.5, 1.5])

with pm.Model() as model:
    p = pm.Dirichlet("p", concentration)
    pm.Multinomial("counts", counts.sum(), p, observed=counts)

claim = {"p": stats.dirichlet(concentration + counts)}
log_evidence = stats.dirichlet_multinomial(concentration, counts.sum()).logpmf(counts)
