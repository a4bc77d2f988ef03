"""A small model whose posterior is known, and what else the tests of samplers share."""

import os
from importlib import import_module

import numpy as np
import pymc as pm
import pytest
from scipy import stats

ROWS = 4
SD = (1 + ROWS) ** -0.5


def extra(module):
    """A module that an extra installs. CI has every extra, so there it may not be missing."""
    return import_module(module) if os.environ.get("CI") else pytest.importorskip(module)


def normal_mean():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", initval=0.5), 1, observed=np.zeros(ROWS))
    return model


def centre(y):
    return y.sum() / (1 + ROWS)


def claim(shift=0.0, stretch=1.0):
    return lambda y: {"mu": stats.norm(centre(y) + shift * SD, stretch * SD)}


def ranks(result):
    return result.draws["prior_sbc"].to_dataset().to_dataarray().values
