"""Mixed models, against lme4, dense textbook algebra and quadrature."""

import json
import pickle
import tracemalloc
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, linalg, optimize, stats

import conjugant as cj

TERMS = [
    "(1 | a)",
    "(x | a)",
    "(x || a)",
    "(1 | a) + (1 | b)",
    "(1 | b/a)",
    "(x | b) + (x | a)",
    "(0 + x | a) + (1 | b)",
]


def table(seed=0, rows=90, groups=9):
    rng = np.random.default_rng(seed)
    a, b, x = rng.integers(groups, size=rows), rng.integers(5, size=rows), rng.normal(size=rows)
    level, slope, other = rng.normal(size=(3, groups))
    y = 3 + x + level[a] + slope[a] * x + other[b] + rng.normal(size=rows)
    return pd.DataFrame({"y": y, "x": x, "a": a, "b": b, "v": rng.uniform(0.5, 2, rows)})


def textbook(data, scale, beta):
    """The REML log likelihood by the targets' covariance, and the weights' mean and covariance."""
    cuts = np.cumsum([0, *(term.width for term in data.groups)])
    own = [(scale @ scale.T)[i:j, i:j] for i, j in pairwise(cuts)]
    prior = linalg.block_diag(*(c for t, c in zip(data.groups, own, strict=True) for _ in t.levels))
    full, fixed, noise = data.expanded().design, data.design, beta * data.relative_precisions
    random = full[:, data.weights :]
    inverse = np.linalg.inv(random @ prior @ random.T + np.diag(1 / noise))
    information = fixed.T @ inverse @ fixed
    fitted = np.linalg.solve(information, fixed.T @ inverse @ data.targets)
    left = data.targets - fixed @ fitted
    volume = np.linalg.slogdet(inverse)[1] - np.linalg.slogdet(information)[1]
    constant = (data.rows - data.weights) * np.log(2 * np.pi)
    gain = prior @ random.T @ inverse
    spread = np.vstack([np.eye(data.weights), -gain @ fixed])
    cov = spread @ np.linalg.solve(information, spread.T)
    cov[data.weights :, data.weights :] += prior - gain @ random @ prior
    return (volume - left @ inverse @ left - constant) / 2, np.r_[fitted, gain @ left], cov


@pytest.mark.parametrize("name", ["dyestuff", "sleepstudy"])
def test_lme4_to_five_digits(name, shared_data):
    folder = shared_data / "regression"
    cases = json.loads((folder / "reference.json").read_text())[name]
    for formula, lme4 in list(cases.items())[1:]:
        data = cj.read(folder / f"{name}.csv", formula)
        fit = cj.fit(cj.Mixed(), data)
        assert_allclose(fit.group_sd, lme4["group_sd"], rtol=1e-5)
        assert_allclose(fit.noise_precision**-0.5, lme4["noise_sd"], rtol=1e-5)
        assert_allclose(fit.mean[: data.weights], lme4["fixed_mean"], rtol=1e-7)
        assert_allclose(fit.sd[: data.weights], lme4["fixed_sd"], rtol=1e-5)
        assert_allclose(fit.reml_criterion, lme4["reml_criterion"], rtol=1e-8)
        if "group_correlation" in lme4:
            correlation = fit.group_cov["(Days | Subject)"][0, 1] / fit.group_sd.prod()
            assert_allclose(correlation, lme4["group_correlation"], atol=1e-5)


@pytest.mark.parametrize("terms", TERMS)
@settings(max_examples=3, deadline=None, derandomize=True)
@given(seed=st.integers(0, 1000), weighted=st.booleans())
def test_the_blocks_give_the_dense_answer_at_a_maximum(terms, seed, weighted):
    data = cj.read(table(seed), f"y ~ x + {terms}", row_weights="v" if weighted else None)
    fit = cj.fit(cj.Mixed(), data)
    scale, beta = fit.variant.group_scale, fit.noise_precision
    evidence, mean, cov = textbook(data, scale, beta)
    assert_allclose(fit.log_evidence, evidence, atol=1e-9)
    assert_allclose(fit.mean, mean, atol=1e-9)
    assert_allclose(fit.cov, cov, atol=1e-9)
    assert_allclose(fit.sd**2, np.diag(cov), atol=1e-9)
    rng = np.random.default_rng(seed)
    for step in 1e-4 * rng.normal(size=(4, scale.size + 1)):
        for move in (step, -step):
            moved = scale + move[1:].reshape(scale.shape) * (scale != 0)
            assert textbook(data, moved, beta * (1 + move[0]))[0] < evidence + 1e-9


def test_groups_that_seldom_meet_give_the_dense_answer():
    frame = table(rows=300, groups=100)
    data = cj.read(frame.assign(b=frame.a // 2), "y ~ 1 + (1 | b/a)")
    fit = cj.fit(cj.Mixed(), data)
    scale, beta = fit.variant.group_scale, fit.noise_precision
    evidence, mean, cov = textbook(data, scale, beta)
    assert_allclose(np.c_[fit.mean, fit.cov], np.c_[mean, cov], atol=1e-9)
    for move in 1e-4 * np.r_[np.eye(2), -np.eye(2)]:
        assert textbook(data, scale + np.diag(move), beta)[0] < evidence + 1e-9


def test_the_posterior_has_the_normal_density_and_draws():
    fit = cj.fit(cj.Mixed(), cj.read(table(), "y ~ x + (x | a) + (1 | b)"))
    points = fit.posterior.rvs(20_000, 0)
    normal = stats.multivariate_normal(fit.mean, fit.cov)
    assert_allclose(fit.posterior.logpdf(points), normal.logpdf(points["w"]), atol=1e-8)
    assert stats.kstest(fit.posterior.scores(points).ravel(), "norm").pvalue > 1e-5
    assert_allclose(fit.posterior.pair(3, 0).cov(), fit.cov[np.ix_([3, 0], [3, 0])])


def test_units_and_origins_change_no_prediction():
    frame, formula = table(), "y ~ x + (x | a)"
    moved = frame.assign(x=1e9 + 1e4 * frame.x, y=1e-9 * (frame.y + 1e4))
    plain, far = (cj.fit(cj.Mixed(), cj.read(f, formula)).predict(f[:5]) for f in (frame, moved))
    assert_allclose(far.mean() * 1e9 - 1e4, plain.mean(), atol=1e-6)
    assert_allclose(far.std() * 1e9, plain.std(), rtol=1e-6)


@pytest.mark.parametrize(
    ("variant", "terms"),
    [(cj.Mixed(), "(x | a) + (1 | b)"), (cj.Mixed(variances="integrated"), "(1 | a)")],
)
def test_predictions_and_leave_one_out_are_ratios_of_evidences(variant, terms):
    frame = table()
    later = frame[:4].assign(a=[1, 50, 50, 51], b=[0, 0, 9, 1], y=[1.0, 2.0, 3.0, 4.0])
    data = cj.read(frame, f"y ~ x + {terms}", row_weights="v")
    fit = pickle.loads(pickle.dumps(cj.fit(variant, data)))
    more = fit.update(cj.read(later, like=data))
    joint, each = fit.predict(later, joint=True), fit.predict(later)
    assert_allclose(joint.logpdf(later.y), more.log_evidence - fit.log_evidence, atol=1e-9)
    assert_allclose(each.var(), np.diag(joint.cov()))
    assert_allclose(each.mean(), joint.mean())
    assert list(more.effects("a").index[-2:]) == ["50", "51"]
    rest = cj.fit(fit.variant, data.take(slice(1, None)))
    left_out = [fit.loo()[0], fit.loo(data.take([0]))[0]]
    assert_allclose(left_out, fit.log_evidence - rest.log_evidence, atol=1e-9)
    assert_allclose(fit.merge(rest).mean, fit.update(rest.grouped).mean)
    tree = cj.to_datatree(fit, data, draws=5, chains=1)
    assert tree.log_likelihood["t"].shape == (1, 5, data.rows)


def test_eight_schools_against_quadrature():
    data = cj.datasets.schools()
    fit = cj.fit(cj.Mixed(variances="integrated", noise_precision=1), data)

    def integral(function, top=np.inf):
        def weighed(tau):
            evidence, mean, cov = textbook(data, np.array([[tau]]), 1.0)
            return np.exp(evidence + 25) * function(tau, mean, cov)

        return integrate.quad_vec(weighed, 0, top, epsrel=1e-10)[0] * np.exp(-25)

    total, tau = integral(lambda *_: 1), fit.posterior.marginal("group_sd")
    assert_allclose(fit.log_evidence, np.log(total), atol=1e-9)
    assert_allclose(fit.mean, integral(lambda t, m, c: m) / total, rtol=1e-8)
    second = integral(lambda t, m, c: np.diag(c) + m**2) / total
    assert_allclose(fit.sd**2 + fit.mean**2, second, rtol=1e-8)
    assert_allclose(tau.mean(), integral(lambda t, m, c: t) / total, rtol=1e-8)
    assert_allclose(integral(lambda *_: 1, float(tau.ppf(0.3))) / total, 0.3, rtol=1e-8)


def test_an_unknown_noise_is_integrated_too():
    data = cj.read(table(rows=30, groups=7), "y ~ x + (1 | a)")
    fit = cj.fit(cj.Mixed(variances="integrated"), data)
    points = fit.posterior.rvs(20_000, 0)
    for name in ("group_sd", "noise_precision"):
        marginal, draws = fit.posterior.marginal(name), points[name]
        assert abs(draws.mean() - marginal.mean()) < 5 * marginal.std() / len(draws) ** 0.5
        assert stats.kstest(draws[:2000], marginal.cdf).pvalue > 1e-5
    for k in range(3):
        w, tau, beta = (points[name][k] for name in ("w", "group_sd", "noise_precision"))
        joint = stats.norm.logpdf(data.targets, data.expanded().design @ w, beta**-0.5).sum()
        joint += stats.norm.logpdf(w[2:], 0, tau).sum() - np.log(beta)
        assert_allclose(fit.posterior.logpdf(points)[k] + fit.log_evidence, joint)


def test_a_variance_of_zero_gives_the_pooled_fit_and_says_so():
    fit = cj.fit(cj.Mixed(noise_precision=1), cj.datasets.schools())
    assert_allclose([fit.mean[0], fit.sd[0]], [7.6856, 4.0719], atol=1e-4)
    assert fit.singular == ("(1 | school)",)
    assert "boundary" in repr(fit)


@pytest.mark.parametrize("ratio", [1e-2, 1e2, 1e5])
def test_balanced_groups_give_the_analysis_of_variance(ratio):
    rng = np.random.default_rng(0)
    y = rng.normal(size=(40, 6))
    y += (1 + ratio) * rng.normal(size=(40, 1)) - y.mean(axis=1, keepdims=True)
    fit = cj.fit(cj.Mixed(), cj.read({"y": y.ravel(), "g": np.repeat(range(40), 6)}, "y ~ (1|g)"))
    within = y.var(axis=1, ddof=1).mean()
    assert_allclose(1 / fit.noise_precision, within, rtol=1e-7)
    assert_allclose(fit.group_sd**2, y.mean(axis=1).var(ddof=1) - within / 6, rtol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_no_search_from_elsewhere_finds_more_on_few_rows(seed):
    data = cj.read(table(seed, rows=20, groups=5), "y ~ x + (x | a)")

    def loss(p):
        return -textbook(data, np.array([[p[0], 0], [p[1], p[2]]]), np.exp(p[3]))[0]

    starts = np.random.default_rng(seed).normal(size=(3, 4))
    best = -min(optimize.minimize(loss, start, method="SLSQP").fun for start in starts)
    assert cj.fit(cj.Mixed(), data).log_evidence > best - 1e-8


@pytest.mark.slow
def test_a_million_rows_in_ten_thousand_groups_need_no_dense_design():
    frame = table(rows=1_000_000, groups=10_000)
    data = cj.read(frame, "y ~ x + (x | a) + (1 | b)")
    tracemalloc.start()
    fit = cj.fit(cj.Mixed(), data)
    sd, peak = fit.sd, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * 8 * data.rows
    assert len(sd) == 20_007
    assert_allclose(fit.group_sd[:2], 1, atol=5 / np.sqrt(20_000))


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("y ~ (1|a)", ["(1 | a)"]),
        ("y ~ (1|a) + x - 1", ["(1 | a)"]),
        ("y ~ a + (0 + log(v) | C(`a`))", ["(0 + log(v) | a)"]),
        ("y ~ (x || a)", ["(1 | a)", "(0 + x | a)"]),
        ("y ~ . + (1 | b/a)", ["(1 | b)", "(1 | b:a)"]),
        ("y ~ I((x > 0) | (v > 1))", []),
    ],
)
def test_group_terms_are_read(formula, labels):
    data = cj.read(table(), formula)
    assert [term.label for term in data.groups] == labels
    assert ("Intercept" in data.names) == ("- 1" not in formula)
    assert "b" not in data.names


def test_a_file_and_a_frame_name_the_same_groups(tmp_path):
    frame = table(groups=12)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    fit = cj.fit(cj.Mixed(), cj.read(tmp_path / "rows.csv", "y ~ x + (1 | a)"))
    assert list(fit.effects("a").index) == list(map(str, range(12)))
    expected = fit.predict(tmp_path / "rows.csv").mean()
    assert_allclose(fit.predict(frame.astype(float)).mean(), expected)
    frame.astype(float).to_csv(tmp_path / "floats.csv", index=False)
    assert_allclose(fit.predict(tmp_path / "floats.csv").mean(), expected)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x | a", "brackets of its own"),
        ("y ~ x * (1 | a)", "brackets of its own"),
        ("y ~ x - (1 | a)", "brackets of its own"),
        ("y ~ (1 | a + b)", "crossed"),
        ("y ~ (1 | c)", "no column 'c'"),
        ("y ~ (1 | a) + (x | a)", "Two group terms"),
        ("y ~ (1 | x)", "cannot be told from the noise"),
        ("y ~ (1 | one)", "only one group"),
        ("y ~ (1 | typed)", "spell them alike"),
        ("y ~ C(a) + (1 | a)", "fixed effects"),
        ("a ~ (1 | a)", "exactly"),
        ("x ~ x + (1 | a)", "exactly"),
    ],
)
def test_bad_terms_are_named(formula, words):
    frame = table().assign(one="p", typed=["Oslo", "oslo", "Rome"] * 30)
    with pytest.raises(cj.InputError, match=words):
        cj.fit(cj.Mixed(), cj.read(frame, formula))


def test_nothing_else_drops_a_group_term():
    data = cj.read(table(), "y ~ x + (1 | a)")
    others = [v() for v in cj.catalogue.VARIANTS.values() if v is not cj.Mixed]
    calls = [lambda v=v: cj.fit(v, data) for v in others] + [
        lambda: cj.fit_stream(cj.Mixed(), [data]),
        lambda: cj.fit(cj.Reference(), cj.read(table(), "y ~ x")).update(data),
        lambda: cj.tools.least_squares(data),
    ]
    for call in calls:
        with pytest.raises(cj.InputError, match=r"group term \(1 \| a\)"):
            call()
