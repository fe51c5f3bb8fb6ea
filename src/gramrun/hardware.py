"""What `auto` means for device and precision on this machine."""

from typing import Literal

import torch

from gramrun.errors import UserError
from gramrun.team import Layout

Accelerator = Literal["auto", "cpu", "cuda"]
NumberFormat = Literal["32-true", "bf16-mixed"]  # Lightning's names
Precision = Literal["auto", NumberFormat]


def choose_device(accelerator: str) -> torch.device:
    if accelerator in ("cuda", "gpu") and not torch.cuda.is_available():
        raise UserError("torch finds no CUDA device here. Set the accelerator to cpu.")
    if accelerator != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())  # each thread has its own current device
    return torch.device("cpu")


def choose_layout(accelerator: str, devices: int, nodes: int) -> Layout:
    if choose_device(accelerator).type == "cpu":
        return Layout(devices, nodes)
    if devices > torch.cuda.device_count():
        raise UserError(f"devices={devices}, and torch finds {torch.cuda.device_count()} CUDA devices here.")
    return Layout(devices, nodes, tuple(range(devices)))


def choose_precision(precision: Precision, device: torch.device) -> NumberFormat:
    """bfloat16 where the hardware has it. Emulated, it is far slower than float32."""
    if precision != "auto":
        return precision
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16-mixed" if native else "32-true"
