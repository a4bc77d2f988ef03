# lazy_loader reads this file, and accepts only relative imports.
# ruff: noqa: TID252
from .base import Claim as Claim
from .marginal import Marginal as Marginal
