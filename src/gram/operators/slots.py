"""The interface between operators and decoders.

A decoder acts on one problem's `Slot`. Many slots share a `SlotBatch`, which steps them all at once.

Shapes: V variables and O options in the slot's problem.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gram.problems.problem import Problem
from gram.problems.structure import Assignment
from gramrun.compilation import Compile
from gramrun.hardware import NumberFormat

Floats = NDArray[np.float32]


class Slot(ABC):
    """One problem's rollout. It starts from the clues, and its properties show the last step's result."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.step_count = 0

    @property
    @abstractmethod
    def assignment(self) -> Assignment:
        """[V]: the current answer, in an array that the caller may keep."""

    @property
    @abstractmethod
    def violation_count(self) -> int:
        """The ruler."""

    @property
    @abstractmethod
    def logits(self) -> Floats:
        """[O]."""

    @property
    @abstractmethod
    def dead_end_logit(self) -> float:
        """The log-odds that no solution keeps the guesses."""

    @property
    @abstractmethod
    def runner_up_probabilities(self) -> Floats:
        """[V]: the probability of each variable's second option; 0 for a pinned one."""

    @property
    @abstractmethod
    def snapshot_bytes(self) -> int: ...

    @property
    def is_contradictory(self) -> bool:
        """Whether the clues and guesses rule each other out directly, where the operator tracks that."""
        return False

    @property
    def is_solved(self) -> bool:
        """A step assigns every variable and keeps the clues, so only the ruler is left to ask."""
        return self.violation_count == 0

    def run_steps(self, count: int) -> Iterator[None]:
        """Take `count` steps, or fewer if one solves the problem."""
        for _ in range(count):
            yield
            if self.is_solved:
                return

    @abstractmethod
    def restart(self) -> None: ...

    @abstractmethod
    def snapshot(self) -> Any: ...

    @abstractmethod
    def restore(self, snapshot: Any) -> None: ...

    @abstractmethod
    def write(self, assignment: NDArray[np.integer]) -> None:
        """Replace the free variables' values in the answer that the next step will observe."""

    @abstractmethod
    def restrict(self, pins: Sequence[int] = (), bans: Sequence[int] = ()) -> None:
        """Fix the options `pins` like clues, and rule out the options `bans`."""

    def sample_latent_noise(self, generator: np.random.Generator) -> None:  # noqa: B027
        """Draw the noise of the next step, if the operator takes any. By default that noise is zero."""


class SlotBatch(ABC):
    @property
    @abstractmethod
    def has_room(self) -> bool: ...

    @abstractmethod
    def add_slot(self, problem: Problem, seed: Sequence[int]) -> Slot: ...

    @abstractmethod
    def remove_slot(self, slot: Any) -> None: ...

    @abstractmethod
    def step(self) -> None:
        """Step every slot. It runs on a worker thread, while no decoder acts on them."""


class Runner(ABC):
    """An operator on its device, with its precision and perhaps compiled."""

    precision: NumberFormat
    can_compile = False

    @property
    def is_compiled(self) -> bool:
        return False

    def describe_compilation(self, choice: Compile) -> str:
        return "uncompiled"

    @abstractmethod
    def create_batch(self, problems: Sequence[Problem], batch_count: int) -> SlotBatch:
        """One of `batch_count` batches that will share `problems`."""

    @abstractmethod
    def count_step_flops(self, problem: Problem) -> int:
        """The FLOPs of the first step, which no later one exceeds. A grid operator counts only products."""
