"""Grid operators behind the slot interface: each slot is a row of dense tensors.

Shapes: B rollouts on N x N grids. Option `cell * N + digit - 1` is a digit in a cell.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, Self, override

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gram.flops import FlopCounter
from gram.operators.base import evaluation_mode
from gram.operators.grid.carry import Carry
from gram.operators.grid.guessing import compute_runner_up_probability
from gram.operators.slots import Floats, Runner, Slot, SlotBatch
from gram.problems.problem import Problem
from gram.problems.structure import Assignment
from gram.ruler import ruler
from gramrun.compilation import Compile, CompiledFunction, describe_compilation
from gramrun.hardware import Precision, choose_precision

if TYPE_CHECKING:
    from gram.operators.grid.base import Operator

# Options in a batch. On a CPU, a compiled step must stay in cache; an uncompiled one must amortize the
# overhead of each operation.
_OPTIONS_A_CORE = 12 * 9**3
_OPTIONS_A_CORE_UNCOMPILED = 32 * 9**3
_OPTIONS_A_GPU = 1024 * 9**3
_MIN_BFLOAT16_WIDTH = 32  # a narrower latent half fills a vector register, and float32 is faster


class StepOutput(NamedTuple):
    violation_counts: NDArray[np.int64]  # [B]
    logits: Floats  # [B, N, N, N]
    dead_end_logits: Floats  # [B]
    runner_up_probabilities: Floats  # [B, N, N]


class GridRunner(Runner):
    can_compile = True

    def __init__(
        self, operator: Operator, device: torch.device, precision: Precision, compile: Compile
    ) -> None:
        self.operator, self.device = operator, device
        is_narrow = precision == "auto" and operator.latent_shape(operator.size)[-1] < _MIN_BFLOAT16_WIDTH
        self.precision = choose_precision("32-true" if is_narrow else precision, device)
        # The C++ wrapper releases the GIL, so that batches can run side by side.
        self._step_function = CompiledFunction(_advance, compile, cpp_wrapper=device.type == "cpu")
        self._flops_by_size: dict[int, int] = {}

    @property
    @override
    def is_compiled(self) -> bool:
        return self._step_function.is_compiled

    @override
    def describe_compilation(self, choice: Compile) -> str:
        return describe_compilation(choice, self._step_function)

    @property
    def min_row_count(self) -> int:
        return 2 if self.is_compiled else 1  # a batch of one would be compiled anew

    def get_max_row_count(self, size: int) -> int:
        on_cpu = _OPTIONS_A_CORE if self.is_compiled else _OPTIONS_A_CORE_UNCOMPILED
        return max(1, (on_cpu if self.device.type == "cpu" else _OPTIONS_A_GPU) // size**3)

    @override
    def create_batch(self, problems: Sequence[Problem], batch_count: int) -> SlotBatch:
        size = problems[0].shape[0]
        row_count = min(math.ceil(len(problems) / batch_count), self.get_max_row_count(size))
        return _GridBatch(self, max(self.min_row_count, row_count), size)

    @override
    def count_step_flops(self, problem: Problem) -> int:
        return self.count_grid_flops(problem.shape[0])

    def count_grid_flops(self, size: int) -> int:
        if size not in self._flops_by_size:
            with torch.no_grad(), self._autocast(), evaluation_mode(self.operator), FlopCounter() as counter:
                _advance(self.operator, self.create_blank_carry(1, size), None)
            self._flops_by_size[size] = counter.total
        return self._flops_by_size[size]

    def create_blank_carry(self, count: int, size: int) -> Carry:
        """Rollouts on empty grids, before their first step."""
        with self._autocast():
            grids = torch.zeros((count, size, size), dtype=torch.long, device=self.device)
            return self.operator.init(grids).map(torch.clone)

    @torch.no_grad()
    def step(self, carry: Carry, noise: Tensor | None = None) -> tuple[Carry, StepOutput]:
        if self.is_compiled:  # one graph serves every batch size as the batch drains
            carry.map(lambda tensor: torch._dynamo.maybe_mark_dynamic(tensor, 0))
            if noise is not None:
                torch._dynamo.maybe_mark_dynamic(noise, 0)
        with self._autocast(), evaluation_mode(self.operator):
            carry, *outputs = self._step_function(self.operator, carry, noise)
        return carry, StepOutput(*(tensor.cpu().numpy() for tensor in outputs))

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16-mixed")


def _advance(
    operator: Operator, carry: Carry, noise: Tensor | None
) -> tuple[Carry, Tensor, Tensor, Tensor, Tensor]:
    carry, (logits, flag) = operator.step(carry, noise)
    return (
        carry,
        ruler(carry.grid, operator.boxes),
        logits,
        flag,
        compute_runner_up_probability(logits, carry.fixed),
    )


class _State(NamedTuple):
    """A `Carry` with its discrete part in NumPy, where a decoder edits single cells far faster."""

    fixed: NDArray[np.int64]
    banned: Floats
    grid: NDArray[np.int64]
    latent: Tensor

    @classmethod
    def from_carry(cls, carry: Carry) -> Self:
        return cls(
            carry.fixed.cpu().numpy(), carry.banned.cpu().numpy(), carry.grid.cpu().numpy(), carry.latent
        )


class _GridBatch(SlotBatch):
    def __init__(self, runner: GridRunner, row_count: int, size: int) -> None:
        self._runner = runner
        self.state = _State.from_carry(runner.create_blank_carry(row_count, size))
        self.blank_latent = self.state.latent[0].clone()
        shape = runner.operator.noise_shape
        self.noise = torch.zeros((row_count, *shape), device=runner.device) if shape else None
        self.output: StepOutput
        self._slots: dict[int, _GridSlot] = {}  # by row
        self._free_rows = list(reversed(range(row_count)))

    @property
    @override
    def has_room(self) -> bool:
        return bool(self._free_rows)

    @override
    def add_slot(self, problem: Problem, seed: Sequence[int]) -> Slot:
        row = self._free_rows.pop()
        self._slots[row] = _GridSlot(self, row, problem)
        return self._slots[row]

    @override
    def remove_slot(self, slot: _GridSlot) -> None:
        del self._slots[slot.row]
        self._free_rows.append(slot.row)

    @override
    def step(self) -> None:
        if self._free_rows:  # no problem is waiting, so the batch shrinks
            self._drop_free_rows()
        carry = Carry(*(torch.as_tensor(part, device=self._runner.device) for part in self.state))
        carry, self.output = self._runner.step(carry, self.noise)
        self.state = self.state._replace(grid=carry.grid.cpu().numpy(), latent=carry.latent)

    def _drop_free_rows(self) -> None:
        rows = list(self._slots)
        self._slots, self._free_rows = dict(enumerate(self._slots.values())), []
        for row, slot in self._slots.items():
            slot.row = row
        rows += rows[: max(0, self._runner.min_row_count - len(rows))]
        self.state = _State(*(part[rows] for part in self.state))  # type: ignore[arg-type]
        if self.noise is not None:
            self.noise = self.noise[rows]


class _GridSlot(Slot):
    def __init__(self, batch: _GridBatch, row: int, problem: Problem) -> None:
        super().__init__(problem)
        self._batch, self.row = batch, row
        self.restart()

    @property
    @override
    def assignment(self) -> Assignment:
        return self._batch.state.grid[self.row].ravel().astype(np.int32)

    @property
    @override
    def violation_count(self) -> int:
        return int(self._batch.output.violation_counts[self.row])

    @property
    @override
    def logits(self) -> Floats:
        return self._batch.output.logits[self.row].ravel()

    @property
    @override
    def dead_end_logit(self) -> float:
        return float(self._batch.output.dead_end_logits[self.row])

    @property
    @override
    def runner_up_probabilities(self) -> Floats:
        return self._batch.output.runner_up_probabilities[self.row].ravel()

    @property
    @override
    def snapshot_bytes(self) -> int:
        return sum(part[self.row].nbytes for part in self._batch.state)

    @override
    def restart(self) -> None:
        clues = self.problem.clues.reshape(self.problem.shape)
        self.restore(_State(clues, 0, clues, self._batch.blank_latent))  # type: ignore[arg-type]

    @override
    def snapshot(self) -> _State:
        fixed, banned, grid, latent = (part[self.row] for part in self._batch.state)
        return _State(fixed.copy(), banned.copy(), grid.copy(), latent.clone())  # type: ignore[union-attr]

    @override
    def restore(self, snapshot: _State) -> None:
        for whole, part in zip(self._batch.state, snapshot, strict=True):
            whole[self.row] = part  # type: ignore[index]

    @override
    def write(self, assignment: NDArray[np.integer]) -> None:
        state = self._batch.state
        np.copyto(
            state.grid[self.row], assignment.reshape(self.problem.shape), where=state.fixed[self.row] == 0
        )

    @override
    def restrict(self, pins: Sequence[int] = (), bans: Sequence[int] = ()) -> None:
        state = self._batch.state
        for option in pins:
            cell, position = divmod(option, self.problem.shape[0])
            state.fixed[self.row].flat[cell] = state.grid[self.row].flat[cell] = position + 1
        for option in bans:
            state.banned[self.row].flat[option] = 1

    @override
    def sample_latent_noise(self, generator: np.random.Generator) -> None:
        if (noise := self._batch.noise) is not None:
            noise[self.row] = torch.from_numpy(generator.standard_normal(noise.shape[1:], np.float32))
