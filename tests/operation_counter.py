"""Counts every arithmetic operation that torch executes, apart from the project's formulas."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_PER_INPUT = {"mean", "sum", "any", "max", "min", "cumsum", "nonzero", "unique_consecutive"}
_MOVES = {"clone", "copy", "where", "masked_fill"}  # pointwise by their tags, and no arithmetic


class ArithmeticCounter(TorchDispatchMode):
    """A comparison, an exp or a log counts as one. Operations on integers and masks are counted apart."""

    def __init__(self):
        super().__init__()
        self.float_count = self.integer_count = 0

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        with self:  # under inference mode, composite operators such as matmul arrive whole
            if (result := function.decompose(*arguments, **(keywords or {}))) is not NotImplemented:
                return result
        result = function(*arguments, **(keywords or {}))
        name, count = function.overloadpacket.__name__.strip("_"), 0
        tensors = [argument for argument in arguments if isinstance(argument, torch.Tensor)]
        if name in ("mm", "addmm"):
            count = 2 * result.numel() * tensors[-1].shape[0]
        elif name.startswith("embedding_bag"):
            count = tensors[1].numel() * tensors[0].shape[1]
        elif name in ("scatter_add", "scatter_reduce", "index_add"):
            count = tensors[-1].numel()
        elif name in _PER_INPUT:
            count = tensors[0].numel()
        elif torch.Tag.pointwise in function.tags and name not in _MOVES:
            count = result.numel() * (1 + (name == "addcmul"))
        if any(tensor.is_floating_point() for tensor in tensors):
            self.float_count += count
        else:
            self.integer_count += count
        return result
