"""Replacing a run: the new one is written to a subdirectory, and moves up only once it is complete."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from gramrun.records import REPORT_JSON

STAGING_DIRECTORY = ".replacement"
COMMITTED_DIRECTORY = ".replacement-complete"


def create_staging_directory(output_directory: Path) -> Path:
    """An empty one: an earlier replacement that never finished is discarded."""
    staging_directory = output_directory / STAGING_DIRECTORY
    if staging_directory.exists():
        shutil.rmtree(staging_directory)
    staging_directory.mkdir()
    return staging_directory


def commit_staged_run(output_directory: Path, old_files: Iterable[Path]) -> None:
    """Replace `old_files` with the staged run. If this is killed, repeating the command completes it."""
    (output_directory / REPORT_JSON).unlink(missing_ok=True)  # a mixture of two runs must not look finished
    for path in old_files:
        path.unlink(missing_ok=True)
    (output_directory / STAGING_DIRECTORY).rename(output_directory / COMMITTED_DIRECTORY)
    move_committed_files(output_directory)


def move_committed_files(output_directory: Path) -> None:
    """Move a committed run's remaining files up, `report.json` last."""
    committed_directory = output_directory / COMMITTED_DIRECTORY
    if not committed_directory.exists():
        return
    files = [path for path in committed_directory.rglob("*") if path.is_file()]
    for path in sorted(files, key=lambda path: path == committed_directory / REPORT_JSON):
        target = output_directory / path.relative_to(committed_directory)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.move(target)
    shutil.rmtree(committed_directory)
