"""The symbols of the closed forms, in LaTeX. Each variant's file holds its own `FORMULAS`."""

type Formulas = tuple[tuple[str, str], ...]
"""Lines of a model and its posterior: a heading, empty to continue the last, and the LaTeX."""

NOTATION = (
    (r"\Phi", "the design, N rows by M columns"),
    (r"\phi", "a new row"),
    ("t", "the targets"),
    ("w", "the weights"),
    (r"\beta", "the noise precision"),
)
SYMBOLS = {
    "prior_mean": "m_0",
    "prior_precision": "A",
    "noise_precision": r"\beta",
    "shape": "a_0",
    "rate": "b_0",
    "hyper_shape": "c_0",
    "hyper_rate": "d_0",
    "g": "g",
    "dof": "n_0",
    "scale": r"\Psi_0",
    "prior_rate": "c",
    "correlation": r"\rho",
    "kernel": "k",
    "group_scale": "L",
}
"""The letter that stands for each setting."""

NORMAL, GAMMA, STUDENT = r"\text{Normal}", r"\text{Gamma}", r"\text{Student}"
LIKELIHOOD = ("Likelihood", rf"t \mid w, \beta \sim {NORMAL}(\Phi w,\ \beta^{{-1}} I)")

# The predictive follows from the posterior's family, whichever prior gave it.
NORMAL_PREDICTIVE = ("Predictive", rf"{NORMAL}(\phi^\top m,\ \beta^{{-1}} + \phi^\top S \phi)")
STUDENT_PREDICTIVE = (
    "Predictive",
    rf"{STUDENT}_{{2a}}(\phi^\top m,\ (1 + \phi^\top V \phi)\, b / a)",
)
MIXTURE_PREDICTIVE = ("Predictive", rf"\text{{E}}[{NORMAL_PREDICTIVE[1]} \mid t]")
