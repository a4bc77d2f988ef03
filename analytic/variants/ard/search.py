"""The search for the ratios λⱼ = αⱼ / β of greatest evidence. An infinite one prunes its weight.

The evidence has many local maxima, so several starts are climbed and the highest is kept.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import linalg

from conjugant.analytic.linalg.spectrum import Spectrum
from conjugant.analytic.linalg.triangles import lengths, log_determinant, stack
from conjugant.core.arrays import EPS, Array

_LEAST_NOISE = 1e-6
"""Of the targets' variance, where the columns can interpolate them. As for a Gaussian process."""
_FLAT = 1e-9
"""A gain in the log evidence from which Newton's steps converge, though rounding may hide them."""
_TIE = 1e-6
"""Climbs that end this close have found one peak."""
_STEPS_A_COLUMN = 50
"""A climb takes a few steps for each relevant column. This only bounds one that stalls."""
_MACKAY_STEPS = 300
"""They only choose the hill, which `_climb` then ascends."""
_EXCHANGED = 40
"""Each relevant weight's exchange costs a climb, so only so many are tried.

With more columns than this, none is tried if every start has found the same peak.
"""


@dataclass(frozen=True, eq=False)
class Problem:
    """A few rows that stand in for all `rows`, with the flat weights integrated out.

    The design's rows are orthogonal, and the last is zero.
    """

    design: Array
    targets: Array
    rows: int
    least_variance: float

    @classmethod
    def of(cls, design: Array, targets: Array, spectrum: Spectrum) -> Problem:
        least = 0.0 if spectrum.rss else _LEAST_NOISE * float(targets @ targets) / spectrum.rows
        design = np.vstack([design, np.zeros(design.shape[1])])
        return cls(design, np.append(targets, np.sqrt(spectrum.rss)), spectrum.rows, least)

    @cached_property
    def joined(self) -> Array:
        return np.asfortranarray(np.column_stack([self.design, self.targets]))

    def noise_precision(self, squares: float) -> float:
        """β = N / Q, or the largest that is allowed."""
        return 1 / max(squares / self.rows, self.least_variance)


class State:
    """The ridge fit of the relevant columns at some `ratios`, and the best noise for it."""

    def __init__(self, problem: Problem, ratios: Array) -> None:
        self.problem, self.ratios = problem, ratios
        self.kept = np.flatnonzero(ratios < np.inf)
        self._roots = np.sqrt(ratios[self.kept])
        self._columns = problem.joined[:, np.append(self.kept, -1)]
        self._triangle = stack(np.diag(np.append(self._roots, 0)), self._columns)
        squares = float(self._triangle[-1, -1] ** 2)
        beta = self.noise_precision = problem.noise_precision(squares)
        # On the floor, N / Q is within about `_LEAST_NOISE` of it, on either side.
        self.noise_share = problem.least_variance * problem.rows / squares
        self.at_least_noise = self.noise_share > 0.9999
        occam = np.log(self._roots).sum() - log_determinant(self._triangle[:-1, :-1])
        self.log_evidence = float(occam + (problem.rows * np.log(beta) - beta * squares) / 2)

    @cached_property
    def _posterior(self) -> tuple[Array, Array]:
        """The relevant weights' mean, and a root of their covariance times β."""
        inverse = np.linalg.inv(self._triangle[:-1, :-1])
        return inverse @ self._triangle[:-1, -1], inverse

    @cached_property
    def coordinatewise(self) -> tuple[Array, Array]:
        """Each ratio's best value if the others stay, and the log evidence that it would gain."""
        design, (mean, root) = self.problem.design, self._posterior
        # s and q are φᵀC⁻¹φ and φᵀC⁻¹t over β, for the C that leaves φ itself out.
        pruned = np.flatnonzero(self.ratios == np.inf)
        basis = np.vstack([self._columns[:, :-1] @ root, self._roots[:, None] * root])
        left = -basis @ (basis[: len(design)].T @ design[:, pruned])
        left[: len(design)] += design[:, pruned]
        s, q = np.empty((2, len(self.ratios)))
        s[pruned] = np.square(left).sum(axis=0)
        q[pruned] = np.append(self._columns @ np.append(-mean, 1), -self._roots * mean) @ left
        variances = np.square(root).sum(axis=1)
        s[self.kept], q[self.kept] = 1 / variances - self.ratios[self.kept], mean / variances
        # A column that the others give to rounding has nothing to add.
        signal = np.divide(self.noise_precision * q**2, s, out=np.zeros_like(s), where=s > EPS**1.5)
        now, best = 1 + np.maximum(s, 0) / self.ratios, np.maximum(signal, 1)
        ratios = np.divide(s, best - 1, out=np.full_like(s, np.inf), where=best > 1)
        return ratios, (np.log(now / best) + signal * (1 / now - 1 / best)) / 2

    @cached_property
    def newton_step(self) -> Array:
        """A step in the relevant weights' log ratios, uphill even where the evidence is convex."""
        mean, root = self._posterior
        scaled = self._roots[:, None] * root
        P, a = scaled @ scaled.T, self._roots * mean * np.sqrt(self.noise_precision)
        pull = P.diagonal() + a**2
        curvature = np.diag(pull) - P * (P + 2 * np.outer(a, a))
        if not self.at_least_noise:
            curvature -= np.outer(a**2, a**2) / self.problem.rows
        values, axes = np.linalg.eigh(curvature)
        step = (1 - pull) @ axes / np.maximum(np.abs(values), _FLAT)
        # Beyond a factor of e², the quadratic is no guide.
        return np.asarray(axes @ np.clip(step, -2, 2))

    def newton(self, length: float = 1.0) -> State:
        ratios = self.ratios.copy()
        ratios[self.kept] *= np.exp(length * self.newton_step)
        return State(self.problem, ratios)


def maximise_evidence(problem: Problem) -> State:
    """The highest of the peaks reached from no weights and from all of them."""
    columns = problem.design.shape[1]
    best = _climb(State(problem, np.full(columns, np.inf)))
    values = lengths(problem.design[:-1].T)
    # With nearly orthogonal columns, no weight's relevance hangs on another's.
    if len(values) < columns or (columns and values.max() > 2 * values.min()):
        peaks = [best, *(_climb(_mackay(problem, ratio)) for ratio in (1e-4, 1.0))]
        best = reduce(_higher, peaks)
        rugged = np.ptp([peak.log_evidence for peak in peaks]) > _TIE
        for column in best.kept[: _EXCHANGED * (rugged or columns <= _EXCHANGED)]:
            without = np.where(np.arange(columns) == column, np.inf, best.ratios)
            best = _higher(best, _climb(_climb(State(problem, without), barred=column)))
    for _ in range(3):
        if not (polished := best.newton()).log_evidence > best.log_evidence - _TIE:
            break
        best, step = polished, best.newton_step
        if np.abs(step).max(initial=0) < np.sqrt(EPS):  # The next would be its square.
            break
    return best


def _higher(first: State, second: State) -> State:
    return second if second.log_evidence > first.log_evidence + _TIE else first


def _climb(state: State, barred: int | None = None) -> State:
    """Take the best of three steps until none gains: one ratio, all at once, or Newton's."""
    problem = state.problem
    for _ in range(_STEPS_A_COLUMN * len(state.ratios)):
        best, gains = (part.copy() for part in state.coordinatewise)
        if barred is not None:
            best[barred], gains[barred] = np.inf, 0
        one = np.where(np.arange(len(best)) == gains.argmax(), best, state.ratios)
        steps = [State(problem, one)]
        if np.isfinite(best).sum() <= min(len(problem.targets), 2 * len(state.kept) + 100):
            steps.append(State(problem, best))
        if gains.max() < 1:  # Further from the peak, Newton's step is not worth its cost.
            steps.append(state.newton())
            for length in (1 / 4, 1 / 32):
                if steps[-1].log_evidence < state.log_evidence:
                    steps.append(state.newton(length))
            if 0.01 < state.noise_share < 1:  # Newton's step would overshoot the noise's floor.
                steps.append(State(problem, state.ratios * state.noise_share))
        higher = max(steps, key=lambda step: step.log_evidence)
        if not higher.log_evidence > state.log_evidence + _FLAT:
            # Rounding may hide the last gains, of a weight that is only just in or out.
            same = np.array_equal(np.isfinite(best), np.isfinite(state.ratios))
            return state if same or gains.max() > _TIE else State(problem, best)
        state = higher
    return state


def _mackay(problem: Problem, ratio: float) -> State:
    """MacKay's updates 1 / λ ← βm² / (the weight's share of the fit), from equal ratios."""
    design, rows = problem.design, len(problem.targets)
    variances = np.full(design.shape[1], 1 / ratio)
    for _ in range(_MACKAY_STEPS):
        kept = np.flatnonzero(variances)
        old, columns = variances[kept], design[:, kept]
        root = np.linalg.qr(np.vstack([(columns * np.sqrt(old)).T, np.eye(rows)]), mode="r")
        white = linalg.solve_triangular(root, np.c_[columns, problem.targets], trans="T")
        beta = problem.noise_precision(float(white[:, -1] @ white[:, -1]))
        sizes = np.maximum(lengths(white[:, :-1]) ** 2, EPS**3)
        new = old * beta * (white[:, -1] @ white[:, :-1]) ** 2 / sizes
        # A weight whose share is under a thousandth is pruned. `_climb` can bring it back.
        variances[kept] = np.where((new * sizes > 1e-3) | (new > old), new, 0)
        if (np.abs(new - old) <= 0.01 * old).all():
            break
    with np.errstate(divide="ignore"):
        return State(problem, 1 / variances)
