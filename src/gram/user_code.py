"""Running a user's Python file, which defines operators or kinds of problem."""

import functools
import importlib.util
import sys
import traceback
from pathlib import Path
from types import ModuleType

from gramrun.errors import UserError
from gramrun.files import sha256


def execute_file(path: Path) -> ModuleType:
    """Run the file, once for each content."""
    if not (path.is_file() and path.suffix == ".py"):
        raise UserError("this takes a Python file")
    return _execute_source(path, f"user_file_{sha256(path)[:16]}")


@functools.cache
def _execute_source(path: Path, module_name: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(module_name, path)
    assert spec
    # torch.compile finds a function's globals through `sys.modules`.
    sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
    try:
        # From the source: cached bytecode misses an edit of the same length within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:  # the user's code can raise anything
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        location = f"line {frames[-1].lineno}: " if frames else ""
        raise UserError(f"{location}{type(error).__name__}: {error}") from error
    return module
