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


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SquaredExponential(Settings):
    """variance * exp(-r²/2), where r is the distance in lengthscales (one, or one a column)."""

    name: ClassVar[str] = "squared-exponential"
    lengthscale: ArrayLike | None = None
    variance: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Matern(Settings):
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


type Kernel = SquaredExponential | Matern | Linear | Induced
KERNELS: dict[str, type[Kernel]] = {
    kernel.name: kernel for kernel in (SquaredExponential, Matern, Linear, Induced)
}
