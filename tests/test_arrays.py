import numpy as np
import pytest

import conjugant as cj


@pytest.mark.parametrize("rows", [10, 50_000])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_named_at_any_size(rows, value):
    design = np.ones((rows, 2))
    design[7, 1] = value
    with pytest.raises(cj.InputError, match=r"at index \[7, 1\]"):
        cj.Data(design, np.zeros(rows))


def test_finite_values_whose_sum_overflows_are_taken():
    assert cj.Data(np.full((50_000, 2), 1e308), np.zeros(50_000)).rows == 50_000
