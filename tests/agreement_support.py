"""The variants as test cases, and a comparison's checks that need no draws."""

from dataclasses import replace
from unittest.mock import patch

import pytest

import conjugant as cj
from conjugant import engine
from conjugant.catalogue import VARIANTS
from conjugant.models.variant_model import GaussianProcessModel, VariantModel


def variants(*quick):
    """Every variant's name. All but these are slow, since each model is compiled for seconds."""
    return [
        pytest.param(name, marks=[] if name in quick else pytest.mark.slow) for name in VARIANTS
    ]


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
