import torch
from pydantic import PositiveInt
from torch import nn

from gram.operators import Operator, OperatorSettings
from gram.ruler import one_hot, peer_counts


class CellGRUSettings(OperatorSettings):
    width: PositiveInt


class CellGRU(Operator, name="cell_gru"):
    def __init__(self, settings: CellGRUSettings, size=9, boxes=True):
        super().__init__(settings, size, boxes)
        self.embed = nn.Linear(8 * size, settings.width)
        self.update = nn.GRUCell(settings.width, settings.width)
        self.readout = nn.Linear(settings.width, size + 1)  # the digits, and an alarm

    def latent_shape(self, size):
        return size, size, self.settings.width

    def think(self, carry, noise):
        seen = []
        for held in (one_hot(carry.fixed), one_hot(carry.grid)):  # [B, N, N, N]
            seen += [held, *peer_counts(held, self.boxes)]
        inputs = self.embed(torch.cat(seen, -1)).relu()
        latent = self.update(inputs.flatten(0, 2), carry.latent.flatten(0, 2)).view_as(inputs)
        outputs = self.readout(latent)
        return latent, outputs[..., :-1], outputs[..., -1]
