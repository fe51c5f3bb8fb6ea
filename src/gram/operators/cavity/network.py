"""One step of the cavity operator, on a batch of live graphs.

Each option has a latent vector, and each edge a scalar *cavity message*: the log-odds that its group lends to
its options, computed without the edge's own influence. With a gain of 1 and no latent, a round is belief
propagation. Every weight is shared by all options and groups, so the same weights serve any problem.

Shapes: B graphs with V variables, O options, G groups, E edges and M memberships in all; W latent channels.
"""

from typing import Literal, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from gram.operators.base import OperatorSettings
from gram.operators.cavity.graph import GraphBatch, LiveGraph
from gram.operators.cavity.segments import (
    max_by,
    sum_by,
    sum_messages,
    sum_over_nodes,
    sum_over_options,
)

_MESSAGE_LIMIT = 10.0  # log-odds
_OBSERVED_CHANNELS = 3  # that a node sums: probability, its square, and whether the option is chosen


class CavitySettings(OperatorSettings):
    name: Literal["cavity"] = "cavity"
    width: int = Field(ge=_OBSERVED_CHANNELS + 1, le=1024)
    hidden: int = Field(ge=1, le=4096)
    rounds: int = Field(ge=1, le=64)


class CavityCarry(NamedTuple):
    latent: Tensor  # [O, W]
    messages: Tensor  # [E]
    chosen: Tensor  # [O]: 1.0 for the options of the current discrete answer
    noise: Tensor  # [O]: standard normal, and constant over a rollout; it breaks ties between solutions


class CavityReadout(NamedTuple):
    log_probabilities: Tensor  # [O], normalized within each variable
    best_options: Tensor  # [V]
    runner_up_probabilities: Tensor  # [V]
    violation_counts: Tensor  # [B]: the ruler
    dead_end_logits: Tensor  # [B]: the log-odds that the graph has no solution


class RoundConstants(NamedTuple):
    chosen: Tensor  # [O]
    option_embeddings: Tensor  # [W, O]
    option_scales: Tensor  # [O]
    node_embeddings: Tensor  # [W, V + G]
    allows_none: Tensor  # [G]: 1.0 for an at-most-one group
    group_rates: Tensor  # [G]: 1 minus the damping


class RoundState(NamedTuple):
    latent: Tensor  # [W, O]
    messages: Tensor  # [E]
    field: Tensor  # [O]: the sum of each option's messages
    log_probabilities: Tensor  # [O]


class CavityNetwork(nn.Module):
    def __init__(self, settings: CavitySettings) -> None:
        super().__init__()
        self.settings = settings
        width, hidden = settings.width, settings.hidden
        self.embed_constants = nn.Linear(4, width, bias=False)
        self.embed_beliefs = nn.Linear(4, width, bias=False)
        self.embed_type = nn.Embedding(3, width)
        self.embed_load = nn.Parameter(torch.randn(width) / 4)
        self.message = nn.Linear(width, width, bias=False)
        self.node_up, self.node_down = (
            nn.Linear(width, width, bias=False),
            nn.Linear(width, width, bias=False),
        )
        self.update_up, self.update_down = (
            nn.Linear(width, hidden, bias=False),
            nn.Linear(hidden, width, bias=False),
        )
        self.readout = nn.Linear(width, 2, bias=False)  # an option's prior, and the gain of its messages
        self.readout_dead_end = nn.Linear(width, 1)
        self.gain = nn.Parameter(torch.ones(width))
        self.cavity_weight = nn.Parameter(torch.tensor(0.9))
        nn.init.normal_(self.embed_type.weight, std=0.5)
        nn.init.normal_(self.readout.weight, std=0.02)
        nn.init.zeros_(self.readout_dead_end.weight)
        nn.init.constant_(self.readout_dead_end.bias, -6.0)

    def forward(
        self,
        graphs: GraphBatch,
        carry: CavityCarry,
        damping: Tensor | None = None,
    ) -> tuple[CavityCarry, CavityReadout]:
        """`damping` [B] is the fraction of each graph's message updates that is withheld."""
        _, messages, chosen, noise = carry
        # Channels come first, [W, O]: a narrow latent then fills vector registers, and multiplies faster.
        latent, group_nodes = carry.latent.T.contiguous(), slice(graphs.variable_count, None)
        degrees = graphs.option_degrees.float()
        allows_none = (graphs.node_types[group_nodes] == 2).float()
        constants = RoundConstants(
            chosen,
            self.embed_constants.weight
            @ torch.stack([torch.ones_like(noise), noise, chosen, degrees.log() / 2]),
            degrees.rsqrt(),
            self.embed_type.weight.T
            @ (graphs.node_types == torch.arange(3, device=noise.device)[:, None]).float(),
            allows_none,
            torch.ones_like(allows_none)
            if damping is None
            else (1 - damping)[graphs.node_graphs[group_nodes]],
        )
        field = sum_messages(graphs, messages)
        state = RoundState(latent, messages, field, self._compute_beliefs(graphs, latent, field))
        for _ in range(self.settings.rounds):
            state = self.run_round(graphs, constants, state)
        latent, messages, _, log_probabilities = state

        # A sum over options: a contradiction shows in one place first, and any one is enough.
        scores = (self.readout_dead_end.weight @ latent)[0] + self.readout_dead_end.bias
        dead_end_logits = (
            sum_by(scores.clamp(max=30).exp(), graphs.option_graphs, graphs.graph_count) + 1e-9
        ).log()
        chosen, best_options, runner_up_probabilities, violation_counts = _observe(
            graphs, log_probabilities.detach()
        )
        readout = CavityReadout(
            log_probabilities, best_options, runner_up_probabilities, violation_counts, dead_end_logits
        )
        return CavityCarry(latent.T, messages, chosen, noise), readout

    def run_round(self, graphs: GraphBatch, constants: RoundConstants, state: RoundState) -> RoundState:
        latent, messages, previous_field, log_probabilities = state
        probabilities = log_probabilities.exp()
        variable_count = graphs.variable_count

        # Each node sums its options' vectors, weighted by their probabilities, and the observation.
        sent = (self.message.weight[_OBSERVED_CHANNELS:] @ latent).relu_() * probabilities
        observed = (values[None] for values in (probabilities, probabilities.square(), constants.chosen))
        sums = sum_over_options(graphs, torch.cat([*observed, sent]))
        hidden = torch.addcmul(constants.node_embeddings, self.embed_load[:, None], (sums[0] + 1e-3).log())
        hidden = torch.addmm(hidden, self.node_up.weight, sums).relu_()

        gates = (self.node_down.weight[:1] @ hidden)[0, variable_count:].sigmoid() * constants.group_rates
        updated = self._compute_messages(graphs, probabilities, messages, constants.allows_none)
        messages = messages + gates.index_select(0, graphs.edge_groups) * (updated - messages)
        field = sum_messages(graphs, messages)

        evidence = torch.stack([log_probabilities / 8, field / 8, (field - previous_field) / 2])
        beliefs = torch.cat([probabilities[None], evidence.tanh()])
        latent = torch.addmm(latent + constants.option_embeddings, self.embed_beliefs.weight, beliefs)
        latent.addcmul_(self.node_down.weight @ sum_over_nodes(graphs, hidden), constants.option_scales)
        latent = torch.addmm(latent, self.update_down.weight, (self.update_up.weight @ latent).relu_())
        latent = latent * (latent.square().mean(0) + 1e-5).rsqrt() * self.gain[:, None]
        return RoundState(latent, messages, field, self._compute_beliefs(graphs, latent, field))

    def count_flops(self, graph: LiveGraph) -> int:
        """All floating-point operations of one step; a comparison, an exp or a log counts as one."""
        width, hidden, rounds = self.settings.width, self.settings.hidden, self.settings.rounds
        option_products = 2 * width * (2 * width + 2 * hidden + 3)
        counts_and_costs = (  # for each element: in every round, and once a step
            (len(graph.options), option_products + 13 * width + hidden + 15, 14 * width + 28),
            (len(graph.variable_sizes) + len(graph.group_sizes), 2 * width**2 + 6 * width + 4, 6 * width + 4),
            (len(graph.members), 2 * width + 2, 2),
            (len(graph.edge_sizes), 19, 0),
        )
        return sum(
            count * (rounds * round_cost + step_cost) for count, round_cost, step_cost in counts_and_costs
        )

    def _compute_beliefs(self, graphs: GraphBatch, latent: Tensor, field: Tensor) -> Tensor:
        """[O]: log-probabilities, from each option's prior and the sum `field` of its messages."""
        prior, gain = (self.readout.weight @ latent).unbind()
        logits, variables = 2 * prior + 1.8 * gain.sigmoid() * field, graphs.option_variables
        maxima = max_by(logits.detach(), variables, graphs.variable_count)
        shifted = logits - maxima.index_select(0, variables)
        totals = sum_by(shifted.exp(), variables, graphs.variable_count)
        return shifted - totals.log().index_select(0, variables)

    def _compute_messages(
        self, graphs: GraphBatch, probabilities: Tensor, messages: Tensor, allows_none: Tensor
    ) -> Tensor:
        """[E]: minus the log of the other edges' total odds, to which an at-most-one group adds 1."""
        mass = probabilities.index_select(0, graphs.member_options)
        if len(mass) != len(messages):  # some edge has several options
            mass = sum_by(mass, graphs.member_edges, len(messages))
        odds = (mass + 1e-9) / ((1 - mass).relu_() + 1e-5) * (-self.cavity_weight * messages).exp()
        totals = allows_none.scatter_add(0, graphs.edge_groups, odds).index_select(0, graphs.edge_groups)
        # The margin keeps the difference positive where one edge dominates its group.
        others = totals * (1 + 1e-5) - odds + 1e-6
        return -_MESSAGE_LIMIT * (others.log() / _MESSAGE_LIMIT).tanh()


def _observe(graphs: GraphBatch, log_probabilities: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The discrete answer [O] and its options [V], the runner-up probabilities [V] and the ruler [B]."""
    variables, variable_count = graphs.option_variables, graphs.variable_count
    scores = log_probabilities.nan_to_num(0.0)  # even a broken model must give an answer
    is_best = scores == max_by(scores, variables, variable_count).index_select(0, variables)
    best_options = max_by(
        torch.arange(len(scores), device=scores.device) * is_best, variables, variable_count
    )
    chosen = torch.zeros_like(scores).index_fill_(0, best_options, 1)
    runner_up_probabilities = max_by(scores.exp() * (1 - chosen), variables, variable_count)
    counts = sum_over_options(graphs, chosen[None])[0]
    is_broken = (counts > 1) | ((counts == 0) & (graphs.node_types < 2))
    return (
        chosen,
        best_options,
        runner_up_probabilities,
        sum_by(is_broken.long(), graphs.node_graphs, graphs.graph_count),
    )
