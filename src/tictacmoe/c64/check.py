"""Running the engine in an emulator, and holding it to the host evaluator."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product

import numpy as np

from gramrun.errors import UserError
from quantize.fixed import Ints
from quantize.mos6502.emulator import Machine, decode
from tictacmoe.audit import audit_raw
from tictacmoe.c64.engine import Engine
from tictacmoe.errors import explained
from tictacmoe.game import SQUARES, board_text, canonical_ids, domain
from tictacmoe.wrapper import NO_MOVE


class Emulated:
    """An engine after `init`, called as the contract in engine.json says."""

    def __init__(self, engine: Engine) -> None:
        self.engine, self.machine = engine, Machine(engine.image)
        self.machine.call("init")

    def play(self, board: Iterable[int]) -> Ints:
        """Call `entry`. Returns the cycles of each step that ran."""
        self.machine.write(self.machine.labels["board"], bytes(list(board)))
        with explained("the C64 engine"):
            times = self.machine.call("entry", [f"run_{step}" for step in self.engine.steps[1:]])
        return np.diff(times, prepend=0)

    @property
    def move(self) -> int:
        return self.read("move", 1)[0]

    def results(self) -> dict[str, Ints]:
        """Every stage that the engine holds, and then what it publishes, each as a flat array."""
        stages = {
            stage: decode(vector, self.read(vector.name, vector.size))[0]
            for stage, vector in self.engine.stages.items()
        }
        return stages | {
            "published logits": np.frombuffer(self.read("logits", 4 * SQUARES), "<i4").astype(np.int64),
            "accepted squares": np.array(list(self.read("accepted", SQUARES))),
            "move": np.array([self.move]),
        }

    def read(self, label: str, size: int) -> bytes:
        return self.machine.read(self.machine.labels[label], size)


@dataclass(frozen=True, eq=False)
class Agreement:
    """Boards on which the engine matched the host evaluator."""

    rows: Ints  # [N] among the raw boards
    moves: Ints  # [N]
    cycles: Ints  # [N, steps]

    @property
    def totals(self) -> Ints:
        """[N]: from the first instruction at `entry` to the end of its RTS."""
        return self.cycles.sum(axis=1)


def compare(engine: Engine, rows: Iterable[int], emulated: Emulated | None = None) -> Agreement:
    """Play these raw boards. The first stage to differ from the host evaluator's raises an error."""
    game, emulated = domain(), emulated or Emulated(engine)
    decision = audit_raw(engine.trace["logits"]).decision
    records = []
    for row in rows:
        cycles = emulated.play(game.raw_boards[row])
        expected = {stage: engine.trace[stage][game.raw_ids[row]] for stage in engine.stages} | {
            "published logits": decision.logits[row],
            "accepted squares": decision.sets[row],
            "move": decision.moves[row],
        }
        for stage, found in emulated.results().items():
            wanted = np.ravel(expected[stage]).astype(np.int64)
            if len(wrong := np.flatnonzero(found != wanted)):
                at = wrong[0]
                difference = f"{stage}[{at}] is {found[at]}, but the host evaluator has {wanted[at]}"
                raise _fault(game.raw_boards[row], f"the first stage that differs is {stage}: {difference}")
        records.append((row, emulated.move, cycles))
    return Agreement(*map(np.array, zip(*records, strict=True)))


def check_refusals(engine: Engine, boards: Ints) -> None:
    emulated = Emulated(engine)
    for board in boards:
        emulated.play(board)
        if emulated.move != NO_MOVE:
            raise _fault(board, f"it has no move to make, but the engine chose square {emulated.move}")


def unplayable_boards(seed: int) -> Ints:
    """Every board of three marks that is illegal or finished, shuffled."""
    boards = np.array(list(product(range(3), repeat=SQUARES)))
    return np.random.default_rng(seed).permutation(boards[canonical_ids(boards) < 0])


def telling_rows(engine: Engine) -> list[int]:
    """Raw boards that pair each expert with each symmetry, and those where each stage is at an extreme."""
    game = domain()
    in_symmetry = game.raw_symmetries[:, None] == np.unique(game.raw_symmetries)  # [4520, 8]
    pairs = engine.trace.ran[game.raw_ids][:, :, None] & in_symmetry[:, None, :]  # [4520, E, 8]
    rows = pairs.argmax(axis=0)[pairs.any(axis=0)].tolist()
    for stage in engine.stages:
        values = engine.trace[stage].reshape(len(game.boards), -1)
        rows += [values.min(axis=1)[game.raw_ids].argmin(), values.max(axis=1)[game.raw_ids].argmax()]
    return list(dict.fromkeys(map(int, rows)))


def sample_rows(engine: Engine, count: int | None, seed: int) -> list[int]:
    """The telling rows first, then the others at random. A count of None takes all."""
    shuffled = np.random.default_rng(seed).permutation(len(domain().raw_boards)).tolist()
    return list(dict.fromkeys(telling_rows(engine) + shuffled))[:count]


def _fault(board: Ints, what: str) -> UserError:
    return UserError(
        f"the C64 engine is wrong on board {board_text(board)}: {what}. This is a bug in gram-solvers: "
        "please report it, with the model."
    )
