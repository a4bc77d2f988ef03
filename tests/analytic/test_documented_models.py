"""Each PyMC snippet in docs/variants.md is the model that `cj.pymc_model` builds."""

import re
from importlib.resources import files
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import conjugant as cj
from conjugant.catalogue import VARIANTS

PAGE = Path(__file__).parents[2] / "docs" / "variants.md"


@pytest.mark.slow
def test_the_snippets_have_the_literal_models_density(monkeypatch):
    monkeypatch.chdir(files("conjugant.datasets"))
    scope, shown, rng = {}, set(), np.random.default_rng(0)
    for block in re.findall(r"```python\n(.*?)```", PAGE.read_text(), flags=re.DOTALL):
        exec(block, scope)
        if "pm.Model" not in block:
            continue
        variant, model = scope["variant"], scope["model"]
        rows = next((name for name in ("pair", "schools") if name in block), "data")
        literal = cj.pymc_model(variant, scope[rows])
        point = {name: rng.normal(size=at.shape) for name, at in model.initial_point().items()}
        point |= {name: np.ones(1, int) for name in point if name == "included"}
        ours, theirs = (m.compile_logp(mode="FAST_COMPILE")(point) for m in (model, literal))
        assert_allclose(ours, theirs, rtol=1e-10, err_msg=variant.name)
        shown.add(variant.name)
    assert shown == set(VARIANTS)
