"""Every numeric setting has an upper limit."""

import pytest

from gramrun.cli import compose
from gramrun.errors import UserError
from gramrun.run import flatten
from gramrun.task import load_task

COMMANDS = [
    "train experiment=sudoku_regenerate",
    "train experiment=sudoku distill=verified",
    "train experiment=sudoku_mixer data.size=9",
    "train experiment=tictacmoe +trainer.min_steps=1",
    "train experiment=colouring",
    "train experiment=sudoku_6x6",
    "evaluate job=colouring",
    "evaluate job=c64 limit=1",
    "evaluate job=study study=interventions",
    *(
        f"evaluate limit=1 decode={name}"
        for name in ("backtrack", "descend", "greedy", "sample", "search", "trajectory")
    ),
    "evaluate decode.steps=1 threads=1",
    "export_c64 load_address=0",
]


@pytest.mark.parametrize("line", COMMANDS)
def test_no_number_may_overflow_its_type(line):
    command, *overrides = line.split()
    config = compose(command, overrides)
    load_task(config)
    numbers = {key: value for key, value in flatten(config).items() if type(value) in (int, float)}
    assert numbers
    for key, value in numbers.items():
        *parents, name = key.split(".")
        group = config
        for parent in parents:
            group = group[parent]
        group[name] = 99999999999999999999 if isinstance(value, int) else 1e39
        with pytest.raises(UserError, match=name):
            load_task(config)
        group[name] = value
