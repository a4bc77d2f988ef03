# lazy_loader reads this file, and accepts only relative imports.
# ruff: noqa: TID252
from .base import Claim as Claim
from .derivatives import Derivatives as Derivatives
from .em import EM as EM
from .laplace import Laplace as Laplace
from .marginal import Marginal as Marginal
from .mean_field import MeanField as MeanField
from .metropolis import Metropolis as Metropolis
from .sweep import Sweep as Sweep
from .transition import Transition as Transition
