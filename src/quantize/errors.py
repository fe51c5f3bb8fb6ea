"""The one error that this package raises for input it will not take."""


class QuantizeError(ValueError):
    """Numbers or bytes that cannot be represented or trusted. The message names the cause and the fix."""
