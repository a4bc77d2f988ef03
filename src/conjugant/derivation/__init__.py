"""Algebra on a model's log joint: conditionals, collapsed posteriors, and their formulas."""
