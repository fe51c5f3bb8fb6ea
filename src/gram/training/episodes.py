"""Guess and flag: the rollouts that training follows, and their labels.

An episode starts from a problem's clues, and makes a guess between windows. Wrong guesses are the damage, and
the operator learns to flag the dead ends that they lead to. Labels come from the exact solver.

Shapes: O options in the problem.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray

from gram.operators.cavity.graph import LiveGraph
from gram.operators.cavity.state import CavityOutput, CavityState
from gram.problems.exact import solve_exactly
from gram.problems.problem import Problem
from gram.problems.structure import Assignment
from gramrun.settings import Count, Probability, Settings

_DEAD_END_LOGIT_THRESHOLD = 3.0  # above it, a dead end has nothing left to teach


class EpisodeSettings(Settings):
    max_windows: Count
    max_dead_end_windows: Count
    guess_probability: Probability
    teacher_forcing_probability: Probability
    label_node_limit: Count


@dataclass(frozen=True)
class TrainingProblem:
    problem: Problem  # with an answer
    is_unique: bool  # proved so; then the answer alone labels every state


@dataclass(frozen=True)
class Episode:
    problem_index: int
    state: CavityState
    solution: Assignment | None  # one that keeps every guess, if one is known
    is_dead_end: bool  # proved so
    is_teacher_forced: bool  # every guess keeps `solution`
    window_count: int = 0
    dead_end_window_count: int = 0
    length: int = 0  # in steps, under regeneration; 0 until it is drawn

    def to_dict(self) -> dict[str, Any]:
        """Tensors and plain values, for a checkpoint."""
        values = vars(self) | vars(self.state) | self.state.graph._asdict()
        return {
            name: torch.tensor(value) if isinstance(value, np.ndarray) else value
            for name, value in values.items()
            if name not in ("state", "problem", "graph")
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any], problems: Sequence[TrainingProblem]) -> Self:
        values: dict[str, Any] = {
            name: value.numpy() if isinstance(value, torch.Tensor) else value
            for name, value in stored.items()
        }
        values["problem"] = problems[values["problem_index"]].problem
        values["graph"] = LiveGraph(*(values[name] for name in LiveGraph._fields))
        values["state"] = CavityState(*(values[field.name] for field in fields(CavityState)))
        return cls(*(values[field.name] for field in fields(cls)))


def start_episode(
    problems: Sequence[TrainingProblem], width: int, settings: EpisodeSettings, generator: np.random.Generator
) -> Episode:
    index = int(generator.integers(len(problems)))
    problem = problems[index].problem
    is_teacher_forced = bool(generator.random() < settings.teacher_forcing_probability)
    return Episode(
        index, CavityState.create(problem, width, generator), problem.answer, False, is_teacher_forced
    )


def label_episode(
    episode: Episode, output: CavityOutput, is_unique: bool, settings: EpisodeSettings
) -> Episode:
    """Where there are several solutions, the target is the one that search finds from the beliefs."""
    if is_unique or episode.is_dead_end:
        return episode
    state, option_count = episode.state, episode.state.problem.structure.option_count
    is_live, preferences = np.zeros(option_count, bool), np.zeros(option_count, np.float32)
    is_live[state.graph.options] = is_live[state.pinned] = True
    preferences[state.graph.options] = output.log_probabilities
    result = solve_exactly(
        state.problem, 1, settings.label_node_limit, is_live=is_live, preferences=preferences
    )
    solution = result.solutions[0] if result.solution_count else episode.solution
    return replace(episode, solution=solution, is_dead_end=result.is_unsatisfiable)


def get_targets(episode: Episode) -> NDArray[np.float32]:
    """1.0 for each live option of the episode's solution; all 0 if none is known."""
    structure = episode.state.problem.structure
    targets = np.zeros(structure.option_count, np.float32)
    if episode.solution is not None:
        targets[structure.get_options(episode.solution)] = 1
    return targets[episode.state.graph.options]


def advance_episode(
    episode: Episode,
    output: CavityOutput,
    is_unique: bool,
    settings: EpisodeSettings,
    generator: np.random.Generator,
) -> Episode | None:
    """Return the episode before its next window, or None if it has ended."""
    episode = replace(
        episode,
        window_count=episode.window_count + 1,
        dead_end_window_count=episode.dead_end_window_count + episode.is_dead_end,
    )
    is_flagged = episode.is_dead_end and output.dead_end_logit > _DEAD_END_LOGIT_THRESHOLD
    is_old = (
        episode.window_count >= settings.max_windows
        or episode.dead_end_window_count >= settings.max_dead_end_windows
    )
    if output.violation_count == 0 or is_flagged or is_old:
        return None
    if generator.random() >= settings.guess_probability or not output.runner_up_probabilities.any():
        return episode
    position = output.best_positions[output.runner_up_probabilities.argmax()]
    option, is_in_solution = episode.state.graph.options[position], bool(get_targets(episode)[position])
    if episode.is_teacher_forced and episode.solution is not None:
        pins = is_in_solution
    else:
        pins = generator.random() < np.exp(output.log_probabilities[position])
    state = episode.state.restrict(pins=[option]) if pins else episode.state.restrict(bans=[option])
    if state.is_contradictory or not len(state.graph.options):
        return None
    if pins != is_in_solution:
        return replace(episode, state=state, solution=None, is_dead_end=episode.is_dead_end or is_unique)
    return replace(episode, state=state)
