"""One rollout of the cavity operator between steps, and a step of many.

Shapes: V variables in the problem; O live options and E live edges; W latent channels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from gram.operators.cavity.graph import GraphBatch, LiveGraph, build_root_graph, restrict_graph
from gram.operators.cavity.network import CavityCarry, CavityReadout
from gram.problems.problem import Problem
from gram.problems.structure import Assignment, Indices

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class CavityState:
    """Immutable, so that open branches share their parent's arrays."""

    problem: Problem
    graph: LiveGraph
    pinned: Indices  # the given options and the guesses
    is_contradictory: bool  # they rule each other out, or empty a variable or an exactly-one group
    latent: Floats  # [O, W]
    messages: Floats  # [E]
    chosen: Floats  # [O]
    noise: Floats  # [O]

    @classmethod
    def create(cls, problem: Problem, width: int, generator: np.random.Generator) -> Self:
        graph, is_contradictory = build_root_graph(problem)
        count = len(graph.options)
        latent, messages, chosen = (
            np.zeros(shape, np.float32) for shape in ((count, width), len(graph.edge_sizes), count)
        )
        noise = generator.standard_normal(count, np.float32)
        return cls(problem, graph, problem.given, is_contradictory, latent, messages, chosen, noise)

    def restrict(self, pins: ArrayLike = (), bans: ArrayLike = ()) -> Self:
        """Choose the live options `pins`, and rule out the live options `bans`."""
        pins, bans = np.asarray(pins, np.int32), np.asarray(bans, np.int32)
        positions = (self.graph.options.searchsorted(options).astype(np.int32) for options in (pins, bans))
        graph, options, edges, is_contradictory = restrict_graph(self.graph, *positions)
        return type(self)(
            self.problem,
            graph,
            np.concatenate([self.pinned, pins]),
            self.is_contradictory or is_contradictory,
            self.latent.take(options, 0),
            self.messages.take(edges),
            self.chosen.take(options),
            self.noise.take(options),
        )

    @property
    def assignment(self) -> Assignment:
        options = np.concatenate([self.graph.options[self.chosen > 0], self.pinned])
        return self.problem.structure.get_assignment(options)


@dataclass(frozen=True)
class CavityOutput:
    """One rollout's part of a `CavityReadout`. Its variables and options are the live ones."""

    log_probabilities: Floats
    best_positions: NDArray[np.int64]  # of each variable's likeliest option, among the live options
    runner_up_probabilities: Floats
    violation_count: int
    dead_end_logit: float


def join_states(states: Sequence[CavityState], device: torch.device) -> tuple[GraphBatch, CavityCarry]:
    arrays = (np.concatenate([getattr(state, name) for state in states]) for name in CavityCarry._fields)
    carry = CavityCarry(*(torch.from_numpy(array).to(device) for array in arrays))
    return GraphBatch.join([state.graph for state in states], device), carry


def split_states(
    states: Sequence[CavityState], carry: CavityCarry, readout: CavityReadout
) -> list[tuple[CavityState, CavityOutput]]:
    latent, messages, chosen = (tensor.numpy(force=True) for tensor in carry[:3])
    log_probabilities, best_options, runners_up, violation_counts, logits = (
        tensor.numpy(force=True) for tensor in readout
    )
    results, options, variables, edges = [], slice(0), slice(0), slice(0)
    for index, state in enumerate(states):
        options = slice(options.stop, options.stop + len(state.graph.options))
        variables = slice(variables.stop, variables.stop + len(state.graph.variable_sizes))
        edges = slice(edges.stop, edges.stop + len(state.graph.edge_sizes))
        # Copies, since a view would keep the whole batch alive for as long as a branch stays open.
        stepped = replace(
            state,
            latent=latent[options].copy(),
            messages=messages[edges].copy(),
            chosen=chosen[options].copy(),
        )
        output = CavityOutput(
            log_probabilities[options],
            best_options[variables] - options.start,
            runners_up[variables],
            int(violation_counts[index]) + state.is_contradictory,
            float(logits[index]),
        )
        results.append((stepped, output))
    return results
