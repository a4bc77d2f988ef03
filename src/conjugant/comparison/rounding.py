"""What rounding can do to the log density of a closed form that works from a triangular factor."""

from collections.abc import Callable
from typing import Any

import numpy as np

from conjugant.checks.exact.identity import rounding_bound
from conjugant.core.arrays import Point


def factor_rounding(fit: Any) -> Callable[[Point], float]:
    """A bound at any point, far tighter than textbook formulas in X'X would need.

    A stable factorisation is exact for columns that are wrong in their last digit. That moves a
    sum of squares by the residuals' length times the length of what they are left from.
    """
    design, targets = fit.factor.design, fit.factor.targets
    lengths, target_lengths = (np.linalg.norm(part, axis=0) for part in (design, targets))
    known: Any = getattr(fit.model_settings, "noise_precision", None)
    volume = np.abs(np.log(lengths[lengths > 0])).sum() * targets.shape[1]
    volume += abs(fit.factor.log_jacobian)
    # A Gamma or Wishart prior counts as twice its shape in rows.
    shapes = (getattr(fit.variant, name, 0) or 0 for name in ("shape", "hyper_shape", "dof"))
    count, evidence = fit.rows + fit.columns + 2 * sum(shapes), fit.known_log_evidence
    # The closed form works with the weights' distance from their centre.
    centre = 0 if evidence is None else np.abs(fit.mean).reshape(fit.columns, -1)

    def bound(point: Point) -> float:
        w = point["w"].reshape(fit.columns, -1)
        scales = np.sqrt(np.abs(np.diag(np.atleast_2d(point.get("noise_precision", known)))))
        sizes = scales @ (lengths @ np.fmax(np.abs(w), centre) + target_lengths)
        residuals = scales @ np.linalg.norm(targets - design @ w, axis=0)
        if evidence is not None:
            # The prior adds rows of its own, whose residuals the log joint holds too.
            joint = (
                evidence
                + fit.posterior.logpdf({name: np.asarray(v)[None] for name, v in point.items()})[0]
            )
            residuals = np.fmax(residuals, np.sqrt(2 * abs(joint)) if np.isfinite(joint) else 0)
        logs = count * (np.log(count + 8) + np.abs(np.log(scales))).sum() + volume
        return float(rounding_bound(sizes * (residuals + w.size**0.5), logs) + fit.quadrature_error)

    return bound
