"""Ways for tests to run the commands."""

import subprocess
import sys
from pathlib import Path

from gramrun.cli import compose
from gramrun.launch import launch

ROOT = Path(__file__).parents[1]


def run(command, *overrides):
    """Run a command in this process, which saves its imports. Returns the report."""
    return launch(compose(command, overrides))


def command_line(command, *arguments):
    return [sys.executable, str(ROOT / f"{command}.py"), *arguments]


def run_script(command, *arguments, **options):
    """Run a command as a user does."""
    return subprocess.run(command_line(command, *arguments), capture_output=True, text=True, **options)
