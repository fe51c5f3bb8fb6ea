"""Backtracking with a pool: the next branch is the open one that the operator finds likeliest.

A false flag then only delays a branch, where a stack would lose it. A node of the pool holds a state and its
two branches, which ban and pin one option. A full pool drops its least likely node.

Shapes: S rows, each with a pool of P nodes.
"""

import math
from typing import override

import torch
from torch import Tensor
from torch.nn.functional import softplus

from gram.decode.batched import BatchPolicy
from gram.decode.budget import compute_deadline
from gram.operators.cavity.rollouts import RolloutBatch, StepOutput

MAX_POOL_BYTES = 2**27  # of one problem
MIN_POOL_SIZE, MAX_POOL_SIZE = 8, 2048
_EARLY_EXIT_LOGIT = 3.0  # above it, a branch gets no further step until its children are chosen
_DAMPINGS = (0.0, 0.5, 0.75)  # of successive trees, where undamped messages oscillate
_DAMPED_ROOT_STEPS = 16
_MIN_DIVE_OPTION_COUNT = 512
_GUESS_COST = math.log(2)  # on a path; the dead-end logit does not know the depth
_DIVE_COST = -1.0  # below every other


class BestFirstPolicy(BatchPolicy):
    def __init__(
        self,
        rollouts: RolloutBatch,
        size_class: int,
        *,
        steps: int,
        steps_per_branch: int,
        steps_per_solution: int,
        path_weight: float,
        restart_steps: int,
    ) -> None:
        super().__init__(rollouts, steps)
        self._steps_per_branch, self._steps_per_solution = steps_per_branch, steps_per_solution
        self._path_weight, self._restart_steps = path_weight, restart_steps
        # By the size class, and not by the batch's other problems. An option takes 2 bytes a channel.
        node_bytes = size_class * (rollouts.values.shape[-1] + 1)
        shape = rollouts.row_count, min(max(MAX_POOL_BYTES // node_bytes, MIN_POOL_SIZE), MAX_POOL_SIZE)
        # Left uninitialized, so that on a CPU only the nodes in use take memory.
        self._states = [
            state.new_empty(
                (*shape, *state.shape[1:]), dtype=torch.half if state.is_floating_point() else state.dtype
            )
            for state in self._get_state()
        ]
        self._state_rows = torch.arange(
            rollouts.row_count, device=rollouts.device
        )  # they stay when the batch shrinks
        self._costs = self.allocate(torch.float32).new_full((*shape, 2), torch.inf)  # of the ban and the pin
        self._path_costs, self._options = torch.zeros_like(self._costs), self.step_counts.new_zeros(shape)
        self._path_cost, self._damping = (self.allocate(torch.float32) for _ in range(2))
        self._steps_left, self._tree_counts, self._restart_at = (self.allocate() for _ in range(3))
        self._is_diving, self._is_complete, self._is_at_root, self._oscillates = (
            self.allocate(torch.bool) for _ in range(4)
        )

    @override
    def start(self, rows: Tensor) -> None:
        super().start(rows)
        self._tree_counts[rows], self._oscillates[rows] = 0, False
        self._start_trees(rows)

    @override
    def advance(self) -> Tensor:
        rollouts = self.rollouts
        self._enter_branches((rollouts.is_running & (self._steps_left == 0)).nonzero()[:, 0])
        is_running = rollouts.is_running
        if not is_running.any():
            return is_running
        output = rollouts.step(self.get_noise(self._tree_counts), self._damping)
        self.step_counts += is_running

        # A flag before any guess means that the messages oscillate, as they do on large, dense graphs.
        logits, is_solved = output.dead_end_logits, output.is_solved & is_running
        is_unstable = self._is_at_root & (self._tree_counts == 1) & (logits > 0) & ~is_solved & is_running
        self._oscillates |= is_unstable
        self._restart_at *= ~is_unstable
        is_flagged = (logits > _EARLY_EXIT_LOGIT) & ~self._is_at_root
        self._steps_left = (self._steps_left - 1) * ~(is_solved | is_flagged | is_unstable)
        has_children = is_running & (self._steps_left == 0) & (output.branch_options >= 0)
        self._push_nodes(has_children.nonzero()[:, 0], output)
        return is_solved

    @override
    def record_solution(self, row: int, solution_count: int) -> None:
        """A row that has a solution no longer restarts."""
        deadline = compute_deadline(int(self.step_counts[row]), solution_count, self._steps_per_solution)
        self.step_limits[row], self._restart_at[row] = min(self.max_step_count, deadline), self.max_step_count

    def _get_state(self) -> tuple[Tensor, ...]:
        return self.rollouts.status, self.rollouts.values, self.rollouts.messages

    def _get_used_costs(self, rows: Tensor) -> Tensor:
        """New nodes take the first free index, so none lies past the number of branches tried."""
        return self._costs[:, : int(self.node_counts.max()) + 2].index_select(0, rows)

    def _start_trees(self, rows: Tensor) -> None:
        """Each tree has new noise, and twice the steps of the one before."""
        damping = self._damping.new_tensor(_DAMPINGS)[self._tree_counts[rows] % len(_DAMPINGS)]
        self._damping[rows] = damping = damping * self._oscillates[rows]
        self._steps_left[rows] = torch.where(damping > 0, _DAMPED_ROOT_STEPS, 2 * self._steps_per_branch)
        self._tree_counts[rows] += 1
        self._restart_at[rows] = 2 * self.step_counts[rows] + self._restart_steps
        self._costs[rows], self._path_cost[rows] = torch.inf, 0
        self._is_diving[rows] = self.rollouts.status[rows].count_nonzero(1) >= _MIN_DIVE_OPTION_COUNT
        self._is_complete[rows] = self._is_at_root[rows] = True

    def _push_nodes(self, rows: Tensor, output: StepOutput) -> None:
        if not len(rows):
            return
        is_solved, logits, options, margins = (values[rows] for values in output)
        # A ban costs the log-odds of the first option against the second, and a pin nothing, so that a
        # problem with many solutions is descended and not widened. At a solution the pin only leads to
        # further bans, and so comes after this one.
        ban_costs = torch.where(is_solved, margins.log1p(), margins)
        path_cost = self._path_cost[rows, None]
        edge_costs = torch.stack([ban_costs, (ban_costs + 1e-3) * is_solved], 1)
        costs = edge_costs + (softplus(logits) * ~is_solved)[:, None] + self._path_weight * path_cost
        # A large problem's tree starts with a dive along its pins. Its dead-end logit sums over many
        # options, and would otherwise keep the search near the root.
        self._is_diving[rows] = is_diving = self._is_diving[rows] & ~is_solved & (logits <= _EARLY_EXIT_LOGIT)
        costs[:, 1].masked_fill_(is_diving, _DIVE_COST)
        edge_costs[:, 1] = 0

        used_costs = self._get_used_costs(rows)
        worst_costs, nodes = torch.minimum(*used_costs.unbind(2)).max(1)
        self._is_complete[rows] &= worst_costs.isinf()
        self._costs[rows, nodes], self._path_costs[rows, nodes] = costs, path_cost + edge_costs + _GUESS_COST
        self._options[rows, nodes] = options
        slots = self._state_rows[rows] * self._costs.shape[1] + nodes
        for stored, state in zip(self._states, self._get_state(), strict=True):
            stored.flatten(0, 1).index_copy_(0, slots, state.index_select(0, rows).to(stored.dtype))

    def _enter_branches(self, rows: Tensor) -> None:
        """Move each row to its cheapest open branch that is not directly contradictory."""
        while len(rows):
            costs, branches = self._get_used_costs(rows).flatten(1).min(1)
            is_due, is_empty = self.step_counts[rows] >= self._restart_at[rows], costs.isinf()
            if (is_due | is_empty).any():
                is_exhausted = is_empty & self._is_complete[rows] & ~is_due
                exhausted, restarted = rows[is_exhausted], rows[(is_due | is_empty) & ~is_exhausted]
                self.step_limits[exhausted] = 0
                self.rollouts.stop(exhausted)
                self.rollouts.reset(restarted)
                self._start_trees(restarted)
                rows = rows[~(is_due | is_empty)]
                continue
            nodes, sides = branches // 2, branches % 2
            slots = self._state_rows[rows] * self._costs.shape[1] + nodes
            for stored, state in zip(self._states, self._get_state(), strict=True):
                state.index_copy_(0, rows, stored.flatten(0, 1).index_select(0, slots).to(state.dtype))
            self._costs[rows, nodes, sides], self._path_cost[rows] = (
                torch.inf,
                self._path_costs[rows, nodes, sides],
            )
            self._steps_left[rows], self._is_at_root[rows] = self._steps_per_branch, False
            is_contradictory = self.rollouts.guess(rows, self._options[rows, nodes], sides > 0)
            self.node_counts[rows] += ~is_contradictory
            rows = rows[is_contradictory]
