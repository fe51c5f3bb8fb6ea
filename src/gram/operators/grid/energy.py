"""The ruler relaxed to probabilities, so that it has a gradient. Only the negative controls follow that."""

import torch
from torch import Tensor

from gram.ruler import one_hot, peer_counts


def compute_energy(logits: Tensor, fixed: Tensor, boxes: bool) -> Tensor:
    """[B]: the ruler's mean, if each free cell drew its digit from its logits [B, N, N, N] independently."""
    probabilities = torch.where(fixed[..., None] > 0, one_hot(fixed), logits.softmax(-1))
    row, column, box = peer_counts(probabilities, boxes)
    return (probabilities * (row + column + box)).sum((1, 2, 3)) / 2
