"""From a plain config to a finished run."""

import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

lazy import torch

from gramrun.console import say
from gramrun.report import Outcome, finished_report, print_summary, write_report
from gramrun.run import Run, hold_folder
from gramrun.settings import TaskSettings
from gramrun.startup import importing
from gramrun.task import LaunchSettings, launch_settings, load_task
from gramrun.team import ALONE, Layout, Team
from gramrun.threads import limit_threads, thread_count
lazy from gramrun import processes


def launch(config: Mapping[str, Any], *, own_process: bool = False) -> dict[str, Any]:
    """Run, resume or recall the run that `config` describes. Prints its summary and returns its report.

    `own_process` says that the process exists for this run alone, which can then start and end sooner.
    """
    options, began = launch_settings(config), time.perf_counter()
    with limit_threads(options.threads or thread_count()), ExitStack() as stack:
        with importing(own_process):
            work = _Work(config)
        team = _launched_team(work.layout, stack)
        if not team.leads:
            with team.all_or_nothing():
                work.assist(team)
            return {}
        run, report = _take_folder(options, work.settings, team, stack)
        if report:
            say(f"{run.folder} holds this run, finished. Add overwrite=true to do it again.")
        else:
            stack.callback(run.discard_unresumable_staging)  # left only if the task fails
            stack.enter_context(team.all_or_nothing())
            if team.size < work.layout.size:
                team = _spawned_team(work.layout, config, stack)
            report = write_report(run, work.lead(run, team), time.perf_counter() - began)
    print_summary(run, report)
    if run.paused:
        say(f"Paused by the time limit. {run.resume_hint}")
    return report


class _Work:
    """One rank's part in a task."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.task, self.settings = load_task(config)
        self.layout = self.settings.layout()

    def lead(self, run: Run, team: Team) -> Outcome:
        team.share(run)
        return self._perform(run, team)

    def assist(self, team: Team) -> None:
        """Take part in the leader's run, unless it has none."""
        if run := team.share():
            self._perform(run, team)

    def _perform(self, run: Run, team: Team) -> Outcome:
        if self.layout.gpus:
            torch.cuda.set_device(self.layout.gpus[team.rank % self.layout.devices])
        run.team = team
        outcome = self.task(self.settings, run)
        team.gather()  # none leaves while another still needs it
        return outcome


def _take_folder(
    options: LaunchSettings, settings: TaskSettings, team: Team, stack: ExitStack
) -> tuple[Run, dict[str, Any] | None]:
    """The run, and its report if it is finished. The team hears if it is finished or refused."""
    with ExitStack() as dismissal:
        dismissal.callback(team.share, None)
        folder = options.out.expanduser()
        stack.enter_context(hold_folder(folder))
        run = Run(folder, options.task, settings, overwrite=options.overwrite)
        if not (report := finished_report(run)):
            dismissal.pop_all()
    return run, report


def _launched_team(layout: Layout, stack: ExitStack) -> Team:
    """The ranks that torchrun or SLURM started, if any."""
    if layout.size == 1:
        return ALONE
    rank = processes.outside_rank(layout)
    return ALONE if rank is None else stack.enter_context(processes.launched_team(layout, rank))


def _spawned_team(layout: Layout, config: Mapping[str, Any], stack: ExitStack) -> Team:
    stack.enter_context(limit_threads(max(1, thread_count() // layout.size)))
    return stack.enter_context(processes.spawned_team(layout, config))


def _work_as_spawned_rank(config: Mapping[str, Any], join: Callable[[Layout], Team]) -> None:
    with importing():
        work = _Work(config)
    work.assist(join(work.layout))


if __name__ == "__main__":
    processes.follow(_work_as_spawned_rank)
