"""The smallest task, for tests of the framework."""

import os
import signal
import time

from gramrun.errors import UserError
from gramrun.report import Outcome, Page, Table
from gramrun.settings import InputPath, TaskSettings

TOY = ["~job", "+task=toy_task.task"]


class ToySettings(TaskSettings):
    source: InputPath | None = None
    label: str = ""
    fail_on: int = -1
    die_on: int = -1
    stop_on: int = -1
    sleep: float = 0

    def inputs(self):
        return [self.source] if self.source else []


def task(settings: ToySettings, run):
    if settings.seed == settings.fail_on:
        raise UserError("this seed fails")
    if settings.seed == settings.die_on:
        os.kill(os.getpid(), signal.SIGKILL)
    if settings.seed == settings.stop_on:
        raise SystemExit(143)  # as training does on SIGTERM
    run.start("toy.txt")
    time.sleep(settings.sleep)
    (run.folder / "toy.txt").write_text(settings.label)
    table = Table(settings.label, ["label"], [[settings.label]])
    return Outcome(results={"at": time.time()}, tables=[table], page=Page(title=settings.label, figures=[]))
