"""Untrained integer models for tests, and a look at what a command left."""

import numpy as np

from quantize.tensor import Tensor
from tictacmoe.architecture import Architecture
from tictacmoe.model import IntegerModel

LARGEST = {"lanes": 16, "experts": 16, "hidden": 16, "top_k": 16}


def random_model(seed=0, *, int8=(), spread=0.5, **sizes):
    """A model with normal weights. `sizes` are those of `Architecture`."""
    architecture, generator = Architecture(**sizes), np.random.default_rng(seed)
    weights = {name: generator.normal(0, spread, shape) for name, shape in architecture.shapes.items()}
    return IntegerModel.from_floats(architecture, weights, int8=int8)


def with_tensor(model, name, codes=None, exponent=None):
    """A copy of the model with one tensor's codes or exponents replaced. Both are broadcast."""
    old = model.tensors[name]
    new = Tensor(
        np.broadcast_to(old.codes if codes is None else codes, old.shape),
        np.broadcast_to(old.exponents if exponent is None else exponent, old.exponents.shape),
        old.bits,
    )
    return IntegerModel(model.architecture, {**model.tensors, name: new}, model.trained_on)


def folder_contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}
