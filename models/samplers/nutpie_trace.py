"""Run nutpie and read its raw trace, which saves more time than a small run takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import nutpie
import pyarrow

from conjugant.core.arrays import Array


def raw_trace(program: Any, **options: Any) -> tuple[list[Any], list[Any]]:
    """The values and the statistics, as one Arrow batch for each chain, tuning included."""
    # A blocking call would swallow Ctrl-C and return a part of the run.
    sampler = nutpie.sample(
        program, progress_bar=False, return_raw_trace=True, blocking=False, **options
    )
    try:
        values, stats = sampler.wait().get_arrow_trace()
    except BaseException:
        sampler.cancel()
        raise
    return values, stats


def column(chains: Sequence[Any], name: str, draws: int, shape: tuple[int, ...] = ()) -> Array:
    """The last `draws` of each chain, as (chain, draw, *shape)."""
    kept = [pyarrow.array(chain.column(name))[-draws:] for chain in chains]
    flat = [(part.flatten() if shape else part).to_numpy(False) for part in kept]
    return np.reshape(flat, (len(chains), draws, *shape))
