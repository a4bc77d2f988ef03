"""What the fluxes of a run, set against the model alone, say of its draws."""

from dataclasses import replace

import numpy as np

from conjugant.checks.draws.assessment import Assessment, ScoredRun
from conjugant.checks.draws.statistics import Tests
from conjugant.core.base import Model
from conjugant.core.records import Finding, Sensitivity, Status, number
from conjugant.densities.factors import listed

_NEARLY = 0.6
"""A plainer statistic is named first if its z is this share of the largest."""
_PLAINEST_FIRST = ("support", "mean", "sd", "conditional mean", "conditional sd", "dependence")
_MEASURED = 0.5
"""A flux is proportional to an error only while the error is smaller than this."""
_CLEAR = 5.0
"""In standard errors: other quantities that are this far off are named too."""


def with_model_alone(model: Model, judged: Assessment) -> Assessment:
    """The assessment, with the "draws" check in plain words. If it failed, that is the finding."""
    (check,) = (check for check in judged.checks if check.name == "draws")
    if check.status != Status.FAIL:
        return replace(judged, statement=_reach(model, judged.sensitivity))
    fault = _fault(judged.run)
    told = replace(check, summary=fault.text) if fault.aspect == "support" else check
    checks = [told if each is check else each for each in judged.checks]
    return replace(judged, checks=checks, findings=[fault])


def _reach(model: Model, sensitivity: Sensitivity) -> str:
    missed = f"a mean off by under {sensitivity.mean or 0:.2g} sd"
    missed += f" or an sd off by under {sensitivity.sd:.1%}" if sensitivity.sd else ""
    return (
        f"The draws of {listed(model.names)} follow the model's density. They could hide {missed}, "
        "and a far mode that they missed or gave the wrong weight cannot be seen."
    )


def _fault(run: ScoredRun) -> Finding:
    every = sorted(run.tests["draws"], key=lambda tests: _PLAINEST_FIRST.index(tests.sort))
    largest = max(np.abs(tests.z).max() for tests in every)
    tests = next(tests for tests in every if np.abs(tests.z).max() >= _NEARLY * largest)
    j = int(np.abs(tests.z).argmax())
    fault = _described(tests, j)
    others = [tests.labels[k] for k in np.argsort(-np.abs(tests.z))[1:] if abs(tests.z[k]) > _CLEAR]
    if not others:
        return fault
    named = [*others[:3], f"{len(others) - 3} more"] if len(others) > 4 else others
    return replace(fault, text=f"{fault.text} The same test fails for {listed(named)}.")


def _described(tests: Tests, j: int) -> Finding:
    label, error = tests.labels[j], float(tests.error[j])
    if tests.sort == "support":
        text = f"About {100 * error:.2g}% of the draws are impossible: {label} rules them out."
        if not label.startswith("the "):
            text = f"About {100 * error:.2g}% of the draws of {label} lie outside its support."
        return Finding("sampler", label, "support", error, text.replace("1e+02", "100"))
    if tests.sort == "dependence":
        text = f"The draws have the wrong dependence of {label}."
        return Finding("sampler", label, "correlation", None, text)
    name, _, value = label.partition(" = ")
    if value:
        text = (
            f"The draws of {name} take the value {value} too {'often' if error > 0 else 'seldom'}."
        )
        return Finding("sampler", name, "location", None, text)
    given = ", given the other variables" * tests.sort.startswith("conditional")
    measured = not given and abs(error) < _MEASURED and " to " not in label
    if tests.sort.endswith("mean"):
        size = f"about {abs(error):.2g} sd " * measured
        text = f"The draws of {label} lie {size}too {'high' if error > 0 else 'low'}{given}."
        return Finding("sampler", label, "location", number(error) if measured else None, text)
    # The error is that of the variance, as a share of the draws' own.
    stretch = (1 - error) ** -0.5 - 1 if measured else None
    size = f"about {abs(stretch):.0%} " if stretch else ""
    text = f"The draws of {label} are {size}too {'wide' if error > 0 else 'narrow'}{given}."
    return Finding("sampler", label, "scale", stretch, text)
