"""When a backtracking rollout stops."""

from dataclasses import dataclass

from gram.decode.results import SolutionSet
from gram.operators.slots import Slot


def compute_deadline(step_count: int, solution_count: int, steps_per_solution: int) -> int:
    """The next solution gets `steps_per_solution`, or as many steps as each has taken on average."""
    return step_count + max(steps_per_solution, step_count // solution_count)


@dataclass
class StepBudget:
    slot: Slot
    found: SolutionSet
    max_step_count: int
    steps_per_solution: int  # after a new solution, the least that the next one gets
    _deadline: int | None = None

    @property
    def remaining_steps(self) -> int:
        limit = min(self.max_step_count, self._deadline or self.max_step_count)
        return 0 if self.found.is_full else limit - self.slot.step_count

    def record_solution(self) -> None:
        if self.found.add(self.slot.assignment):
            self._deadline = compute_deadline(
                self.slot.step_count, len(self.found.solutions), self.steps_per_solution
            )
