"""Any PyMC model, as the checks see it."""
