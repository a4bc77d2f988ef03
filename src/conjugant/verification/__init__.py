"""Anyone's derivation against their own PyMC model."""

from conjugant.verification.files import verify_file
from conjugant.verification.verdict import verify

__all__ = ["verify", "verify_file"]
