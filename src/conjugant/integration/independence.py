"""Whether two sets of variables are independent given the rest, with others integrated out.

They are just if the log density is a function of one set plus a function of the other. Then two
points that swap their values of one set have the same total log density as before.
"""

from functools import cached_property

import numpy as np

from conjugant.core.arrays import Points, as_columns
from conjugant.core.base import Model
from conjugant.integration.integrated import Integrated
from conjugant.integration.plan import NoIntegralError, Region
from conjugant.integration.view import estimate

type Names = frozenset[str]

_PAIRS = 24
"""Two binary variables both differ within one pair in four, so within none once in a thousand."""
_ROUNDING = 1e-9
"""As a share of the log densities: far above their rounding, and below any real dependence."""
_COARSEST = 1e-3
"""An integral that may be off by more than this cannot show that a dependence is absent."""


class Independence:
    """Answers True, False, or None if it cannot tell. `known` holds the answers so far."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self.model, self.rng = model, rng
        self.known: dict[tuple[Names, ...], bool | None] = {}

    def __call__(self, first: Names, second: Names, over: Names) -> bool | None:
        """If both sets are the same variable, whether its own entries are independent."""
        if (key := (first, second, over)) not in self.known:
            try:
                self.known[key] = self._separable(first, second, over)
            except NoIntegralError:
                self.known[key] = None
        return self.known[key]

    @cached_property
    def _region(self) -> Region:
        return Region.of(self.model, self.rng)

    def _near(self) -> Points:
        """Points around the posterior. Half of them take each label at random."""
        model, rng, region = self.model, self.rng, self._region
        typical = model.unconstrain_each(model.stack(region.trials))
        free = typical[rng.integers(len(typical), size=_PAIRS)]
        free += ~model.whole * region.widths * rng.standard_normal(free.shape) / 2
        for name, count in model.label_counts.items():
            own = model.owners == name
            free[::2, own] = rng.integers(count, size=free[::2, own].shape)
        return model.constrain_each(free)[0]

    def _separable(self, first: Names, second: Names, over: Names) -> bool | None:
        model, here, there = self.model, self._near(), self._near()
        gone = [name for name in model.names if name in over]
        view = Integrated(model, gone, self._region, self.rng) if gone else model
        masks = [{n: np.array(n in names) for n in view.names} for names in (first, second)]
        for name in first & second:
            if here[name].ndim < 2 + (name in model.constrained):
                return True
            rows = self.rng.random(here[name].shape[:2]) < 0.5
            masks[0][name] = rows.reshape(*rows.shape, *(1,) * (here[name].ndim - 2))
            masks[1][name] = ~masks[0][name]
        corners = [
            {n: np.where(a & masks[0][n] | b & masks[1][n], there[n], here[n]) for n in view.names}
            for a, b in ((False, False), (True, True), (True, False), (False, True))
        ]
        values, errors = np.array([estimate(view, corner) for corner in corners]).swapaxes(0, 1)
        straight, swapped = values[:2].sum(axis=0), values[2:].sum(axis=0)
        if (
            np.isfinite(straight) & (swapped == -np.inf)
            | np.isfinite(swapped) & (straight == -np.inf)
        ).any():
            return False
        error, usable = errors.sum(axis=0), np.isfinite(straight + swapped)
        if (np.abs(straight - swapped) > error + _ROUNDING * (1 + np.abs(values).sum(0)))[
            usable
        ].any():
            return False
        # A pair shows something only if its points differ in both sets.
        telling = usable & (error < _COARSEST)
        for corner in corners[2:]:
            telling &= as_columns(corner[n] != here[n] for n in view.names).any(axis=1)
        return True if telling.any() else None
