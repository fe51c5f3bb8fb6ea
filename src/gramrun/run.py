"""A run's folder: who may write there, and whether the run continues an earlier one."""

import shlex
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from gramrun.errors import UserError
from gramrun.files import remove_staged, sha256, write_json
from gramrun.records import (
    FORMAT_VERSION,
    OVERWRITE_HINT,
    REPORT_HTML,
    REPORT_JSON,
    RUN_JSON,
    RunSchema,
    read_record,
)
from gramrun.settings import TaskSettings
from gramrun.staging import (
    STAGING_DIRECTORY,
    commit_staged_run,
    create_staging_directory,
    move_committed_files,
)
from gramrun.team import ALONE

_LOCK = ".lock"


class Run:
    """One task's claim on `output_directory`. Nothing is written or removed until the task calls `start`.

    After `start`, the task writes to `folder`. That is `output_directory` itself or, while the run replaces
    earlier results, a staging directory inside it.
    """

    def __init__(
        self, output_directory: Path, task: str, settings: TaskSettings, *, overwrite: bool = False
    ) -> None:
        self.output_directory = self.folder = output_directory
        self.team = ALONE
        self.config = {"task": task, **settings.model_dump(mode="json")}
        self.inputs = {str(path): sha256(path) for path in settings.inputs()}
        self.paused = False  # a task sets it when it returns before its work is complete
        self._overwrite = overwrite
        self._resumable = True
        self._outputs = [REPORT_JSON, REPORT_HTML]
        if (output_directory / RUN_JSON).exists():
            self._protect_producer(task)
        self.resumed = not overwrite and self._find_earlier_attempt(settings)

    @property
    def is_staged(self) -> bool:
        return self.folder != self.output_directory

    @property
    def resume_hint(self) -> str:
        argument = shlex.quote(f"out={self.output_directory}")
        return f"To resume, repeat the command with {argument} and without overwrite=true."

    def start(self, *outputs: str, resumable: bool = False) -> None:
        """Take the folder for these file names or glob patterns. Call it once the inputs have proved good.

        Afterwards, any of them that exists in `folder` was written by an earlier attempt at this very run.
        `resumable` says that the task continues from such files, which are then kept after a failure.
        """
        self._resumable = resumable
        self._outputs = [*outputs, *self._outputs]
        if self.team.leads:
            for pattern in [*self._outputs, RUN_JSON]:
                remove_staged(self.folder, pattern)
            if not self.resumed:
                self._claim()
        self.folder = self.team.share(self.folder)

    def commit(self) -> None:
        """Let the complete outputs replace the earlier results, if there are any."""
        if self.is_staged:
            self._resumable = True  # from here on, the staged files may be the only whole set
            commit_staged_run(self.output_directory, self._find_outputs(self.output_directory))
            self.folder = self.output_directory

    def discard_unresumable_staging(self) -> None:
        if self.is_staged and not self._resumable:
            shutil.rmtree(self.folder, ignore_errors=True)

    def files(self) -> list[Path]:
        """The declared outputs that exist."""
        return self._find_outputs(self.folder)

    def _find_outputs(self, directory: Path) -> list[Path]:
        return [path for pattern in self._outputs for path in sorted(directory.glob(pattern))]

    def _claim(self) -> None:
        earlier = self.files()
        if earlier and not self._overwrite:
            raise UserError(f"{earlier[0]} exists already. {OVERWRITE_HINT}")
        for path in earlier:
            if str(path.resolve()) in self.inputs:
                raise UserError(
                    f"{path} is an input of this run, and would be replaced. Choose another out=."
                )
            if path.is_dir():
                raise UserError(
                    f"{path} is a directory, and this run writes a file there. Choose another out=."
                )
        self.folder.mkdir(parents=True, exist_ok=True)
        if earlier or (self._overwrite and (self.folder / STAGING_DIRECTORY).exists()):
            self.folder = create_staging_directory(self.output_directory)
        identity = {"format_version": FORMAT_VERSION, "config": self.config, "inputs": self.inputs}
        write_json(self.folder / RUN_JSON, identity)

    def _protect_producer(self, task: str) -> None:
        """Refuse to replace the record of the run that made one of this run's inputs."""
        made_here = [path for path in self.inputs if Path(path).parent == self.folder.resolve()]
        if made_here and read_record(self.folder / RUN_JSON, RunSchema)["config"]["task"] != task:
            raise UserError(
                f"{self.folder} holds the run that made {Path(made_here[0]).name}. "
                f"Choose another out=, such as {self.folder / 'scores'}."
            )

    def _find_earlier_attempt(self, settings: TaskSettings) -> bool:
        """Point `folder` at an earlier attempt at this run. A staged one is the later, so it comes first."""
        changes: Sequence[str] = ()
        for directory in (self.output_directory / STAGING_DIRECTORY, self.output_directory):
            if (directory / RUN_JSON).exists():
                changes = self._list_changes(read_record(directory / RUN_JSON, RunSchema), settings)
                if not changes:
                    self.folder = directory
                    return True
        if changes:
            raise UserError(f"{self.folder} holds a different run ({'; '.join(changes)}). {OVERWRITE_HINT}")
        return False

    def _list_changes(self, earlier: dict[str, Any], settings: TaskSettings) -> list[str]:
        before, now = flatten(earlier["config"]), flatten(self.config)
        if (task := before.pop("task")) not in (now.pop("task"), *settings.former_tasks):
            return [f"it ran {task}"]
        chosen = flatten(settings.model_dump(mode="json", exclude_defaults=True))
        added_since = now.keys() - before.keys() - chosen.keys()  # by a later release, and left alone
        changes = [
            f"{key} was {before.get(key)}, now {now.get(key)}"
            for key in sorted(before.keys() | now.keys())
            if before.get(key) != now.get(key)
            and key not in added_since
            and not f"{key}.".startswith(tuple(f"{name}." for name in settings.incidental))
        ]
        if not changes and list(earlier["inputs"].values()) != list(self.inputs.values()):
            was, inputs = earlier["inputs"], self.inputs
            changes = [f"{path} is no longer read" for path in was if path not in inputs]
            changes += [
                f"{path} {'has changed' if path in was else 'is new'}"
                for path in inputs
                if was.get(path) != inputs[path]
            ]
            return changes or ["its input files are in another order"]
        return changes


@contextmanager
def hold_folder(folder: Path) -> Iterator[None]:
    """Keep other processes out of `folder`. The system frees the lock if this process dies."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(
            f"another process is writing to {folder}. Wait for it, or choose another out=."
        ) from None
    try:
        move_committed_files(folder)  # in case a process was killed while it replaced a run
        yield
    finally:
        lock.release()


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested values under dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
