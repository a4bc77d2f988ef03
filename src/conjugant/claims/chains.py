"""Run a user's sampler on the model's own data, and judge its draws against the model alone."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from conjugant.checks.draws.coordinates import locate_each
from conjugant.checks.draws.observation import Observation
from conjugant.checks.exact.typical_set import own_points, typical_coordinates
from conjugant.claims.base import Context, Outcome
from conjugant.claims.draws import observe
from conjugant.core.arrays import Points
from conjugant.core.draws import Draws, RunLength
from conjugant.core.records import Status
from conjugant.diagnosis.transition import never_moved

_DRAWS = 8000
"""In a first run, which is repeated for longer if it mixes badly or would miss too much."""
_WARM_UP = 0.25
"""As a share of the draws that are kept. The chains start where the posterior has its mass."""


def judge_chains(
    context: Context, advance: Callable[[Points], Points], name: str, chains: int = 4
) -> Outcome:
    """One check called `name`. `advance` takes one step in every chain."""
    # ArviZ's statistics take longer to import than most checks take to run.
    from conjugant.checks.draws.sequential import assess
    from conjugant.diagnosis.draws import reworded

    model, rng = context.model, context.rng
    centre, widths = typical_coordinates(model, own_points(model, rng), rng)
    near = centre + widths * ~model.whole * rng.standard_normal((chains, len(centre)))
    possible = np.isfinite(locate_each(model, model.constrain_each(near)[0])[1])
    state = model.constrain_each(np.where(possible[:, None], near, centre))[0]

    def run(times: int, _: int) -> Observation:
        nonlocal state
        context.say("running the sampler" + " again, for longer" * (times > 1))
        length = RunLength(chains=chains, total=_DRAWS).draws_a_chain(len(centre), times)
        kept = {n: np.empty((chains, length, *shape)) for n, shape in model.shapes.items()}
        for k in range(-int(_WARM_UP * length), length):
            state = advance(state)
            for variable, values in kept.items():
                values[:, max(k, 0)] = state[variable]
        return observe(model, Draws(kept, "the claim"))

    judged = reworded(model, assess(run, repeatable=True, extend=True))
    (check,), findings = judged.checks, judged.findings
    free = model.unconstrain_each(judged.draws.points).reshape(*judged.draws.shape, -1)
    if fault := never_moved(model, (np.diff(free, axis=1) != 0).sum(axis=(0, 1)), []):
        check, findings = replace(check, status=Status.FAIL, summary=fault.text), [fault]
    return Outcome(
        [replace(check, name=name)],
        findings,
        statement=judged.statement,
        sensitivity=judged.sensitivity,
    )
