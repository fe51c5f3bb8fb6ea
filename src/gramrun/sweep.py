"""What `--multirun` adds to a run: a subfolder and a share of the cores."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, unquote

from gramrun.threads import available_cores

_NOT_IN_NAME = ("out", "overwrite")
_LONGEST_NAME = 200  # file systems stop at 255 bytes
# An override ends at a comma before the next key. A quoted path may contain such a comma.
_OVERRIDE = re.compile(
    r"""(?:^|,)((?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[^,]|,(?![+~]*[\w./@]+=))+)""", re.DOTALL
)


def trial_name(overrides: Iterable[str]) -> str:
    """A folder name that is the same for the same overrides in any order, and differs otherwise."""
    kept = sorted(item for item in overrides if item.lstrip("+").partition("=")[0] not in _NOT_IN_NAME)
    name = quote(",".join(kept), safe="=,+") or "default"
    if len(name) > _LONGEST_NAME:
        name = f"{name[:_LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return name


def trial_overrides(name: str) -> list[str] | None:
    """What `trial_name` was given, if it made `name` and kept all of it."""
    overrides = _OVERRIDE.findall(unquote(name)) if "=" in name else []
    return overrides if len(name) <= _LONGEST_NAME and trial_name(overrides) == name else None


def trial_threads(launcher: Mapping[str, Any], trials: int) -> int:
    """Threads for each trial, given the settings of Hydra's launcher."""
    cores, parallel = available_cores(), 1  # under SLURM, a trial sees only its own cores
    if "n_jobs" in launcher:  # joblib: -1 is a trial a core, -2 one fewer
        parallel = launcher["n_jobs"] if launcher["n_jobs"] > 0 else max(1, cores + 1 + launcher["n_jobs"])
    elif launcher["_target_"].endswith("LocalLauncher"):  # submitit starts them all at once
        parallel = trials
    return max(1, cores // min(parallel, trials))
