"""Formulas as text, as LaTeX and as a page."""

import numpy as np
import pymc as pm
import pytest
from derivation_support import MODELS, NAMES, y
from typer.testing import CliRunner

import conjugant as cj
from conjugant.cli.app import app
from conjugant.derivation.conditionals import conditional
from conjugant.derivation.statements import Writer
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.models.pymc.formulas import read_joint
from conjugant.reports.pages import math


@pytest.mark.parametrize(
    ("model", "name", "line"),
    [
        ("bishop", "w", "P_w = S_w⁻¹ + lambda_t XᵀX"),
        ("bishop", "w", "w_hat = P_w⁻¹ (S_w⁻¹m_w + lambda_t Xᵀy)"),
        ("lasso", "tau2", "1/tau2[j] | rest ~ InverseGaussian(mean = sqrt(lambda2 s2/beta[j]²)"),
        ("random_intercepts", "beta", "rate = b_beta + ‖y - X w - u[g]‖²/2"),
        ("random_intercepts", "u", "P_u[j] = tau + beta #{i: g[i] = j}"),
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
