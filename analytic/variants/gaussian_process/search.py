"""The global maximum of a Gaussian process's evidence, over whatever settings were left out.

Nothing here knows a kernel: `covariance` says what each left-out setting's range is, fills values
in, and evaluates the result. A scan of the ranges finds the evidence's peaks, and the best few are
then climbed on all the rows.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, optimize
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from conjugant.analytic.linalg.triangles import blocks, log_determinant
from conjugant.analytic.variants.gaussian_process import covariance
from conjugant.analytic.variants.gaussian_process.covariance import Range
from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.core.threads import serial_numpy

_NOISES = 1e-6, 4.0
"""The noise variance's range, over the targets'. With less, the evidence keeps few digits."""
_SCAN_ROWS = 600
"""Each point of the scan costs an eigendecomposition, so more rows are scanned in groups."""
_SCAN_POINTS = 32
"""For one setting: under an octave apart, even for 10,000 rows. A third adds as many."""
_GROUP_ROWS = 50
"""In a scan of several settings. A group this small costs under a millisecond."""
_MOST_POINTS, _MOST_CLIMBS = 128, 3
_RESOLUTION = 2.0**-10
"""Log settings are rounded to this, so that the data's own rounding does not show in them."""


@serial_numpy
def maximise_evidence(
    kernel: Any, noise_precision: float | None, design: Array, deviations: Array, row_weights: Array
) -> tuple[Any, float, tuple[str, ...]]:
    """The kernel and the noise precision in full, and the settings that ended at a limit."""
    if covariance.is_complete(kernel) and noise_precision:
        return kernel, noise_precision, ()
    power = float(np.mean(deviations**2)) if len(deviations) else 0.0
    if not power:
        raise InputError(
            "The targets do not vary, so they set no scale: give the kernel's lengthscale and "
            "variance, and noise_precision."
        )
    # The noise's range is that of a typical row, whatever the weights' units.
    typical = float(np.exp(np.log(row_weights).mean()))
    every = np.column_stack([design, deviations, row_weights / typical])
    rows = np.unique(every, axis=0)
    # If inputs repeat only in exact copies of a row, the evidence grows without end as the noise
    # vanishes, so each copy counts once.
    if len(np.unique(design, axis=0)) < len(rows):
        rows = every[np.lexsort(every.T[::-1])]
    design, deviations, row_weights = rows[:, :-2], rows[:, -2], rows[:, -1]
    noise = Range("noise_precision", power, *np.log(_NOISES))
    if noise_precision:
        noise = Range("noise_precision", 1 / noise_precision / typical, 0.0, 0.0)
    ranges = (*covariance.ranges(kernel, design, deviations, power), noise)
    evidence = _Evidence(kernel, ranges, design, deviations, power, row_weights)
    best = evidence.maximum()
    limits = [
        span.name
        for span, value in zip(ranges, best, strict=True)
        if span.low < span.high and not span.low + _RESOLUTION < value < span.high - _RESOLUTION
    ]
    kernel, variance = evidence.settings(best)
    return kernel, noise_precision or 1 / variance / typical, tuple(limits)


@dataclass(frozen=True, eq=False)
class _Evidence:
    """The evidence at a point: the log of each setting over its unit, with the noise's last."""

    kernel: Any
    ranges: tuple[Range, ...]
    design: Array
    deviations: Array
    power: float
    row_weights: Array

    @property
    def bounds(self) -> Array:
        return np.array([(span.low, span.high) for span in self.ranges])

    @property
    def _scanned(self) -> list[int]:
        """The noise and one amplitude need no scan of their own: see `_profile`."""
        first = next((k for k, span in enumerate(self.ranges) if span.amplitude), None)
        return [k for k, span in enumerate(self.ranges[:-1]) if k != first and span.low < span.high]

    def settings(self, point: Array) -> tuple[Any, float]:
        """The kernel, and the noise variance."""
        *values, noise = (
            span.unit * np.exp(span.step * u) for span, u in zip(self.ranges, point, strict=True)
        )
        return covariance.filled(self.kernel, iter(values)), float(noise)

    def maximum(self) -> Array:
        rows = len(self.design)
        if len(self._scanned) > 1:
            # Many points need small groups. What those miss, several climbs make up for.
            even = np.linspace(0, rows - 1, min(rows, 2 * _GROUP_ROWS)).astype(int)
            starts = self._peaks([even])
            if rows > len(even):
                starts += self._peaks(self._neighbours(np.arange(rows), _GROUP_ROWS))
            starts.sort(key=lambda start: round(self._cost(start, slopes=False)[0], 6))
            starts = starts[: _MOST_CLIMBS if rows <= _SCAN_ROWS else 1]
        elif rows <= _SCAN_ROWS:
            starts = self._peaks([np.arange(rows)])
        else:
            # Groups of neighbours show the short scales, and an even sample the long ones.
            even = np.linspace(0, rows - 1, _SCAN_ROWS).astype(int)
            sample = replace(
                self,
                design=self.design[even],
                deviations=self.deviations[even],
                row_weights=self.row_weights[even],
            )
            starts = [sample.maximum(), *self._peaks(self._neighbours(np.arange(rows)))]
            starts = [min(starts, key=lambda start: self._cost(start, slopes=False)[0])]
        options = {"ftol": 1e-11, "gtol": 1e-6, "maxfun": 100}
        climbs = [
            optimize.minimize(self._cost, start, jac=True, bounds=self.bounds, options=options)
            for start in starts
        ]
        # Ties go to the earlier start, not to rounding.
        least = min(climb.fun for climb in climbs)
        best = next(climb.x for climb in climbs if climb.fun <= least + 1e-7)
        return np.asarray(np.round(best / _RESOLUTION) * _RESOLUTION)

    def _neighbours(self, rows: np.ndarray, most: int = _SCAN_ROWS // 2) -> list[np.ndarray]:
        """Groups small enough to scan, by halving along the column that is most spread out."""
        if len(rows) <= most:
            return [rows]
        whole = np.ptp(self.design, axis=0)
        shares = np.ptp(self.design[rows], axis=0) / np.where(whole > 0, whole, 1)
        ranked = rows[np.argsort(self.design[rows, shares.round(6).argmax()], kind="stable")]
        return [
            group for half in np.array_split(ranked, 2) for group in self._neighbours(half, most)
        ]

    def _peaks(self, groups: list[np.ndarray]) -> list[Array]:
        """The best points of a scan that beat their neighbours, with the groups independent."""
        amplitudes = [k for k, span in enumerate(self.ranges) if span.amplitude]
        scanned = self._scanned
        lattice = _lattice(len(scanned))
        low, high = self.bounds[scanned].T
        points = np.zeros((len(lattice), len(self.ranges)))
        points[:, scanned] = high - lattice * (high - low)
        for axis, k in enumerate(scanned):
            if starts := self.ranges[k].starts:
                points[:, k] = np.take(
                    starts, (lattice[:, axis] * len(starts)).astype(int), mode="clip"
                )
        costs = np.array([self._profile(point, amplitudes, groups) for point in points]).round(6)
        near = np.argsort(cdist(lattice, lattice), axis=1)[:, : 2 * len(scanned) + 1]
        peaks = np.flatnonzero(costs <= costs[near].min(axis=1))
        best = peaks[np.argsort(costs[peaks], kind="stable")[:_MOST_CLIMBS]]
        return list(np.clip(points[best], *self.bounds.T))

    def _profile(self, point: Array, amplitudes: list[int], groups: list[np.ndarray]) -> float:
        """Move `point` to the best noise and overall amplitude on a grid, and give its cost.

        Neither changes the kernel matrix's eigenvectors.
        """
        kernel, parts = self.settings(point)[0], []
        for rows in groups:
            matrix = covariance.covariances(kernel, self.design[rows], self.design[rows])
            roots = np.sqrt(self.row_weights[rows])
            values, vectors = linalg.eigh(
                matrix * np.outer(roots, roots) / self.power, driver="evd"
            )
            parts.append((np.maximum(values, 0), (roots * self.deviations[rows] @ vectors) ** 2))
        values, squares = np.hstack(parts)
        # With several settings, the scan's own spacing costs more than a coarser grid does.
        every = 3 if len(self._scanned) > 1 else 1
        gains = _grid(self.ranges[amplitudes[0]])[::every] if amplitudes else np.zeros(1)
        noises = _grid(self.ranges[-1])[::every]
        variances = np.exp(noises[:, None]) * self.ranges[-1].unit / self.power
        totals = (np.exp(gain) * values + variances for gain in gains)
        costs = np.array([(np.log(t) + squares / self.power / t).sum(axis=1) for t in totals])
        gain, noise = np.argwhere(costs < costs.min() + 1e-6)[0]
        point[amplitudes] += gains[gain]
        point[-1] = noises[noise]
        return float(costs[gain, noise])

    def _cost(self, point: Array, slopes: bool = True) -> tuple[float, Array]:
        """Minus the log evidence of each row, up to a constant, and its gradient.

        With C = K + I / β and u = C⁻¹t, a setting's slope is tr((C⁻¹ − uuᵀ) dC) / 2.
        """
        (kernel, noise), rows = self.settings(point), len(self.design)
        gradient = np.zeros(len(point))
        C = covariance.covariances(kernel, self.design, self.design).T
        C[np.diag_indices(rows)] += noise / self.row_weights
        lower, failed = lapack.dpotrf(C, lower=True, overwrite_a=True)
        if failed:  # Only beside a given setting; the fit itself then says so.
            return 1e10, gradient
        u = lapack.dpotrs(lower, self.deviations, lower=True)[0]
        cost = (self.deviations @ u / 2 + log_determinant(lower)) / rows - np.log(self.power) / 2
        if not slopes:
            return float(cost), gradient
        inverse = lapack.dpotri(lower, lower=True, overwrite_c=True)[0].T
        gradient[-1] = noise * ((inverse.diagonal() - u**2) / self.row_weights).sum()
        # Only one triangle of the inverse is filled in, so it counts twice and the diagonal once.
        inverse[np.diag_indices(rows)] /= 2
        for run in blocks(rows, rows, least=128):
            rest = slice(run.start, None)
            weights = np.triu(2 * inverse[run, rest] - 2 * np.outer(u[run], u[rest]))
            weights[np.diag_indices(len(weights))] += u[run] ** 2
            sides = self.design[run], self.design[rest]
            gradient[:-1] += list(covariance.slopes(self.kernel, kernel, *sides, weights))
        return float(cost), gradient * [span.step for span in self.ranges] / (2 * rows)


def _grid(span: Range) -> Array:
    """Steps of about 0.5 in the log: a variance that far off costs a row under 0.02 nats."""
    return np.linspace(span.high, span.low, int(2 * (span.high - span.low)) + 1)


def _lattice(dimensions: int) -> Array:
    """Points spread evenly over the unit cube: even steps in one axis, irrational in the rest."""
    if not dimensions:
        return np.zeros((1, 0))
    count = min(_SCAN_POINTS * max(dimensions - 1, 1), _MOST_POINTS)
    steps = 2 ** (np.arange(1, dimensions) / dimensions)
    return np.column_stack([np.linspace(0, 1, count), np.outer(np.arange(count), steps) % 1])
