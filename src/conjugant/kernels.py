"""Settings of Gaussian process kernels. Each side evaluates them with its own code.

Kernels act on the columns of the design. A setting left out is chosen from the data's scale.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from numpy.typing import ArrayLike

from conjugant.core.arrays import Array
from conjugant.core.errors import InputError
from conjugant.core.validation import Settings


class Stationary(Settings):
    """A kernel of the difference between two rows. These combine by `+` and `*`."""

    def __add__(self, other: "Stationary") -> "Sum":
        return Sum(left=self, right=other)

    def __mul__(self, other: "Stationary") -> "Product":
        return Product(left=self, right=other)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SquaredExponential(Stationary):
    """variance * exp(-r²/2), where r is the distance in lengthscales (one, or one a column)."""

    name: ClassVar[str] = "squared-exponential"
    lengthscale: ArrayLike | None = None
    variance: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Matern(Stationary):
    """The Matérn kernel of smoothness 0.5, 1.5 or 2.5."""

    name: ClassVar[str] = "matern"
    lengthscale: ArrayLike | None = None
    variance: float | None = None
    smoothness: float = 2.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.smoothness not in (0.5, 1.5, 2.5):
            raise InputError(f"smoothness must be 0.5, 1.5 or 2.5, not {self.smoothness}.")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class RationalQuadratic(Stationary):
    """variance * (1 + r² / (2 alpha))^-alpha: squared exponentials of many lengthscales, mixed."""

    name: ClassVar[str] = "rational-quadratic"
    lengthscale: ArrayLike | None = None
    variance: float | None = None
    alpha: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Periodic(Stationary):
    """variance * exp(-2 sum of (sin(π (x - x') / period) / lengthscale)²), over the columns.

    The period is in the columns' units, and the lengthscale has none.
    """

    name: ClassVar[str] = "periodic"
    lengthscale: ArrayLike | None = None
    variance: float | None = None
    period: ArrayLike | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Combined(Stationary):
    """Two stationary kernels."""

    left: Stationary
    right: Stationary

    def __post_init__(self) -> None:
        for part in (self.left, self.right):
            if not isinstance(part, Stationary):
                raise InputError(f"A {self.name} takes stationary kernels, not {part!r}.")


class Sum(Combined):
    """The covariance of the sum of two independent functions."""

    name: ClassVar[str] = "sum"


class Product(Combined):
    """Rows are alike if both kernels say so. If both variances are left out, the second is 1."""

    name: ClassVar[str] = "product"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Linear(Settings):
    """offset + sum over columns of (x / lengthscale) (x' / lengthscale), times variance."""

    name: ClassVar[str] = "linear"
    lengthscale: ArrayLike | None = None
    variance: float | None = None
    offset: float = 0.0


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Induced(Settings):
    """f(x)' inverse(prior_precision) f(x'): the kernel of a Gaussian prior on a basis f.

    Without `basis`, f is the design row itself. A basis maps design rows to (rows, features).
    """

    name: ClassVar[str] = "induced"
    prior_precision: ArrayLike | None = None
    basis: Callable[[Array], Array] | None = None


type Kernel = Stationary | Linear | Induced
KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel
    for kernel in (SquaredExponential, Matern, RationalQuadratic, Periodic, Linear, Induced)
}
EVERY_KIND = (*KERNELS.values(), Sum, Product)
