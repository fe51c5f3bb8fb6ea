"""The cavity operator with nothing learned, behind the same decoders."""

import torch

from gram.decode.engine import Engine
from gram.operators import CavityOperator
from gram.operators.cavity.network import CavitySettings, RoundState
from gram.operators.cavity.segments import sum_messages


@torch.no_grad()
def create_baseline_engine(rate, gain, input_weight):
    """Belief propagation: a logit is `gain` times its messages, plus `input_weight` times its input.

    Each round moves the messages by `rate`. With all three at 0, the beliefs are uniform. Nothing is flagged.
    """
    operator = CavityOperator(CavitySettings(width=4, hidden=1, rounds=4))
    network = operator.network
    network.embed_constants.weight.copy_(torch.eye(4))  # the latent is then 1, the input, and two others
    network.readout.weight.zero_()
    network.readout.weight[0, 1] = input_weight / 2
    network.readout.weight[1, 0] = torch.tensor(gain / 1.8).logit(1e-9)
    network.readout_dead_end.bias.fill_(-30)
    network.cavity_weight.fill_(gain)

    def run_round(graphs, constants, state):
        probabilities, latent = state.log_probabilities.exp(), constants.option_embeddings
        updated = network._compute_messages(graphs, probabilities, state.messages, constants.allows_none)
        messages = state.messages.lerp(updated, rate)
        field = sum_messages(graphs, messages)
        return RoundState(latent, messages, field, network._compute_beliefs(graphs, latent, field))

    network.run_round = run_round
    return Engine(operator, accelerator="cpu")
