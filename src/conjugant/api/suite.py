"""Many comparisons at once: several variants or samplers on your data, or the whole catalogue."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from conjugant import catalogue, datasets
from conjugant.core import settings
from conjugant.core.data import Data
from conjugant.core.draws import Progress
from conjugant.core.errors import InputError
from conjugant.core.settings import Variant
from conjugant.integrations.executors import PYTENSOR, finished
from conjugant.models.samplers import check_name
from conjugant.results.provenance import call, provenance, settle_seed, spelled
from conjugant.results.result import Failure, Result, ResultSet

# A variant that is not named here runs at its default settings on the manatee data.
_EXAMPLES: dict[type[Variant], tuple[dict[str, Any], Callable[..., Data], tuple[str, ...]]] = {
    settings.Gaussian: ({"prior_precision": 2.0, "noise_precision": 25.0}, datasets.sine, ()),
    settings.MultiOutput: ({}, datasets.two_outputs, ()),
    settings.GaussianProcess: ({}, datasets.sine, ("t ~ 0 + x",)),
    settings.EmpiricalBayes: ({}, datasets.sine, ()),
    settings.ARD: ({}, datasets.sine, ()),
    settings.Hierarchical: ({}, datasets.sine, ()),
    settings.Mixed: ({"variances": "integrated", "noise_precision": 1.0}, datasets.schools, ()),
}


@dataclass(frozen=True)
class _Case:
    """`source` is the call that makes `data`, where it is known."""

    variant: Variant
    data: Data
    sampler: str | None
    source: str | None = None

    @property
    def label(self) -> str:
        return self.variant.name + (f" with {self.sampler}" if self.sampler else "")


def compare_many(
    variants: Iterable[Variant],
    data: Data,
    *,
    samplers: Iterable[str | None] = (None,),
    seed: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **compare_options: Any,
) -> ResultSet:
    """`compare` each variant with each sampler, where `None` is the default one.

    A comparison that cannot run becomes one of `failures`, and the others go on. If all of them
    have bad input, the first one's error is raised. Each uses `seed`, so it can be replayed alone.
    """
    variants = [variants] if isinstance(variants, Variant) else list(variants)
    samplers = [samplers] if isinstance(samplers, str) else list(samplers)
    if not variants or not samplers:
        raise InputError("Give at least one variant and one sampler to compare.")
    if not all(isinstance(variant, Variant) for variant in variants):
        raise InputError("Each of the variants must be settings, such as conjugant.Reference().")
    cases = [_Case(variant, data, sampler) for variant in variants for sampler in samplers]
    title = "Comparison of samplers" if len(samplers) > 1 else "Comparison of variants"
    listed = ", ".join(map(spelled, variants))
    command = partial(call, "compare_many", f"[{listed}]", "data", f"samplers={samplers!r}")
    return _run(title, command, cases, settle_seed(seed), executor, progress, compare_options)


def run_suite(
    *,
    seed: int | None = None,
    executor: Executor | None = None,
    progress: Progress | None = None,
    **compare_options: Any,
) -> ResultSet:
    """`compare` every variant in the catalogue, on data that ship with Conjugant."""
    sampler = compare_options.pop("sampler", None)
    cases = []
    for variant in catalogue.VARIANTS.values():
        chosen, load, arguments = _EXAMPLES.get(variant, ({}, datasets.manatees, ()))
        source = call(f"datasets.{load.__name__}", *map(repr, arguments))
        cases.append(_Case(variant(**chosen), load(*arguments), sampler, source))
    command = partial(call, "run_suite", sampler=sampler)
    return _run("Suite", command, cases, settle_seed(seed), executor, progress, compare_options)


def _run(
    title: str,
    command: Callable[..., str],
    cases: Sequence[_Case],
    seed: int,
    executor: Executor | None,
    progress: Progress | None,
    options: dict[str, Any],
) -> ResultSet:
    for case in cases:
        if case.sampler is not None:
            check_name(case.sampler)
    tell = progress or (lambda _: None)

    def told_by(place: int) -> Progress | None:
        """A callback cannot follow a job to a worker."""
        heading = f"{cases[place].label} ({place + 1} of {len(cases)})"
        return None if executor else lambda stage: tell(f"{heading}: {stage.partition(': ')[2]}")

    jobs = [partial(_compare, c, seed, told_by(place), options) for place, c in enumerate(cases)]
    outcomes: dict[int, Result | Exception] = {}
    with closing(finished(jobs, executor)) as ended:
        for place, outcome in ended:
            outcomes[place] = outcome
            tell(f"{cases[place].label} finished ({len(outcomes)} of {len(cases)})")

    ordered = [outcomes[place] for place in range(len(cases))]
    if isinstance(ordered[0], InputError) and all(isinstance(o, InputError) for o in ordered):
        raise ordered[0]
    return ResultSet(
        title=title,
        results=tuple(outcome for outcome in ordered if isinstance(outcome, Result)),
        failures=tuple(
            _failure(case, outcome)
            for case, outcome in zip(cases, ordered, strict=True)
            if isinstance(outcome, Exception)
        ),
        provenance=provenance(seed, command(seed=seed, **options)),
    )


def _compare(case: _Case, seed: int, progress: Progress | None, options: dict[str, Any]) -> Result:
    from conjugant.api.compare import compare

    with PYTENSOR:
        result = compare(
            case.variant, case.data, seed=seed, sampler=case.sampler, progress=progress, **options
        )
    if case.source is None:
        return result
    command = call(
        "compare", spelled(case.variant), case.source, seed=seed, sampler=case.sampler, **options
    )
    return replace(result, provenance=replace(result.provenance, command=command))


def _failure(case: _Case, error: Exception) -> Failure:
    bad_input = isinstance(error, InputError)
    message = str(error) if bad_input else f"{type(error).__name__}: {error}"
    return Failure(case.variant.name, case.sampler, message, bad_input)
