"""What each lesson says, as numbers. References are plain NumPy, SciPy and scikit-learn."""

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.linear_model import Lasso, Ridge

import conjugant as cj
from conjugant.reports.lessons import (
    approximations,
    basis_functions,
    bias_variance,
    descent,
    kernels,
    least_squares,
    model_choice,
    pooling,
    predictive,
    regularisation,
    sequential,
    sine,
    slips,
    three_ways,
)

ML, MAP, BAYES = range(3)


def test_1_the_rod_rests_where_the_springs_balance():
    _, boats, killed = least_squares.manatees()
    line = stats.linregress(boats, killed)
    facts = least_squares.LESSON.facts()
    assert (facts["intercept"], facts["slope"]) == pytest.approx((line.intercept, line.slope))
    pulls = killed - least_squares.rod(0, boats)
    assert (pulls.sum(), pulls @ boats) == pytest.approx((0, 0), abs=1e-8)
    stiffness = np.sum((boats - boats.mean()) ** 2)
    for tilt in (-0.09, 0.03):
        extra = least_squares.spring_energy(tilt) - least_squares.spring_energy(0)
        assert extra == pytest.approx(stiffness * tilt**2 / 2)


def test_1_leverage_is_largest_with_the_most_boats_and_outputs_are_fitted_apart():
    years, *outputs = least_squares.manatees()
    leverages = least_squares.resting_rod().leverages
    assert leverages.sum() == pytest.approx(2)
    assert leverages.argmax() == outputs[0].argmax()
    for axes, output in zip(cj.lessons.plot_many_outputs().axes, outputs, strict=True):
        alone = np.polyval(np.polyfit(years, output, 1), years)
        assert axes.lines[0].get_ydata() == pytest.approx(alone)


def test_2_training_error_falls_to_zero_while_fresh_error_turns_up():
    training, fresh = basis_functions.error_curves()
    assert (np.diff(training) < 0).all()
    assert training[-1] < 1e-8
    assert 3 <= fresh.argmin() <= 6
    assert fresh[-1] > 1.3 * fresh.min()
    cubic, ninth = (np.abs(basis_functions.polynomial_fit(d).weights).max() for d in (3, 9))
    assert ninth > 1000 * cubic


def test_2_tanh_at_twice_the_width_fits_the_same_curve():
    x, t = sine.noisy_sine(20, seed=0)
    sigmoid, tanh = (
        cj.tools.least_squares(cj.bases.expand(basis, x, t)).fitted
        for basis in (cj.bases.Sigmoid(5, width=0.1), cj.bases.Tanh(5, width=0.2))
    )
    assert sigmoid == pytest.approx(tanh)


def test_3_batch_diverges_just_past_its_limit_and_single_item_much_later():
    design = descent.line_data().design
    limit = 2 / np.linalg.eigvalsh(design.T @ design)[-1]
    assert descent.LESSON.facts()["limit"] == pytest.approx(limit)
    steps = descent.LESSON.exhibits[0].sliders[0].values
    for fraction in steps:
        run, diverged = descent.descend(fraction, "batch")
        assert diverged == (fraction > 1) == (run.errors[-1] > run.errors[0])
        assert descent.descend(fraction, "single")[1] == (fraction == steps[-1])


def test_3_single_item_descent_never_comes_to_rest():
    last_pass = descent.descend(0.9, "single")[0].path[-20:]
    assert np.ptp(last_pass, axis=0).min() > 0.01
    ends = descent.descend(0.9, "single")[0].path[[-21, -1]]
    assert (np.ptp(ends, axis=0) < np.ptp(last_pass, axis=0) / 100).all()
    assert np.ptp(descent.descend(0.5, "batch")[0].path[-2:], axis=0).max() < 1e-3


def test_4_only_powers_up_to_one_give_zeros():
    for q in regularisation.POWERS:
        weights = cj.tools.penalised(regularisation.TWO_WEIGHTS, 1.6, q=q).weights
        assert (weights == 0).any() == (q <= 1)


def test_4_the_penaltys_level_curve_is_drawn_whole_at_its_largest():
    lightest = min(regularisation.LESSON.exhibits[0].sliders[0].values)
    for axes in cj.lessons.plot_level_curves(lightest).axes:
        assert all(axes.viewLim.contains(*point) for point in axes.patches[0].get_xy())


def test_4_the_quoted_mean_belongs_to_a_penalty_of_two():
    for observed in (0.5, 3.0):
        penalised = cj.tools.penalised(cj.Data([[1.0]], [observed]), 2.0, q=1).weights
        assert regularisation.laplace_posterior(observed).mode["w"] == pytest.approx(penalised)


def test_4_the_drawn_paths_are_scikit_learns():
    data, order = regularisation.sparse_data(), [3, 4, 5, 6, 7, 0, 1, 2]
    ridge, lasso = cj.lessons.plot_paths().axes
    penalty = ridge.lines[0].get_xdata()[60]
    for axes, model, zeros in (
        (ridge, Ridge(penalty, fit_intercept=False), 0),
        (lasso, Lasso(penalty / 2 / data.rows, fit_intercept=False, tol=1e-12), 5),
    ):
        drawn = np.array([line.get_ydata()[60] for line in axes.lines])
        assert drawn == pytest.approx(model.fit(data.design, data.targets).coef_[order], abs=1e-8)
        assert (drawn == 0).sum() == zeros


@pytest.mark.parametrize("observed", [0.5, 1.0, 3.0])
def test_4_the_lassos_mode_is_sparse_and_its_mean_is_not(observed):
    def moment(k):
        return integrate.quad(
            lambda w: w**k * np.exp(-abs(w) - (w - observed) ** 2 / 2), -15, 15, points=[0]
        )[0]

    exact = regularisation.laplace_posterior(observed)
    assert exact.mode["w"][0] == pytest.approx(max(observed - 1, 0))
    assert exact.mean[0] == pytest.approx(moment(1) / moment(0))
    assert exact.mean[0] > 0.2


def test_5_the_minimum_lies_near_minus_three_tenths():
    facts, exact = bias_variance.LESSON.facts(), bias_variance.exact()
    assert -0.65 < facts["best"] < -0.15
    assert facts["noise"] == pytest.approx(0.3**2)
    assert (np.diff(exact.squared_bias) > 0).all()
    assert (np.diff(exact.variance) < 0).all()


def test_5_simulated_and_exact_values_lie_in_the_range_of_500_independent_runs():
    squared_bias = np.array([(0.200, 0.217), (0.0056, 0.0128), (0.0004, 0.0035)])
    variance = np.array([(0.009, 0.015), (0.029, 0.041), (0.056, 0.080)])
    lecture = bias_variance.LECTURE
    simulated, exact = bias_variance.simulated(*lecture), bias_variance.exact()
    for name, ranges in (("squared_bias", squared_bias), ("variance", variance)):
        on_curve = np.interp(lecture, bias_variance.LOG_PENALTIES, getattr(exact, name))
        for values in (getattr(simulated, name), on_curve):
            assert ((ranges[:, 0] < values) & (values < ranges[:, 1])).all(), (name, values)


@pytest.mark.parametrize("precision", [sequential.WIDE, sequential.TIGHT])
def test_6_point_by_point_is_the_batch_posterior_and_it_only_shrinks(precision):
    data = sequential.line_data()
    cov = np.linalg.inv(precision * np.eye(2) + 25 * data.design.T @ data.design)
    beliefs = [sequential.belief(rows, precision) for rows in sequential.STAGES]
    assert beliefs[-1].cov == pytest.approx(cov)
    assert beliefs[-1].mean == pytest.approx(25 * cov @ data.design.T @ data.targets)
    assert (np.diff([each.sd for each in beliefs], axis=0) < 0).all()


def test_6_the_tight_prior_all_but_rules_out_the_truth():
    facts = sequential.LESSON.facts()
    assert facts["tight"] == pytest.approx(stats.chi2.cdf(25 * (0.3**2 + 0.5**2), 2))
    assert facts["wide"] == pytest.approx(stats.chi2.cdf(2 * (0.3**2 + 0.5**2), 2))
    assert facts["tight"] > 0.98


def test_7_the_band_narrows_everywhere_towards_the_noise():
    sds = np.array([predictive.posterior(n).predict(sine.GRID).std() for n in predictive.SIZES])
    assert (np.diff(sds, axis=0) <= 1e-12).all()
    assert sds.min() > 0.2
    assert sds[0].mean() > 0.7
    assert sds[-1].mean() < 0.27
    assert predictive.LESSON.facts()["far"] == pytest.approx(0.2)


@pytest.mark.slow
@pytest.mark.parametrize("rows", predictive.SIZES)
def test_7_pymcs_curves_fill_the_exact_band(rows):
    import arviz

    result, curves = predictive.sampled(rows)
    low, high = predictive.posterior(rows).predict(sine.GRID, noise=False).interval(0.9)
    inside = ((low < curves) & (curves < high)).mean(axis=1)
    by_chain = inside.reshape(result.draws.posterior.sizes["chain"], -1)
    assert abs(inside.mean() - 0.9) < 4 * arviz.mcse(by_chain)
    assert result.verdict == "agree"


def test_8_plug_in_intervals_under_cover_at_small_n_and_catch_up():
    scores = three_ways.scores(three_ways.GOOD)
    coverage, error = scores.coverage, scores.errors[:, 1]
    assert (coverage[0, :BAYES] + 4 * error[0, :BAYES] < 0.85).all()
    assert (coverage[:, BAYES] + 4 * error[:, BAYES] > 0.9).all()
    assert (coverage[:, BAYES] < 0.93).all()
    assert (coverage[-1] > 0.88).all()
    assert (scores.log_score.argmax(axis=1) == BAYES).all()
    assert np.ptp(scores.log_score[-1]) < 0.01


def test_8_on_three_rows_a_wide_prior_makes_bayes_too_vague_to_win():
    facts = three_ways.LESSON.facts()
    log_score, coverage = facts["vague"]
    assert log_score.argmin() == BAYES
    assert coverage[ML] < 0.7 < 0.95 < coverage[BAYES]
    assert facts["vague_sd"] > 10


def test_8_a_bad_prior_makes_bayes_lose():
    scores = three_ways.scores(three_ways.BAD)
    margin = 4 * np.hypot(scores.errors[1:, 0, ML], scores.errors[1:, 0, BAYES])
    for loser in (MAP, BAYES):
        assert (scores.log_score[1:, ML] - scores.log_score[1:, loser] > margin).all()
    facts = three_ways.prior_facts()
    assert facts["needed"] > 3 * facts["allowed"]


def test_8_map_is_ridge_and_a_flat_prior_gives_ml_but_keeps_the_doubt():
    data = sine.on_bumps(*three_ways.training(10))
    ridge = Ridge(2 / 25, fit_intercept=False).fit(data.design, data.targets)
    assert three_ways.map_weights(2.0) == pytest.approx(ridge.coef_)
    flat = three_ways.predictives(10, 1e-10, sine.GRID)
    assert flat.map.mean() == pytest.approx(flat.ml.mean(), abs=1e-6)
    assert flat.bayes.mean() == pytest.approx(flat.map.mean())
    assert (flat.bayes.std() > 1.1 * flat.ml.std()).all()


@pytest.mark.parametrize(
    ("basis", "peak"), [("Gaussian", 0.044), ("Polynomial", 0.036), ("Sigmoid", 0.042)]
)
def test_9_every_basis_gives_a_local_kernel_with_negative_lobes(basis, peak):
    weights = kernels.kernel(basis)([0.0], kernels.INPUTS)[0]
    assert weights.max() == pytest.approx(peak, abs=5e-4)
    assert abs(kernels.INPUTS[weights.argmax()]) < 0.01
    assert np.abs(weights[np.abs(kernels.INPUTS) > 0.2]).max() < peak / 3
    assert weights.min() < 0


def test_9_the_weights_sum_to_one_only_with_a_flat_intercept():
    assert kernels.sums(50, True) == pytest.approx(1, abs=1e-12)
    assert np.abs(kernels.sums(2, False) - 1).max() == pytest.approx(0.016, abs=5e-4)


@pytest.mark.parametrize("precision", [2, 50])
def test_9_under_a_prior_the_sum_falls_short_on_average_and_passes_one_in_places(precision):
    sums = kernels.sums(precision, False)
    assert sums.mean() < 1 < sums.max()


def test_9_the_three_kernels_name_their_different_priors():
    titles = [axes.get_title("left") for axes in cj.lessons.plot_three_kernels().axes]
    assert titles == ["Gaussian, α = 2", "Polynomial, α = 0.0001", "Sigmoid, α = 0.01"]


def test_9_the_induced_process_is_the_basis_model_and_only_a_chosen_kernel_stays_unsure():
    induced = kernels.process(cj.kernels.Induced(prior_precision=2.0, basis=sine.NINE_BUMPS))
    finite = cj.fit(sine.prior(), sine.on_bumps(*sine.noisy_sine(12, seed=1, spread=True)))
    assert induced.log_evidence == pytest.approx(finite.log_evidence)
    assert induced.predict([3.0]).var() == pytest.approx([0.04])
    chosen = kernels.process(cj.kernels.SquaredExponential(lengthscale=0.2, variance=0.8))
    assert chosen.predict([3.0]).var() == pytest.approx([0.84])


@pytest.mark.parametrize("rows", [12, 25, 100])
def test_10_training_error_asks_for_more_and_the_others_peak(rows):
    error, loo, evidence = model_choice.criteria(rows, 0.1)
    assert error.argmin() == 9
    assert 3 <= loo.argmax() <= 5
    assert 3 <= evidence.argmax() <= 5
    x, t = sine.noisy_sine(rows, seed=1, spread=True)
    cubic = np.vander(2 * x - 1, 4)
    marginal = stats.multivariate_normal(cov=cubic @ cubic.T / 0.1 + np.eye(rows) / 25)
    assert evidence[3] == pytest.approx(marginal.logpdf(t))


def test_10_a_wider_prior_moves_the_evidence_and_not_leave_one_out():
    change = model_choice.criteria(100, 1e-6) - model_choice.criteria(100, 1e-4)
    _, loo, evidence = change[:, 5] - change[:, 3]
    assert evidence == pytest.approx(-2 * np.log(10), abs=0.01)
    assert loo == pytest.approx(0, abs=0.01)


def test_11_the_exercises_four_slips_leave_the_weights_mean_alone():
    right = cj.fit(slips.VARIANT, sequential.line_data().take(slice(slips.ROWS))).mean
    unseen = [name for name in slips.DERIVATIONS if np.allclose(slips.claim(name).mean, right)]
    assert unseen == ["A", "B", "D", "E", "G"]


@pytest.mark.slow
def test_11_verify_catches_every_slip_and_passes_the_right_derivation():
    verdicts = {name: result.verdict for name, result in slips.verdicts().items()}
    assert verdicts == dict.fromkeys("ABCEFG", "disagree") | {"D": "agree"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("derivation", "words"),
    {
        "A": "shape",
        "B": "inverse",
        "C": "leaves out 2 noise_precision m_w, from the prior of w",
        "E": "reciprocal",
        "F": "twice",
        "G": "2 pi",
    }.items(),
)
def test_11_each_diagnosis_names_the_slip(derivation, words):
    assert words in slips.verdicts()[derivation].diagnosis


@pytest.mark.slow
def test_12_both_approximations_are_what_they_are_called():
    exact, others = approximations.approximate(5, 1.0)
    model = cj.pymc_model(approximations.VARIANT, approximations.line_data(5, 1.0))
    laplace, field = others.values()
    normal = stats.multivariate_normal(exact.mean, laplace.cov)
    factors = stats.norm(exact.mean, np.sqrt(field.cov.diagonal()))
    for claim in (
        cj.claims.Laplace({"w": normal, "noise_precision": laplace.noise}),
        cj.claims.MeanField({"w": factors, "noise_precision": field.noise}),
    ):
        cj.testing.assert_agrees(cj.verify(model, claim, seed=1))


def test_12_rows_mend_laplace_and_only_centring_mends_mean_field():
    for centre in (0.0, 1.0):
        shares = np.array(
            [[*approximations.held(n, centre).values()] for n in approximations.SIZES]
        )
        assert (shares < 0.9).all()
        assert (np.diff(shares[:, 0]) > 0).all()
        # Evenly spread inputs have a variance of 1/3, so 1 - rho² = 1 / (1 + 3 centre²).
        limit = 2 * stats.norm.cdf(stats.norm.ppf(0.95) / np.sqrt(1 + 3 * centre**2)) - 1
        assert shares[-1] == pytest.approx([0.9, limit], abs=1 / approximations.SIZES[-1])


def test_12_the_exact_region_holds_nine_tenths_of_the_exact_draws():
    region = cj.lessons.plot_approximations().axes[0].patches[0].get_path()
    draws = approximations.approximate(5, 1.0)[0].posterior.rvs(20_000, random_state=0)["w"]
    assert region.contains_points(draws).mean() == pytest.approx(0.9, abs=4 * 0.3 / 20_000**0.5)


def test_13_partial_pooling_is_the_pages_compromise_with_the_others_as_its_limits():
    targets = pooling.simulate(0.5)[1]
    none, complete, partial = pooling.estimates(targets, 0.5)
    k = pooling.SIZES / (pooling.SIZES + 4)
    assert partial == pytest.approx(k * none + (1 - k) * np.average(none, weights=k))
    assert pooling.estimates(targets, 1e-5)[2] == pytest.approx(complete, abs=1e-6)
    assert pooling.estimates(targets, 1e4)[2] == pytest.approx(none, abs=1e-6)


@pytest.mark.slow
def test_13_each_extreme_fails_at_one_end_and_partial_pooling_at_neither():
    for spread, losers in {0.1: [0], 0.5: [0, 1], 2.0: [1]}.items():
        errors = pooling.squared_errors(spread)
        assert stats.ttest_1samp(errors[0], np.mean(1 / pooling.SIZES)).pvalue > 1e-4
        for loser in losers:
            assert stats.ttest_rel(errors[loser], errors[2]).statistic > 4
