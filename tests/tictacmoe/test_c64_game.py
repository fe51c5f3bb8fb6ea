"""The game, played by key presses on a whole emulated Commodore 64."""

import numpy as np
import pytest
from commodore import COLOURS, Commodore
from tictacmoe_support import random_model, with_tensor

from tictacmoe.c64.engine import UNDER_KERNAL, build_engine
from tictacmoe.c64.game import build_game
from tictacmoe.evaluator import run
from tictacmoe.game import O, X, canonicalize, domain, empty_squares, has_line, mover, place
from tictacmoe.loading import load_model
from tictacmoe.wrapper import play

PROMPTS = ("YOUR MOVE", "IS TAKEN", "A DRAW", "NET WINS", "YOU WIN")
WHITE, GREEN = 1, 13
SOLID = 160


class Player:
    def __init__(self, model, folder):
        self.model, self.engine, self.c64 = model, build_engine(model), Commodore(folder)
        (folder / "game.prg").write_bytes(build_game(self.engine).prg())
        self.c64.load_and_run(folder / "game.prg")
        self.c64.wait_for("YOUR MOVE")

    def press(self, key):
        """Returns the message that the game comes to rest on."""
        self.c64.press(str(key))
        return self.c64.wait_for(*PROMPTS)

    def board(self):
        """Read from the screen: an X is solid in the middle, and an O at its edge."""
        cells = self.c64.cells()
        return tuple(
            X * (mid == SOLID) + O * (edge == SOLID)
            for mid, edge in zip(cells[2:20:7, 3:23:8].flat, cells[2:20:7, 1:23:8].flat, strict=True)
        )

    def check_reply(self, board):
        """The screen shows the host evaluator's move on `board`, and its experts, gates and set."""
        decision = play(self.model, board)
        assert self.board() == place(board, decision.moves[0], mover(board))
        trace = run(self.model, canonicalize(np.array([board]))[0])
        lines = [line[25:].strip() for line in self.c64.text().splitlines() if "EXPERT" in line]
        shown = zip(trace["routes"][0, :3], trace["gates"][0, :3], strict=True)
        assert lines == [f"EXPERT {expert}: {(100 * gate + 16384) >> 15}%" for expert, gate in shown]
        lit = self.c64.cells(COLOURS)[16:21:2, 26:33:3].ravel() % 16 == GREEN
        np.testing.assert_array_equal(lit, decision.sets[0])

    def play_out(self, choose):
        message = "YOUR MOVE"
        while message == "YOUR MOVE":
            board = self.board()
            square = choose(board)
            message, board = self.press(square + 1), place(board, square, mover(board))
            if 0 in board and not has_line(board, board[square]):
                self.check_reply(board)
        return message


def best_square(board):
    game = domain()
    return int(game.raw_optimal[(game.raw_boards == board).all(axis=1)][0].argmax())


@pytest.fixture(scope="module")
def player(tmp_path_factory):
    return Player(load_model(), tmp_path_factory.mktemp("c64"))


def test_perfect_play_as_x_is_a_draw(player):
    player.press("x")
    assert "YOU ARE X" in player.c64.text()
    assert player.play_out(best_square) == "A DRAW"


def test_careless_play_as_o_loses_and_n_starts_again(player):
    player.press("o")
    assert "YOU ARE O" in player.c64.text()
    player.check_reply((0,) * 9)
    assert player.play_out(lambda board: empty_squares(board)[-1]) == "NET WINS"
    assert (player.c64.cells(COLOURS)[2:20:7, 3:23:8] % 16 == WHITE).sum() == 3
    finished = player.board()
    assert player.press(empty_squares(finished)[0] + 1) == "NET WINS"
    assert player.board() == finished
    assert player.press("n") == "YOUR MOVE"
    player.check_reply((0,) * 9)


def test_taken_squares_and_other_keys_change_nothing(player):
    player.press("x")
    player.press(1)
    board = player.board()
    assert [player.press(key) for key in "0:q"] == ["YOUR MOVE"] * 3
    assert [player.press(board.index(mark) + 1) for mark in (X, O)] == ["IS TAKEN"] * 2
    assert player.board() == board
    assert player.press(board.index(0) + 1) == "YOUR MOVE"


def test_a_person_can_beat_a_large_careless_net_that_lies_under_both_roms(tmp_path):
    model = random_model(front_end="attention", lanes=16, experts=12, hidden=16, top_k=4)
    player = Player(with_tensor(with_tensor(model, "output.weight", 0), "output.bias", 1), tmp_path)
    assert player.engine.image.loaded.end > 0xA000
    assert player.engine.image.blocks[-1].start in UNDER_KERNAL
    assert player.play_out(lambda board: next(s for s in (6, 7, 8) if not board[s])) == "YOU WIN"


def test_a_net_that_accepts_no_square_resigns(tmp_path):
    player = Player(with_tensor(with_tensor(random_model(), "output.weight", 0), "output.bias", -1), tmp_path)
    assert player.press(5) == "YOU WIN"
    assert "ACCEPTS NO SQUARE" in player.c64.text()
