"""Checking a sweep before it starts, and running one of its trials."""

import multiprocessing
import os
import re
from pathlib import Path
from typing import Any, cast

import hydra
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf, read_write

from gramrun.commands.composition import resolve_config
from gramrun.commands.interrupts import block_sigint_in_children, unblock_sigint
from gramrun.commands.limits import check_trial_count
from gramrun.commands.messages import RESUME_SWEEP_HINT, describe_error, report_errors
from gramrun.errors import UserError
from gramrun.startup import importing
from gramrun.sweep import trial_name, trial_threads
from gramrun.threads import available_cores
lazy from gramrun.console import say
lazy from gramrun.launch import launch
lazy from gramrun.task import load_task

_TRIAL_COUNT_VARIABLE = "GRAM_TRIALS"  # the environment reaches the processes of a parallel sweep
# submitit substitutes %j, %t, %A and %a in its directory, and Hydra resolves the launcher's settings twice.
_SUBMITIT_PLACEHOLDER = re.compile(r"%[jtAa]|\$\{")


class CheckEveryTrial(Callback):
    """Refuses a sweep with a bad value in any trial before its first trial starts."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        with report_errors():  # Hydra would reduce an ordinary exception to a warning
            trials = _list_trials(config)
            for index, trial in enumerate(trials):
                with importing(index == 0):
                    load_task(resolve_config(hydra.compose(kwargs["config_name"], trial)))
            _relocate_submitit_directory(config)
        os.environ[_TRIAL_COUNT_VARIABLE] = str(len(trials))
        if "n_jobs" in config.hydra.launcher:  # outside a trial, a joblib worker prints a traceback
            block_sigint_in_children()


def run_trial(config: DictConfig) -> None:
    state, values = HydraConfig.get(), resolve_config(config)
    values["out"] = Path(state.sweep.dir) / trial_name(state.overrides.task)
    thread_count = trial_threads(state.launcher, int(os.environ.get(_TRIAL_COUNT_VARIABLE, 1)))
    if values["threads"] is None and thread_count < available_cores():
        values["threads"] = thread_count
    try:
        with unblock_sigint():
            launch(values)
    except SystemExit as stop:
        if multiprocessing.parent_process():  # a joblib worker would swallow it, and take the next trial
            os._exit(stop.code if isinstance(stop.code, int) else 1)
        raise
    except Exception as error:  # Hydra runs the other trials, and then raises the first failure
        if (message := describe_error(error)) is None:
            raise
        failure = f"{values['out'].name} failed: {message}"
        say(f"Trial {failure}")
        raise UserError(f"not every trial finished. {failure}\n{RESUME_SWEEP_HINT}") from None


def _list_trials(config: DictConfig) -> list[list[str]]:
    """Return each trial's overrides, as `BasicSweeper.sweep` will."""
    arguments = [f"{key}={value}" for key, value in (config.hydra.sweeper.get("params") or {}).items()]
    arguments += cast(list[str], OmegaConf.to_container(config.hydra.overrides.task, resolve=False))
    overrides = OverridesParser.create(GlobalHydra.instance().config_loader()).parse_overrides(arguments)
    check_trial_count(overrides)
    (trials,) = BasicSweeper.split_arguments(overrides, None)
    return trials


def _relocate_submitit_directory(config: DictConfig) -> None:
    """Move `.submitit/` from the sweep's directory to its nearest ancestor that submitit takes literally."""
    launcher, sweep_directory = config.hydra.launcher, Path(config.hydra.sweep.dir).absolute()
    if launcher.get("submitit_folder") != f"{config.hydra.sweep.dir}/.submitit/%j":
        return
    candidates = (sweep_directory, *sweep_directory.parents)
    directory = next(path for path in candidates if not _SUBMITIT_PLACEHOLDER.search(str(path)))
    with read_write(launcher):
        launcher.submitit_folder = str(directory / ".submitit/%j")
