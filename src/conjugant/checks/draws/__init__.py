"""Checks of draws against exact distributions, under one false-alarm budget."""
