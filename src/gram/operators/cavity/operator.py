"""The cavity operator behind the slot interface: a batch is the union of its slots' live graphs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import override

import numpy as np
import torch
from numpy.typing import NDArray

from gram.operators.base import BaseOperator
from gram.operators.cavity.graph import build_root_graph
from gram.operators.cavity.network import CavityNetwork, CavitySettings
from gram.operators.cavity.state import CavityOutput, CavityState, join_states, split_states
from gram.operators.slots import Floats, Runner, Slot, SlotBatch
from gram.problems.problem import Problem
from gram.problems.structure import Assignment
from gramrun.compilation import Compile
from gramrun.hardware import Precision

# Live options and memberships in a batch: on a CPU, enough to amortize the overhead of each operation.
_SIZE_A_CORE = 128_000
_SIZE_A_GPU = 4_000_000
_MIN_SLOT_SIZE = 100  # bounds the number of slots
_DROPPED_LOGIT = -1e4


def get_batch_size(device: torch.device) -> int:
    return _SIZE_A_CORE if device.type == "cpu" else _SIZE_A_GPU


class CavityOperator(BaseOperator, name="cavity"):
    branch_order = "best_first"

    def __init__(self, settings: CavitySettings) -> None:
        super().__init__(settings)
        self.network = CavityNetwork(settings)

    @override
    def create_runner(self, device: torch.device, precision: Precision, compile: Compile) -> Runner:
        return CavityRunner(self.network, device)


class CavityRunner(Runner):
    precision = (
        "32-true"  # whatever is requested: a message is the log of a difference, which bfloat16 cancels
    )

    def __init__(self, network: CavityNetwork, device: torch.device) -> None:
        self.network, self.device = network, device

    @override
    def describe_compilation(self, choice: Compile) -> str:
        return "uncompiled: compiling gains the cavity operator too little"

    @override
    def create_batch(self, problems: Sequence[Problem], batch_count: int) -> SlotBatch:
        return _CavityBatch(self, -(-len(problems) // batch_count))

    @override
    def count_step_flops(self, problem: Problem) -> int:
        return self.network.count_flops(build_root_graph(problem)[0])


class _CavityBatch(SlotBatch):
    def __init__(self, runner: CavityRunner, max_slot_count: int) -> None:
        self._runner, self._max_slot_count = runner, max_slot_count
        self._sizes: dict[_CavitySlot, int] = {}  # at the root, which no later state exceeds
        self._free_size = get_batch_size(runner.device)

    @property
    @override
    def has_room(self) -> bool:
        return self._free_size > 0 and len(self._sizes) < self._max_slot_count

    @override
    def add_slot(self, problem: Problem, seed: Sequence[int]) -> Slot:
        # A stream apart from the decoder's, which starts from the same seed.
        slot = _CavitySlot(problem, self._runner.network.settings.width, np.random.default_rng([*seed, 1]))
        self._sizes[slot] = max(_MIN_SLOT_SIZE, slot.state.graph.size)
        self._free_size -= self._sizes[slot]
        return slot

    @override
    def remove_slot(self, slot: _CavitySlot) -> None:
        self._free_size += self._sizes.pop(slot)

    @override
    @torch.inference_mode()
    def step(self) -> None:
        states = [slot.state for slot in self._sizes]
        graphs, carry = join_states(states, self._runner.device)
        results = split_states(states, *self._runner.network(graphs, carry))
        for slot, (state, output) in zip(self._sizes, results, strict=True):
            slot.state, slot.output = state, output


class _CavitySlot(Slot):
    def __init__(self, problem: Problem, width: int, generator: np.random.Generator) -> None:
        super().__init__(problem)
        self._width, self._generator = width, generator
        self.output: CavityOutput
        self.restart()

    @property
    @override
    def assignment(self) -> Assignment:
        return self.state.assignment

    @property
    @override
    def violation_count(self) -> int:
        return self.output.violation_count

    @property
    @override
    def logits(self) -> Floats:
        logits = np.full(self.problem.structure.option_count, _DROPPED_LOGIT, np.float32)
        logits[self.state.graph.options], logits[self.state.pinned] = self.output.log_probabilities, 0
        return logits

    @property
    @override
    def dead_end_logit(self) -> float:
        return self.output.dead_end_logit

    @property
    @override
    def runner_up_probabilities(self) -> Floats:
        structure = self.problem.structure
        probabilities = np.zeros(structure.variable_count, np.float32)
        variables = structure.option_variables[self.state.graph.options[self.output.best_positions]]
        # However sure the operator is, a variable with a second live option can be branched on.
        floor = np.float32(1e-30) * (self.state.graph.variable_sizes > 1)
        probabilities[variables] = np.maximum(self.output.runner_up_probabilities, floor)
        return probabilities

    @property
    @override
    def snapshot_bytes(self) -> int:
        return self.state.latent.nbytes + 16 * self.state.graph.size

    @property
    @override
    def is_contradictory(self) -> bool:
        return self.state.is_contradictory

    @override
    def restart(self) -> None:
        self.state = CavityState.create(self.problem, self._width, self._generator)

    @override
    def snapshot(self) -> CavityState:
        return self.state

    @override
    def restore(self, snapshot: CavityState) -> None:
        self.state = snapshot

    @override
    def write(self, assignment: NDArray[np.integer]) -> None:
        chosen = np.isin(self.state.graph.options, self.problem.structure.get_options(assignment))
        self.state = replace(self.state, chosen=chosen.astype(np.float32))

    @override
    def restrict(self, pins: Sequence[int] = (), bans: Sequence[int] = ()) -> None:
        new_pins = (
            np.setdiff1d(pins, self.state.pinned)
            if len(pins) > 1
            else [pin for pin in pins if pin not in self.state.pinned]
        )
        self.state = self.state.restrict(new_pins, bans)
