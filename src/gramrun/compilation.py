"""`torch.compile`, with the rules of `compile=auto`."""

import logging
import re
from collections.abc import Callable
from typing import Any, Literal

import torch
lazy from torch._dynamo.exc import ShortenTraceback

from gramrun.console import say
from gramrun.errors import UserError

Compile = Literal["auto"] | bool

# Matrix FLOPs of forward passes at which the time that compiled steps save equals a build from an empty
# cache. It ignores the cache's state, because compiled kernels round differently and results must repeat.
BREAK_EVEN_FLOPS = 300e9
_MAX_CAUSE_LENGTH = 200


class CompiledFunction[Result]:
    """A function that is compiled at its first call. Under `auto`, a failed build leaves it uncompiled."""

    def __init__(self, function: Callable[..., Result], choice: Compile, **options: Any) -> None:
        self.build_error: str | None = None
        self._function, self._is_required = function, choice is True
        self._compiled: Callable[..., Result] | None = None
        if choice:
            # It warns of a missing CUDA runtime during a build for the CPU.
            logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
            # An argument, since Dynamo's config is per thread: a worker would keep the default limit of 8.
            limit = torch._dynamo.config.accumulated_recompile_limit
            self._compiled = torch.compile(  # type: ignore[call-overload]
                function, dynamic=False, recompile_limit=limit, options=options
            )

    @property
    def is_compiled(self) -> bool:
        return self._compiled is not None

    def __call__(self, *arguments: Any) -> Result:
        if compiled := self._compiled:
            try:
                return compiled(*arguments)
            except ShortenTraceback as error:  # the base of Inductor's and Triton's build errors
                cause = _summarize_build_error(error)
                if self._is_required:
                    raise UserError(
                        f"compile=true, and Inductor cannot build ({cause}). It needs a recent C++ compiler, "
                        "Python's C headers and openssl. Install them, or set compile=false."
                    ) from error
                self._compiled, self.build_error = None, cause
                say(f"Running uncompiled: Inductor cannot build ({cause}).")
        return self._function(*arguments)


def describe_compilation(choice: Compile, function: CompiledFunction[Any]) -> str:
    """Whether `function` ran compiled under the user's `choice`, and if not, the reason."""
    if function.is_compiled:
        return "compiled"
    if function.build_error:
        return f"uncompiled: Inductor cannot build ({function.build_error})"
    return "uncompiled: too little work to repay compiling" if choice == "auto" else "uncompiled"


def _summarize_build_error(error: Exception) -> str:
    """The C++ compiler's first diagnostic if there is one, else the first line of the message."""
    message = str(getattr(error, "inner_exception", error))
    diagnostic = re.search(r"\berror: .*", message)
    return (diagnostic[0] if diagnostic else message.strip().partition("\n")[0])[:_MAX_CAUSE_LENGTH]
