import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import conjugant as cj
from conjugant.core.threads import serial_numpy


def threads():
    return {each["filepath"]: each["num_threads"] for each in threadpool_info()}


def test_only_numpy_is_limited_and_only_until_the_outermost_call_ends():
    data = cj.Data(np.random.default_rng(0).normal(size=(2000, 5)), np.arange(2000.0))
    cj.fit(cj.Reference(), data)
    with threadpool_limits(2):
        before = threads()
        with pytest.raises(cj.InputError), serial_numpy:
            cj.fit(cj.Reference(), data)
            assert threads() == {
                path: 1 if "numpy.libs" in path else n for path, n in before.items()
            }
            cj.fit(cj.Reference(), None)
        assert threads() == before
