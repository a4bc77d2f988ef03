"""The interpreter's linker against PyTensor's own."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytensor.compile.mode import Mode

from conjugant.models.pymc.linker import NumPyLinker

x, y, n = pt.dvector(), pt.fvector(), pt.bvector()
OUTPUTS = [
    *(pt.add(x), pt.add(x, y, n), pt.mul(n, n, x), x / n, n / n, y * n, n**2, x**n, pt.log(n)),
    *(pt.softplus(x), pt.softplus(n), pt.log1mexp(x), pt.clip(x, y, n), pt.sigmoid(y)),
    *(pt.where(n, x, y), pt.where(x > y, n, y), (x > 0) + (y > 0), pt.gammaln(x)),
    *(n.sum(), y.sum(), (x > 0).sum(), (n > 0).all(), n.any(), n.prod(), x.max()),
]
OURS, THEIRS = (
    pytensor.function([x, y, n], OUTPUTS, Mode(linker, None)) for linker in (NumPyLinker(), "py")
)


@given(st.tuples(*(arrays(dtype, 3) for dtype in (np.float64, np.float32, np.int8))))
@settings(max_examples=100, deadline=None, derandomize=True)
@np.errstate(all="ignore")
def test_the_values_are_those_of_pytensors_linker(values):
    for ours, theirs in zip(OURS(*values), THEIRS(*values), strict=True):
        np.testing.assert_array_equal(ours, theirs, strict=True)
        assert not any(np.shares_memory(ours, value) for value in values)


def test_broadcasting_at_run_time_is_still_refused():
    with pytest.raises(ValueError, match="Runtime broadcasting"):
        OURS(np.ones(3), np.ones(1, np.float32), np.ones(3, np.int8))
