"""Closed forms, one file a variant. Nothing here imports PyMC."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["tools"])
