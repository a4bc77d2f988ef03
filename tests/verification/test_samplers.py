"""Whole samplers as claims: a sweep's steps, a step's code, and an acceptance ratio."""

import runpy

import numpy as np
import pymc as pm
import pytest
from scipy import special, stats
from verification_support import EXAMPLES, check, normal_mean, y

import conjugant as cj
from conjugant.api.verify import verify_file
from conjugant.claims import Marginal, Metropolis, Sweep, Transition
from conjugant.models.pymc.adapter import PyMCModel

slow = pytest.mark.slow
TWINS = {
    "lasso_sweep": ("(n + m) / 2", "n / 2", "Step 2, for sigma2"),
    "horseshoe_sweep": ("(m + 1) / 2", "m / 2", "Step 4, for tau2"),
    "probit_augmentation": ("prior_precision * np.eye(m) + ", "", "the update of w"),
    "mixture_sampler": ('np.log(state["shares"]) - ', "-", "not leave the posterior invariant"),
    "metropolis_step": (' + np.log(new["shape"] / old["shape"])', "", "leaves out the Hastings"),
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[slow] * (n != "metropolis_step")) for n in TWINS]
)
def test_a_worked_example_agrees_and_its_twin_does_not(name, tmp_path):
    (right, wrong, said), file = TWINS[name], EXAMPLES / "algorithms" / f"{name}.py"
    cj.testing.assert_agrees(verify_file(file, seed=1))
    (twin := tmp_path / file.name).write_text(file.read_text().replace(right, wrong))
    result = verify_file(twin, seed=1)
    assert result.verdict == "disagree"
    assert said in result.diagnosis
    if name in ("lasso_sweep", "probit_augmentation"):
        result.save(tmp_path / "out")
        assert cj.load(tmp_path / "out") == result


def hierarchy(top=pm.Normal):
    with pm.Model() as model:
        theta = pm.Normal("theta", top("mu"), 1, shape=3)
        pm.Normal("y", theta, pm.Data("sd", 2.0), observed=y[:3])
    return PyMCModel(model)


@pytest.fixture(scope="module")
def groups():
    return hierarchy()


def gibbs(rng, state, data, stale=False, prior=1):
    precision = 1 + data["sd"] ** -2
    theta = rng.normal((state["mu"] + data["y"] / data["sd"] ** 2) / precision, precision**-0.5)
    total = (state["theta"] if stale else theta).sum()
    return {"theta": theta, "mu": rng.normal(total / (3 + prior), (3 + prior) ** -0.5)}


def test_a_stale_value_breaks_invariance(groups):
    right = check(groups, Transition(gibbs))
    assert right.verdict == "agree"
    assert "on simulated data" in right.diagnosis
    # No test of 10,000 steps against as many simulations resolves less than this.
    assert 4 * (2 / 10_000) ** 0.5 < right.sensitivity.mean < 0.15
    wrong = check(groups, Transition(lambda *given: gibbs(*given, stale=True)))
    assert (wrong.verdict, wrong.findings[0].side) == ("disagree", "sampler")


def test_a_variable_or_an_entry_that_never_moves_is_named(groups):
    def short(rng, state, data):
        state["theta"][:2] = gibbs(rng, state, data)["theta"][:2]
        return {"theta": state["theta"]}

    assert "never moves mu and theta[2]" in check(groups, Transition(short)).diagnosis


@slow
def test_a_label_that_never_moves_is_a_fault_unless_it_is_certain():
    def verdict(gap):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu") + gap * pm.Bernoulli("z", 0.5), observed=0.3)
        return check(
            model,
            Transition(lambda r, s, d: {"mu": r.normal((d["y"] - gap * s["z"]) / 2, 0.5**0.5)}),
        ).verdict

    assert [verdict(1), verdict(100)] == ["disagree", "agree"]


@slow
def test_under_an_improper_prior_the_chain_is_judged():
    model = hierarchy(pm.Flat)
    right = check(model, Transition(lambda *given: gibbs(*given, prior=0)))
    assert right.verdict == "agree"
    assert "model's own data" in right.diagnosis
    assert check(model, Transition(gibbs)).verdict == "disagree"


def test_a_step_that_has_its_data_from_elsewhere_is_run_on_them():
    result = check(normal_mean(), Transition(lambda r, *_: {"mu": r.normal(y.sum() / 9, 1 / 3)}))
    assert result.verdict == "agree"
    assert "does not read y" in result.diagnosis


def test_a_vague_prior_is_not_simulated():
    with pm.Model() as model:
        pm.Normal("y", 0, tau=pm.Gamma("tau", 0.001, 0.001), observed=y)

    def step(rng, state, data):
        return {"tau": rng.gamma(4.001, 1 / (0.001 + data["y"] @ data["y"] / 2))}

    result = check(model, Transition(step))
    assert result.verdict == "agree"
    assert "model's own data" in result.diagnosis


def test_simulations_follow_the_model_and_its_transforms():
    with pm.Model() as written:
        ordered = pm.distributions.transforms.ordered
        x = pm.Normal("x", shape=2, transform=ordered, initval=[-1, 1])
        pm.NormalMixture("y", [0.3, 0.7], x, 1e-6, observed=np.zeros(2))
    simulation, rng = PyMCModel(written).simulation, np.random.default_rng(0)
    x = simulation.prior(400, rng)["x"]
    drawn = simulation.observations({"x": x}, rng)["y"]
    assert stats.kstest(x[:, 1], lambda value: special.ndtr(value) ** 2).pvalue > 1e-3
    upper = np.abs(drawn - x[:, 1:]) < 1e-4
    assert stats.binomtest(upper.sum(), upper.size, 0.7).pvalue > 1e-3


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda *_: None, "must return a dict"),
        (lambda *_: {"mew": 1}, "not in the model"),
        (lambda *_: {"theta": 1.0}, r"shape \(\)"),
        (lambda r, s, d: d["x"], "raised KeyError"),
        (lambda state: state, "raised TypeError"),
    ],
)
def test_a_step_that_cannot_run_is_refused(groups, step, message):
    with pytest.raises(cj.InputError, match=message):
        check(groups, Transition(step))


@pytest.fixture(scope="module")
def shape():
    defined = runpy.run_path(str(EXAMPLES / "algorithms/metropolis_step.py"))
    return PyMCModel(defined["model"]), defined["proposal"], defined["log_ratio"]


@pytest.mark.parametrize(
    ("slip", "said"),
    [
        (lambda r, old, new: min(r, 0), "is right"),
        (lambda r, old, new: r - 2 * np.log(new / old), "upside down"),
        (lambda r, old, new: r + (new - old) / 2, "leaves out the prior of shape"),
        (lambda r, old, new: -r, "wrong way round"),
        (lambda r, old, new: r * 1.001, "is wrong"),
    ],
)
def test_a_slip_in_a_ratio_is_named(shape, slip, said):
    model, proposal, ratio = shape
    claim = Metropolis(proposal, lambda a, b: slip(ratio(a, b), a["shape"], b["shape"]))
    assert said in check(model, claim).diagnosis


def test_a_walk_must_be_rejected_outside_the_support():
    model = PyMCModel(normal_mean(pm.HalfNormal))

    def verdict(guard):
        def ratio(old, new):
            gain = [-(s["mu"] ** 2 + np.sum((y - s["mu"]) ** 2)) / 2 for s in (new, old)]
            return -np.inf if guard and new["mu"] < 0 else gain[0] - gain[1]

        return check(model, Metropolis(lambda s: {"mu": stats.norm(s["mu"], 0.5)}, ratio))

    assert verdict(True).verdict == "agree"
    assert verdict(False).findings[0].aspect == "support"


def test_a_proposal_must_be_normalised(shape):
    model, _, ratio = shape
    with pytest.raises(cj.InputError, match="Hastings"):
        check(model, Metropolis(lambda state: {"shape": lambda shape: -shape}, ratio))


THETA = {"theta": lambda mu: stats.norm((mu + y[:3] / 4) / 1.25, 1.25**-0.5)}
MU = {"mu": lambda theta: stats.norm(theta.sum() / 4, 0.5)}
COLLAPSED = Marginal({"mu": stats.norm(y[:3].sum() / 8, (5 / 8) ** 0.5)})
WALK = Metropolis(
    lambda state: {"mu": stats.norm(state["mu"])},
    lambda a, b: (b["mu"] - a["mu"]) * (a["theta"].sum() - 2 * (a["mu"] + b["mu"])),
)
EACH = {"theta[i]": lambda i, theta, mu: stats.norm((mu + y[i] / 4) / 1.25, 1.25**-0.5)}
FIRST = {"theta[0]": lambda mu: stats.norm((mu + y[0] / 4) / 1.25, 1.25**-0.5)}


@pytest.mark.parametrize(
    ("steps", "verdict", "said"),
    [
        ([THETA, WALK], "agree", "any order will do"),
        ([COLLAPSED, THETA], "agree", "order is valid"),
        ([COLLAPSED, EACH], "agree", "order is valid"),
        ([COLLAPSED], "agree", "but theta, which the chain integrates out"),
        ([THETA, COLLAPSED], "disagree", "the sweep ends before it is drawn again. The order 2, 1"),
        ([COLLAPSED, WALK, THETA], "disagree", "step 2 reads it"),
        ([THETA], "disagree", "No step updates mu"),
        ([COLLAPSED, MU], "disagree", "No step updates theta"),
        ([MU, FIRST], "disagree", "No step updates theta[1] (nor 1 more"),
    ],
)
def test_the_order_of_right_steps_is_judged(groups, steps, verdict, said):
    result = check(groups, Sweep(steps))
    assert all(result.check(f"step {k + 1}").status == "pass" for k in range(len(steps)))
    assert result.verdict == verdict
    assert said in result.diagnosis


def test_a_variable_that_is_independent_of_the_draw_stays_fresh():
    with pm.Model() as model:
        pm.Normal("a"), pm.Normal("b")
    assert check(model, Sweep([Marginal({n: stats.norm()}) for n in "ab"])).verdict == "agree"


def test_a_step_that_cannot_be_read_is_named(groups):
    with pytest.raises(cj.InputError, match="Step 2: "):
        check(groups, Sweep([MU, {"nu": stats.norm()}]))


@slow
def test_labels_that_were_integrated_out_must_be_drawn_before_they_are_read():
    """After Del Negro and Primiceri (2015): every step is right, and only one order is."""
    x, rows = np.array([1.0, 0.6, 1.4]), np.array([1.9, 0.4, 2.6])
    with pm.Model() as model:
        a, h, s = pm.Normal("a"), pm.Normal("h"), pm.Bernoulli("s", 0.4, shape=3)
        pm.Normal("y", a * x + h + 1.4 * s, 1, observed=rows)

    def each(a, h):
        return np.log([0.6, 0.4]) - ((rows - a * x - h)[:, None] - [0, 1.4]) ** 2 / 2

    slope = Marginal({"a": lambda a, h: special.logsumexp(each(a, h), 1).sum() - a**2 / 2}, "s")
    level = {"h": lambda a, s: stats.norm(np.sum(rows - a * x - 1.4 * s) / 4, 0.5)}
    labels = {"s": lambda a, h: stats.bernoulli(special.expit(each(a, h) @ [-1, 1]))}
    assert check(model, Sweep([slope, labels, level])).verdict == "agree"
    wrong = check(model, Sweep([slope, level, labels]))
    assert "leaves s out of date, and step 2 reads it" in wrong.diagnosis
