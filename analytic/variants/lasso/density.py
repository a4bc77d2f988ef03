"""The lasso's unnormalised posterior density and its full conditionals, with their LaTeX."""

from dataclasses import dataclass

import numpy as np

from conjugant.analytic.distributions.two_piece import TwoPiece
from conjugant.analytic.distributions.univariate import doubles
from conjugant.analytic.linalg.triangles import lengths
from conjugant.analytic.notation import LIKELIHOOD, Formulas
from conjugant.core.arrays import Array

FORMULAS: Formulas = (
    LIKELIHOOD,
    ("Prior", r"p(w_j) = (c_j / 2)\, e^{-c_j |w_j|}"),
    ("Mode", r"\text{minimises } \beta \Vert t - \Phi w \Vert^2 / 2 + c^\top |w|"),
    ("Conditional", r"p(w_j \mid w_{-j}, t) \propto e^{-(w_j - o_j)^2 / (2 v_j) - c_j |w_j|}"),
    ("", r"v_j^{-1} = \beta \Phi_j^\top \Phi_j"),
    ("", r"o_j = \beta v_j \Phi_j^\top (t - \Phi_{-j} w_{-j})"),
)


@dataclass(frozen=True, eq=False)
class LassoDensity:
    """exp(−|t − Φw|² / 2 − cᵀ|w|), on a few rows that are scaled so that β = 1."""

    design: Array
    targets: Array
    rates: Array

    def log(self, w: Array) -> Array:
        Phi, t, c = self.design, self.targets, self.rates
        return doubles(-((t - w @ Phi.T) ** 2).sum(axis=-1) / 2 - np.abs(w) @ c)

    def conditional(self, w: Array) -> TwoPiece:
        """Each weight given the others in its row of the (..., weights) array."""
        Phi, t, c = self.design, self.targets, self.rates
        root_precision = lengths(Phi)  # 1 / v = ΦⱼᵀΦⱼ
        o = w + (t - w @ Phi.T) @ Phi / root_precision**2
        return TwoPiece(o, 1 / root_precision, c)
