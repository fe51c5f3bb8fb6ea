"""An operator made ready for inference: placed, given a precision, and perhaps compiled."""

import torch

from gram.operators.base import BaseOperator
from gramrun.compilation import Compile
from gramrun.hardware import Precision, choose_device


class Engine:
    def __init__(
        self,
        operator: BaseOperator,
        *,
        accelerator: str = "auto",
        precision: Precision = "auto",
        compile: Compile = False,
    ) -> None:
        self.device = choose_device(accelerator)
        self.operator = operator.to(self.device)
        self.runner = operator.create_runner(self.device, precision, compile)

    @property
    def worker_count(self) -> int:
        """Batches that step at once. A step is too short to share among cores, so each gets its own batch."""
        return torch.get_num_threads() if self.device.type == "cpu" else 1
