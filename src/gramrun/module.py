"""What both model families build on, so that they resume exactly and train on several ranks."""

import itertools
from collections.abc import Iterator
from typing import Any, ClassVar, TypedDict

import lightning
import numpy as np
import torch

from gramrun.team import Team


class BestWeights(TypedDict):
    score: list[float]
    step: int
    weights: dict[str, torch.Tensor]


class TrainingModule(lightning.LightningModule):
    """A module that makes its own batches, and steps its own optimizers.

    It resumes exactly if all that it carries between steps is in its state dict or its optimizers, and it
    draws every random number from `step_generator`. `training_step` must return the loss.

    It calls `update_best` at each of its scheduled checks, and the run's result is the best weights.
    """

    kind: ClassVar[str]
    per_rank: ClassVar[tuple[str, ...]] = ()  # prefixes of the state that differs from rank to rank

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.automatic_optimization = False
        self.headline: dict[str, float] = {}  # what the progress bar shows
        self.best: BestWeights | None = None
        self._stored_counts: tuple[int, int] | None = None  # of optimizers and schedulers, when resuming

    @property
    def network(self) -> torch.nn.Module:
        """The part that is trained and exported."""
        raise NotImplementedError

    def compute_score(self) -> list[float]:
        """Higher is better, and later items break ties. It must not read a test split."""
        raise NotImplementedError

    def update_best(self, score: list[float]) -> None:
        """Keep the current weights unless earlier ones scored higher."""
        if self.best is None or score >= self.best["score"]:
            weights = {name: value.to("cpu", copy=True) for name, value in self.network.state_dict().items()}
            self.best = {"score": score, "step": self.global_step, "weights": weights}

    def restore_best(self) -> int:
        """Load the best weights, of which the current ones are a candidate. Returns their step."""
        self.update_best(self.compute_score())
        assert self.best
        self.network.load_state_dict(self.best["weights"])
        return self.best["step"]

    def export(self) -> dict[str, Any]:
        """What inference needs, as tensors and plain values. It is a checkpoint's `model` entry."""
        raise NotImplementedError

    def step_generator(self) -> torch.Generator:
        """A generator that depends on (seed, rank, step) alone, so that no RNG state needs saving."""
        return torch.Generator(self.device).manual_seed(self._derive_seeds()[0])

    def seed_default_generator(self) -> None:
        """The same for layers such as dropout, which take no generator."""
        on_gpu = self.device.type == "cuda"
        generator = torch.cuda.default_generators[self.device.index] if on_gpu else torch.default_generator
        generator.manual_seed(self._derive_seeds()[1])

    def _derive_seeds(self) -> list[int]:
        entropy = np.random.SeedSequence([self.seed, self.global_rank, self.global_step])
        return entropy.generate_state(2, np.uint64).tolist()

    def backpropagate(self, loss: torch.Tensor) -> None:
        """Only DDP needs Lightning's backward pass, whose hooks take a twentieth of a tiny net's update."""
        if self._ranks > 1:
            self.manual_backward(loss)
        else:
            loss.backward()

    def own_rows(self, whole: torch.Tensor) -> torch.Tensor:
        """This rank's share of a batch that all ranks hold."""
        return whole[self.global_rank :: self._ranks]

    def all_rows(self, own: torch.Tensor, rows: int) -> torch.Tensor:
        """Every rank's results for its `own_rows`, so that a loss over them has one process's gradient."""
        if self._ranks == 1:
            return own
        placed = own.new_zeros((rows, *own.shape[1:]))
        placed[self.global_rank :: self._ranks] = own
        whole = placed.detach().clone()
        torch.distributed.all_reduce(whole)
        return whole + self._ranks * (placed - placed.detach())  # DDP takes the mean, and this needs the sum

    @property
    def _ranks(self) -> int:
        return self._trainer.world_size if self._trainer else 1

    def train_dataloader(self) -> Iterator[int]:
        return itertools.repeat(0)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["model"] = self.export()
        checkpoint["best"] = self.best
        if self.trainer.world_size > 1:
            state = checkpoint["state_dict"]
            own = {name: state[name].cpu() for name in state if name.startswith(self.per_rank)}
            checkpoint["ranks"] = Team(self.global_rank, self.trainer.world_size).gather(own)

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self._stored_counts = len(checkpoint["optimizer_states"]), len(checkpoint["lr_schedulers"])
        if best := checkpoint.get("best"):
            self.network.load_state_dict(
                best["weights"]
            )  # checks them; Lightning loads the current ones next
            self.best = best
        if "ranks" in checkpoint:
            checkpoint["state_dict"].update(checkpoint["ranks"][self.global_rank])

    def on_fit_start(self) -> None:
        """Lightning would restart an optimizer or scheduler that has no stored state."""
        counts = len(self.trainer.optimizers), len(self.trainer.lr_scheduler_configs)
        if self._stored_counts not in (None, counts):
            raise ValueError(f"expected {counts} optimizer and scheduler states, not {self._stored_counts}")
