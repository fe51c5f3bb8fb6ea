"""How many threads this process may use."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def available_cores() -> int:
    return os.process_cpu_count() or 1


def thread_count() -> int:
    """The limit in force: `OMP_NUM_THREADS` if set, else every core."""
    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or available_cores())


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """The limit ends with the block, so that one trial of a sweep does not pass it to the next."""
    before = thread_count()
    _set_threads(count)
    try:
        yield
    finally:
        _set_threads(before)


def _set_threads(count: int) -> None:
    os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = str(count)
    # torch reads the variables at import, which may have happened already.
    if "torch" in sys.modules:
        sys.modules["torch"].set_num_threads(count)
