"""Automatic relevance determination, against scikit-learn and the model side's search."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import ARDRegression

import conjugant as cj


def sparse(rows, columns, seed, shared=0.0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(rows, columns)) + shared * rng.normal(size=(rows, 1))
    targets = 3 + inputs[:, :3] @ [2, -1, 0.5] + rng.normal(size=rows)
    return cj.Data(np.c_[np.ones(rows), inputs], targets)


def peers_evidence(data):
    peer = ARDRegression().fit(data.design[:, 1:], data.targets)
    precisions = np.r_[0, np.where(peer.lambda_ < peer.threshold_lambda, peer.lambda_, 1e16)]
    held = cj.Gaussian(prior_precision=precisions, noise_precision=peer.alpha_)
    return cj.fit(held, data).log_evidence


@settings(max_examples=8, deadline=None)
@given(st.integers(30, 200), st.integers(3, 15), st.integers(0, 999), st.sampled_from([0, 1, 5]))
def test_the_evidence_is_no_lower_than_scikit_learns(rows, columns, seed, shared):
    data = sparse(rows, columns, seed, shared)
    assert cj.fit(cj.ARD(), data).log_evidence >= peers_evidence(data) - 1e-9


def test_a_kernel_basis_keeps_few_relevance_vectors():
    x, rng = np.linspace(-10, 10, 100), np.random.default_rng(0)
    design, truth = np.c_[np.ones(100), np.exp(-((x[:, None] - x) ** 2) / 8)], np.sinc(x / np.pi)
    fit = cj.fit(cj.ARD(), cj.Data(design, truth + 0.1 * rng.normal(size=100)))
    assert fit.relevant.sum() <= 10
    assert np.abs(fit.mean[~fit.relevant]).max() < 1e-10
    assert np.std(design @ fit.mean - truth) < 0.05


@pytest.mark.parametrize("shape", [(40, 8), (8, 12)])
def test_the_model_side_finds_a_gain_only_away_from_the_maximum(shape):
    from conjugant.models.variants.ard import evidence_gains

    data = sparse(*shape, seed=1, shared=1)
    fit = cj.fit(cj.ARD(), data)
    best = fit.model_settings
    assert evidence_gains(best, data).max() < 1e-10
    strongest = np.arange(data.weights) == 1 + np.abs(fit.mean[1:]).argmax()
    for factor in (1.01, 1e14):
        moved = replace(best, prior_precision=best.prior_precision * np.where(strongest, factor, 1))
        lost = fit.log_evidence - cj.fit(moved, data).log_evidence
        assert evidence_gains(moved, data)[:-1].max() >= 0.5 * min(lost, 1) > 0
