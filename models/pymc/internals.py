"""Every use of a dependency's private interface, so that an upgrade has one file to check."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from typing import Any

import numpy as np
import pytensor
from pymc.distributions.transforms import _default_transform

from conjugant.core.arrays import Array


def default_transform(rv: Any) -> Any:
    """The transform that PyMC gives a variable whose author chose none."""
    return _default_transform(rv.owner.op, rv)


def numba_function(function: Any) -> tuple[Any, str | None]:
    """The Numba function inside a PyTensor one, and its key on disk if it can be cached."""
    from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS

    jitted = function.vm.jit_fn
    return jitted, CACHED_SRC_FUNCTIONS.get(jitted.py_func)


def c_function(source: str, name: str, signature: str, key: str | None, **names: Any) -> Any:
    """A C function from Python source, kept in PyTensor's disk cache.

    `key` identifies whatever `names` compute; None means that they cannot be cached.
    """
    import numba
    from filelock import FileLock
    from pytensor.link.numba.cache import NUMBA_CACHE_PATH, compile_numba_function_src

    digest = None if key is None else sha256((key + source + signature).encode()).hexdigest()
    scope = {"__name__": __name__, "np": np, "carray": numba.carray, **names}
    function = compile_numba_function_src(source, name, scope, cache_key=digest)
    cached = key is not None and pytensor.config.numba__cache
    # Numba does not guard its cache's index files against other processes.
    with FileLock(NUMBA_CACHE_PATH / "conjugant.lock"):
        return numba.cfunc(signature, cache=cached, error_model="numpy")(function)


@cache
def call_by_address() -> Any:
    """Calls a log density by its address, so that its callers are compiled once for all models."""
    from llvmlite import ir
    from numba import types
    from numba.extending import intrinsic

    def call(_: Any, function: Any, size: Any, x: Any, slope: Any, value: Any, block: Any) -> Any:
        def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
            address, count, *rest = arguments
            pointer = ir.IntType(8).as_pointer()
            kind = ir.FunctionType(ir.IntType(64), [count.type, *[pointer] * len(rest)])
            pointers = [builder.inttoptr(each, pointer) for each in rest]
            return builder.call(builder.inttoptr(address, kind.as_pointer()), [count, *pointers])

        return types.int64(*[types.uint64] * 6), generate

    return intrinsic(call)


def nutpie_model(
    log_density: Any, expand: Any, block: Array, size: int, start: Callable[[int], Array]
) -> Any:
    """What `nutpie.sample` takes, from C functions that read `block`. It stores "position"."""
    from nutpie.compile_pymc import CompiledPyMCModel

    return CompiledPyMCModel(
        dims={},
        compiled_logp_func=log_density,
        compiled_expand_func=expand,
        initial_point_func=start,
        shared_data={},
        shared_var_keys={},
        user_data=block,
        n_expanded=size,
        shape_info=(["position"], [slice(0, size)], [(size,)]),
        logp_func=None,
        expand_func=None,
        _n_dim=size,
        _shapes={"position": (size,)},
        _coords={},
    )
