"""One window of steps on a batch of episodes, and its two losses.

Shapes: K steps, B episodes.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from gram.operators.cavity.network import CavityNetwork
from gram.operators.cavity.state import CavityOutput, join_states, split_states
from gram.training.episodes import Episode, EpisodeSettings, TrainingProblem, get_targets, label_episode


def run_window(
    network: CavityNetwork,
    episodes: Sequence[Episode],
    problems: Sequence[TrainingProblem],
    step_count: int,
    settings: EpisodeSettings,
) -> tuple[list[tuple[Episode, CavityOutput]], Tensor, Tensor]:
    """Return the labelled episodes with their outputs, and the option and dead-end losses, each [K, B]."""
    device, states = network.gain.device, [episode.state for episode in episodes]
    graphs, carry = join_states(states, device)
    readouts = []
    for _ in range(step_count):
        carry, readout = network(graphs, carry)
        readouts.append(readout)
    results = [
        (
            label_episode(
                replace(episode, state=state), output, problems[episode.problem_index].is_unique, settings
            ),
            output,
        )
        for episode, (state, output) in zip(episodes, split_states(states, carry, readout), strict=True)
    ]

    # Each problem weighs the same: its loss is the mean over its live variables.
    weights = [
        get_targets(episode) / max(1, len(episode.state.graph.variable_sizes)) for episode, _ in results
    ]
    weighted = torch.from_numpy(np.concatenate(weights)).to(device) * torch.stack(
        [readout.log_probabilities for readout in readouts]
    )
    option_graphs = graphs.option_graphs
    option_losses = -weighted.new_zeros((step_count, len(episodes))).index_add(1, option_graphs, weighted)

    labels = [
        (episode.is_dead_end, episode.is_dead_end or episode.solution is not None) for episode, _ in results
    ]
    is_dead_end, is_known = torch.tensor(labels, dtype=torch.float32, device=device).T
    logits = torch.stack([readout.dead_end_logits for readout in readouts])
    dead_end_losses = binary_cross_entropy_with_logits(
        logits, is_dead_end.expand_as(logits), reduction="none"
    )
    return results, option_losses, dead_end_losses * is_known
