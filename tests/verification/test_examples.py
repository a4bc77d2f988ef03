import pytest
from verification_support import EXAMPLES

import conjugant as cj
from conjugant.api.verify import verify_file

CHECKED = {
    "beta_binomial": {"identity", "mode", "predictive"},
    "dirichlet_multinomial": {"identity"},
    "gamma_poisson": {"identity"},
    "gibbs_noise": {"identity"},
    "gibbs_weights": {"identity"},
    "kalman_update": {"identity", "mode"},
    "normal_gamma": {"identity", "mode"},
    "normal_inverse_wishart": {"identity"},
}


@pytest.mark.parametrize("name", CHECKED)
def test_a_worked_example_agrees(name):
    result = verify_file(EXAMPLES / f"{name}.py", mcmc=False, seed=1)
    cj.testing.assert_agrees(result)
    assert {check.name for check in result.checks if check.status == "pass"} == CHECKED[name]
    assert result.variant == name
    assert result.sensitivity.identity < 1e-8
    assert ("full conditional" in result.diagnosis) == name.startswith("gibbs")
    assert (result.log_evidence is None) == name.startswith("gibbs")


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKED)
def test_a_worked_example_agrees_with_its_draws_too(name):
    # A full conditional is sampled only on request.
    sampler = "nuts" if name.startswith("gibbs") else None
    result = verify_file(EXAMPLES / f"{name}.py", sampler=sampler, seed=1)
    cj.testing.assert_agrees(result)
    assert result.check("posterior").status == "pass"
    assert result.draws["posterior"].sizes["chain"] == 4


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("claim = {}", "does not define `model`"),
        ("model = 1", "does not define `claim`"),
        ("model = 1\nclaim = {}", "must be a PyMC model"),
        ("x = 1\n1 / 0", "raised ZeroDivisionError at line 2"),
        ("def (", "raised SyntaxError"),
        ("raise SystemExit(0)", "raised SystemExit"),
    ],
)
def test_a_bad_file_gets_one_sentence(tmp_path, source, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(cj.InputError, match=message):
        verify_file(tmp_path / "mine.py")


def test_each_file_imports_its_own_neighbours_and_prints_to_stderr(tmp_path, capsys):
    found = []
    for mean in (0, 1):
        (folder := tmp_path / str(mean)).mkdir()
        (folder / "my_algebra.py").write_text(f"mean = {mean}")
        (folder / "mine.py").write_text(
            "import pymc as pm, my_algebra\nfrom scipy import stats\nprint('working')\n"
            "with pm.Model() as model: pm.Normal('x')\nclaim = {'x': stats.norm(my_algebra.mean)}"
        )
        found.append(verify_file(folder / "mine.py", mcmc=False, seed=1).verdict)
    assert found == ["agree", "disagree"]
    assert capsys.readouterr().out == ""
