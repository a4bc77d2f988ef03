"""The entry points, which turn their arguments into a model, claims and a sampler."""
