"""Many rollouts of the cavity operator, with all their state in tensors on the device.

Each rollout has a row of padded tables, which hold its problem's graph under the clues alone. A step gathers
the options that are still live into one `GraphBatch`, so the network computes on no padding.

Shapes: S rows, each with room for O options, N nodes (variables, then groups), E edges, M memberships, and
I = O + M incidences of an option and a node. Tables hold indices into flattened [S, ...] tensors. The last
option, node and edge of a row are unused, and padding points at them. W latent channels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gram.operators.cavity.graph import GraphBatch, LiveGraph
from gram.operators.cavity.network import CavityCarry
from gram.operators.cavity.operator import CavityRunner
from gram.operators.cavity.segments import sum_by

LIVE, PINNED = 1, 2  # an option's status; 0 once it is removed
_UNUSED_NODE = 3  # beside `GraphBatch.node_types`
_MIN_PROBABILITY = 1e-30  # however sure the operator is, a second live option can be branched on


class StepOutput(NamedTuple):
    """All are [S], and mean nothing for a row that took no step."""

    is_solved: Tensor
    dead_end_logits: Tensor
    branch_options: Tensor  # the first option of the variable whose second is likeliest; -1 if there is none
    branch_margins: Tensor  # the log-odds of that first option against the second


class _Selection(NamedTuple):
    """The live part of the running rows, and where it lies in the tables."""

    graphs: GraphBatch
    options: Tensor
    edges: Tensor
    variables: Tensor


class RolloutBatch:
    def __init__(self, runner: CavityRunner, graphs: Sequence[LiveGraph], row_count: int) -> None:
        """The rows have room for any of `graphs`."""
        self._runner, self.device = runner, runner.device
        options, variables, groups, edges, members = np.array(
            [list(map(len, graph[:5])) for graph in graphs]
        ).T
        self.option_count, self._node_count, self._edge_count = (
            int(counts.max()) + 1 for counts in (options, variables + groups, edges)
        )

        def allocate(*shape: int, dtype: torch.dtype = torch.long) -> Tensor:
            return torch.zeros((row_count, *shape), dtype=dtype, device=self.device)

        # The state: each option's status, whether it is in the current answer and its latent; the messages.
        self.status = allocate(self.option_count, dtype=torch.int8)
        self.values = allocate(self.option_count, 1 + runner.network.settings.width, dtype=torch.float32)
        self.messages = allocate(self._edge_count, dtype=torch.float32)
        self.probabilities = allocate(self.option_count, dtype=torch.float32)
        self.is_running = allocate(dtype=torch.bool)
        self._option_variables, self._node_types = allocate(self.option_count), allocate(self._node_count)
        self._member_options, self._member_edges = (allocate(int(members.max())) for _ in range(2))
        self._edge_nodes = allocate(self._edge_count)
        self._incident_options, self._incident_nodes = (
            allocate(int((options + members).max())) for _ in range(2)
        )
        self._selection: _Selection | None = None

    @property
    def row_count(self) -> int:
        return len(self.status)

    def load(self, row: int, graph: LiveGraph) -> None:
        """Give a row another problem. `reset` then starts its rollout."""
        source, self._selection = GraphBatch.join([graph], torch.device("cpu")), None
        incident_options = torch.repeat_interleave(source.option_degrees)
        for table, indices, target_count in (
            (self._option_variables, source.option_variables, self._node_count),
            (self._member_options, source.member_options, self.option_count),
            (self._member_edges, source.member_edges, self._edge_count),
            (self._edge_nodes, source.edge_groups + source.variable_count, self._node_count),
            (self._incident_options, incident_options, self.option_count),
            (self._incident_nodes, source.option_nodes, self._node_count),
        ):
            padded = np.full(table.shape[1], target_count - 1)
            padded[: len(indices)] = indices.numpy()
            table[row] = torch.from_numpy(padded + row * target_count)
        self._node_types[row] = _UNUSED_NODE
        self._node_types[row, : len(source.node_types)] = source.node_types

    def reset(self, rows: Tensor) -> None:
        """Return these rows to their bare clues."""
        is_used = self._option_variables[rows] % self._node_count != self._node_count - 1
        self.status[rows], self.is_running[rows], self._selection = is_used.to(torch.int8), True, None
        self.values[rows] = self.messages[rows] = self.probabilities[rows] = 0

    def stop(self, rows: Tensor) -> None:
        self.is_running[rows], self._selection = False, None

    def guess(self, rows: Tensor, options: Tensor, pins: Tensor) -> Tensor:
        """In each of `rows`, pin a live option where `pins`, and else ban it.

        Returns whether that leaves a variable or an exactly-one group of the row with no option.
        """
        count, self._selection = len(rows), None
        # These rows' tables, as if they were the only rows.
        shifts = (torch.arange(count, device=self.device) - rows)[:, None]
        incident_options = (self._incident_options[rows] + shifts * self.option_count).view(-1)
        incident_nodes = (self._incident_nodes[rows] + shifts * self._node_count).view(-1)

        def sum_by_node(values: Tensor) -> Tensor:
            return sum_by(
                values.view(-1).index_select(0, incident_options), incident_nodes, count * self._node_count
            )

        is_pinned = torch.zeros((count, self.option_count), device=self.device).scatter_(
            1, options[:, None], pins[:, None].float()
        )
        is_hit = (
            sum_by(
                sum_by_node(is_pinned).index_select(0, incident_nodes), incident_options, is_pinned.numel()
            )
            > 0
        )
        status = self.status[rows] * ~is_hit.view(count, -1)
        self.status[rows] = status.scatter_(1, options[:, None], (PINNED * pins[:, None]).to(torch.int8))
        is_empty = sum_by_node(status.float()).view(count, -1) == 0
        return (is_empty & (self._node_types[rows] < 2)).any(1)

    def step(self, noise: Tensor, damping: Tensor | None = None) -> StepOutput:
        """Step the running rows, with the input `noise` [S, O] and the `damping` [S]."""
        graphs, options, edges, variables = self._selection = self._selection or self._select_live()
        values, messages = self.values.flatten(0, 1), self.messages.view(-1)
        selected = values.index_select(0, options)
        carry = CavityCarry(
            selected[:, 1:],
            messages.index_select(0, edges),
            selected[:, 0],
            noise.view(-1).index_select(0, options),
        )
        carry, readout = self._runner.network(graphs, carry, damping)
        values.index_copy_(0, options, torch.cat([carry.chosen[:, None], carry.latent], 1))
        messages.scatter_(0, edges, carry.messages)
        self.probabilities.view(-1).scatter_(0, options, readout.log_probabilities.exp())

        sizes = torch.diff(graphs.node_starts[: len(variables)], append=options.new_tensor([len(options)]))
        runners_up = readout.runner_up_probabilities.clamp(min=_MIN_PROBABILITY) * (sizes > 1)
        scores = runners_up.new_zeros((self.row_count, self._node_count))
        best_options = torch.zeros_like(self._node_types)
        scores.view(-1).scatter_(0, variables, runners_up)
        best_options.view(-1).scatter_(0, variables, options.index_select(0, readout.best_options))
        best_scores, best_variables = scores.max(1, keepdim=True)
        branch_options, best_scores = best_options.gather(1, best_variables)[:, 0], best_scores[:, 0]
        margins = (self.probabilities.view(-1)[branch_options] / best_scores).log().nan_to_num(0.0)
        branch_options = torch.where(best_scores > 0, branch_options % self.option_count, -1)
        return StepOutput(
            readout.violation_counts == 0, readout.dead_end_logits.nan_to_num(0.0), branch_options, margins
        )

    def get_answers(self, rows: Tensor) -> Tensor:
        """[rows, O]: which options are pinned, or are in the current answer."""
        status = self.status[rows]
        return (status == PINNED) | ((status == LIVE) & (self.values[rows, :, 0] > 0))

    def _select_live(self) -> _Selection:
        """The same graphs as `restrict_graph` and `GraphBatch.join` give for these guesses."""
        is_live = ((self.status == LIVE) & self.is_running[:, None]).view(-1)
        node_types, edge_nodes = self._node_types.view(-1), self._edge_nodes.view(-1)
        member_options, member_edges = self._member_options.view(-1), self._member_edges.view(-1)
        options = is_live.nonzero()[:, 0]
        option_variables = self._option_variables.view(-1).index_select(0, options)
        variables, variable_sizes = option_variables.unique_consecutive(return_counts=True)

        # An at-most-one group with a single live edge can no longer be broken, and is left out.
        live_members = is_live.index_select(0, member_options).long()
        edge_sizes = sum_by(live_members, member_edges, len(edge_nodes))
        is_group = sum_by(edge_sizes.clamp(max=1), edge_nodes, len(node_types)) >= node_types.clamp(min=1)
        groups = is_group.nonzero()[:, 0]
        edge_sizes *= is_group.index_select(0, edge_nodes)
        edges = edge_sizes.nonzero()[:, 0]
        members = (live_members * edge_sizes.index_select(0, member_edges)).nonzero()[:, 0]
        nodes = torch.cat([variables, groups])

        new_options, new_edges, new_nodes = (
            torch.full((count,), -1, device=self.device).scatter_(
                0, kept, torch.arange(len(kept), device=self.device)
            )
            for kept, count in ((options, len(is_live)), (edges, len(edge_nodes)), (nodes, len(node_types)))
        )
        edge_groups = new_nodes.index_select(0, edge_nodes.index_select(0, edges)) - len(variables)
        node_sizes = torch.cat(
            [variable_sizes, sum_by(edge_sizes.index_select(0, edges), edge_groups, len(groups))]
        )
        incident_options = new_options.index_select(0, self._incident_options.view(-1))
        incident_nodes = new_nodes.index_select(0, self._incident_nodes.view(-1))
        incidences = ((incident_options | incident_nodes) >= 0).nonzero()[:, 0]
        degrees = sum_by(
            torch.ones_like(incidences), incident_options.index_select(0, incidences), len(options)
        )
        live_member_options = new_options.index_select(0, member_options.index_select(0, members))
        graphs = GraphBatch(
            self.row_count,
            len(variables),
            new_nodes.index_select(0, option_variables),
            live_member_options,
            new_edges.index_select(0, member_edges.index_select(0, members)),
            edge_groups,
            torch.cat([torch.arange(len(options), device=self.device), live_member_options]),
            node_sizes.cumsum(0) - node_sizes,
            incident_nodes.index_select(0, incidences),
            degrees.cumsum(0) - degrees,
            nodes // self._node_count,
            node_types.index_select(0, nodes),
        )
        return _Selection(graphs, options, edges, variables)
