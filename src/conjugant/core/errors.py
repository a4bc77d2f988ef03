"""The errors that users are meant to read."""

FAILURES = (ValueError, ArithmeticError, IndexError)
"""What NumPy, SciPy and `math` raise at a value outside their domain."""


class InputError(ValueError):
    """Data, settings or a claim that cannot be used. The message is one sentence with the cause."""


class NoClosedFormError(LookupError):
    """The quantity asked for has no exact value under this variant, on these data."""


class NoDrawsError(Exception):
    """The default sampler cannot run, which must not cost the user the exact checks' answer."""


def cause_of(error: BaseException) -> str:
    """Another library's message, cut to fit inside one of our sentences."""
    return str(error).strip().partition("\n")[0].rstrip(".!") or type(error).__name__
