"""The errors that users are meant to read."""


class InputError(ValueError):
    """Data, settings or a claim that cannot be used. The message is one sentence with the cause."""


class NoClosedFormError(LookupError):
    """The quantity asked for has no exact value under this variant, on these data."""
