"""Henderson's equations, solved without a dense design.

The factor with the most effects *leads*: its groups share no row, so its effects are eliminated a
group at a time. What is left is a dense system in the other terms' effects and the fixed ones.
Covariances here are relative to the noise variance, and refer to columns made orthonormal.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import linalg, sparse

from conjugant.analytic.linalg.solve import ImproperError
from conjugant.analytic.linalg.triangles import (
    RANK_TOLERANCE,
    blocks,
    lengths,
    log_determinant,
    triangle_of,
)
from conjugant.core.arrays import EPS, Array
from conjugant.core.data import Data
from conjugant.core.limits import SHARED_EFFECTS

_DENSE = 0.1
"""With this share of its entries filled, a matrix is multiplied faster as a dense one."""


def block_diagonal(stack: Array) -> Any:
    """(groups, k, k) blocks as one sparse matrix."""
    count, width = stack.shape[:2]
    places = np.arange(count + 1)
    return sparse.bsr_array((stack, places[:-1], places), shape=(count * width,) * 2)


def _blocks_times(stack: Array, matrix: Any) -> Any:
    """`block_diagonal(stack) @ matrix`, which for a dense matrix needs no sparse one."""
    if sparse.issparse(matrix):
        return block_diagonal(stack) @ matrix
    return (stack @ matrix.reshape(*stack.shape[:2], -1)).reshape(matrix.shape)


def dense(matrix: Any) -> Array:
    return np.asarray(matrix.toarray() if sparse.issparse(matrix) else matrix)


def _orthonormal(columns: Array, what: str) -> tuple[Array, Array]:
    """Q and R, where QR is the columns and each column of Q has a mean square of one."""
    triangle = triangle_of(columns)
    if (np.abs(triangle.diagonal()) <= RANK_TOLERANCE * lengths(triangle)).any():
        raise ImproperError(f"The columns of {what} are linearly dependent: leave one out.")
    triangle = triangle / np.sqrt(len(columns))
    return columns @ np.linalg.inv(triangle), triangle


class Reduction:
    """What the likelihood needs of the rows. Its size grows with the groups alone.

    Write A for the shared columns: the other terms', the fixed ones, and last the targets. In each
    leading group, the leading columns are QR.

    Attributes:
        triangles: for each term, what takes its effects to those of its orthonormal columns.
        exact: whether the fixed effects alone leave only rounding of the targets.
        own: (groups, k, k), each R.
        between: (groups * k, shared), each QᵀA. It is sparse if few groups meet.
        within: AᵀA less the part that `between` holds.
    """

    def __init__(self, data: Data) -> None:
        self.terms = terms = data.groups
        self.dof = data.rows - data.weights
        roots = np.sqrt(data.relative_precisions)
        self.log_jacobian = float(np.log(roots).sum())
        fixed, self.fixed_triangle = _orthonormal(data.design * roots[:, None], "the design")
        # The targets' least squares fit is taken out first, so that their level costs no digits.
        rotated = (data.targets * roots) @ fixed / data.rows
        self.origin = np.linalg.solve(self.fixed_triangle, rotated)
        shared = np.column_stack([fixed, (data.targets - data.design @ self.origin) * roots])
        self.exact = lengths(shared)[-1] <= RANK_TOLERANCE * np.linalg.norm(data.targets * roots)
        made = [_orthonormal(term.values * roots[:, None], term.label) for term in terms]
        self.triangles = [triangle for _, triangle in made]
        plain = [replace(term, values=q) for term, (q, _) in zip(terms, made, strict=True)]
        factor = max(terms, key=lambda term: term.size).factor
        self.leading = [k for k, term in enumerate(terms) if term.factor == factor]
        self.others = [k for k, term in enumerate(terms) if term.factor != factor]
        SHARED_EFFECTS.enforce(sum(terms[k].size for k in self.others) + data.weights, "The fit")

        values = np.hstack([plain[k].values for k in self.leading])
        lead = replace(terms[self.leading[0]], values=values, columns=("",) * values.shape[1])
        matrix, shape = lead.matrix(), (len(lead.levels), lead.width, lead.width)
        squares, axes = np.linalg.eigh((matrix.T @ values).reshape(shape))
        # A group with fewer rows than columns has directions that hold only rounding.
        seen = squares > 16 * EPS * squares[:, -1:]
        sizes = np.sqrt(np.where(seen, squares, 0))
        self.own = sizes[:, :, None] * axes.mT
        basis = matrix @ block_diagonal(axes * (seen / np.where(seen, sizes, 1))[:, None]).tocsr()
        self.between: Any = basis.T @ shared
        left = shared - basis @ self.between
        self.within = left.T @ left
        if self.others:
            rest = sparse.hstack([plain[k].matrix() for k in self.others], format="csr")
            crossed, mixed = basis.T @ rest, rest.T @ left
            corner = dense(rest.T @ rest - crossed.T @ crossed)
            self.within = np.block([[corner, mixed], [mixed.T, self.within]])
            self.between = sparse.hstack([crossed, sparse.csr_array(self.between)], format="csr")
            if self.between.nnz > _DENSE * np.prod(self.between.shape):
                self.between = self.between.toarray()
        self.fixed = data.weights


class Elimination:
    """The equations solved at one root of each term's covariance.

    Attributes:
        squares: the penalised sum of squares, Q.
        log_determinant: ln |V| + ln |ΦᵀV⁻¹Φ|, where V is the targets' relative covariance.
        shared: the posterior mean of the shared weights.
    """

    def __init__(self, rows: Reduction, roots: Sequence[Array]) -> None:
        self.rows, self.roots = rows, roots
        self.lead = reduce(linalg.block_diag, (roots[k] for k in rows.leading))
        self.scaled = rows.own @ self.lead
        inner = np.linalg.cholesky(np.eye(len(self.lead)) + self.scaled @ self.scaled.mT)
        self.shrink = np.linalg.inv(inner)
        self.white = _blocks_times(self.shrink, rows.between)
        self.gram = rows.within + dense(self.white.T @ self.white)  # AᵀV₁⁻¹A
        system = self.scale(self.scale(self.gram).T)
        effects = np.arange(len(system) - rows.fixed - 1)
        system[effects, effects] += 1
        self.triangle = linalg.cholesky(system[:-1, :-1], check_finite=False)
        rotated = linalg.solve_triangular(self.triangle, system[:-1, -1], trans="T")
        self.squares = max(float(system[-1, -1] - rotated @ rotated), EPS * float(system[-1, -1]))
        self.shared = self.scale(linalg.solve_triangular(self.triangle, rotated), transposed=False)
        self.log_determinant = 2 * (
            float(np.log(np.linalg.diagonal(inner)).sum())
            + log_determinant(self.triangle)
            + log_determinant(rows.fixed_triangle)
        )

    def scale(self, matrix: Array, *, transposed: bool = True) -> Array:
        """The matrix, with the rows of each other term multiplied by that term's root."""
        result, start = matrix.copy(), 0
        for k in self.rows.others:
            term, root = self.rows.terms[k], self.roots[k].T if transposed else self.roots[k]
            part = matrix[start : start + term.size]
            stacked = root @ part.reshape(len(term.levels), term.width, -1)
            result[start : start + term.size] = stacked.reshape(part.shape)
            start += term.size
        return result

    @cached_property
    def loadings(self) -> Array:
        """F, where FFᵀ is the relative covariance of the shared weights."""
        return self.scale(linalg.lapack.dtrtri(self.triangle)[0], transposed=False)

    @cached_property
    def coupling(self) -> Any:
        """Z₁ᵀV₁⁻¹A, for the leading columns Z₁."""
        return _blocks_times((self.shrink @ self.rows.own).mT.copy(), self.white)

    def slopes(self, noise_precision: float) -> list[Array]:
        """The derivative of `log_determinant` + β `squares` by each term's covariance."""
        rows, residual, width = self.rows, np.append(-self.shared, 1), len(self.lead)

        def slope(own: Array, coupling: Any) -> Array:
            """Σ over groups of ZᵀPZ − β(ZᵀPt)(ZᵀPt)ᵀ, where P projects out every weight."""
            count = len(own)
            scores = (coupling @ residual).reshape(-1, count)
            total = own - noise_precision * scores.T @ scores
            for run in blocks(len(scores), len(residual), cells=1_000_000, least=1):
                part = coupling[run.start * count : run.stop * count, :-1] @ self.loadings
                part = part.reshape(-1, count, part.shape[1])
                total -= np.einsum("gar,gbr->ab", part, part)
            return np.asarray(total)

        seen = (self.shrink @ rows.own).reshape(-1, width)
        coupling = self.coupling.tocsr() if sparse.issparse(self.coupling) else self.coupling
        leading, found, start = slope(seen.T @ seen, coupling), {}, 0
        for k in rows.leading:
            run = slice(start, start := start + rows.terms[k].width)
            found[k] = leading[run, run]
        start = 0
        for k in rows.others:
            term = rows.terms[k]
            run = slice(start, start := start + term.size)
            square = self.gram[run, run].reshape(*(len(term.levels), term.width) * 2)
            found[k] = slope(np.einsum("gagb->ab", square), self.gram[run])
        return [found[k] for k in range(len(rows.terms))]

    def posterior(self) -> tuple[Array, BlockRoot]:
        """The mean of all the weights, the fixed ones first, and a root of their precision."""
        rows, terms = self.rows, self.rows.terms
        covariance = block_diagonal(np.tile(self.lead @ self.lead.T, (len(rows.own), 1, 1)))
        pull = sparse.csr_array(covariance @ self.coupling)
        inner = np.linalg.cholesky(np.eye(len(self.lead)) + self.scaled.mT @ self.scaled)
        own = self.lead @ np.linalg.inv(inner).mT
        undo = block_diagonal(inner.mT @ np.linalg.inv(self.lead))
        identity = sparse.eye_array(len(self.shared))
        forward = sparse.block_array([[block_diagonal(own), -pull[:, :-1]], [None, identity]])
        backward = sparse.block_array([[undo, undo @ pull[:, :-1]], [None, identity]])

        starts = np.cumsum([rows.fixed, *(term.size for term in terms)])
        places = [starts[k] + np.arange(t.size).reshape(-1, t.width) for k, t in enumerate(terms)]
        first = np.hstack([places[k] for k in rows.leading])
        order = np.concatenate([first, *(places[k] for k in rows.others), range(rows.fixed)], None)
        counts = [1, *(len(term.levels) for term in terms)]
        triangles = list(zip([rows.fixed_triangle, *rows.triangles], counts, strict=True))

        def change(each: Any) -> Any:
            parts = [block_diagonal(np.tile(each(r), (count, 1, 1))) for r, count in triangles]
            return sparse.block_diag(parts, format="csr")

        restore = change(np.linalg.inv)[:, order]
        mean = restore @ np.append(pull @ np.append(-self.shared, 1), self.shared)
        mean[: rows.fixed] += rows.origin
        volume = self.log_determinant / 2
        for term, triangle, root in zip(terms, rows.triangles, self.roots, strict=True):
            volume += len(term.levels) * (log_determinant(triangle) - np.linalg.slogdet(root)[1])
        backward = backward @ change(np.asarray)[order]
        return mean, BlockRoot((restore @ forward).tocsr(), backward, self.loadings, float(volume))


@dataclass(frozen=True, eq=False)
class BlockRoot:
    """A square root of the weights' precision, with the members of `Root` that need no inverse.

    For standard normal z, the weights deviate by `forward` @ [z₁, `loadings` @ z₂]. `forward` and
    its inverse, `backward`, are sparse.
    """

    forward: Any
    backward: Any
    loadings: Array
    log_determinant: float

    def whiten(self, deviations: Array) -> Array:
        white = self.backward @ deviations.reshape(-1, deviations.shape[-1]).T
        white[-len(self.loadings) :] = np.linalg.solve(self.loadings, white[-len(self.loadings) :])
        return np.asarray(white.T.reshape(deviations.shape))

    def solve(self, white: Array) -> Array:
        """The (weights, k) deviations that whiten to the columns of `white`."""
        own, shared = np.split(white, [-len(self.loadings)])
        return np.asarray(self.forward @ np.vstack([own, self.loadings @ shared]))

    def _parts(self, design: Any) -> tuple[Any, Array]:
        image, count = sparse.csr_array(design) @ self.forward, len(self.loadings)
        return image[:, :-count], image[:, -count:] @ self.loadings

    def project(self, design: Any) -> Array:
        """G, such that GGᵀ is the covariance of design @ w. It has no column of zeros."""
        own, shared = self._parts(design)
        return np.hstack([own[:, np.unique(own.indices)].toarray(), shared])

    def leverages(self, design: Any) -> Array:
        values = np.empty(design.shape[0])
        for run in blocks(len(values), len(self.loadings), cells=1_000_000):
            own, shared = self._parts(design[run])
            values[run] = own.power(2).sum(axis=1) + np.vecdot(shared, shared)
        return values

    @cached_property
    def variances(self) -> Array:
        return self.leverages(sparse.eye_array(self.forward.shape[0], format="csr"))
