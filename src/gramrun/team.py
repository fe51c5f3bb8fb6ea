"""The processes of one run. Rank 0 leads: it alone holds the folder, and writes and prints."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

lazy import torch

from gramrun.errors import UserError


@dataclass(frozen=True)
class Layout:
    """The processes that a task asks for."""

    devices: int = 1  # on each node
    nodes: int = 1
    gpus: tuple[int, ...] = ()  # the CUDA index of each device; none on a CPU

    @property
    def size(self) -> int:
        return self.devices * self.nodes


@dataclass(frozen=True)
class Team:
    """One process's place. With more than one, torch's default process group joins them."""

    rank: int = 0
    size: int = 1

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, value: Any = None) -> list[Any]:
        """Every rank's value, on every rank. All must call it, so it is also a barrier."""
        if self.size == 1:
            return [value]
        values = [None] * self.size
        torch.distributed.all_gather_object(values, value)
        return values

    def share(self, value: Any = None) -> Any:
        """The leader's value."""
        return self.gather(value if self.leads else None)[0]

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """A rank that fails ends its process. It is out of step, so a sweep must not go on with it."""
        try:
            yield
        except Exception as error:
            if self.size == 1:
                raise
            if not isinstance(error, UserError | OSError) and "by peer" not in str(error):  # Gloo's words
                traceback.print_exc()
            raise SystemExit(f"Error on rank {self.rank}: {error}") from error


ALONE = Team()
