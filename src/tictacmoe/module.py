"""Full-batch training of the float net, until its integer model is exact on the training boards."""

from typing import Any, cast

import torch
from lightning.pytorch.core.optimizer import LightningOptimizer
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor
from torch.optim.lr_scheduler import LambdaLR

from gramrun.module import TrainingModule
from quantize.fixed import ONE
from tictacmoe.audit import margins
from tictacmoe.checkpoint import KIND, FloatModel
from tictacmoe.errors import explained
from tictacmoe.evaluator import run
from tictacmoe.game import EMPTY, domain
from tictacmoe.net import Named, Net
from tictacmoe.settings import TrainSettings

_UPDATES_A_BATCH = 25
_WARMUP_STEPS = 50
_FINAL_RATE = 0.05  # of the peak
_JUDGED_STAGES = ("logits", "router_scores", "routes")


class MoeModule(TrainingModule):
    kind = KIND
    boards: Tensor  # [N, 9]
    empty: Tensor  # [N, 9]
    signs: Tensor  # [N, 9] +1 on optimal squares, -1 elsewhere

    def __init__(self, settings: TrainSettings) -> None:
        super().__init__(settings.seed)
        self.settings = settings
        self.net = Net(settings.net, settings.seed)
        self._weights = list(self.net.parameters())
        self.model = FloatModel(self.net, settings.int8, settings.data)
        self.seen = settings.data.mask()
        boards, optimal = torch.tensor(domain().boards[self.seen]), torch.tensor(domain().optimal[self.seen])
        self.register_buffer("boards", boards, persistent=False)
        self.register_buffer("empty", boards == EMPTY, persistent=False)
        self.register_buffer("signs", 2.0 * optimal - 1, persistent=False)

    @property
    def network(self) -> Net:
        return self.net

    def compute_score(self) -> list[float]:
        """Of the integer model on the training boards: minus its set errors, then its least margin in Q11."""
        with explained(f"training diverged at step {self.global_step}"):
            model = self.model.quantize()
        room = margins(run(model, domain().boards[self.seen])["logits"], self.seen)
        return [-float((room < 0).sum()), float(room.min())]

    def export(self) -> dict[str, Any]:
        return self.model.to_dict()

    def configure_optimizers(self) -> OptimizerLRScheduler:
        optim = self.settings.optim
        adamw = torch.optim.AdamW(
            self.parameters(), optim.lr, betas=(0.9, 0.99), weight_decay=optim.weight_decay, fused=True
        )
        schedule = LambdaLR(adamw, lambda step: _sawtooth(step, optim.cycle_steps))
        return [adamw], [schedule]

    def training_step(self, batch: int) -> Tensor:
        """Many updates: Lightning's work between two batches takes a third as long as an update does."""
        adamw, schedule = cast(LightningOptimizer, self.optimizers()), cast(LambdaLR, self.lr_schedulers())
        for _ in range(min(_UPDATES_A_BATCH, self.settings.trainer.max_steps - self.global_step)):
            loss = self._loss(self._stages())
            if not loss.isfinite():
                break
            adamw.zero_grad()
            self.backpropagate(loss)
            torch.nn.utils.clip_grad_norm_(self._weights, self.settings.optim.clip_norm, foreach=True)
            adamw.step()
            schedule.step()
            self.net.keep_representable()
            if self.global_step % self.settings.trainer.log_every_n_steps == 0:
                self._log_metrics({"loss": loss.item()})
            # The check follows the update, so the weights that pass it are the weights that get saved.
            if self.global_step % self.settings.stop.check_every == 0:
                self._check()
                break
        return loss.detach()

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        super().on_load_checkpoint(checkpoint)
        # Format 1 let Lightning step the optimizer, and so counted the steps elsewhere.
        progress = checkpoint["loops"]["fit_loop"]["epoch_loop.manual_optimization.optim_step_progress"]
        progress["total"] = dict.fromkeys(("ready", "completed"), checkpoint["global_step"])

    def _stages(self) -> Named:
        # Rounding at a high learning rate is only noise, so fine-tuning takes the end of each cycle.
        progress = self.global_step / self.settings.optim.cycle_steps % 1
        fine_tuning = progress >= 1 - self.settings.quantize.fine_tune
        with explained(f"training diverged at step {self.global_step}"):
            stages = self.net(self.own_rows(self.boards), self.model.int8 if fine_tuning else ())
        return {name: self.all_rows(stages[name], len(self.boards)) for name in _JUDGED_STAGES}

    def _loss(self, stages: Named) -> Tensor:
        loss = self.settings.loss
        shortfall = (1 - self.signs * stages["logits"] / loss.margin).relu() * self.empty
        # The root mean square, unlike the mean, keeps its gradient when only a few squares are still wrong.
        misfit = torch.linalg.vector_norm(shortfall) / self.empty.sum().sqrt()
        # The load-balancing loss of Switch Transformers: 1 when the experts are used evenly.
        preference = stages["router_scores"].softmax(dim=1).mean(dim=0)
        imbalance = (preference * _expert_shares(stages)).sum() * len(preference) / self.settings.net.top_k
        return misfit + loss.balance * imbalance

    @torch.no_grad()
    def _check(self) -> None:
        """Keep the best weights, log, and stop if the integer model is exact with a margin."""
        score = self.compute_score()
        self.update_best(score)
        error_count, margin = abs(score[0]), score[1]
        stages = self._stages()
        float_room = (self.signs * stages["logits"]).masked_fill(~self.empty, torch.inf).amin(dim=1)
        metrics = {
            "integer/set_errors": error_count,
            "integer/margin": margin / ONE,
            "float/set_errors": float((float_room < 0).sum()),
            "float/margin": float(float_room.min()),
            "router/entropy": float(
                torch.special.entr(stages["router_scores"].softmax(dim=1)).sum(dim=1).mean()
            ),
            **{f"router/expert_{i}": share for i, share in enumerate(_expert_shares(stages).tolist())},
        }
        self.headline.update({"loss": float(self._loss(stages)), "integer/set_errors": error_count})
        self._log_metrics(metrics)
        self.trainer.should_stop |= margin >= self.settings.stop.margin

    def _log_metrics(self, metrics: dict[str, float]) -> None:
        if self.logger:  # directly, because `self.log` counts batches, and a batch here is many updates
            self.logger.log_metrics(metrics, self.global_step)


def _expert_shares(stages: Named) -> Tensor:
    """[E]: the share of boards on which each expert runs."""
    boards, experts = stages["router_scores"].shape
    return torch.bincount(stages["routes"].flatten(), minlength=experts) / boards


def _sawtooth(step: int, cycle_steps: int) -> float:
    """Warm up, fall linearly, repeat: each restart shakes loose a net that is stuck on a few boards."""
    position = step % cycle_steps
    return min(1.0, (position + 1) / _WARMUP_STEPS) * (1 - (1 - _FINAL_RATE) * position / cycle_steps)
