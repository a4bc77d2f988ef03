"""One step of EM: the new values against the peak of the expected log joint."""

from dataclasses import dataclass, replace
from typing import Any

from conjugant.claims.base import Claim, Context, Outcome
from conjugant.claims.e_step import EStep
from conjugant.claims.m_step import check_by_draws
from conjugant.claims.mode import check_peak, read_values
from conjugant.core.errors import InputError, NoDrawsError
from conjugant.core.records import Check, Status
from conjugant.densities.factors import listed
from conjugant.diagnosis.wording import noted


@dataclass(frozen=True)
class EM(Claim):
    """`new` maximises the log joint, averaged over the posterior of the other variables at `old`.

    Both are values by name. Their priors count, so flat ones give maximum likelihood.
    """

    old: Any
    new: Any

    def check(self, context: Context) -> Outcome:
        model = context.model
        old = read_values(self.old, model, "old value")
        new = read_values(self.new, model, "new value")
        if not (old and new):
            raise InputError("EM needs an old and a new value of at least one variable.")
        if old.keys() != new.keys():
            raise InputError(
                f"old has {listed(old)} but new has {listed(new)}: give both the same."
            )
        if not (latent := [name for name in model.names if name not in old]):
            raise InputError("EM needs a latent variable: leave it out of old and new.")
        context.say("checking the M step")
        step = EStep(model, old, latent, context.rng)
        if surrogate := step.exact():
            outcome = check_peak(replace(context, model=surrogate), new)
        else:
            try:
                surrogate, outcome = check_by_draws(context, step, new)
            except NoDrawsError as error:
                summary = f"The E step has no exact rule, and sampling it failed. {error}"
                return Outcome([Check("M step", Status.INCONCLUSIVE, summary)])
        (check,), findings = outcome.checks, list(outcome.findings)
        about = f"the log joint averaged over {listed(latent)} at the old values"
        if check.status == Status.PASS:
            summary = f"The new {listed(new)} maximise{'s' * (len(new) == 1)} {about}."
            check = replace(check, summary=f"{summary} {outcome.statement}".rstrip())
        if findings:
            text = f"That is the mode of {about}, which the M step must find."
            if surrogate.logp(new) > surrogate.logp(old):
                text += " The step does raise it, as generalised EM asks."
            findings[-1] = noted(findings[-1], text)
        return Outcome([replace(check, name="M step")], findings, statement=check.summary)
