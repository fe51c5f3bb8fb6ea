"""Damage and regeneration: training for one trajectory, with no guesses.

Each step's input is the answer under fresh Gaussian damage, which falls to nothing over an episode. The
latent state is never damaged. At inference the input never holds the answer; see `gram.decode.trajectory`.

Shapes: K steps, B episodes, O live options in all.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from pydantic import model_validator
from torch import Tensor

from gram.operators.cavity.network import CavityNetwork
from gram.operators.cavity.state import join_states, split_states
from gram.training.episodes import Episode, get_targets
from gramrun.settings import Count, Positive, Settings


class RegenerationSettings(Settings):
    min_steps: Count
    max_steps: Count
    signal_scale: Positive

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.min_steps > self.max_steps:
            raise ValueError(f"min_steps={self.min_steps} exceeds max_steps={self.max_steps}")
        return self


def run_regeneration_window(
    network: CavityNetwork,
    episodes: Sequence[Episode],
    step_count: int,
    settings: RegenerationSettings,
    generator: np.random.Generator,
) -> tuple[list[Episode | None], Tensor]:
    """Return the episodes, with None for those that have ended, and their squared errors [K, B]."""
    episodes = [
        replace(
            episode,
            length=episode.length or int(generator.integers(settings.min_steps, settings.max_steps + 1)),
        )
        for episode in episodes
    ]
    device, states = network.gain.device, [episode.state for episode in episodes]
    graphs, carry = join_states(states, device)
    option_graphs = graphs.option_graphs
    targets = torch.from_numpy(np.concatenate(list(map(get_targets, episodes)))).to(device)
    ages, lengths, variable_counts = torch.tensor(
        [
            (item.window_count * step_count, item.length, max(1, len(item.state.graph.variable_sizes)))
            for item in episodes
        ],
        device=device,
    ).T
    noise = torch.from_numpy(generator.standard_normal((step_count, len(targets)), np.float32)).to(device)
    errors = []
    for step in range(step_count):
        angles = (torch.pi / 2 * ((ages + step) / lengths).clamp(max=1))[option_graphs]
        inputs = angles.sin() * settings.signal_scale * targets + angles.cos() * noise[step]
        carry, readout = network(graphs, carry._replace(noise=inputs))
        errors.append((readout.log_probabilities.exp() - targets).square())
    losses = targets.new_zeros((step_count, len(episodes))).index_add(1, option_graphs, torch.stack(errors))
    continued = [
        replace(episode, state=state, window_count=episode.window_count + 1)
        if output.violation_count and (episode.window_count + 1) * step_count < episode.length
        else None
        for episode, (state, output) in zip(episodes, split_states(states, carry, readout), strict=True)
    ]
    return continued, losses / variable_counts
