"""Verified search: the model only orders the branches, so nothing that it says can make an answer wrong."""

import heapq
import itertools
from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, override

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from gram.decode.base import Decoder
from gram.decode.engine import Engine
from gram.decode.results import DecodeResult, DecodeResultIterator, SolutionSet
from gram.decode.scheduler import Rollout
from gram.operators.slots import Slot
from gram.problems import search_kernels
from gram.problems.exact import get_decided_values
from gram.problems.problem import Problem
from gram.problems.structure import Indices
from gramrun.settings import MAX_COUNT

_MAX_OPEN_BRANCHES = 512  # each holds a latent state; past this many, search goes depth first
_MAX_SNAPSHOT_BYTES = 2**28  # past this many, a branch continues from an ancestor's state


class _Node(NamedTuple):
    parent: Any  # a `_Node`, or None at the root
    depth: int
    option: int  # that its branch chose
    removed: NDArray[np.intp]  # the options that were live at the parent, and are not here


class _Branch(NamedTuple):
    cost: float  # the cheapest is tried next,
    tie_breaker: int  # and among equals the newest, which makes blind search depth first
    parent: _Node | None
    option: int
    negative_log_probability: float  # that the model gave this path
    snapshot: Any  # the operator's state at the parent


class Search(Decoder):
    """Branch on the first variable with the fewest options left (MRV). A node is one branch tried."""

    can_refute = True
    can_enumerate = True

    name: Literal["search"] = "search"
    guide: Literal["model", "uniform", "none"] = "model"
    order: Literal["best_first", "depth_first"] = "best_first"
    propagation: Literal["naked", "singles"] = "singles"
    nodes: int | None = Field(64, ge=0, le=MAX_COUNT)
    root_steps: int = Field(32, ge=1, le=64)
    node_steps: int = Field(8, ge=1, le=8)

    @property
    @override
    def logic(self) -> str:
        return (
            "propagation, the choice of variable, pruning and verification; a model only orders the branches"
        )

    @property
    @override
    def uses_model(self) -> bool:
        return self.guide == "model"

    @property
    def label(self) -> str:
        guide = {"model": "guided", "uniform": "uniform", "none": "blind"}[self.guide]
        order = "" if self.guide == "none" else f", {self.order.replace('_', ' ')}"
        return f"{guide}, {self.propagation}{order}"

    @override
    def get_baseline_decoders(self) -> dict[str, Decoder]:
        changes = [{"guide": "none"}, {"guide": "none", "propagation": "singles"}]
        if self.order == "best_first" and self.uses_model:  # to show what the order gains without the model
            changes.append({"guide": "uniform"})
        baselines = [self.model_copy(update=change) for change in changes]
        return {baseline.label: baseline for baseline in baselines if baseline != self}

    @override
    def stream(
        self, engine: Engine | None, problems: Sequence[Problem], seed: int = 0, solution_limit: int = 1
    ) -> DecodeResultIterator:
        if self.uses_model:
            yield from super().stream(engine, problems, seed, solution_limit)
            return
        for index, problem in enumerate(problems):
            try:
                next(self.search_problem(SolutionSet(problem, solution_limit), None))
            except StopIteration as stop:  # at once: without a slot there is no step to wait for
                yield index, stop.value[0]

    @override
    def roll_out(self, slot: Slot, generator: np.random.Generator, found: SolutionSet) -> Rollout:
        result, _ = yield from self.search_problem(found, slot)
        return result

    def search_problem(
        self, found: SolutionSet, slot: Slot | None, variable_order: Indices | None = None
    ) -> Generator[None, None, tuple[DecodeResult, tuple[int, ...]]]:
        """Search one problem, with the model if there is a slot. Also returns the last solution's path.

        `variable_order` breaks ties between variables.
        """
        problem, structure = found.problem, found.problem.structure
        order = (
            np.arange(structure.variable_count, dtype=np.int32) if variable_order is None else variable_order
        )
        is_live, root_values, node = np.ones(structure.option_count, bool), problem.clues, None
        frontier, node_count, tie_breakers = [_Branch(0, 0, None, -1, 0, None)], 0, itertools.count(0, -1)
        while frontier:
            branch = heapq.heappop(frontier)
            parent, chosen = branch.parent, problem.given
            if parent:
                if node_count == self.nodes:
                    return found.build_result(root_values, node_count), ()
                _move_to_node(is_live, node, parent)
                node_count, chosen = node_count + 1, np.array([branch.option], np.int32)
            was_live = is_live.copy()
            variable = search_kernels.propagate_choices(
                structure.incidence, is_live, chosen, self.propagation == "singles", order
            )
            node = _Node(
                parent, parent.depth + 1 if parent else 0, branch.option, (was_live ^ is_live).nonzero()[0]
            )
            if variable == search_kernels.CONTRADICTION:
                continue
            if variable == search_kernels.COMPLETE:
                found.add(get_decided_values(structure, is_live))
                if found.is_full:
                    return found.build_result(problem.clues, node_count), _get_path(node)
                continue
            root_values = root_values if parent else get_decided_values(structure, is_live)

            start, end = structure.variable_offsets[variable : variable + 2]
            options = (start + np.flatnonzero(is_live[start:end]))[::-1].tolist()
            logits, dead_end_logit, snapshot = np.zeros(len(options)), -np.inf, branch.snapshot
            if slot and node_count != self.nodes:
                yield from self._evaluate_node(slot, branch, is_live)
                # Even a broken model must leave the search complete.
                logits = np.nan_to_num(slot.logits[options]).astype(float)
                dead_end_logit = np.nan_to_num(slot.dead_end_logit)
                if len(frontier) * slot.snapshot_bytes <= _MAX_SNAPSHOT_BYTES:
                    snapshot = slot.snapshot()
            priorities = self._compute_priorities(branch, logits, dead_end_logit, len(frontier))
            for option, path_cost, cost in zip(options, *priorities, strict=True):
                heapq.heappush(frontier, _Branch(cost, next(tie_breakers), node, option, path_cost, snapshot))
        return replace(found.build_result(problem.clues, node_count), is_refuted=not found.solutions), ()

    def _evaluate_node(self, slot: Slot, branch: _Branch, is_live: NDArray[np.bool_]) -> Generator[None]:
        """Continue from the parent's state, with all that the branch has decided pinned like clues."""
        if branch.parent:
            slot.restore(branch.snapshot)
        structure = slot.problem.structure
        slot.restrict(pins=structure.get_options(get_decided_values(structure, is_live)).tolist())
        yield from slot.run_steps(self.node_steps if branch.parent else self.root_steps)

    def _compute_priorities(
        self, branch: _Branch, logits: NDArray[np.float64], dead_end_logit: float, open_branch_count: int
    ) -> tuple[list[float], list[float]]:
        """Each child's negative log-probability, and its cost."""
        if self.guide == "none":
            return [0.0] * len(logits), [0.0] * len(logits)
        edge_costs = np.logaddexp.reduce(logits) - logits
        if self.order == "depth_first" or open_branch_count > _MAX_OPEN_BRANCHES:
            costs = branch.cost - 1 / (1 + edge_costs)  # below the parent's, and so below every open branch
        else:
            # Minus the log of the probability that the path is correct and that the parent is no dead end.
            costs = branch.negative_log_probability + edge_costs + np.logaddexp(0, dead_end_logit)
        return (branch.negative_log_probability + edge_costs).tolist(), costs.tolist()


def _move_to_node(is_live: NDArray[np.bool_], source: Any, target: _Node) -> None:
    """Turn the live options of `source` into those of `target`, by way of their common ancestor."""
    descent = []
    while source is not target:
        if source.depth >= target.depth:
            is_live[source.removed], source = True, source.parent
        else:
            descent.append(target)
            target = target.parent
    for node in descent:
        is_live[node.removed] = False


def _get_path(node: _Node) -> tuple[int, ...]:
    """The option of each branch from the root."""
    options = []
    while node.parent:
        options.append(node.option)
        node = node.parent
    return tuple(reversed(options))
