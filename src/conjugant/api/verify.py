"""`verify`: anyone's derivation against their own PyMC model."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from conjugant import engine
from conjugant.api.sampling import Sampling
from conjugant.checks.exact.points import claimed_points
from conjugant.checks.exact.typical_set import own_points, typical_coordinates
from conjugant.claims.base import Claim
from conjugant.claims.draws import PosteriorDraws
from conjugant.claims.evidence import Evidence
from conjugant.claims.marginal import Marginal
from conjugant.claims.mode import Mode
from conjugant.claims.posterior import Posterior
from conjugant.claims.predictive import Predictive
from conjugant.claims.reading import Reading
from conjugant.core.arrays import one_number
from conjugant.core.base import Model, Sampler
from conjugant.core.draws import Draws, Kind, Progress, Request, RunLength
from conjugant.core.errors import InputError, NoDrawsError
from conjugant.densities.factors import Density, listed
from conjugant.io.scripts import definitions
from conjugant.models import samplers
from conjugant.models.pymc.adapter import PyMCModel
from conjugant.results.provenance import call, settle_seed
from conjugant.results.result import Result

_CLAIMS = ("claim", "log_evidence", "predictive", "mode")
_SLOW_DRAWS = 8000
"""The first run of a sampler that steps in Python. It is lengthened if it proves too short."""


def verify(
    model: Any,
    claim: Any = None,
    log_evidence: float | None = None,
    mcmc: bool = True,
    seed: int | None = None,
    *,
    predictive: Mapping[str, Any] | None = None,
    mode: Mapping[str, Any] | None = None,
    draws: int | None = None,
    chains: int = 4,
    tune: int | None = None,
    sampler: str | None = None,
    against: Any = None,
    names: Any = None,
    kind: Kind | None = None,
    progress: Progress | None = None,
) -> Result:
    """Check a derivation against a PyMC model, and say what is wrong with it.

    Args:
        model: a PyMC model, or a Bambi one.
        claim: a dict from variable names to distributions, or to functions of other variables that
            return one; a function of the variables that returns a log density; or a fit's
            `posterior`. A claim that leaves variables out is their full conditional.
        log_evidence: the claimed log marginal likelihood.
        mcmc: whether to sample the model too. The identity needs no draws.
        seed: reproduces the result. Without one, a seed is drawn and recorded.
        predictive: distributions, given the data, of any of the model's named variables.
        mode: the claimed joint mode, a value for each variable.
        draws, chains, tune: as in PyMC.
        sampler: by default preconditioned NUTS, or PyMC's own if a variable is discrete, or slice
            if the model forbids its own initial point.
        against: anyone's draws, to be judged in place of sampling. Unless the claim is a joint
            distribution, they are judged against the model alone too, and so need no claim.
        names: maps the model's names to the ones in `against`.
        kind: what `against` holds, if not Markov chains.
    """
    if all(x is None for x in (claim, log_evidence, mode, against, sampler)) and not predictive:
        raise InputError(
            "There is nothing to verify: give a claim, a mode, a predictive or draws in against."
        )
    if not isinstance(predictive, Mapping | None):
        raise InputError("predictive must be a dict from variable names to distributions.")
    if sampler is not None and not mcmc:
        raise InputError("A sampler is named, but mcmc=False says not to sample.")
    seed, sampling = settle_seed(seed), Sampling(draws, chains, tune, sampler, against, names, kind)
    evidence = None if log_evidence is None else one_number(log_evidence, "log_evidence")
    others = {"log_evidence": evidence, "predictive": predictive, "mode": mode, "mcmc": mcmc}
    arguments = ["model", "claim"][: 1 + (claim is not None)]
    command = call("verify", *arguments, **others, seed=seed, **sampling.keywords)
    return check_pymc(model, claim, sampling, seed, command, progress or (lambda _: None), **others)


def verify_file(path: str | PathLike[str], **options: Any) -> Result:
    """Run the file, as Python would, and verify what it defines. `options` are those of `verify`.

    The file defines `model` and any of `claim`, `log_evidence`, `predictive` and `mode`, or none of
    them if there are draws to judge. What it prints goes to standard error.
    """
    with definitions(path, "model") as defined:
        claims = {name: defined[name] for name in _CLAIMS if name in defined}
        if not claims and all(options.get(name) is None for name in ("against", "sampler")):
            raise InputError(f"{Path(path).name} does not define `claim`.")
        result = verify(defined["model"], **claims, **options)
    return replace(result, variant=Path(path).stem) if result.variant == Model.name else result


def check_pymc(
    given: Any,
    claim: Any,
    sampling: Sampling,
    seed: int,
    command: str,
    say: Progress,
    *,
    log_evidence: Any = None,
    predictive: Any = None,
    mode: Any = None,
    mcmc: Any = True,
) -> Result:
    """Turn a user's model and claims into the engine's, and choose where draws come from."""
    model = given if isinstance(given, Model) else PyMCModel(given, predictive or ())
    claims: list[Claim] = [claim] if isinstance(claim, Claim) else []
    reading = None if claim is None or claims else Reading.of(claim, model)
    # Draws are of the declared variables, and not of a Deterministic.
    density = reading.density if reading and reading.model is model else None
    if reading:
        claims.append(Posterior(claim, log_evidence))
    elif log_evidence is not None:
        claims.append(Evidence(log_evidence))
    claims += [Mode(mode)] if mode is not None else []
    joint = bool(density and density.drawable and not density.given)
    source: Sampler | Draws | None = sampling.given(model)
    if predictive:
        missing = listed(density.given) if density and density.given else "every variable"
        refusal = (
            f"A predictive needs draws: pass mcmc=True, or claim a distribution for {missing}."
        ) * (source is None and not mcmc and not joint)
        always = joint or not sampling.by_default
        claims.append(Predictive(predictive, integrate=True, always_draw=always, no_draws=refusal))
    if not (sampling.by_default or joint):
        claims.append(PosteriorDraws())
    total = RunLength.total
    # The identity settles a conditional or a marginal, and draws of the model may be hard to get.
    partial = isinstance(claim, Marginal) or (density and density.given)
    if source is None and mcmc and not (partial and sampling.by_default and not predictive):
        name, source = _sampler(model, density, sampling.sampler, seed)
        total = total if name in (samplers.DEFAULT, "nutpie") else _SLOW_DRAWS
    length = sampling.length(model, adaptive=True, total=total)
    return engine.check(model, claims, source, seed, length=length, command=command, say=say)


def _sampler(
    model: Model, density: Density | None, named: str | None, seed: int
) -> tuple[str, Sampler]:
    """The sampler's name, and the sampler, which is compiled only if it is run."""
    if not isinstance(model, PyMCModel):
        raise InputError("Only a PyMC model can be sampled: pass mcmc=False, or draws in against.")
    # Where the data cut the support short, NUTS diverges at the wall.
    walled = not np.isfinite(model.logp(model.start))
    name = named or ("pymc" if model.discrete else "slice" if walled else samplers.DEFAULT)

    @cache
    def prepared() -> Sampler:
        start = None
        if walled:
            rng = np.random.default_rng(seed)
            own = own_points(model, rng)
            claimed = claimed_points(density, own, rng) if density else ()
            start = model.constrain(typical_coordinates(model, chain(own, claimed), rng)[0])[0]
        return samplers.prepare(name, model.to_sample(start))

    def draw(request: Request) -> Draws:
        try:
            return prepared()(request)
        except InputError as error:
            if named:
                raise
            remedy = "With mcmc=False the verdict rests on the exact checks alone."
            raise NoDrawsError(f"{error} {remedy}") from error

    return name, draw
