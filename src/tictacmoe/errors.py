"""`quantize` knows no user, so its refusals get their subject here."""

from collections.abc import Iterator
from contextlib import contextmanager

from gramrun.errors import UserError
from quantize.errors import QuantizeError


@contextmanager
def explained(subject: object) -> Iterator[None]:
    """Turn a refusal into a `UserError` that says what was refused."""
    try:
        yield
    except (QuantizeError, UserError) as error:
        raise UserError(f"{subject}: {error}") from None
