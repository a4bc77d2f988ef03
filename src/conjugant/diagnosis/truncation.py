"""A claim that is right for the model as it was written, before PyMC rounded a parameter."""

import numpy as np

from conjugant.checks.exact.log_densities import LogDensities
from conjugant.densities.factors import listed

_EXACT = 1e-6
"""The share of the gap that may be left over. Chance gives no such fit at a dozen points."""


def explain_by_truncation(found: LogDensities) -> str:
    """A sentence, if a fraction more in some Wisharts' `nu` would close the identity's gap."""
    rows = np.flatnonzero(found.finite & found.typical)
    truncated = found.model.truncated([found.points[i] for i in rows]) if len(rows) else {}
    if not truncated:
        return ""
    columns = np.column_stack(
        [found.claimed[rows] - found.joint[rows], *(s for _, s in truncated.values())]
    )
    # Each group has a constant of its own.
    firsts = (found.groups[rows] == found.groups[rows, None]).argmax(axis=1)
    gap, slopes = (columns - columns[firsts])[:, 0], (columns - columns[firsts])[:, 1:]
    if not np.isfinite(columns).all():
        return ""
    fractions = np.linalg.lstsq(slopes, gap)[0]
    explained = np.abs(slopes @ fractions - gap).max() < _EXACT * np.abs(gap).max()
    if not explained or fractions.min() < -_EXACT or fractions.max() > 1 - _EXACT:
        return ""
    parts = [
        f"{name} has nu = {nu:g} where the claim is right for nu = {nu + fraction:.6g}"
        for (name, (nu, _)), fraction in zip(truncated.items(), fractions, strict=True)
        if fraction > _EXACT
    ]
    return f"PyMC rounds a Wishart's nu down to a whole number, without a warning: {listed(parts)}."
