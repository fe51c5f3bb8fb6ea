"""A task's own updates and checks, with no Trainer, Hydra, logs or resuming. `overhead.py` times it.

python benchmarks/bare_loop.py CONFIG.json CHECKPOINT
"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch

from gramrun.hardware import choose_precision
from gramrun.run import Run
from gramrun.startup import importing
from gramrun.task import load_task
from gramrun.threads import limit_threads, thread_count


def bare_fit(module, settings, run):
    built = module.configure_optimizers()
    steppers, schedules = built if isinstance(built, tuple) else (built, [None])
    precision = choose_precision(settings.trainer.precision, torch.device("cpu"))
    strategy = SimpleNamespace(root_device=torch.device("cpu"))

    class Bare(type(module)):
        global_step = 0
        trainer = SimpleNamespace(
            should_stop=False, optimizers=steppers, precision=precision, strategy=strategy
        )

        def optimizers(self):
            return steppers[0]

        def lr_schedulers(self):
            return schedules[0]

        def log_dict(self, *args, **kwargs):
            pass

    def count(*_):
        Bare.global_step += 1

    module.__class__, every = Bare, settings.trainer.val_check_interval
    steppers[0].register_step_post_hook(count)
    while Bare.global_step < settings.trainer.max_steps and not Bare.trainer.should_stop:
        with torch.autocast("cpu", enabled=precision == "bf16-mixed", cache_enabled=False):
            module.on_train_batch_start(0, 0)
            module.training_step(0)
            if every and Bare.global_step % every == 0:
                module.validation_step(0)
    best_step = module.restore_best()
    torch.save({"model": module.export()}, sys.argv[2])
    return best_step


if __name__ == "__main__":
    config = json.loads(Path(sys.argv[1]).read_text())
    with limit_threads(config["threads"] or thread_count()):
        with importing():  # as the commands do
            task, settings = load_task(config)
        sys.modules[task.__module__].fit = bare_fit
        task(settings, Run(Path(sys.argv[2]).parent / "unused", config["task"], settings))
