"""Measure a funnel from a model's gradient: how its scale variables narrow and move the others."""

import numpy as np
from numpy.typing import NDArray

from conjugant.core.arrays import Array
from conjugant.core.base import Gradient
from conjugant.core.newton import Peak, along, whiten
from conjugant.models.samplers.preconditioner import Preconditioner

type Indices = NDArray[np.intp]

ROUGH = 0.3
"""NUTS hardly notices a variance that is off by this share."""
_MOST_AXES = 64
"""A funnel's strength is a sum over the axes, which this many estimate well enough."""
_LEAST_EXPONENT = 1e-3
"""Over one sd. A scale that changes no precision gets this, which moves the mean in a line."""


def rough_peak(density: Gradient, start: Array, axes: Array | None = None) -> Peak:
    """A peak that is good enough to sample with."""
    return whiten(density, start, axes, step=1.0, tolerance=ROUGH)


def strength(density: Gradient, peak: Peak, scales: Indices) -> float:
    """The sum over the axes of the squared change in log sd, as the scales move by one sd."""
    size = len(peak.centre)
    picks = np.arange(0, size, -(-size // _MOST_AXES))
    moves = along(peak.axes.T, (picks[:, None] == np.arange(size)).astype(np.float64))
    sds = np.linalg.norm(peak.axes.reshape(size, -1)[scales], axis=1)
    slopes = density(peak.centre + np.vstack([np.zeros(size), moves, -moves]))[1][:, scales]
    ahead, behind = np.split(slopes[1:] - slopes[0], 2)
    return float(np.square(sds * (ahead + behind) / 2).sum() * size / len(picks))


class Marginal:
    """The scales' log density, with the rest integrated out by Laplace's method: a `Gradient`.

    Its peak lies where the mass is, whereas the joint density's lies in the funnel's neck.
    """

    def __init__(self, density: Gradient, start: Array, scales: Indices) -> None:
        self._density, self._scales = density, scales
        self._rest = np.delete(np.arange(len(start)), scales)
        self._last = rough_peak(self._given(start[scales]), start[self._rest])

    def __call__(self, points: Array) -> tuple[Array, Array]:
        heights, slopes = np.full(len(points), -np.inf), np.zeros(points.shape)
        for index, at in enumerate(points):
            if (rest := self._conditional(at)).converged:
                # The marginal's slope is the joint's mean slope, which is exact for a quadratic.
                moves = _moves(rest.axes)
                around = rest.centre + np.vstack([0 * moves[0], moves, -moves])
                joint = self._density(self._joined(at, around))[1][:, self._scales]
                heights[index] = rest.log_mass
                slopes[index] = joint[0] + (joint[1:] - joint[0]).sum(axis=0) / 2
        return heights, slopes

    def preconditioner(self, peak: Peak) -> Preconditioner:
        """Around a peak of this density."""
        rest, scales = self._conditional(peak.centre), peak.matrix
        sds, dense = np.linalg.norm(scales, axis=1), rest.axes.ndim == 2
        scales = scales if dense else np.diag(sds)
        measured = [self._dependence(rest, peak.centre, move) for move in np.diag(sds)]
        exponents, shares, pulls = (np.array(each) for each in zip(*measured, strict=True))
        size = len(self._rest) + len(sds)
        axes = np.zeros((size, size) if dense else size)
        if dense:
            # Turn the axes so that each has shares of its own; unlike weights keep scales apart.
            turn = np.linalg.eigh(np.tensordot(np.exp(-np.arange(len(sds))), shares, 1))[1]
            shares, pulls = (shares @ turn * turn).sum(axis=1), pulls @ turn
            axes[np.ix_(self._rest, self._rest)] = rest.axes @ turn
            axes[np.ix_(self._scales, self._scales)] = scales
        else:
            axes[self._rest], axes[self._scales] = rest.axes, sds
        shares = shares.clip(0, 1)
        funnel = np.zeros((3, len(sds), size))
        funnel[0][:, self._scales] = (exponents / sds)[:, None] * scales
        funnel[1:, :, self._rest] = shares / np.maximum(shares.sum(axis=0), 1), pulls
        return Preconditioner(self._joined(peak.centre, rest.centre[None])[0], axes, funnel)

    def _dependence(self, rest: Peak, at: Array, move: Array) -> tuple[float, Array, Array]:
        """One scale's exponent over `move`, its share of the rest's precision, and its pull."""
        moves = _moves(rest.axes)
        around = rest.centre + np.vstack([-moves, moves])
        slopes = np.array([self._given(at + side * move)(around)[1] for side in (-1, 0, 1)])
        behind, ahead = np.split(np.diff(along(rest.axes, slopes), axis=0), 2, axis=1)
        changes, pull = (behind - ahead) / 2, (behind + ahead)[1].mean(axis=0) / 2
        dense = rest.axes.ndim == 2
        below, above = changes.trace(axis1=1, axis2=2) if dense else changes.sum(axis=(1, 2))
        change = (changes[1] + changes[1].T) / 2 if dense else changes[1, 0]
        exponent = np.log(above / below)
        if not _LEAST_EXPONENT < abs(exponent) < np.inf:
            exponent, change = _LEAST_EXPONENT, 0 * change
        return exponent, change / np.expm1(exponent), pull / np.expm1(exponent)

    def _conditional(self, at: Array) -> Peak:
        peak = rough_peak(self._given(at), self._last.centre, self._last.axes)
        self._last = peak if peak.converged else self._last
        return peak

    def _given(self, at: Array) -> Gradient:
        def conditional(points: Array) -> tuple[Array, Array]:
            heights, slopes = self._density(self._joined(at, points))
            return heights, slopes[:, self._rest]

        return conditional

    def _joined(self, at: Array, rest: Array) -> Array:
        points = np.empty((len(rest), len(at) + len(self._rest)))
        points[:, self._scales], points[:, self._rest] = at, rest
        return points


def _moves(axes: Array) -> Array:
    """Steps of one sd along each axis. Independent axes can all be stepped along at once."""
    return axes.T if axes.ndim == 2 else axes[None]
