"""The score that selects a guess. Training and `decode=backtrack` share the rule.

A guess has two sides: a cell's likeliest digit is either pinned like a clue, or banned from that cell.
"""

from torch import Tensor


def compute_runner_up_probability(logits: Tensor, fixed_digits: Tensor) -> Tensor:
    """Return each cell's highest probability strictly below its maximum, shape [B, N, N]; 0 if fixed."""
    probabilities = logits.softmax(-1)
    best = probabilities.amax(-1, keepdim=True)
    return (probabilities * (best - probabilities).sign()).amax(-1) * (fixed_digits == 0)
