"""The live part of a problem, and many of them joined into one batch of index tensors.

An option is *live* unless a clue or a guess rules it out directly. An *edge* is the live options that one
variable has in one group. Nothing here propagates: a variable that is down to one option stays in the graph.

Shapes: V variables, O options, G groups, E edges and M memberships, all live.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numba
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gram.problems.problem import Problem
from gram.problems.structure import Indices, Structure

_kernel = numba.njit(cache=True, nogil=True)


class LiveGraph(NamedTuple):
    options: Indices  # [O]: their indices in the structure, ascending
    variable_sizes: Indices  # [V], in options
    group_sizes: Indices  # [G], in edges
    edge_sizes: Indices  # [E], in memberships
    members: Indices  # [M]: positions in `options`
    is_exact: NDArray[np.bool_]  # [G]

    @classmethod
    def from_structure(cls, structure: Structure) -> Self:
        groups, variables = structure.member_groups, structure.option_variables[structure.members]
        starts = np.flatnonzero(np.diff(groups, prepend=-1) | np.diff(variables, prepend=-1))
        return cls(
            np.arange(structure.option_count, dtype=np.int32),
            structure.variable_sizes,
            np.bincount(groups[starts], minlength=len(structure.group_sizes)).astype(np.int32),
            np.diff(starts, append=len(groups)).astype(np.int32),
            structure.members,
            structure.is_exact,
        )

    @property
    def size(self) -> int:
        """What a step's time and memory are proportional to."""
        return len(self.options) + len(self.members)


_build_full_graph = functools.lru_cache(maxsize=8)(LiveGraph.from_structure)


@_kernel
def restrict_graph(
    graph: LiveGraph, pins: Indices, bans: Indices
) -> tuple[LiveGraph, Indices, Indices, bool]:
    """Drop the options `pins` and `bans` (positions in `graph.options`), and all that the pins rule out.

    Returns the new graph, the old positions of its options and of its edges, and whether the pins and bans
    contradict each other or leave a variable or an exactly-one group empty.
    """
    option_count, edge_count = len(graph.options), len(graph.edge_sizes)
    is_pinned, is_dropped = np.zeros(option_count, np.bool_), np.zeros(option_count, np.bool_)
    for option in pins:
        is_pinned[option] = True
    for option in bans:
        is_dropped[option] = True
    is_contradictory = False
    for option in pins:
        is_contradictory |= is_dropped[option]

    is_settled = np.zeros(len(graph.group_sizes), np.bool_)
    edge = start = 0
    for group in range(len(graph.group_sizes)):
        end, pin_count = start, 0
        for _ in range(graph.group_sizes[group]):
            end += graph.edge_sizes[edge]
            edge += 1
        for member in range(start, end):
            pin_count += is_pinned[graph.members[member]]
        is_settled[group], is_contradictory = pin_count > 0, is_contradictory or pin_count > 1
        for member in range(start, end if pin_count else start):
            is_dropped[graph.members[member]] = True
        start = end

    positions, kept_options = np.empty(option_count, np.int32), np.empty(option_count, np.int32)
    variable_sizes = np.empty(len(graph.variable_sizes), np.int32)
    start = new_option_count = variable_count = 0
    for size in graph.variable_sizes:
        pin_count, first = 0, new_option_count
        for option in range(start, start + size):
            pin_count += is_pinned[option]
        for option in range(start, start + size):
            positions[option] = -1 if pin_count or is_dropped[option] else new_option_count
            kept_options[new_option_count] = option
            new_option_count += positions[option] >= 0
        is_contradictory |= pin_count > 1 or (pin_count == 0 and new_option_count == first)
        variable_sizes[variable_count] = new_option_count - first
        variable_count += new_option_count > first
        start += size

    members, edge_sizes = np.empty(len(graph.members), np.int32), np.empty(edge_count, np.int32)
    kept_edges, group_sizes = np.empty(edge_count, np.int32), np.empty(len(is_settled), np.int32)
    is_exact = np.empty(len(is_settled), np.bool_)
    edge = member = member_count = new_edge_count = group_count = 0
    for group in range(len(is_settled)):
        first_member, first_edge = member_count, new_edge_count
        for _ in range(graph.group_sizes[group]):
            edge_start = member_count
            for _ in range(graph.edge_sizes[edge]):
                members[member_count] = positions[graph.members[member]]
                member_count += positions[graph.members[member]] >= 0
                member += 1
            edge_sizes[new_edge_count], kept_edges[new_edge_count] = member_count - edge_start, edge
            new_edge_count += member_count > edge_start
            edge += 1
        size = new_edge_count - first_edge
        is_contradictory |= graph.is_exact[group] and size == 0 and not is_settled[group]
        if size >= (1 if graph.is_exact[group] else 2):  # else the group can no longer be broken
            group_sizes[group_count], is_exact[group_count] = size, graph.is_exact[group]
            group_count += 1
        else:
            member_count, new_edge_count = first_member, first_edge

    kept_options = kept_options[:new_option_count]
    restricted = LiveGraph(
        graph.options[kept_options],
        variable_sizes[:variable_count].copy(),
        group_sizes[:group_count].copy(),
        edge_sizes[:new_edge_count].copy(),
        members[:member_count].copy(),
        is_exact[:group_count].copy(),
    )
    return restricted, kept_options, kept_edges[:new_edge_count], is_contradictory


def build_root_graph(problem: Problem) -> tuple[LiveGraph, bool]:
    """The graph under the clues alone, and whether they are directly contradictory."""
    graph, _, _, is_contradictory = restrict_graph(
        _build_full_graph(problem.structure), problem.given, np.zeros(0, np.int32)
    )
    return graph, is_contradictory


class GraphBatch(NamedTuple):
    """The disjoint union of B graphs. Its *nodes* are the V variables, followed by the G groups."""

    graph_count: int
    variable_count: int
    option_variables: Tensor  # [O]
    member_options: Tensor  # [M]
    member_edges: Tensor  # [M]
    edge_groups: Tensor  # [E]
    node_options: Tensor  # [O + M], in segments that start at `node_starts`
    node_starts: Tensor  # [V + G]
    option_nodes: Tensor  # [O + M], in segments that start at `option_starts`
    option_starts: Tensor  # [O]
    node_graphs: Tensor  # [V + G]
    node_types: Tensor  # [V + G]: 0 for a variable, 1 for an exactly-one group, 2 for an at-most-one group

    @classmethod
    def join(cls, graphs: Sequence[LiveGraph], device: torch.device) -> Self:
        fields = list(zip(*graphs, strict=True))
        offsets = np.zeros((5, len(graphs) + 1), np.int64)  # of options, variables, groups, edges, members
        np.cumsum([list(map(len, arrays)) for arrays in fields[:5]], axis=1, out=offsets[:, 1:])
        arrays = _index_union(LiveGraph(*map(np.concatenate, fields)), offsets)
        tensors = (torch.from_numpy(array).to(device) for array in arrays)
        return cls(len(graphs), int(offsets[1, -1]), *tensors)

    @property
    def option_graphs(self) -> Tensor:
        return self.node_graphs.index_select(0, self.option_variables)

    @property
    def option_degrees(self) -> Tensor:
        return torch.diff(self.option_starts, append=self.option_starts.new_tensor([len(self.option_nodes)]))


@_kernel
def _index_union(union: LiveGraph, offsets: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """The tensors of `GraphBatch`, from the concatenated arrays of the graphs."""
    option_count, variable_count, group_count, edge_count, member_count = offsets[:, -1]
    total, node_count = option_count + member_count, variable_count + group_count
    nodes, node_options = np.empty(total, np.int64), np.empty(total, np.int64)
    node_starts, node_graphs = np.empty(node_count, np.int64), np.empty(node_count, np.int64)
    node_types, degrees = np.zeros(node_count, np.int64), np.ones(option_count, np.int64)
    member_edges, edge_groups = np.empty(member_count, np.int64), np.empty(edge_count, np.int64)
    option = edge = member = 0
    for graph in range(offsets.shape[1] - 1):
        for variable in range(offsets[1, graph], offsets[1, graph + 1]):
            node_starts[variable], node_graphs[variable] = option, graph
            for _ in range(union.variable_sizes[variable]):
                nodes[option], node_options[option] = variable, option
                option += 1
        for group in range(offsets[2, graph], offsets[2, graph + 1]):
            node = variable_count + group
            node_starts[node], node_graphs[node] = option_count + member, graph
            node_types[node] = 2 - union.is_exact[group]
            for _ in range(union.group_sizes[group]):
                edge_groups[edge] = group
                for _ in range(union.edge_sizes[edge]):
                    member_option = union.members[member] + offsets[0, graph]
                    nodes[option_count + member], node_options[option_count + member] = node, member_option
                    member_edges[member] = edge
                    degrees[member_option] += 1
                    member += 1
                edge += 1
    option_starts, option_nodes = np.empty(option_count, np.int64), np.empty(total, np.int64)
    start = 0
    for option in range(option_count):  # a counting sort, which reuses `degrees` for the next free positions
        option_starts[option] = start
        start += degrees[option]
        degrees[option] = option_starts[option]
    for index in range(total):
        option_nodes[degrees[node_options[index]]] = nodes[index]
        degrees[node_options[index]] += 1
    return [
        nodes[:option_count],
        node_options[option_count:],
        member_edges,
        edge_groups,
        node_options,
        node_starts,
        option_nodes,
        option_starts,
        node_graphs,
        node_types,
    ]
