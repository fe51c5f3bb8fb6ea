"""Segment reductions on a `GraphBatch`.

Shapes: V variables, O options, G groups and E edges; W channels.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gram.operators.cavity.graph import GraphBatch


def sum_by(values: Tensor, segments: Tensor, segment_count: int) -> Tensor:
    return values.new_zeros(segment_count).scatter_add_(0, segments, values)


def max_by(values: Tensor, segments: Tensor, segment_count: int) -> Tensor:
    return values.new_zeros(segment_count).scatter_reduce_(0, segments, values, "amax", include_self=False)


def sum_messages(graphs: GraphBatch, messages: Tensor) -> Tensor:
    """[E] -> [O]."""
    if len(messages) != len(graphs.member_edges):
        messages = messages.index_select(0, graphs.member_edges)
    return sum_by(messages, graphs.member_options, len(graphs.option_variables))


def sum_over_options(graphs: GraphBatch, values: Tensor) -> Tensor:
    """[W, O] -> [W, V + G]."""
    return _SegmentSum.apply(
        values, graphs.node_options, graphs.node_starts, graphs.option_nodes, graphs.option_starts
    )


def sum_over_nodes(graphs: GraphBatch, values: Tensor) -> Tensor:
    """[W, V + G] -> [W, O]."""
    return _SegmentSum.apply(
        values, graphs.option_nodes, graphs.option_starts, graphs.node_options, graphs.node_starts
    )


class _SegmentSum(torch.autograd.Function):
    """`embedding_bag`, with the transposed table as its backward pass, which is faster than torch's own."""

    @staticmethod
    def forward(context: Any, values: Tensor, indices: Tensor, starts: Tensor, *transposed: Tensor) -> Tensor:
        context.transposed = transposed
        return embedding_bag(indices, values.detach().T.contiguous(), starts, mode="sum").T

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        indices, starts = context.transposed
        return embedding_bag(indices, gradient.T.contiguous(), starts, mode="sum").T, None, None, None, None
