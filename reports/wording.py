"""A result in sentences, shared by the pages, the notebook and the terminal."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from conjugant.core.records import CHECKS, Finding, Sampling, Subject, Verdict
from conjugant.reports.text import counted, figure, percent, setting
from conjugant.results.result import Result, ResultSet

_BATCHES = {
    "chains": ("chain", "draw"),
    "independent": ("set", "independent draw"),
    "particles": ("run", "particle"),
}
_TITLES = {
    "flat": "Regression with a flat prior",
    "gaussian": "Regression with a Gaussian prior",
    "normal-gamma": "Regression with a Normal-Gamma prior",
    "reference": "Regression with the reference prior",
    "g-prior": "Regression with Zellner’s g-prior",
    "multi-output": "Multi-output regression",
    "gp": "Gaussian process regression",
    "empirical-bayes": "Empirical Bayes regression",
    "semi-conjugate": "Semi-conjugate regression",
    "hierarchical": "Hierarchical regression",
    "lasso": "Bayesian lasso",
    "mixed": "Mixed model",
    "autoregressive": "Regression with autoregressive errors",
    "model-average": "Bayesian model averaging",
    "ard": "Automatic relevance determination",
}
MEANINGS = {
    "identity": "PyMC’s log joint minus the exact log posterior is one constant, the log evidence.",
    "mode": "The exact mode is where PyMC’s log density peaks.",
    "posterior": "The draws have the exact means, sds, tails and joint structure.",
    "predictive": "PyMC’s predictions follow the exact predictive, inside and outside the data.",
    "leave-one-out": "ArviZ’s PSIS estimates match the exact leave-one-out densities.",
    "draws": "The draws of every variable follow the model’s own density, with no formula needed.",
    "transition": "A step of the sampler leaves the posterior as it is, and moves every variable.",
    "acceptance ratio": "The Metropolis log ratio follows from the model and the proposal.",
    "order": "A sweep updates every variable, and no step reads a value that is out of date.",
    "evidence maximum": "A separate search, in NumPy, finds no precisions with a higher evidence.",
    "evidence": "The log evidence matches a numerical integral of the model’s density.",
    "mean field": "Each factor’s log is the log joint averaged over the others, plus a constant.",
    "ELBO": "The claimed bound is the mean under q of the log joint minus log q.",
    "M step": "The new values maximise the log joint averaged over the latent variables.",
    "curvature": "The claimed precision is minus the Hessian of the log joint at the mean.",
    "Laplace evidence": "The claimed value is the log integral of the normal fitted at the mode.",
    "gradient": "The claimed gradient matches differences of the log joint.",
    "Hessian": "The claimed Hessian matches second differences of the log joint.",
    "reduced likelihood": "The likelihood that long data were sampled by is the row-by-row one.",
    # Only in results that were saved by version 0.1.
    "fast form": "The form that was sampled has the log density of the model as it is written.",
}
"""What each check asks, for a reader who has not met it."""
_SENTENCES = {
    "comparison": {
        Verdict.AGREE: "The closed form and {other} agree.",
        Verdict.DISAGREE: "The closed form and {other} disagree.",
        Verdict.INCONCLUSIVE: "Inconclusive: this run cannot tell whether the two sides agree.",
    },
    "verification": {
        Verdict.AGREE: "The claim and the model agree.",
        Verdict.DISAGREE: "The claim and the model disagree.",
        Verdict.INCONCLUSIVE: "Inconclusive: this run cannot tell whether the claim is right.",
    },
    "calibration": {
        Verdict.AGREE: "Calibrated: the posteriors agree with the simulations.",
        Verdict.DISAGREE: "Not calibrated: the posteriors disagree with the simulations.",
        Verdict.INCONCLUSIVE: "Inconclusive: this run cannot tell whether they are calibrated.",
    },
}


def title(result: Result) -> str:
    """A model of the user's own has no subject, and keeps its name."""
    return _TITLES.get(result.variant, result.variant) if result.subject else result.variant


def shared_subject(results: ResultSet) -> Subject | None:
    """The data, if all the results are on the same."""
    subjects = {result.subject for result in results}
    return subjects.pop() if len(subjects) == 1 else None


def compared_sentence(results: ResultSet) -> str:
    """What a front page sets against what."""
    samplers = list(dict.fromkeys(filter(None, map(sampler_name, results))))
    draws = f", and with draws from that model by {_listed(samplers, 'and')}" if samplers else ""
    return (
        "Each row compares a posterior worked out in closed form with the log density of the same "
        f"model written in PyMC{draws}."
    )


def sampler_name(result: Result) -> str:
    """A calibration keeps its sampler among its settings."""
    return result.sampling.sampler if result.sampling else result.settings.get("sampler", "")


def further_findings(result: Result) -> list[Finding]:
    """Those that the diagnosis does not already state."""
    return [finding for finding in result.findings if finding.text not in result.diagnosis]


def verdict_sentence(whole: Result | ResultSet) -> str:
    if isinstance(whole, Result):
        other = "the draws" if whole.sampling else "the PyMC model"
        return _SENTENCES[whole.kind][whole.verdict].format(other=other)
    total = len(whole.results) + len(whole.failures)
    if whole.verdict == Verdict.AGREE:
        return f"All {total} comparisons agree." if total > 1 else "The two sides agree."
    counts = Counter(result.verdict for result in whole)
    parts = {
        "agreed": counts[Verdict.AGREE],
        "disagreed": counts[Verdict.DISAGREE],
        "ended inconclusive": counts[Verdict.INCONCLUSIVE],
        "failed to run": len(whole.failures),
    }
    tally = _listed([f"{count} {what}" for what, count in parts.items() if count], "and")
    return f"Of {counted(total, 'comparison')}, {tally or 'none ran'}."


def expected(result: Result) -> str:
    """What the draws are held against. A claim that may be wrong is not called exact."""
    return "claimed" if result.kind == "verification" else "exact"


def sensitivity_sentence(result: Result) -> str:
    """The smallest errors that would have been caught, or nothing if none is known."""
    caught, judge = result.sensitivity, "simulations" if result.kind == "calibration" else "draws"
    sentences, by_draws = [], []
    if caught.identity is not None:
        size = figure(caught.identity, 1)
        sentences.append(
            f"The identity would have caught a relative error of {size} in a variance."
        )
    if caught.integral is not None:
        sentences.append(f"Integrals may be off by {figure(caught.integral, 1)} in the log.")
    if caught.mean is not None:
        by_draws.append(f"a mean off by {figure(caught.mean, 2)} sd")
    if caught.sd is not None:
        by_draws.append(f"an sd off by {percent(caught.sd)}")
    if by_draws:
        errors = _listed(by_draws, "or")
        sentences.append(f"The {judge} would have caught {errors}, 95 times in 100.")
    return " ".join(sentences)


def subject_sentence(subject: Subject) -> str:
    row = "weighted row" if subject.weighted else "row"
    sizes = [counted(subject.rows, row), counted(len(subject.columns), "column")]
    if len(subject.targets) > 1:
        sizes.append(counted(len(subject.targets), "target"))
    sentence = _listed(sizes, "and") + (f" from {subject.path}" if subject.path else "")
    if subject.dropped_rows:
        sentence += f"; {counted(subject.dropped_rows, 'row')} with missing values dropped"
    return f"{sentence}."


def settings_sentence(settings: Mapping[str, Any]) -> str:
    shown = (f"{name}={setting(value)}" for name, value in settings.items() if value is not None)
    return f"Settings: {', '.join(shown) or 'none'}."


def sampling_sentence(sampling: Sampling) -> str:
    batch, draw = _BATCHES.get(sampling.kind, _BATCHES["chains"])
    sentence = f"{counted(sampling.chains, batch)} of {counted(sampling.draws, draw)}"
    sentence += f" ({sampling.sampler})"
    if sampling.seconds is not None:
        sentence += f" in {figure(sampling.seconds, 2)} s"
    if sampling.kind == "chains":
        sentence += f", with {counted(sampling.divergences, 'divergence')}"
    return sentence + (f". This is the last of {sampling.runs} runs." if sampling.runs > 1 else ".")


def evidence_sentence(log_evidence: float, comparable: bool) -> str:
    caveat = "" if comparable else " (the prior is improper, so it is not comparable across priors)"
    return f"Log evidence: {log_evidence:.4f}{caveat}."


def label(result: Result, among: ResultSet) -> str:
    """The variant, and the sampler too where that is what tells results apart."""
    samplers = {other.sampling.sampler for other in among if other.sampling}
    if result.sampling and len(samplers) > 1:
        return f"{result.variant}, {result.sampling.sampler}"
    return result.variant


def _listed(items: list[str], word: str) -> str:
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def check_names(results: ResultSet) -> list[str]:
    """Every check that some result has: the five usual ones first."""
    present = dict.fromkeys(check.name for result in results for check in result.checks)
    return [name for name in dict.fromkeys((*CHECKS, *present)) if name in present]
