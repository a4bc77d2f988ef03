"""What generated code calls. A sampler's source carries a copy of each function that it uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import linalg, special


def sum_by(values: Any, groups: Sequence[Any], sizes: Sequence[int]) -> Any:
    """The sum of the rows of `values` in each group."""
    sums = np.zeros((*sizes, *np.shape(values)[1:]))
    np.add.at(sums, tuple(groups), values)
    return sums


def times_log(count: Any, log: Any) -> Any:
    """The product, in which 0 log 0 is 0."""
    return count * np.where(count == 0, 0, log)


def log_bessel(p: Any, z: Any) -> Any:
    """log K_p(z). Where K overflows, its integrand is a narrow bell, summed on a grid."""
    p, z = np.broadcast_arrays(p, z)
    value = np.array(np.log(special.kve(p, z)) - z)
    if (large := np.isposinf(value) & (z > 0)).any():
        p, z = p[large][:, None], z[large][:, None]
        step = np.hypot(p, z) ** -0.5 / 5
        v = np.arcsinh(p / z) + step * np.arange(-200, 201)
        value[large] = np.logaddexp.reduce(p * v - z * np.cosh(v) + np.log(step / 2), axis=1)
    return value[()]


def squares(values: Any) -> Any:
    return np.vdot(values, values)


def statistics(arrays: Any, weights: Any, groups: Any, count: Any) -> Any:
    """What a weighted sum of squares of any combination of these columns needs of the rows.

    That is each array's part of a triangular factor of the columns less their group means; its
    group means; and the weight of each group.
    """
    weights = np.broadcast_to(weights, len(groups))
    sizes = np.bincount(groups, weights, count)
    if not arrays:
        return [], [], sizes
    columns = np.column_stack(arrays).T
    means = np.array([np.bincount(groups, weights * column, count) for column in columns])
    means /= np.where(sizes, sizes, 1)
    root = np.linalg.qr(((columns - means[:, groups]) * np.sqrt(weights)).T, "r")
    ends = np.cumsum([np.size(array[0]) for array in arrays])
    own = [
        slice(e - len(a[0]), e) if a.ndim > 1 else e - 1 for a, e in zip(arrays, ends, strict=True)
    ]
    return [root[:, k].copy() for k in own], [means[k].T.copy() for k in own], sizes


def squares_by(values: Any, weights: Any, groups: Any, count: Any) -> Any:
    """Each group's weighted sum of squares about its own mean."""
    _, (means,), _ = statistics([values], weights, groups, count)
    return np.bincount(groups, weights * (values - means[groups]) ** 2, count)


def blocks(sizes: Any, *parts: Any) -> Any:
    """A square matrix from its blocks, row by row. Those on the diagonal have these sizes."""
    whole, cells, top = np.empty((sum(sizes), sum(sizes))), iter(parts), 0
    for height in sizes:
        left = 0
        for width in sizes:
            whole[top : top + height, left : left + width].flat = next(cells)
            left += width
        top += height
    return whole


def solve(precision: Any, shift: Any) -> Any:
    """precision⁻¹ shift. Scaling to a unit diagonal first keeps units out of the rounding."""
    scale = np.sqrt(np.abs(np.diag(precision))) + (np.diag(precision) == 0)
    scaled = np.linalg.solve(precision / np.outer(scale, scale), (shift.T / scale).T)
    return (scaled.T / scale).T


def normal(rng: Any, precision: Any, shift: Any) -> Any:
    """A draw from Normal(precision⁻¹ shift, precision⁻¹), or one for each row."""
    if not shift.ndim:
        return (shift + rng.standard_normal() * np.sqrt(precision)) / precision
    noise = rng.standard_normal(shift.shape)
    if shift.ndim > 1:
        root = np.linalg.cholesky(precision)
        white = np.linalg.solve(root, shift[..., None]) + noise[..., None]
        return np.linalg.solve(root.mT, white)[..., 0]
    root, failed = linalg.lapack.dpotrf(precision, lower=True)
    if failed:
        raise np.linalg.LinAlgError("a precision is not positive definite")
    return linalg.lapack.dpotrs(root, shift + root @ noise, lower=True)[0]


def normal_in_parts(rng: Any, rows: Any, row_shift: Any, cross: Any, rest: Any, shift: Any) -> Any:
    """One draw of (u, v), where `rows` holds a precision for each independent entry or row of u.

    v is drawn with u integrated out, and then u given v, so the cost is linear in the rows.
    """
    if rows.ndim == 1:
        solved = cross.T / rows
    else:
        solved = np.linalg.solve(rows, cross.reshape(*row_shift.shape, -1)).reshape(cross.shape).T
    v = normal(rng, rest - solved @ cross, shift - solved @ row_shift.ravel())
    row_shift = row_shift - cross.dot(v).reshape(row_shift.shape)
    if rows.ndim > 1:
        return normal(rng, rows, row_shift), v
    return (row_shift + rng.standard_normal(len(rows)) * np.sqrt(rows)) / rows, v


def truncated_normal(rng: Any, precision: Any, shift: Any, lower: Any, upper: Any) -> Any:
    """By the inverse CDF, in logs and in the lower tail, where it keeps its digits."""
    mean, sd = shift / precision, precision**-0.5
    sd = np.where(lower > mean, -sd, sd)
    ends = special.log_ndtr([(lower - mean) / sd, (upper - mean) / sd])
    level = rng.random(np.shape(sd))
    mixed = np.logaddexp(np.log(level) + ends[0], np.log1p(-level) + ends[1])
    return np.clip(mean + sd * special.ndtri_exp(mixed), lower, upper)


def generalised_inverse_gaussian(rng: Any, p: Any, a: Any, b: Any) -> Any:
    """By rejection. The density of the log is log-concave, so it lies under three tangents."""
    curvature = np.sqrt(p**2 + a * b)
    larger = curvature + np.abs(p)
    up, down = np.where(p > 0, larger, a * b / larger), np.where(p > 0, a * b / larger, larger)

    def height(v: Any) -> Any:
        with np.errstate(over="ignore"):
            return p * v - (up * np.expm1(v) + down * np.expm1(-v)) / 2

    reach = np.arccosh(1 + 1 / curvature)
    left, right = (2 / np.abs(2 * p - up * np.exp(v) + down * np.exp(-v)) for v in (-reach, reach))
    low, high = -reach - left * height(-reach), reach + right * height(reach)
    drawn, waiting = np.full(np.shape(up), np.nan), np.isfinite(low + high)
    while waiting.any():
        v = rng.uniform(size=drawn.shape) * (high - low + left + right) + low - left
        depth = rng.exponential(size=drawn.shape) * ((v < low) | (v > high))
        v = np.where(v < low, low - left * depth, np.where(v > high, high + right * depth, v))
        kept = waiting & (height(v) + depth > -rng.exponential(size=drawn.shape))
        drawn, waiting = np.where(kept, v, drawn), waiting & ~kept
    return np.exp(drawn) * up / a


def dirichlet(rng: Any, concentration: Any) -> Any:
    return np.apply_along_axis(rng.dirichlet, -1, concentration)


def wishart(rng: Any, dof: Any, inverse_scale: Any) -> Any:
    """By Bartlett's decomposition."""
    size = inverse_scale.shape[-1]
    diagonal = np.sqrt(rng.chisquare(np.asarray(dof)[..., None] - np.arange(size)))
    bartlett = np.tril(rng.standard_normal(inverse_scale.shape), -1)
    bartlett += diagonal[..., None] * np.eye(size)
    root = np.linalg.solve(np.linalg.cholesky(inverse_scale).mT, bartlett)
    return root @ root.mT


def categorical(rng: Any, log_weights: Any) -> Any:
    """The largest log weight, once each has Gumbel noise added, is a draw."""
    noisy = log_weights + rng.gumbel(size=np.shape(log_weights))
    return np.where(np.isnan(noisy), -np.inf, noisy).argmax(axis=-1)


def label_step(rng: Any, log_density: Any, labels: Any, values: Any) -> Any:
    """Each label in turn, drawn given the others."""
    labels = np.array(labels)
    for place in np.ndindex(labels.shape):
        weights = []
        for value in values:
            labels[place] = value
            weights.append(log_density(labels))
        labels[place] = values[categorical(rng, np.array(weights))]
    return labels[()]


def slice_step(rng: Any, log_density: Any, start: Any, lower: Any, upper: Any) -> Any:
    """Each entry in turn, by doubling and shrinking (Neal, 2003).

    Both take time in the log of the scale, so nothing needs tuning. A whole number is the floor of
    a real one.
    """
    x, known = np.array(start), dict[float, float]()
    whole = x.dtype.kind == "i"

    def height(place: Any, value: float) -> Any:
        if value not in known and lower < value < upper:
            x[place] = np.floor(value) if whole else value
            known[value] = log_density(x[()])
        return known.get(value, -np.inf)

    def is_reversible(place: Any, level: Any, old: Any, new: Any, ends: Any, width: Any) -> Any:
        """Whether doubling from the new point could have given the same interval."""
        apart = False
        while ends[1] - ends[0] > 1.1 * width and ends[0] < (middle := sum(ends) / 2) < ends[1]:
            apart |= (old < middle) != (new < middle)
            ends = (ends[0], middle) if new < middle else (middle, ends[1])
            if apart and not any(height(place, end) > level for end in ends):
                return False
        return True

    for place in np.ndindex(x.shape):
        known.clear()
        old, width = x[place] + whole * rng.random(), 10 ** rng.uniform(-0.5, 1)
        level, left = height(place, old) - rng.exponential(), old - width * rng.random()
        ends = [left, left + width]
        # These reach 1e18, and end on a flat density.
        for _ in range(60):
            if not any(height(place, end) > level for end in ends):
                break
            side = int(rng.random() < 0.5)
            ends[side] += ends[side] - ends[1 - side]
        within, kept = [max(ends[0], lower), min(ends[1], upper)], old
        # After 200 halvings the interval is a point, so a start of density zero cannot hang it.
        for _ in range(200):
            new = within[0] + (within[1] - within[0]) * rng.random()
            if height(place, new) > level and is_reversible(place, level, old, new, ends, width):
                kept = new
                break
            within[int(new > old)] = new
        x[place] = np.floor(kept) if whole else kept
    return x[()]
