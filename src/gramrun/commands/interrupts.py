"""Exiting on Ctrl-C with status 130 and no traceback, whatever a library does with `KeyboardInterrupt`."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
lazy import threading

_MESSAGE = b"Interrupted. To resume, repeat the command with the same out=, and without overwrite=true.\n"
_UNWIND_TIMEOUT_SECONDS = 10


def run_interruptibly(function: Callable[[], None]) -> None:
    """Call `function` as the whole work of this process. The signal handlers are never restored."""
    interrupted = False
    default_unraisable_hook = sys.unraisablehook

    def handle_sigint(number: int, frame: FrameType | None) -> None:
        nonlocal interrupted
        # Module code swallows KeyboardInterrupt, converts it to ImportError, or aborts in C++.
        if interrupted or _is_importing(frame):
            _exit_immediately()
        interrupted = True
        signal.signal(signal.SIGALRM, _exit_immediately)  # in case other code swallows it
        signal.alarm(_UNWIND_TIMEOUT_SECONDS)
        raise KeyboardInterrupt

    def handle_unraisable(event: sys.UnraisableHookArgs) -> None:
        if interrupted:  # raised in a finalizer or a C callback, from which it cannot propagate
            _exit_immediately()
        default_unraisable_hook(event)

    # A shell starts a background job with SIGINT ignored, and it must stay so.
    handles_sigint = signal.getsignal(signal.SIGINT) is not signal.SIG_IGN
    if handles_sigint:
        signal.signal(signal.SIGINT, handle_sigint)
        sys.unraisablehook = handle_unraisable
    # Unwind the stack, so that a parallel sweep terminates its workers.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        function()
    except BaseException as error:
        # Lightning converts KeyboardInterrupt to exit status 1, and numba to SystemError.
        if not (interrupted or isinstance(error, KeyboardInterrupt)):
            raise
        interrupted = True
    finally:
        if handles_sigint:  # an exception in an atexit function would print a traceback
            signal.signal(signal.SIGINT, _exit_immediately)
    if interrupted:
        signal.signal(signal.SIGALRM, lambda number, frame: os._exit(130))
        _print_message()
        sys.exit(130)


def block_sigint_in_children() -> None:
    """Processes started from now on inherit a blocked SIGINT, so that their imports are not interrupted."""
    # This process receives the signal in another thread, and Python still runs the handler in the main one.
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])


@contextmanager
def unblock_sigint() -> Iterator[None]:
    previous_mask = signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib._bootstrap"):
        frame = frame.f_back
    return frame is not None


def _print_message() -> None:
    with suppress(OSError):
        os.write(2, _MESSAGE)  # sys.stderr is not reentrant


def _exit_immediately(*handler_arguments: object) -> None:
    """Exit without cleanup, which is safe because a run survives SIGKILL."""
    _print_message()
    if os.isatty(2):
        os.write(2, b"\x1b[?25h")  # show the cursor, which a progress bar hides
    os._exit(130)
