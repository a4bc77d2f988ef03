"""Any split and any order of the rows gives the batch answer."""

import tracemalloc

import numpy as np
import pytest
from analytic_support import CASES, regression
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import conjugant as cj
from conjugant.analytic.linalg.stream import reduce_chunks
from conjugant.analytic.variants import reference
from conjugant.catalogue import VARIANTS


def assert_same(fit, batch, rtol=1e-9):
    assert fit.rows == batch.rows
    assert_allclose(fit.mean, batch.mean, rtol=rtol, atol=1e-12)
    assert_allclose(fit.cov, batch.cov, rtol=rtol, atol=1e-12)
    assert_allclose(fit.log_evidence, batch.log_evidence, rtol=rtol)


@pytest.mark.parametrize("name", [name for name in CASES if name != "lasso-orthogonal"])
def test_update_and_merge(name):
    variant, data = CASES[name]
    head, tail = data.take(slice(data.rows // 2)), data.take(slice(data.rows // 2, None))
    first = cj.fit(variant, head)
    batch = cj.fit(first.variant, data)
    assert_same(first.update(tail), batch)
    assert_same(first.merge(cj.fit(first.variant, tail)), batch)
    assert_same(first.update(tail.take(slice(0))), first)
    assert_allclose(first.update(tail).loo(data), batch.loo(), rtol=1e-9)


@given(order=st.permutations(range(14)), cuts=st.lists(st.integers(0, 14), max_size=8))
def test_a_stream_may_start_short_and_dependent(order, cuts):
    base = regression(14, 2)
    dummy, stamp = np.arange(14) > 10, 1.7e9 + 60 * np.arange(14)
    data = cj.Data(
        np.column_stack([base.design[:, 1], dummy, base.design[:, 0], stamp]), base.targets
    )
    chunks = [data.take(rows) for rows in np.split(np.array(order), sorted(cuts))]
    streamed = reference.from_factor(cj.Reference(), reduce_chunks(chunks))
    # Until the constant column is known the timestamps are not shifted, which costs 1.7e9 / 240.
    assert_same(streamed, cj.fit(cj.Reference(), data), rtol=1e-5)
    assert streamed.factor.intercept == 2


def test_long_chunks_with_different_shifts_merge_exactly():
    rng = np.random.default_rng(0)
    data = cj.Data(np.c_[1.7e9 + np.arange(30_000), np.ones(30_000)], 1e9 + rng.normal(size=30_000))
    streamed = cj.fit_stream(cj.Reference(), map(data.take, np.split(np.arange(30_000), 3)))
    assert_same(streamed, cj.fit(cj.Reference(), data), rtol=1e-11)


@pytest.mark.parametrize(
    "name", [name for name in CASES if not name.startswith(("gp", "autoregressive"))]
)
def test_a_stream_of_single_rows_in_reverse(name):
    variant, data = CASES[name]
    batch = cj.fit(variant, data)
    assert_same(cj.fit_stream(variant, (data.take([i]) for i in range(data.rows)[::-1])), batch)


def test_a_streams_memory_does_not_grow_with_its_rows():
    def peak(chunks):
        tracemalloc.start()
        cj.fit_stream(cj.Reference(), (regression(5000, 5, seed=seed) for seed in range(chunks)))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(60) < peak(3) + regression(5000, 5).design.nbytes


def test_mismatches_are_refused():
    data = regression()
    named = cj.Data(data.design, data.targets, ["a", "b", "c"])
    fit = cj.fit(cj.Gaussian(), named)
    with pytest.raises(cj.InputError, match="columns"):
        fit.update(cj.Data(data.design, data.targets, ["a", "c", "b"]))
    with pytest.raises(cj.InputError, match="columns"):
        fit.update(regression(weights=2))
    with pytest.raises(cj.InputError, match="same settings"):
        fit.merge(cj.fit(cj.Gaussian(), named.take(slice(6))))
    with pytest.raises(cj.InputError, match="that variant"):
        fit.merge(cj.fit(cj.Flat(), named))
    with pytest.raises(cj.InputError, match="keeps no rows"):
        fit.update(data).loo()
    with pytest.raises(cj.InputError, match="iterable"):
        cj.fit_stream(cj.Flat(), data)


def test_rows_coded_on_their_own_are_refused():
    import pandas as pd

    frame = pd.DataFrame({"x": np.arange(10.0), "y": regression(10).targets})
    first = cj.read(frame[:5], "y ~ center(x)")
    fit = cj.fit(cj.Reference(), first)
    with pytest.raises(cj.InputError, match="coded on their own"):
        fit.update(cj.read(frame[5:], "y ~ center(x)"))
    assert fit.update(cj.read(frame[5:], like=first)).rows == 10


@pytest.mark.parametrize(
    "name", [name for name in VARIANTS if name not in ("gp", "autoregressive")]
)
def test_what_is_left_out_comes_from_the_first_fit_or_the_whole_stream(name):
    variant = VARIANTS[name]()
    data = regression(30, 2, outputs=2 if name == "multi-output" else 1)
    head, tail = data.take(slice(9)), data.take(slice(9, None))
    first, batch = cj.fit(variant, head), cj.fit(variant, data)
    assert first.update(tail).variant == first.variant
    assert_same(first.update(tail), cj.fit(first.variant, data))
    assert_same(cj.fit_stream(variant, [tail, head]), batch)


def test_a_flat_intercept_that_one_row_does_not_reveal():
    data = regression(30, intercept=2)
    variant = cj.Hierarchical(hyper_rate=1, rate=1, flat_intercept=True)
    updated = cj.fit(variant, data.take([0])).update(data.take(slice(1, None)))
    assert_same(updated, cj.fit(variant, data))


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("chunks", [1, 7, 500])
def test_a_stream_recognises_an_exact_fit(intercept, chunks):
    rng = np.random.default_rng(0)
    design = rng.integers(-50, 50, (500, 4)) @ np.triu(np.ones((4, 4)))
    design[:, 0] = 1 if intercept else design[:, 0]
    for noise in (0, 1e-9):
        data = cj.Data(design, design @ [3, -1, 4, 2] + noise * rng.normal(size=500))
        parts = map(data.take, np.array_split(np.arange(500), chunks))
        assert cj.fit_stream(cj.Reference(), parts).exact_fit == (not noise)
        assert cj.fit(cj.Reference(), data).exact_fit == (not noise)
