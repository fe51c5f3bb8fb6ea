"""The built-in splits: unpacked or generated on first use, then read from a cache."""

import gzip
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast, get_args

import numpy as np
from platformdirs import user_cache_path
from pydantic import Field, PlainValidator

from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.grids import MAX_SIZE, Grids, get_grid_sizes, to_text
from gram.puzzles.solver import generate, propagate, solve
from gramrun.console import say
from gramrun.errors import UserError
from gramrun.files import write_bytes
from gramrun.settings import Settings, existing_path

Role = Literal["train", "validation", "held_out", "weak_ood", "target_ood"]
Split = Literal[Role, "mined"]
ROLES: tuple[Role, ...] = get_args(Role)
SPLITS: tuple[Split, ...] = get_args(Split)
SPLIT_SIZE = 1000
BUILT_IN_PREFIX = "builtin:"
FEW_CLASSES_MAX_SIZE = 5  # up to this size, random puzzles are often symmetric images of one another

_PACKAGED_SPLITS = Path(__file__).parents[1] / "data"  # what `generate_split` gives, which takes minutes
_RECIPE = 1  # part of the seed and of the cache path: raise it whenever the puzzles would change
_EASY_FRACTION = 0.15  # of a hard split, the fraction that propagation solves
_THIN_MOVES = 200
_HARDEN_MOVES = 600
_THIN_SHARE = 0.1  # of the mined split
_MINED: tuple[Split, ...] = ("target_ood", "mined")  # by local search, which is tuned to 9x9 Sudoku
_MAX_BUILT_IN_SIZE = 16  # beyond it, generation takes hours
_EXTRA_CLUE_FRACTION = 0.15  # the fraction of blanks that the weak-OOD split of another task fills in


def get_split_file(split: Split, size: int = 9, boxes: bool = True) -> Path:
    """The split as an ordinary puzzle file, under `GRAM_CACHE` or else the user's cache directory."""
    cache = Path(os.environ.get("GRAM_CACHE") or user_cache_path("gram-solvers"))
    task = "" if (size, boxes) == (9, True) else f"{'sudoku' if boxes else 'latin'}-{size}-"
    path = cache / f"splits-{_RECIPE}" / f"{task}{split}.txt"
    if not path.exists():
        _require_split(split, size, boxes)
        if task:
            say(f"Generating the {split} split, once, into {path}")
            content = "".join(
                f"{text}\n" for text in to_text(_generate_other_task(split, size, boxes))
            ).encode()
        else:
            content = gzip.decompress((_PACKAGED_SPLITS / f"{split}.txt.gz").read_bytes())
        path.parent.mkdir(parents=True, exist_ok=True)
        write_bytes(path, content)
    return path


def generate_split(split: Split, count: int = SPLIT_SIZE) -> Grids:
    seed = (_RECIPE, SPLITS.index(split))
    if split == "weak_ood":
        return generate(count, seed=seed)
    if split == "target_ood":
        return generate(count, seed=seed, thin=_THIN_MOVES)
    if split == "mined":
        thin_count = round(_THIN_SHARE * count)
        hardened = generate(count - thin_count, seed=(*seed, 1), harden=_HARDEN_MOVES)
        return np.concatenate([hardened, generate(thin_count, seed=(*seed, 2), thin=_THIN_MOVES)])
    puzzles = generate(2 * count + 100, seed=seed)  # propagation solves about 42% of these
    easy = propagate(puzzles).all(axis=(1, 2))
    easy_count = round(_EASY_FRACTION * count)
    chosen = np.concatenate([puzzles[easy][:easy_count], puzzles[~easy][: count - easy_count]])
    assert len(chosen) == count
    return np.random.default_rng(seed).permutation(chosen)


def _generate_other_task(split: Split, size: int, boxes: bool) -> Grids:
    seed = (_RECIPE, SPLITS.index(split), size, boxes)
    few = size <= FEW_CLASSES_MAX_SIZE
    puzzles = generate(SPLIT_SIZE * (8 if few else 1), seed=seed, size=size, boxes=boxes)
    if split == "weak_ood":
        extra = np.random.default_rng(seed).random(puzzles.shape) < _EXTRA_CLUE_FRACTION
        puzzles = np.where(extra, solve(puzzles, boxes=boxes).grids, puzzles)
    if few:  # training gets half of the classes, and the other splits the rest
        puzzles = puzzles[(fingerprints(puzzles, boxes) % 2 == 0) == (split == "train")]
    return puzzles[:SPLIT_SIZE]


def _is_built_in(split: Split, size: int, boxes: bool) -> bool:
    return (size, boxes) == (9, True) or (split not in _MINED and size <= _MAX_BUILT_IN_SIZE)


def _require_split(split: Split, size: int, boxes: bool) -> None:
    task = f"{size}x{size} {'Sudoku' if boxes else 'Latin squares'}"
    if size not in get_grid_sizes(boxes):
        raise UserError(
            f"there is no {task}. Set data.size to one of {get_grid_sizes(True)}, or data.boxes=false."
        )
    if not _is_built_in(split, size, boxes):
        raise UserError(f"there is no built-in {split} split of {task}. Name another split, or a file.")


def _file_or_split(name: object) -> Path | str:
    if not str(name).startswith(BUILT_IN_PREFIX):
        return existing_path(name)
    if str(name).removeprefix(BUILT_IN_PREFIX) not in SPLITS:
        raise ValueError(f"the built-in splits are {', '.join(SPLITS)}")
    return str(name)


SplitChoice = Annotated[Path | str, PlainValidator(_file_or_split)]


class SplitFiles(Settings):
    """For each role, a user's file, or `builtin:` and the name of a split."""

    train: SplitChoice
    validation: SplitChoice
    held_out: SplitChoice
    weak_ood: SplitChoice
    target_ood: SplitChoice
    size: int | None = Field(None, ge=4, le=MAX_SIZE)  # of the built-in splits
    boxes: bool | None = None

    @classmethod
    def as_recorded(cls, values: Mapping[str, Any]) -> Self:
        """From a run's record. Its files may be gone, which matters only once one is read."""
        files: dict[str, Any] = {
            role: Path(values[role]) for role in ROLES if not values[role].startswith(BUILT_IN_PREFIX)
        }
        return cls.model_construct(**{**values, **files})

    def for_task(self, size: int, boxes: bool) -> Self:
        """With the size and the rules of the task at hand, where the user has left them open."""
        boxes = boxes if self.boxes is None else self.boxes
        return self.model_copy(update={"size": self.size or size, "boxes": boxes})

    def is_file(self, role: Role) -> bool:
        """Whether the role has a user's file, and not a built-in split."""
        return isinstance(getattr(self, role), Path)

    def file(self, role: Role) -> Path:
        choice = getattr(self, role)
        return choice if isinstance(choice, Path) else get_split_file(*self._split(choice))

    def files(self, roles: Sequence[Role]) -> dict[Role, Path]:
        """Of these roles, those that this task has. If it has none, the error says why."""
        choices = {role: getattr(self, role) for role in roles}
        had = [role for role, it in choices.items() if isinstance(it, Path) or _is_built_in(*self._split(it))]
        return {role: self.file(role) for role in had or roles}

    def _split(self, choice: str) -> tuple[Split, int, bool]:
        return cast(Split, choice.removeprefix(BUILT_IN_PREFIX)), self.size or 9, self.boxes is not False
