"""A model with some of its variables integrated out, which is itself a model."""
