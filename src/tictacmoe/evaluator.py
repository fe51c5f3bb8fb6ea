"""The integer forward pass: the definition that every other engine must match bit for bit.

Shapes: N boards, 9 squares, L lanes, W table width, E experts, K route slots, H hidden units.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from gramrun.errors import UserError
from quantize.datapath import Datapath, Usage
from quantize.errors import QuantizeError
from quantize.fixed import Ints, gelu, softmax
from quantize.tensor import Tensor
from tictacmoe.architecture import SLOT_STAGES
from tictacmoe.edits import Edit, StageEdit, WeightEdit
from tictacmoe.errors import explained
from tictacmoe.game import SQUARES, Bools, as_boards, domain
from tictacmoe.model import IntegerModel


@dataclass(frozen=True, eq=False)
class Trace(Mapping[str, Ints]):
    """Every stage of one call, by name and in order. Each is a read-only array with a row per board."""

    boards: Ints
    stages: Mapping[str, Ints]
    usage: Mapping[str, Usage]
    reads: Mapping[str, frozenset[str]]  # the tensors that each stage is computed from

    def __getitem__(self, stage: str) -> Ints:
        return self.stages[stage]

    def __iter__(self) -> Iterator[str]:
        return iter(self.stages)

    def __len__(self) -> int:
        return len(self.stages)

    @property
    def ran(self) -> Bools:
        """[N, E]: whether each expert ran. One with a gate of 0 still did."""
        experts = np.arange(self["router_scores"].shape[1])
        return (self["routes"][:, :, None] == experts).any(axis=1)

    def by_expert(self, stage: str) -> np.ma.MaskedArray:
        """A stage [N, K, ...] rearranged as [N, E, ...], masked where the expert did not run."""
        if stage not in SLOT_STAGES:
            raise UserError(f"{stage} belongs to no expert; choose from {', '.join(SLOT_STAGES)}")
        shape = self["router_scores"].shape + self[stage].shape[2:]
        spread = np.ma.MaskedArray(np.zeros(shape, dtype=np.int64), mask=True)
        spread[np.arange(len(self.boards))[:, None], self["routes"]] = self[stage]
        return spread


def run(model: IntegerModel, boards: ArrayLike | None = None, edits: Iterable[Edit] = ()) -> Trace:
    """Run the network on boards as they are given; by default on the 627 canonical ones, in ID order."""
    return _Pass(model, edits).run(domain().boards if boards is None else as_boards(boards))


def rerun(model: IntegerModel, baseline: Trace, edits: Iterable[Edit]) -> Trace:
    """`run` on the boards of `baseline`, this model's unedited trace, computing only from the first edit."""
    return _Pass(model, edits, baseline).run(baseline.boards)


class _Pass:
    """A stage reads its tensors inside the function given to `stage`, which is how `Trace.reads` knows."""

    def __init__(self, model: IntegerModel, edits: Iterable[Edit], baseline: Trace | None = None) -> None:
        self.stage_edits: list[StageEdit] = []
        self.edited_tensors: set[str] = set()
        for edit in edits:
            if isinstance(edit, WeightEdit):
                model = edit.apply(model)
                self.edited_tensors.add(edit.tensor)
            else:
                edit.check(model)
                self.stage_edits.append(edit)
        self.architecture, self.tensors = model.architecture, model.tensors
        self.baseline = baseline  # None once an edit has taken effect
        self.path = Datapath()
        self.stages: dict[str, Ints] = {}
        self.usage: dict[str, Usage] = {}
        self.reads: dict[str, frozenset[str]] = {}
        self.reading: set[str] = set()

    def run(self, boards: Ints) -> Trace:
        front_end = self.table if self.architecture.front_end == "table" else self.attention
        try:
            self.tail(front_end(boards))
        except QuantizeError as error:
            raise UserError(f"{self.architecture.stages[len(self.stages)]}: {error}") from None
        return Trace(boards, self.stages, self.usage, self.reads)

    def table(self, boards: Ints) -> Ints:
        total = self.stage("table_sum", lambda: self.table_sum(boards))  # [N, W]
        return self.stage("table_gelu", lambda: gelu(total))

    def attention(self, boards: Ints) -> Ints:
        stage, path = self.stage, self.path
        tokens = stage("board_embedding", lambda: self.embedding(boards))  # [N, 9, L]
        normal = stage("board_normalized", lambda: self.norm("norm1", tokens))
        queries = stage("board_query", lambda: self.linear("query", normal))
        keys = stage("board_key", lambda: self.linear("key", normal))
        values = stage("board_value", lambda: self.linear("value", normal))
        scores = stage("attention_scores", lambda: path.attention_scores(queries, keys))  # [N, 9, 9]
        probabilities = stage("attention_probs", lambda: softmax(scores))
        attended = stage("attended", lambda: path.mix(probabilities, values))
        projected = stage("projected", lambda: self.linear("projection", attended))
        residual = stage("attention_residual", lambda: tokens + projected)
        return residual.reshape(len(boards), SQUARES * self.architecture.lanes)

    def tail(self, features: Ints) -> None:
        stage, path, top_k = self.stage, self.path, self.architecture.top_k
        readout_pre = stage("readout_pre", lambda: self.affine("readout", features))  # [N, L]
        readout = stage("readout_gelu", lambda: gelu(readout_pre))
        normal = stage("norm2_output", lambda: self.norm("norm2", readout))
        scores = stage("router_scores", lambda: self.affine("router", normal))  # [N, E]
        # The sort is stable, so ties go to the lower expert.
        routes = stage("routes", lambda: np.argsort(-scores, axis=1, kind="stable")[:, :top_k])  # [N, K]
        gates = stage("gates", lambda: softmax(np.take_along_axis(scores, routes, axis=1)))
        hidden_pre = stage("expert_hidden_pre", lambda: self.expert_layer(1, normal[:, None], routes))
        hidden = stage("expert_hidden", lambda: gelu(hidden_pre))  # [N, K, H]
        outputs = stage("expert_outputs", lambda: self.expert_layer(2, hidden, routes))  # [N, K, L]
        merged = stage("merged", lambda: readout + path.mix(gates[:, None], outputs)[:, 0])
        stage("logits", lambda: self.affine("output", merged))

    def weight(self, name: str) -> Tensor:
        self.reading.add(name)
        return self.tensors[name]

    def codes(self, name: str) -> Ints:
        return self.weight(name).codes

    def table_sum(self, boards: Ints) -> Ints:
        rows = self.codes("table.weight")[3 * np.arange(SQUARES) + boards]  # [N, 9, W]
        return rows.sum(axis=1) + self.codes("table.bias")

    def embedding(self, boards: Ints) -> Ints:
        side = self.codes("side.weight")[np.count_nonzero(boards, axis=1) % 2, None]
        return self.codes("position") + self.codes("occupancy.weight")[boards] + side

    def linear(self, layer: str, inputs: Ints) -> Ints:
        return self.path.linear(inputs, self.weight(f"{layer}.weight"))

    def affine(self, layer: str, inputs: Ints) -> Ints:
        return self.linear(layer, inputs) + self.codes(f"{layer}.bias")

    def norm(self, layer: str, inputs: Ints) -> Ints:
        return self.path.layer_norm(inputs, self.weight(f"{layer}.weight"), self.weight(f"{layer}.bias"))

    def expert_layer(self, layer: int, inputs: Ints, routes: Ints) -> Ints:
        products = self.path.routed_linear(inputs, self.weight(f"expert_w{layer}"), routes)
        return products + self.codes(f"expert_b{layer}")[routes]

    def stage(self, name: str, compute: Callable[[], Ints]) -> Ints:
        """Take a stage from the baseline, or compute and saturate it. Then apply its edits in order."""
        if self.baseline is not None and self.edited_tensors.isdisjoint(self.baseline.reads[name]):
            values, usage, reads = self.baseline[name], self.baseline.usage[name], self.baseline.reads[name]
        else:
            self.baseline, self.reading = None, set()
            values, usage = self.path.store(compute())
            reads = frozenset(self.reading)
        for edit in self.stage_edits:
            if edit.stage == name:
                self.baseline = None
                with explained(f"edit of {name}"):
                    values, after = self.path.store(edit.apply(values, self.stages.get("routes")))
                    if name == "routes":
                        _check_routes(values, self.architecture.experts)
                usage = Usage(usage.accumulator_bits, usage.clamps + after.clamps)
        values.flags.writeable = False
        self.stages[name], self.usage[name], self.reads[name] = values, usage, reads
        return values


def _check_routes(routes: Ints, experts: int) -> None:
    if ((routes < 0) | (routes >= experts)).any() or (np.diff(np.sort(routes)) == 0).any():
        raise UserError(f"each board needs distinct experts from 0 to {experts - 1}")
