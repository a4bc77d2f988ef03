"""The interfaces of a closed form: `Fit`, its `Posterior` and their distributions.

Variables carry the names that the PyMC side uses: "w", (weights,) or (weights, outputs);
"noise_precision" where it is unknown, a matrix for several outputs; "prior_precision" under a
hyperprior; and for a Gaussian process "f", the latent function at the training rows.
Whatever has no exact value raises `NoClosedFormError`. A moment that does not exist is `inf` or
`nan`, as in SciPy.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from conjugant.core.arrays import Array, Points, Seed, finite_array
from conjugant.core.data import Coding, Data, as_row_weights, column_names, numbered
from conjugant.core.errors import InputError, NoClosedFormError
from conjugant.core.groups import refuse_groups
from conjugant.core.settings import Variant

_EXACT_FIT = "The fit is exact: with no residual, the spreads only reflect rounding in the targets."
_PLUG_IN = (
    "The noise was estimated from these data and then taken as known, so the intervals are too "
    "narrow if the rows are few."
)


class Distribution(Protocol):
    """A batch of one-dimensional distributions, SciPy-style. Arguments broadcast against it."""

    def mean(self) -> Array: ...
    def var(self) -> Array: ...
    def std(self) -> Array: ...
    def pdf(self, x: ArrayLike) -> Array: ...
    def logpdf(self, x: ArrayLike) -> Array: ...
    def cdf(self, x: ArrayLike) -> Array: ...
    def sf(self, x: ArrayLike) -> Array: ...
    def ppf(self, q: ArrayLike) -> Array: ...
    def interval(self, confidence: float = 0.95) -> tuple[Array, Array]: ...
    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        """Shape (size, *batch), or batch without a size."""
        ...


class JointDistribution(Protocol):
    """One distribution over a vector."""

    def mean(self) -> Array: ...
    def cov(self) -> Array: ...
    def logpdf(self, x: ArrayLike) -> Array: ...
    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array: ...


class Posterior(Protocol):
    """The joint posterior of all of a variant's variables."""

    @property
    def variables(self) -> tuple[str, ...]: ...

    def logpdf(self, points: Points) -> Array:
        """The normalised log density at each point, in the variables as named."""
        ...

    def rvs(self, size: int, random_state: Seed = None) -> dict[str, Array]: ...

    def marginal(self, name: str) -> Distribution:
        """Each entry's own distribution; the batch has the variable's shape."""
        ...

    def pair(self, first: int, second: int) -> JointDistribution:
        """The marginal of two entries of the (flattened) weights or latent values."""
        ...

    def scores(self, points: Points) -> Array:
        """Map points to (points, k) values that are independent N(0, 1) under the posterior.

        They carry the joint structure: for instance, weights whitened given the noise precision.
        """
        ...


class Labelled(Protocol):
    """Anything that says what a design's columns are: data, or what is kept of them."""

    @property
    def names(self) -> tuple[str, ...]: ...
    @property
    def target_names(self) -> tuple[str, ...]: ...
    @property
    def coding(self) -> Coding | None: ...


class Fit(ABC):
    """An exact posterior. Immutable: learning more returns a new fit.

    Attributes:
        variant: the settings, with everything that was left out filled in.
        names: labels of the entries of `mean`, along its first axis.
        rows: how many rows have been fitted.
        exact_fit: true if no residual is left to make an improper prior on the noise proper.
            The weights are then right, and every spread stands at the rounding of the targets.
        estimated: the settings that were chosen from the targets.
    """

    variant: Variant
    names: tuple[str, ...]
    target_names: tuple[str, ...]
    rows: int
    coding: Coding | None
    exact_fit = False
    estimated: tuple[str, ...] = ()

    @property
    @abstractmethod
    def posterior(self) -> Posterior: ...

    @property
    @abstractmethod
    def mean(self) -> Array:
        """(weights,), or (weights, outputs)."""

    @property
    @abstractmethod
    def cov(self) -> Array:
        """Covariance of the flattened weights."""

    @property
    @abstractmethod
    def mode(self) -> dict[str, Array]:
        """The joint mode, of the density in the variables as named."""

    @property
    @abstractmethod
    def log_evidence(self) -> float: ...

    @property
    @abstractmethod
    def evidence_comparable(self) -> bool:
        """Whether the prior is proper. An improper one's arbitrary constant is taken as 1."""

    @abstractmethod
    def pointwise(self, design: Array, *, noise: bool) -> Distribution:
        """The predictive at each design row; the batch is (rows,) or (rows, outputs)."""

    @abstractmethod
    def jointly(self, design: Array, *, noise: bool) -> JointDistribution:
        """The predictive of all the design rows together."""

    @abstractmethod
    def loo(self, data: Data | None = None) -> Array:
        """ln p(t_i | every other row), for fitted rows; by default those given to `fit`.

        It is `nan` where leaving the row out leaves an improper posterior.
        """

    @abstractmethod
    def update(self, data: Data) -> Self:
        """The fit of the earlier rows and these, under the same settings."""

    @abstractmethod
    def merge(self, other: Self) -> Self:
        """The fit of both fits' rows, with the prior counted once."""

    @property
    def model_settings(self) -> Variant:
        """The settings that fix the probability model: `variant`, unless it optimises some."""
        return self.variant

    @property
    def quadrature_error(self) -> float:
        """A bound on the error of log densities that were integrated numerically."""
        return 0.0

    @property
    def known_log_evidence(self) -> float | None:
        """`log_evidence`, or None where it has no exact value."""
        try:
            return self.log_evidence
        except NoClosedFormError:
            return None

    @property
    def sd(self) -> Array:
        return self.posterior.marginal(self.posterior.variables[0]).std()

    def predict(
        self,
        new_rows: Any,
        *,
        noise: bool = True,
        joint: bool = False,
        row_weights: ArrayLike | None = None,
    ) -> Any:
        """The predictive at new inputs, coded as the training data were.

        `noise=False` gives the latent function. The result is a `Distribution`, or with
        `joint=True` a `JointDistribution`. `row_weights` are the new rows'. Left out, they come
        from the expression that the data were read with if the rows have its columns, or are 1.
        """
        design, found = self.coded(new_rows, with_weights=noise and row_weights is None)
        row_weights = found if row_weights is None else row_weights
        weights = None if row_weights is None else as_row_weights(row_weights, design.shape[0])
        if noise:
            return self.noisy(design, weights, joint=joint)
        return (self.jointly if joint else self.pointwise)(design, noise=False)

    def coded(self, new_rows: Any, *, with_weights: bool) -> tuple[Any, Array | None]:
        """Design rows for new inputs and, if asked and the inputs give them, their row weights."""
        weighted = with_weights and getattr(self.labels.coding, "weighted_design", None)
        return (weighted and weighted(new_rows)) or (coded_rows(new_rows, self.labels), None)

    def noisy(self, design: Array, row_weights: Array | None, *, joint: bool = False) -> Any:
        """The predictive of targets at design rows that may have weights."""
        if row_weights is None:
            return (self.jointly if joint else self.pointwise)(design, noise=True)
        return self.weighted_predictive(design, row_weights, joint=joint)

    def weighted_predictive(self, design: Array, row_weights: Array, *, joint: bool) -> Any:
        """`noisy`, where there are weights."""
        raise InputError(f"The {self.variant.name} variant predicts only rows of weight 1.")

    @property
    def columns(self) -> int:
        """The width of the design."""
        return len(self.labels.names)

    @property
    def labels(self) -> Labelled:
        """The design's columns and coding."""
        return self

    def require_same_columns(self, data: Data) -> None:
        require_data_object(data)
        refuse_groups(data.groups, "This fit")
        require_same_columns(self.labels, data)

    def weight_columns(self, data: Data) -> Data:
        """Fitted rows, with a column for each entry of `mean`."""
        return data

    @abstractmethod
    def require_fitted(self, data: Data) -> None:
        """Refuse rows that are not among the fitted ones."""

    def require_same_model(self, other: Fit) -> None:
        """Refuse to merge with a fit of other columns or under other settings."""
        if not isinstance(other, Fit) or type(other.variant) is not type(self.variant):
            raise InputError(f"This {self.variant.name} fit merges only with one of that variant.")
        require_same_columns(self.labels, other.labels)
        if other.variant != self.variant:
            raise InputError(
                "Fits merge only under the same settings, and those left out are chosen from each "
                "chunk: fit the other chunks with this fit's `variant`."
            )

    def _continued(self, later: Self) -> Self:
        """`later`, a new fit under this one's settings, knowing where those came from."""
        later.estimated = self.estimated
        return later

    @property
    def notes(self) -> list[str]:
        """What a reader of the numbers should know, as sentences."""
        return [_EXACT_FIT] * self.exact_fit + [_PLUG_IN] * ("noise_precision" in self.estimated)

    def __repr__(self) -> str:
        targets = ", ".join(self.target_names)
        title = f"{self.variant.name} fit of {targets} on {counted(self.rows, 'row')}"
        return "\n".join([title, *self._summary(), *self.notes])

    def _summary(self) -> list[str]:
        try:
            columns = {"mean": self.mean, "sd": self.sd}
        except NoClosedFormError:
            columns = {"mode": self.mode["w"]}
        names = [name if name.isprintable() else repr(name) for name in self.names[:12]]
        width = max(map(len, names), default=0)
        heads = "".join(f"{head:>{14 * len(self.target_names)}}" for head in columns)
        lines = [" " * width + heads]
        for index, name in enumerate(names):
            values = np.hstack([column[index] for column in columns.values()])
            lines.append(f"{name:<{width}}" + "".join(f"{value:>14.6g}" for value in values))
        if self.names[12:]:
            lines.append(f"... and {len(self.names) - 12:,} more")
        return lines


def coded_rows(new_rows: Any, labels: Labelled) -> Array:
    """(rows, columns) design rows for new inputs, coded as the training data were."""
    columns = len(labels.names)
    if labels.coding:
        new_rows = labels.coding.design(new_rows)
    elif (given := column_names(new_rows)) and not _unnamed(labels.names):
        if missing := [name for name in labels.names if name not in given]:
            raise InputError(f"The new rows have no column {missing[0]!r}.")
        new_rows = new_rows[list(labels.names)]
    design = finite_array(new_rows, "The new rows")
    if design.ndim == 1:
        design = design[:, None] if columns == 1 else design[None, :]
    if design.ndim != 2 or design.shape[1] != columns:
        raise InputError(
            f"The new rows need {counted(columns, 'column')}, not shape {design.shape}."
        )
    return design


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_variable(name: str, variables: tuple[str, ...]) -> InputError:
    return InputError(f"The posterior has no variable {name!r}, only {', '.join(variables)}.")


def require_data_object(data: object) -> None:
    if not isinstance(data, Data):
        raise InputError("The data must come from conjugant.read or conjugant.Data.")


def require_same_columns(mine: Labelled, theirs: Labelled) -> None:
    """Refuse rows that are not coded as the earlier ones. Bare arrays need only the width."""
    _require_same_names(mine.names, theirs.names, "columns")
    _require_same_names(mine.target_names, theirs.target_names, "targets")
    if None not in (mine.coding, theirs.coding) and not (
        mine.coding is theirs.coding or mine.coding == theirs.coding
    ):
        raise InputError(
            "These rows were coded on their own, with other centres or baselines: "
            "read them with conjugant.read(more, like=first_data)."
        )


def _require_same_names(fitted: tuple[str, ...], given: tuple[str, ...], what: str) -> None:
    if fitted != given and (len(fitted) != len(given) or not (_unnamed(given) or _unnamed(fitted))):
        raise InputError(f"The fit has the {what} {list(fitted)}, but these are {list(given)}.")


def _unnamed(names: tuple[str, ...]) -> bool:
    """Whether these are the names that `Data` gives to bare arrays."""
    return names in (numbered("w", len(names)), numbered("t", len(names)))
