"""Each variant's model and exact answer, in LaTeX."""

type Line = tuple[str, str]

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
    "kernel": "k",
}
"""The letter that stands for each setting."""

_N, _GAMMA, _ST = r"\text{Normal}", r"\text{Gamma}", r"\text{Student}"
_GRAM, _CROSS = r"\Phi^\top \Phi", r"\Phi^\top t"
_SQUARES = r"\Vert t - \Phi m \Vert^2"

_LIKELIHOOD = ("Likelihood", rf"t \mid w, \beta \sim {_N}(\Phi w,\ \beta^{{-1}} I)")
_NOISE_PRIOR = ("", rf"\beta \sim {_GAMMA}(a_0,\ b_0)")
_GAUSSIAN_PRIOR = ("Prior", rf"w \sim {_N}(m_0,\ A^{{-1}})")
_GAUSSIAN_POSTERIOR = ("Posterior", rf"w \mid t \sim {_N}(m,\ S)")
_GAUSSIAN_UPDATE = (
    ("", rf"S^{{-1}} = A + \beta {_GRAM}"),
    ("", rf"m = S (A m_0 + \beta {_CROSS})"),
)
_GAUSSIAN_PREDICTIVE = ("Predictive", rf"{_N}(\phi^\top m,\ \beta^{{-1}} + \phi^\top S \phi)")
_SCALED_POSTERIOR = (
    ("Posterior", rf"w \mid \beta, t \sim {_N}(m,\ V / \beta)"),
    ("", rf"\beta \mid t \sim {_GAMMA}(a,\ b)"),
)
_STUDENT = ("Predictive", rf"{_ST}_{{2a}}(\phi^\top m,\ (1 + \phi^\top V \phi)\, b / a)")
_MIXTURE = ("Predictive", rf"\text{{E}}[{_GAUSSIAN_PREDICTIVE[1]} \mid t]")
_ISOTROPIC_PRIOR = ("Prior", rf"w \mid \alpha \sim {_N}(0,\ \alpha^{{-1}} I)")
_ISOTROPIC_UPDATE = ("", rf"S^{{-1}} = \alpha I + \beta {_GRAM}, \quad m = \beta S {_CROSS}")

FORMULAS: dict[str, tuple[Line, ...]] = {
    "flat": (
        _LIKELIHOOD,
        ("Prior", r"p(w) = 1"),
        _GAUSSIAN_POSTERIOR,
        ("", rf"S^{{-1}} = \beta {_GRAM}, \quad m = \beta S {_CROSS}"),
        _GAUSSIAN_PREDICTIVE,
    ),
    "gaussian": (
        _LIKELIHOOD,
        _GAUSSIAN_PRIOR,
        _GAUSSIAN_POSTERIOR,
        *_GAUSSIAN_UPDATE,
        _GAUSSIAN_PREDICTIVE,
    ),
    "normal-gamma": (
        _LIKELIHOOD,
        ("Prior", rf"w \mid \beta \sim {_N}(m_0,\ (\beta A)^{{-1}})"),
        _NOISE_PRIOR,
        *_SCALED_POSTERIOR,
        ("", rf"V^{{-1}} = A + {_GRAM}, \quad m = V (A m_0 + {_CROSS})"),
        ("", rf"Q = {_SQUARES} + (m - m_0)^\top A (m - m_0)"),
        ("", r"a = a_0 + (N - r) / 2, \quad b = b_0 + Q / 2"),
        ("", r"r = \text{the number of flat weights}"),
        _STUDENT,
    ),
    "reference": (
        _LIKELIHOOD,
        ("Prior", r"p(w, \beta) \propto \beta^{-1 - s/2}"),
        ("", r"s = 0 \text{ if flat on } \ln \sigma, \quad 1 \text{ if flat on } \sigma"),
        *_SCALED_POSTERIOR,
        ("", rf"V^{{-1}} = {_GRAM}, \quad m = V {_CROSS}"),
        ("", rf"a = (N - M - s) / 2, \quad b = {_SQUARES} / 2"),
        _STUDENT,
    ),
    "g-prior": (
        _LIKELIHOOD,
        ("Prior", rf"w \mid \beta \sim {_N}(0,\ (\beta A)^{{-1}}), \quad p(\beta) = 1 / \beta"),
        ("", r"A = \Phi_c^\top \Phi_c / g"),
        ("", r"\Phi_c = \Phi \text{, centred if it has an intercept}"),
        *_SCALED_POSTERIOR,
        ("", rf"V^{{-1}} = A + {_GRAM}, \quad m = V {_CROSS}"),
        ("", rf"a = (N - r) / 2, \quad b = ({_SQUARES} + m^\top A m) / 2"),
        ("", r"r = 1 \text{ with an intercept, else } 0"),
        _STUDENT,
    ),
    "multi-output": (
        ("Likelihood", r"t \mid w, \Sigma \sim \text{MatrixNormal}(\Phi w,\ I,\ \Sigma)"),
        ("Prior", r"w \mid \Sigma \sim \text{MatrixNormal}(m_0,\ A^{-1},\ \Sigma)"),
        ("", r"\Sigma = \beta^{-1} \sim \text{InverseWishart}(n_0,\ \Psi_0)"),
        ("Posterior", r"w \mid \Sigma, t \sim \text{MatrixNormal}(m,\ V,\ \Sigma)"),
        ("", r"\Sigma \mid t \sim \text{InverseWishart}(n,\ \Psi)"),
        ("", rf"V^{{-1}} = A + {_GRAM}, \quad m = V (A m_0 + {_CROSS})"),
        ("", r"n = n_0 + N - r, \quad e = t - \Phi m"),
        ("", r"\Psi = \Psi_0 + e^\top e + (m - m_0)^\top A (m - m_0)"),
        ("", r"r = \text{the number of flat rows of } w"),
        ("Predictive", rf"{_ST}_\nu(m^\top \phi,\ (1 + \phi^\top V \phi)\, \Psi / \nu)"),
        ("", r"\nu = n - K + 1 \text{ for } K \text{ targets}"),
    ),
    "gp": (
        ("Likelihood", rf"t \mid f \sim {_N}(f,\ \beta^{{-1}} I)"),
        ("Prior", rf"f \sim {_N}(m_0,\ K), \quad K_{{ij}} = k(\phi_i, \phi_j)"),
        ("Posterior", rf"f \mid t \sim {_N}(m_0 + K u,\ K - K C^{{-1}} K)"),
        ("", r"C = K + \beta^{-1} I, \quad u = C^{-1} (t - m_0)"),
        ("Predictive", rf"{_N}(m_0 + \kappa^\top u,\ v), \quad \kappa_i = k(\phi_i, \phi)"),
        ("", r"v = k(\phi, \phi) - \kappa^\top C^{-1} \kappa + \beta^{-1}"),
    ),
    "empirical-bayes": (
        _LIKELIHOOD,
        _ISOTROPIC_PRIOR,
        ("Evidence", rf"t \sim {_N}(0,\ \beta^{{-1}} I + \alpha^{{-1}} \Phi \Phi^\top)"),
        ("", r"A = \alpha I \text{ and } \beta \text{ are held where it is greatest}"),
        _GAUSSIAN_POSTERIOR,
        _ISOTROPIC_UPDATE,
        _GAUSSIAN_PREDICTIVE,
    ),
    "semi-conjugate": (
        _LIKELIHOOD,
        _GAUSSIAN_PRIOR,
        _NOISE_PRIOR,
        ("Posterior", rf"w \mid \beta, t \sim {_N}(m,\ S)"),
        *_GAUSSIAN_UPDATE,
        ("", r"p(\beta \mid t) \propto p(\beta)\, p(t \mid \beta) \text{, by quadrature}"),
        ("", rf"t \mid \beta \sim {_N}(\Phi m_0,\ \beta^{{-1}} I + \Phi A^{{-1}} \Phi^\top)"),
        _MIXTURE,
    ),
    "hierarchical": (
        _LIKELIHOOD,
        _ISOTROPIC_PRIOR,
        ("", rf"\alpha \sim {_GAMMA}(c_0,\ d_0)"),
        _NOISE_PRIOR,
        ("Posterior", rf"w \mid \alpha, \beta, t \sim {_N}(m,\ S)"),
        _ISOTROPIC_UPDATE,
        ("", r"p(\alpha, \beta \mid t) \propto p(\alpha)\, p(\beta)\, p(t \mid \alpha, \beta)"),
        ("", rf"t \mid \alpha, \beta \sim {_N}(0,\ \beta^{{-1}} I + \Phi \Phi^\top / \alpha)"),
        _MIXTURE,
    ),
    "lasso": (
        _LIKELIHOOD,
        ("Prior", r"p(w_j) = (c_j / 2)\, e^{-c_j |w_j|}"),
        ("Mode", r"\text{minimises } \beta \Vert t - \Phi w \Vert^2 / 2 + c^\top |w|"),
        ("Conditional", r"p(w_j \mid w_{-j}, t) \propto e^{-(w_j - o_j)^2 / (2 v_j) - c_j |w_j|}"),
        ("", r"v_j^{-1} = \beta \Phi_j^\top \Phi_j"),
        ("", r"o_j = \beta v_j \Phi_j^\top (t - \Phi_{-j} w_{-j})"),
    ),
}
