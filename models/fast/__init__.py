"""Fast forms: each literal model again, in coordinates where NUTS mixes at once.

The rows enter through the triangular factor of [design, targets], and the weights are shifted,
rotated and scaled by it. A fast form is sampled only in a run that has checked its log density
against the literal model's.
"""
