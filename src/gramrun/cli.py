"""The entry points: the three commands, and `compose` for Python callers."""

# Every import is lazy, because Ctrl-C prints a traceback until `_run_command` has been entered.
lazy from gramrun.commands.composition import compose
lazy from gramrun.commands.interrupts import run_interruptibly
lazy from gramrun.commands.main import run_command_line

__all__ = ["compose", "evaluate", "export_c64", "train"]


def train() -> None:
    _run_command("train")


def evaluate() -> None:
    _run_command("evaluate")


def export_c64() -> None:
    _run_command("export_c64")


def _run_command(command: str) -> None:
    try:
        run_interruptibly(lambda: run_command_line(command))
    except KeyboardInterrupt:  # before the signal handler was installed
        raise SystemExit(130) from None
