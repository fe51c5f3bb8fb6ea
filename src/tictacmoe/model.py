"""The integer model, and its two stored forms: the packet and model.json."""

import json
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass
from types import MappingProxyType
from typing import Any, Self

from numpy.typing import ArrayLike

from gramrun.errors import UserError
from quantize.fixed import ACTIVATION_BITS
from quantize.packet import DEFAULT_LOAD_ADDRESS, Packet
from quantize.tensor import Tensor, output_count, quantize_matrix, quantize_q11
from tictacmoe.architecture import MATRICES, Architecture
from tictacmoe.errors import explained
from tictacmoe.game import Selection

JSON_VERSION = 1
_KIND_PREFIX = "tictacmoe."


@dataclass(frozen=True)
class IntegerModel:
    """An immutable quantized net. `trained_on` is None when its training boards are not known."""

    architecture: Architecture
    tensors: Mapping[str, Tensor]
    trained_on: Selection | None = None

    def __post_init__(self) -> None:
        shapes = self.architecture.shapes
        if odd := shapes.keys() ^ self.tensors.keys():
            raise UserError(f"these tensors are missing or unexpected: {', '.join(sorted(odd))}")
        for name, shape in shapes.items():
            _check_tensor(name, self.tensors[name], shape)
        # A fixed order makes the stored bytes depend on the weights alone.
        object.__setattr__(self, "tensors", MappingProxyType({name: self.tensors[name] for name in shapes}))

    @classmethod
    def from_floats(
        cls,
        architecture: Architecture,
        weights: Mapping[str, ArrayLike],
        *,
        int8: Collection[str] = (),
        trained_on: Selection | None = None,
    ) -> Self:
        """Quantize float weights. The matrices named in `int8` get 8-bit codes."""
        tensors = {}
        for name, values in weights.items():
            with explained(name):
                bits = 8 if name in int8 else 16
                tensors[name] = quantize_matrix(values, bits) if name in MATRICES else quantize_q11(values)
        return cls(architecture, tensors, trained_on)

    @property
    def int8(self) -> tuple[str, ...]:
        return tuple(name for name, tensor in self.tensors.items() if tensor.bits == 8)

    def to_packet(self, load_address: int = DEFAULT_LOAD_ADDRESS) -> Packet:
        attributes = {"top_k": self.architecture.top_k}
        if self.trained_on:
            for name, members in asdict(self.trained_on).items():
                attributes[name] = sum(1 << member for member in members)
        with explained("load_address"):
            return Packet(_KIND_PREFIX + self.architecture.front_end, self.tensors, attributes, load_address)

    @classmethod
    def from_packet(cls, packet: Packet) -> Self:
        if not packet.kind.startswith(_KIND_PREFIX):
            raise UserError(f"the packet holds a {packet.kind!r} model, not a tic-tac-toe one")
        masks = {name: packet.attributes[name] for name in ("folds", "plies") if name in packet.attributes}
        chosen = {name: tuple(bit for bit in range(16) if mask >> bit & 1) for name, mask in masks.items()}
        front_end = packet.kind.removeprefix(_KIND_PREFIX)
        architecture = _infer_architecture(front_end, packet.attributes.get("top_k"), packet.tensors)
        return cls(architecture, packet.tensors, Selection(**chosen) if chosen else None)

    def to_json(self) -> str:
        """The text of model.json, one tensor a line."""
        head = {
            "version": JSON_VERSION,
            "architecture": self.architecture.front_end,
            "top_k": self.architecture.top_k,
            "trained_on": asdict(self.trained_on) if self.trained_on else None,
        }
        lines = ",\n".join(
            f'"{name}": {json.dumps(tensor.to_dict())}' for name, tensor in self.tensors.items()
        )
        return f'{json.dumps(head).removesuffix("}")}, "tensors": {{\n{lines}\n}}}}\n'

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            document = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise UserError(f"this is not valid JSON ({error}); copy or export it again") from None
        if not isinstance(document, dict) or not isinstance(document.get("tensors"), dict):
            raise UserError("this JSON has no 'tensors'; give the model.json that export writes")
        if (version := document.get("version", JSON_VERSION)) != JSON_VERSION:
            raise UserError(f"model.json has version {version!r}, not {JSON_VERSION}; upgrade gram-solvers")
        tensors = {}
        for name, entry in document["tensors"].items():
            with explained(name):
                tensors[name] = Tensor.from_dict(entry)
        architecture = _infer_architecture(document.get("architecture"), document.get("top_k", 2), tensors)
        return cls(architecture, tensors, _read_selection(document.get("trained_on")))


def _check_tensor(name: str, tensor: Tensor, shape: tuple[int, ...]) -> None:
    if tensor.shape != shape:
        raise UserError(f"{name} has shape {list(tensor.shape)}, but this architecture needs {list(shape)}")
    if name in MATRICES:
        if tensor.exponents.size != output_count(shape):
            raise UserError(f"{name} needs {output_count(shape)} exponents, one per output")
    elif tensor.bits != 16 or tensor.exponents.tolist() != [-ACTIVATION_BITS]:
        raise UserError(f"{name} must be Q11: 16-bit codes and the single exponent -11")


def _infer_architecture(front_end: Any, top_k: Any, tensors: Mapping[str, Tensor]) -> Architecture:
    if "expert_w1" not in tensors or len(tensors["expert_w1"].shape) != 3:
        raise UserError("the model needs a tensor expert_w1 of shape [experts, lanes, hidden]")
    experts, lanes, hidden = tensors["expert_w1"].shape
    width = {"table_width": tensors["table.weight"].shape[-1]} if "table.weight" in tensors else {}
    return Architecture(
        front_end=front_end, lanes=lanes, experts=experts, hidden=hidden, top_k=top_k, **width
    )


def _read_selection(entry: Any) -> Selection | None:
    if entry is None:
        return None
    if not isinstance(entry, dict) or entry.keys() != {"folds", "plies"}:
        raise UserError("'trained_on' must be null, or hold 'folds' and 'plies'")
    return Selection(**entry)
