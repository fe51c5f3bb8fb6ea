"""Running a command from `sys.argv`."""

import argparse
import os
import sys
from collections.abc import Sequence

import hydra
from hydra._internal.utils import get_args_parser
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from gramrun.commands.composition import CONFIG_DIRECTORY, prepare_overrides, resolve_config
from gramrun.commands.limits import abbreviate_argument, check_arguments
from gramrun.commands.messages import describe_error, report_errors
from gramrun.commands.multirun import run_trial
from gramrun.errors import UserError
lazy from gramrun.launch import launch

_DIRECTORY_FLAGS = ("--config-dir", "-cd", "--config-path", "-cp")  # their values may contain "="
# A note survives pickling, so it also identifies the error of a trial in another process.
_TASK_ERROR_NOTE = "Raised while running the task."


def run_command_line(command: str) -> None:
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then re-raises, rather than print its own report
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # DDP would advise against a flag that it needs
    with report_errors():
        check_arguments(sys.argv[1:])
        arguments, flags = _separate_flags(sys.argv[1:])
        multirun = _parse_flags(flags).multirun or "hydra.mode=MULTIRUN" in arguments
        # Hydra reads sys.argv, and accepts overrides only in one contiguous sequence.
        sys.argv[1:] = [*prepare_overrides(command, arguments, multirun=multirun), *flags]
        try:
            hydra.main(str(CONFIG_DIRECTORY), command, version_base="1.3")(_run_task)()
        except Exception as error:
            if describe_error(error) or _TASK_ERROR_NOTE in getattr(error, "__notes__", ()):
                raise
            # Hydra and its launchers reject some values with built-in exceptions or assertions.
            raise UserError(f"Hydra rejected the arguments: {abbreviate_argument(repr(error))}") from error


def _separate_flags(argv: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the overrides, and the flags with their values."""
    arguments: list[str] = []
    flags: list[str] = []
    for previous, word in zip(["", *argv], argv, strict=False):
        is_override = not word.startswith("-") and ("=" in word or word.startswith("~"))
        (arguments if is_override and previous not in _DIRECTORY_FLAGS else flags).append(word)
    return arguments, flags


def _parse_flags(flags: Sequence[str]) -> argparse.Namespace:
    parser = get_args_parser()
    parser.exit_on_error = False
    try:
        options, unknown = parser.parse_known_args(flags)
    except argparse.ArgumentError as error:
        raise UserError(abbreviate_argument(str(error))) from None
    if unknown := [*options.overrides, *unknown]:
        raise UserError(
            f"cannot read the argument {abbreviate_argument(unknown[0])}. Write key=value, in the shell's "
            "quotes if it contains spaces. --help shows examples."
        )
    if options.multirun and options.cfg:
        raise UserError("--cfg shows the settings of one trial. Drop -m, and give each key one value.")
    return options


def _run_task(config: DictConfig) -> None:
    try:
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            run_trial(config)
        else:
            with report_errors():  # before Hydra adds lines of its own
                launch(resolve_config(config), own_process=True)
    except Exception as error:
        error.add_note(_TASK_ERROR_NOTE)
        raise
