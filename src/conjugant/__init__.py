"""Check Bayesian derivations: closed forms against PyMC, with a verdict and a report."""

import lazy_loader

from conjugant.core import compile_cache as _compile_cache

__version__ = "0.1.0"

_compile_cache.ensure_writable()

# The public names are listed in __init__.pyi and imported on first use, to keep start-up short.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
