"""Formulas as text, as LaTeX and as a page."""

import re
import shutil
import subprocess

import numpy as np
import pymc as pm
import pytest
from derivation_support import MODELS, NAMES, y
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import conjugant as cj
from conjugant.cli.app import app
from conjugant.derivation import families
from conjugant.derivation.conditionals import Conditional, conditional
from conjugant.derivation.expressions import ONE, Symbol, indices
from conjugant.derivation.notation import lowered
from conjugant.derivation.printing import Printer
from conjugant.derivation.statements import Writer, by_entry
from conjugant.derivation.sums import total
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.formulas import read_joint
from conjugant.reports.derivation import Section, as_latex
from conjugant.reports.pages import math


@pytest.mark.parametrize(
    ("model", "name", "line"),
    [
        ("bishop", "w", "P_w = S_w⁻¹ + lambda_t XᵀX"),
        ("bishop", "w", "w_hat = P_w⁻¹(S_w⁻¹m_w + lambda_t Xᵀy)"),
        ("lasso", "beta", "covariance = s2 A_beta⁻¹)\n    A_beta = diag(1/tau2) + XᵀX"),
        ("everyday", "a", "a_hat = (Σ_i y[i] - b Σ_i x[i])/(sigma² P_a)"),
        ("random_slopes", "b", "P_b[j] = Omega + (Σ_{i: g[i] = j} Z[i] Z[i]ᵀ)/s_t²"),
        ("lasso", "tau2", "1/tau2[j] | rest ~ InverseGaussian(mean = sqrt(lambda2 s2/beta[j]²)"),
        ("random_intercepts", "beta", "rate = b_beta + ‖y - X w - u[g]‖²/2"),
        ("random_intercepts", "u", "P_u[j] = tau + beta #{i: g[i] = j}"),
        ("generalised_least_squares", "w", "P_w = I/s_w² + XᵀA⁻¹X/s2"),
        ("columns", "b", "Z = [1, x, exposure]"),
        ("pareto", "theta", "lower = max(m_theta, max_i exposure[i])"),
    ],
)
def test_formulas_read_as_in_a_textbook(model, name, line):
    joint = read_joint(PyMCModel(MODELS[model]()), NAMES)
    found = conditional(joint, name)
    assert line in "\n".join(Writer(joint, latex=False).distribution(found, "rest").lines())
    for left, right in Writer(joint, latex=True).distribution(found, "rest").rows():
        assert "\\" not in math(left + right)


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.filter_too_much],
)
@given(
    st.lists(
        st.sampled_from(["r", "rj", "rk", "rjk", "rkj", "jk", "kj", "j", "k"]),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([("j", "k"), ("j", ""), ("jk", ""), ("", "j"), ("", "jk")]),
)
def test_the_text_of_a_row_reads_as_its_value(words, split):
    """Rows are shown without their last indices, so the text is put through NumPy as it reads."""
    rng, (kept, summed) = np.random.default_rng(0), split
    assume({*"".join(words)} == {*"r", *kept, *summed})
    size = Symbol("D", "size", value=3)
    at, product, arrays = dict(zip("rjk", indices([size] * 3), strict=True)), ONE, {}
    for name, word in zip("ABC", words, strict=False):
        arrays[name] = rng.normal(size=[3] * len(word))
        product *= Symbol(name, "data", (size,) * len(word), arrays[name])(*map(at.get, word))
    formula = lowered(
        total(product, *map(at.get, summed)), [*map(at.get, "r" + kept)], matrix=False
    )
    found = Conditional((), families.NORMAL, {}, (at["r"],))
    write = Printer()
    row = write(at["r"])
    places, text = by_entry(formula, found, write)
    assume(not places and "Σ" not in text and not {*"∘1"} & {*text} and "diag" not in text)

    class Matrix:
        """A column vector or a matrix. Side by side, they multiply."""

        def __init__(self, value):
            self.value = np.asarray(value)

        def __getitem__(self, index):
            part = (self.value[:, 0] if self.value.shape[1:] == (1,) else self.value)[index]
            return Matrix(part[:, None] if part.ndim == 1 else part)

        def __mul__(self, other):
            numbers = 1 in (self.value.size, other.value.size)
            return Matrix(self.value * other.value if numbers else self.value @ other.value)

        T = property(lambda self: Matrix(self.value.T))

    code = re.sub(r"(?<=[A-C\])ᵀ]) ?(?=[A-C(])", " * ", text).replace("ᵀ", ".T")
    scope = {n: Matrix(a[:, None] if a.ndim == 1 else a) for n, a in arrays.items()} | {row: 1}
    expected = np.einsum(f"{','.join(words)}->r{kept}", *arrays.values())[1]
    np.testing.assert_allclose(eval(code, scope).value.squeeze(), expected, err_msg=text)


def test_the_callers_names_are_used():
    shape0, rate0, visits = 2.5, 0.7, np.array([3, 1, 4])
    with pm.Model() as model:
        pm.Poisson("k", pm.Gamma("lam", shape0, rate0), observed=visits)
    assert "Gamma(shape = shape0 + Σ_i visits[i], rate = rate0 + N)" in repr(
        cj.derive(model, seed=1)
    )


def test_names_stay_text(tmp_path):
    name = r"<b>$\input{x}</b>".replace("/", "")
    with pm.Model() as model:
        pm.Normal("lambda", pm.Normal(name, 0, 2), 1, observed=y)
    derivation = cj.derive(model, seed=1)
    assert not derivation.unsolved
    for page in (derivation.save(tmp_path).read_text(), derivation._repr_html_()):
        assert "<math" in page
        assert "<b>" not in page
    assert r"\input" not in derivation.latex()


AWKWARD = [
    "x1",
    "x_1",
    "größe",
    "均值",
    "σ²",
    "σ",
    "50% & $5 #1 {a}^~",
    r"\end{document}",
    "_",
    "a'",
]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles_and_fits_its_lines(tmp_path):
    with pm.Model() as awkward:
        for name in AWKWARD:
            pm.Normal(f"{name} seen", pm.Normal(name, 0, 2), 1, observed=y[: len(name) + 1])
    parts = []
    for model in [awkward, *(build() for name, build in MODELS.items() if name != "logistic")]:
        joint = read_joint(PyMCModel(model), NAMES)
        found = [conditional(joint, name) for name in joint.variables]
        writer, formulas = (
            Writer(joint, latex=True),
            [f for c in found for f in c.formulas.values()],
        )
        statements = [writer.distribution(each, "rest") for each in found]
        symbols = writer.symbols(formulas)
        assert len({row[0] for row in symbols}) == len(symbols), "two names look alike"
        parts.append(as_latex(([Section("Full conditionals", statements)], symbols)))
    parts.append(cj.derive(MODELS["normal_gamma"](), names=NAMES, seed=1).latex())
    head = r"\documentclass{article}\usepackage{amsmath}\begin{document}"
    (tmp_path / "all.tex").write_text("\n".join([head, *parts, r"\end{document}"]), "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", "all.tex"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="latin-1")
    assert ran.returncode == 0, ran.stdout
    assert not re.findall(
        "Overfull.*|Missing character.*", (tmp_path / "all.log").read_text("latin-1")
    )


def test_the_command_prints_and_saves(tmp_path):
    file = tmp_path / "coin.py"
    file.write_text(
        "import pymc as pm\nflips = [1, 0, 1]\nwith pm.Model() as model:\n"
        "    pm.Bernoulli('y', pm.Beta('p', 1, 1), observed=flips)\n"
    )
    result = CliRunner().invoke(app, ["derive", str(file), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0
    assert "p | rest ~ Beta(α = 1 + Σ_i flips[i], β = 1 + N - Σ_i flips[i])" in result.stdout
    assert "Derivation of coin" in (tmp_path / "out" / "index.html").read_text()
    assert CliRunner().invoke(app, ["derive", str(tmp_path / "none.py")]).exit_code == 2
