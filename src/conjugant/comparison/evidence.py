"""PyMC's SMC estimate of the log evidence against the exact value: an optional check."""

import numpy as np
from scipy.special import logsumexp, stdtrit

from conjugant.checks.draws.sequential import UNREPEATABLE
from conjugant.comparison.pairing import Pairing
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.records import Check, Status, number
from conjugant.models.samplers.smc import log_evidence

_COARSEST = 1.0
"""Runs that cannot see an error of this size in the log evidence support no verdict."""


def check_smc_evidence(pairing: Pairing, seed: int) -> Check:
    try:
        exact = pairing.fit.log_evidence
    except NoClosedFormError as reason:
        return Check("evidence", Status.NOT_APPLICABLE, str(reason))
    if not pairing.fit.evidence_comparable or not pairing.model.free_RVs:
        return Check("evidence", Status.NOT_APPLICABLE, "SMC needs a proper prior to start from.")
    try:
        runs = log_evidence(pairing.model, seed)
    except InputError as reason:
        return Check("evidence", Status.INCONCLUSIVE, str(reason))
    # SMC is unbiased for the evidence, not for its log.
    estimate = float(logsumexp(runs) - np.log(len(runs)))
    error = float(runs.std(ddof=1) / np.sqrt(len(runs)))
    allowed = -stdtrit(len(runs) - 1, UNREPEATABLE / 2) * error
    summary = f"SMC gives {estimate:.3f} ± {error:.2g} for the log evidence; exact {exact:.3f}."
    figures = {"exact": exact, "estimate": number(estimate), "mcse": number(error)}
    if not allowed <= _COARSEST:
        return Check("evidence", Status.INCONCLUSIVE, f"{summary} That is too rough.", figures)
    status = Status.PASS if abs(estimate - exact) <= allowed else Status.FAIL
    return Check("evidence", status, summary, figures)
