"""A comparison's checks that need no draws."""

from dataclasses import replace
from unittest.mock import patch

import conjugant as cj
from conjugant import engine
from conjugant.models.variant_model import GaussianProcessModel, VariantModel


def exact_checks(variant, data, seed=0):
    honest = engine.check

    class Unsampled:
        def __init__(self, claim):
            self.check = lambda context: replace(claim.check(context), observe=None)

    def check(model, claims, _, *arguments, **options):
        return honest(model, list(map(Unsampled, claims)), None, *arguments, **options)

    with (
        patch.object(engine, "check", check),
        patch.object(VariantModel, "sampler"),
        patch.object(GaussianProcessModel, "latent_sampler"),
    ):
        return cj.compare(variant, data, seed=seed)
