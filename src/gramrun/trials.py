"""The runs under a folder, and the groups of them that differ only in their seed."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gramrun.checkpoint import MODEL_FILE
from gramrun.errors import UserError
from gramrun.records import REPORT_JSON, RUN_JSON, RunSchema, read_record
from gramrun.run import flatten
from gramrun.settings import INCIDENTAL_TO_TRAINING
from gramrun.staging import COMMITTED_DIRECTORY, STAGING_DIRECTORY
from gramrun.sweep import trial_overrides

Label = tuple[str, ...]  # key=value for each setting that sets a group apart

MOVE_HINT = "Move it out of runs=."
_IGNORED = ("seed", "task", *INCIDENTAL_TO_TRAINING)


@dataclass(frozen=True)
class Trial:
    folder: Path
    name: str  # its path below the sweep's folder
    config: dict[str, Any]
    inputs: dict[str, str]  # the hash of each file, when it ran
    finished: bool  # when the folder was read

    @property
    def seed(self) -> int:
        return int(self.config["seed"])

    def settings(self) -> dict[str, str]:
        flat = flatten(self.config)
        return {key: spell(flat[key]) for key in flat if key not in _IGNORED}


def find_trials(folder: Path) -> list[Trial]:
    """The training runs at any depth or, if there is none, the other runs. Comparisons are never trials."""
    paths = sorted(folder.rglob(RUN_JSON))
    staging_names = (STAGING_DIRECTORY, COMMITTED_DIRECTORY)
    trials = [_read_trial(path, folder) for path in paths if path.parent.name not in staging_names]
    trials = [trial for trial in trials if "runs" not in trial.config]
    trials = [trial for trial in trials if _trains(trial.config)] or trials
    if not any(trial.finished for trial in trials):
        raise UserError(f"there is no finished run under {folder}. Give runs= the out= of a sweep.")
    return trials


def _read_trial(path: Path, root: Path) -> Trial:
    record = read_record(path, RunSchema, MOVE_HINT)
    folder, config = path.parent, record["config"]
    needed = [REPORT_JSON, MODEL_FILE] if _trains(config) else [REPORT_JSON]
    finished = all((folder / name).exists() for name in needed)
    return Trial(folder, folder.relative_to(root).as_posix(), config, record["inputs"], finished)


def _trains(config: dict[str, Any]) -> bool:
    return "trainer" in config


def overrides(trials: Sequence[Trial]) -> list[Label]:
    """What each trial was given, without its seed, and the hash of each input that changed between trials."""
    hashes = defaultdict(set)
    for trial in trials:
        for path, digest in trial.inputs.items():
            hashes[path].add(digest)

    def label_inputs(trial: Trial) -> Label:
        keys = {value: key for key, value in trial.settings().items()}
        return tuple(
            f"{keys.get(path, Path(path).name)}.sha256={digest[:8]}"
            for path, digest in trial.inputs.items()
            if len(hashes[path]) > 1
        )

    return [label + label_inputs(trial) for label, trial in zip(_label_settings(trials), trials, strict=True)]


def _label_settings(trials: Sequence[Trial]) -> list[Label]:
    """From the names of the trials' directories, or else from their configs."""
    settings = [trial.settings() for trial in trials]
    named = [trial_overrides(trial.folder.name) for trial in trials]
    if all(named):
        labels = [tuple(item for item in given or () if _key(item) not in _IGNORED) for given in named]
        known = dict(zip(labels, settings, strict=True))
        # Unless two sweeps gave one name to different settings.
        if all(known[label] == own for label, own in zip(labels, settings, strict=True)):
            return labels
    keys = [key for key in sorted(set().union(*settings)) if len({own.get(key) for own in settings}) > 1]
    return [tuple(f"{key}={own[key]}" for key in keys if key in own) for own in settings]


def distinguishing(labels: Sequence[Label]) -> list[Label]:
    """Without the overrides that all have."""
    return [tuple(item for item in label if not all(item in other for other in labels)) for label in labels]


def pairs(labels: Sequence[Label], baselines: Sequence[str] | None) -> list[tuple[Label, Label]]:
    """(group, reference). A reference has the baseline's value, and the group's other overrides."""
    groups = list(dict.fromkeys(labels))
    if baselines is None:
        return [(group, groups[0]) for group in groups[1:]]
    found, items = [], sorted({item for group in groups for item in group})
    for baseline in baselines:
        matches = [item for item in items if baseline in (item, item.partition("=")[2])]
        if len(matches) != 1:
            raise UserError(
                f"baseline={baseline} must name one of these: {', '.join(items) or 'the runs are alike'}. "
                """Give its value alone, or all of it in quotes: "baseline='key=value'"."""
            )
        for group in groups:
            wanted = {item for item in group if _key(item) != _key(matches[0])} | {matches[0]}
            found += [(group, other) for other in groups if set(other) == wanted and other != group]
    return [pair for at, pair in enumerate(found) if pair[::-1] not in found[:at]]


def _key(override: str) -> str:
    return override.partition("=")[0].lstrip("+~")


def spell(value: Any) -> str:
    """A value as an override gives it."""
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
