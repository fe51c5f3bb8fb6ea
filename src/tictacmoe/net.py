"""The float net. It has the tensors and stages of the integer model, under the same names.

Shapes: N boards, 9 squares, L lanes, W table width, E experts, K route slots, H hidden units.
"""

import math
from collections.abc import Collection

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn

from quantize.fixed import ONE
from quantize.tensor import quantize_matrix
from tictacmoe.architecture import MATRICES, Architecture
from tictacmoe.game import SQUARES

Named = dict[str, Tensor]

_Q11_LIMIT = 32767 / ONE


class Net(nn.Module):
    def __init__(self, architecture: Architecture, seed: int = 0) -> None:
        super().__init__()
        self.architecture = architecture
        generator = torch.Generator().manual_seed(seed)
        self._keys = {name: name.replace(".", "_") for name in architecture.shapes}  # torch reserves the dot
        for name, shape in architecture.shapes.items():
            self.register_parameter(self._keys[name], nn.Parameter(_initial(name, shape, generator)))

    def weights(self) -> Named:
        return {name: getattr(self, key) for name, key in self._keys.items()}

    def arrays(self) -> dict[str, NDArray[np.float32]]:
        return {name: weight.numpy(force=True) for name, weight in self.weights().items()}

    @torch.no_grad()
    def keep_representable(self) -> None:
        """Pull every Q11 tensor back into its range, so that quantizing cannot fail."""
        for name, weight in self.weights().items():
            if name not in MATRICES:
                weight.clamp_(-_Q11_LIMIT, _Q11_LIMIT)

    def forward(self, boards: Tensor, int8: Collection[str] = ()) -> Named:
        """Every stage for boards [N, 9]. The matrices named in `int8` act as their int8 codes would."""
        weights = self.weights()
        weights |= {name: _straight_through(weights[name]) for name in int8}
        front_end = _table if self.architecture.front_end == "table" else _attention
        stages, features = front_end(weights, boards)
        return stages | _tail(weights, features, self.architecture.top_k)


def _table(w: Named, boards: Tensor) -> tuple[Named, Tensor]:
    total = torch.addmm(w["table.bias"], _one_hot(boards, 3).flatten(1), w["table.weight"])  # [N, W]
    features = F.gelu(total)
    return {"table_sum": total, "table_gelu": features}, features


def _attention(w: Named, boards: Tensor) -> tuple[Named, Tensor]:
    side = _one_hot(boards.count_nonzero(dim=1) % 2, 2) @ w["side.weight"]
    tokens = w["position"] + _one_hot(boards, 3) @ w["occupancy.weight"] + side[:, None]  # [N, 9, L]
    normal = _norm(w, "norm1", tokens)
    queries, keys, values = (F.linear(normal, w[f"{name}.weight"]) for name in ("query", "key", "value"))
    scores = queries @ keys.mT / math.sqrt(tokens.shape[-1])  # [N, 9, 9]
    probabilities = scores.softmax(dim=-1)
    attended = probabilities @ values
    projected = F.linear(attended, w["projection.weight"])
    residual = tokens + projected
    stages = {
        "board_embedding": tokens,
        "board_normalized": normal,
        "board_query": queries,
        "board_key": keys,
        "board_value": values,
        "attention_scores": scores,
        "attention_probs": probabilities,
        "attended": attended,
        "projected": projected,
        "attention_residual": residual,
    }
    return stages, residual.flatten(1)


def _tail(w: Named, features: Tensor, top_k: int) -> Named:
    readout_pre = F.linear(features, w["readout.weight"], w["readout.bias"])  # [N, L]
    readout = F.gelu(readout_pre)
    normal = _norm(w, "norm2", readout)
    scores = F.linear(normal, w["router.weight"], w["router.bias"])  # [N, E]
    best, routes = scores.topk(top_k, dim=1)  # [N, K]
    gates = best.softmax(dim=1)
    # At this size, running every expert on every board is faster than dispatching boards to experts.
    hidden_pre = normal @ w["expert_w1"] + w["expert_b1"][:, None]  # [E, N, H]
    hidden = F.gelu(hidden_pre)
    outputs = _routed(torch.baddbmm(w["expert_b2"][:, None], hidden, w["expert_w2"]), routes)  # [N, K, L]
    merged = readout + (gates[..., None] * outputs).sum(dim=1)
    return {
        "readout_pre": readout_pre,
        "readout_gelu": readout,
        "norm2_output": normal,
        "router_scores": scores,
        "routes": routes,
        "gates": gates,
        "expert_hidden_pre": _routed(hidden_pre, routes),
        "expert_hidden": _routed(hidden, routes),
        "expert_outputs": outputs,
        "merged": merged,
        "logits": F.linear(merged, w["output.weight"], w["output.bias"]),
    }


def _routed(values: Tensor, routes: Tensor) -> Tensor:
    """[E, N, X] to [N, K, X]."""
    return values.transpose(0, 1).gather(1, routes[..., None].expand(-1, -1, values.shape[-1]))


def _norm(w: Named, layer: str, values: Tensor) -> Tensor:
    return F.layer_norm(values, values.shape[-1:], w[f"{layer}.weight"], w[f"{layer}.bias"])


def _one_hot(indices: Tensor, count: int) -> Tensor:
    """Looking rows up by a product has a much faster backward pass than indexing does."""
    return F.embedding(indices, torch.eye(count, device=indices.device))


def _straight_through(weight: Tensor) -> Tensor:
    """The value of the exported int8 codes, with the gradient of the float weights."""
    rounded = weight.new_tensor(quantize_matrix(weight.numpy(force=True), bits=8).dequantize())
    return rounded + (weight - weight.detach())


def _initial(name: str, shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    if name in ("norm1.weight", "norm2.weight"):
        return torch.ones(shape)
    if name.endswith((".bias", "_b1", "_b2")):
        return torch.zeros(shape)
    summed = shape[1] if name in MATRICES else SQUARES  # terms that add up to one output
    return torch.randn(shape, generator=generator) / math.sqrt(summed)
