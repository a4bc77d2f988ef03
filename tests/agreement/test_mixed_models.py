"""Mixed fits against their PyMC models, and wrong ones that must not pass."""

from dataclasses import replace

import numpy as np
import pytest

import conjugant as cj
from conjugant import catalogue

pytestmark = pytest.mark.slow


def crossed(terms):
    rng = np.random.default_rng(0)
    a, b, x = np.arange(60) % 6, rng.integers(4, size=60), rng.normal(size=60)
    y = rng.normal(x + rng.normal(size=6)[a] * (1 + x) + rng.normal(size=4)[b])
    return cj.read({"y": y, "x": x, "a": a, "b": b}, f"y ~ x + {terms}", row_weights="1 + x**2")


@pytest.mark.parametrize(
    ("variant", "terms"),
    [(cj.Mixed(), "(x | a) + (1 | b)"), (cj.Mixed(variances="integrated"), "(1 | a)")],
)
def test_both_sides_agree(variant, terms):
    result = cj.compare(variant, crossed(terms), seed=0)
    assert result.verdict == "agree", result


def test_eight_schools_agree():
    variant = cj.Mixed(variances="integrated", noise_precision=1)
    result = cj.compare(variant, cj.datasets.schools(), seed=0)
    assert result.verdict == "agree", result


def test_variances_short_of_the_maximum_fail_that_check_alone(monkeypatch):
    data = crossed("(1 | a)")
    right = cj.fit(cj.Mixed(), data)
    wrong = cj.fit(replace(right.variant, group_scale=1.01 * right.variant.group_scale), data)
    wrong.estimated = right.estimated
    monkeypatch.setattr(catalogue, "fit", lambda variant, data: wrong)
    result = cj.compare(cj.Mixed(), data, seed=0, draws=500)
    assert [check.name for check in result.checks if check.status == "fail"] == ["evidence maximum"]
