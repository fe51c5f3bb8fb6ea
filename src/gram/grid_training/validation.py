"""Loss and accuracy on a sample of each split, as training goes."""

import numpy as np
import torch

from gram.decode.engine import Engine
from gram.decode.results import Decoded, DecodeResult, sort_results
from gram.decode.scheduler import Rollout, run_policy
from gram.grid_training.losses import compute_digit_loss
from gram.operators.slots import Slot
from gram.puzzles.puzzle_set import PuzzleSet


def measure_splits(engine: Engine, splits: dict[str, PuzzleSet], steps: int) -> dict[str, float]:
    """`split/loss`, `split/cell` and `split/exact`, and `cell_gap`: train minus held-out."""
    metrics = {
        f"{name}/{metric}": value
        for name, puzzles in splits.items()
        for metric, value in _measure_split(engine, puzzles, steps).items()
    }
    if "held_out" in splits:
        metrics["cell_gap"] = metrics["train/cell"] - metrics["held_out/cell"]
    return metrics


def _measure_split(engine: Engine, puzzles: PuzzleSet, steps: int) -> dict[str, float]:
    last_logits = np.zeros((*puzzles.grids.shape, puzzles.grids.shape[1]), np.float32)

    def policy(index: int, slot: Slot, generator: np.random.Generator) -> Rollout:
        yield from slot.run_steps(steps)
        last_logits[index].flat = slot.logits
        return DecodeResult(slot.assignment, slot.is_solved)

    problems = engine.operator.convert_array(puzzles.grids)
    decoded = Decoded.from_results(problems, sort_results(run_policy(engine, problems, policy)))
    is_correct = ((decoded.answers == puzzles.answers) | decoded.solved[:, None, None]) & (puzzles.grids == 0)
    loss = compute_digit_loss(*map(torch.tensor, (last_logits, puzzles.answers, puzzles.grids)))
    return {
        "loss": float(loss.mean()),
        "cell": float(is_correct.sum() / max(1, (puzzles.grids == 0).sum())),
        "exact": float(decoded.solved.mean()),
    }
