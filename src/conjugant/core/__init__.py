"""The types that every other package shares. Start with `base`."""
