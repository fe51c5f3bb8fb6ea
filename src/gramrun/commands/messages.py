"""Describing an expected error in one message, without a traceback."""

import difflib
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException
from omegaconf.errors import ConfigAttributeError, OmegaConfBaseException

from gramrun.errors import UserError
lazy from gramrun.console import say

RESUME_SWEEP_HINT = "Repeat the command, without overwrite=true, to do only what is missing."
_ALLOCATION_FAILURE = re.compile(r"can(?:'t|not) allocate memory|out of memory|bad_alloc", re.IGNORECASE)


@contextmanager
def report_errors() -> Iterator[None]:
    """Print an expected error and exit with status 1. Any other is a bug, and keeps its traceback."""
    try:
        yield
    except Exception as error:
        if (message := describe_error(error)) is None:
            raise
        say(f"Error: {message}")
        sys.exit(1)


def describe_error(error: BaseException) -> str | None:
    """Return the message for `error`, or None if it is unexpected."""
    # Types are matched by name, since importing torch is slow, and joblib and submitit are optional.
    type_name = type(error).__name__
    if isinstance(error, UserError):
        return str(error)
    if (
        isinstance(error, MemoryError)
        or type_name == "OutOfMemoryError"
        or (isinstance(error, RuntimeError) and _ALLOCATION_FAILURE.search(str(error)))
    ):
        return (
            "out of memory. Reduce the batch size, the model size, limit= or the number of parallel trials."
        )
    if isinstance(error, HydraException | OmegaConfBaseException):  # first, since some are also an OSError
        return _describe_config_error(error)
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}" if error.filename else str(error)
    if type_name in ("TerminatedWorkerError", "UncompletedJobError"):
        return f"a trial's process died, perhaps killed for its memory or time. {RESUME_SWEEP_HINT}"
    if type_name == "FailedJobError" or 'detect "srun"' in str(error):
        return f"the cluster did not run the sweep: {error}"
    return None


def _describe_config_error(error: BaseException) -> str:
    if isinstance(error, MissingConfigException) and error.options:
        group, _, name = str(error.missing_cfg_file).rpartition("/")
        return f"there is no {group}={name}. Choose from: {', '.join(error.options)}."
    if isinstance(cause := error.__cause__, ConfigAttributeError) and cause.parent_node is not None:
        close = difflib.get_close_matches(str(cause.key), [str(key) for key in cause.parent_node], n=1)
        hint = f"Did you mean {str(cause.full_key).removesuffix(cause.key)}{close[0]}? " if close else ""
        return f"there is no setting {cause.full_key}. {hint}Add --cfg job to list the settings."
    if unknown := re.match(r"Could not override '([\w.]+)'\.\nTo append", str(error)):
        return f"there is no setting {unknown[1]}. Add --cfg job to list the settings."
    text = (
        str(error) or f"cannot compose the settings: {cause}"
    )  # Hydra wraps OmegaConf's errors without text
    return re.split(r"\n+(?:Config search path|Search path|    full_key)", text)[0].strip()
