"""A quicker start and end for a process that imports torch.

Its many objects live as long as the process, so the garbage collector's passes over them find nothing.
"""

import atexit
import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def importing(enabled: bool = True) -> Iterator[None]:
    """Do not collect what exists at the end of the block, nor, where that is safe, anything at exit."""
    if not enabled:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(_prepare_collector_for_exit)


def _prepare_collector_for_exit() -> None:
    if "triton" in sys.modules:  # its bindings print "nanobind: leaked" for each object that is left frozen
        gc.unfreeze()
    else:
        gc.freeze()
