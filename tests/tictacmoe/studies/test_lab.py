"""The Python API, against plain loops and against the player itself."""

import re
from collections import Counter
from itertools import permutations

import numpy as np
import pytest
from support import ROOT
from tictacmoe_support import random_model, with_tensor

from gramrun.errors import UserError
from tictacmoe.edits import patch, scale
from tictacmoe.game import SYMMETRIES, canonical_ids, domain
from tictacmoe.labels import label_squares
from tictacmoe.studies import Lab, Matching, Unit, interaction, where
from tictacmoe.wrapper import NO_MOVE, play


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("perfect", [False, True])
def test_counts_are_those_of_playing_each_board(lab, perfect, raw):
    lab = lab if perfect else Lab(random_model())
    game, edit = domain(), scale("norm2_output", -1, at=1)
    boards, optimal = (game.raw_boards, game.raw_optimal) if raw else (game.boards, game.optimal)
    in_test = game.folds[game.raw_ids if raw else ...] == 2
    before, after = play(lab.model, boards), play(lab.model, boards, [edit])
    expected = Counter()
    for row in np.flatnonzero(in_test):
        old, new = before.moves[row], after.moves[row]
        was_good, good = (move != NO_MOVE and bool(optimal[row, move]) for move in (old, new))
        changed = before.sets[row].tolist() != after.sets[row].tolist()
        expected.update(
            boards=1,
            bad_moves=not good,
            empty_sets=int(new == NO_MOVE),
            wrong_moves=int(not good and new != NO_MOVE),
            broken=was_good and not good,
            repaired=good and not was_good,
            changed_sets=changed,
            harmless_changes=changed and good,
            equal_ties=int(was_good and good and old != new),
        )
    counts = lab.run(edit).count(where("test"), raw=raw)
    assert {name: counts[name] for name in expected} == dict(expected)
    assert counts["broken"] > 0
    assert (counts["broken"] == counts["bad_moves"]) == perfect


def test_a_lesion_does_not_compute_the_stages_before_it_again(lab):
    assert lab.run(lab.units[0].dose(0)).after["expert_hidden_pre"] is lab.baseline["expert_hidden_pre"]


def test_a_zero_gate_is_not_absence():
    model = with_tensor(random_model(), "router.weight", 0)
    lab = Lab(with_tensor(model, "router.bias", [32767, -32000, -32768, -32768]))
    gated, absent = Unit(1, 0), Unit(2, 0)
    assert lab.ran([gated]).all()
    assert lab.gate(gated).tolist() == [0] * 627
    assert lab.activation(gated).count() == 627
    assert lab.expansion.support(gated).tolist() == [[0] * 9] * 627
    assert not lab.ran([absent]).any()
    assert (
        lab.gate(absent).count()
        == lab.activation(absent).count()
        == lab.expansion.support(absent).count()
        == 0
    )


def test_interaction_finds_what_cancels_and_what_needs_both(lab):
    negate = scale("logits", -1)
    twice = interaction(lab.run(negate, negate), [lab.run(negate)] * 2)
    assert twice["joint"] == 0
    assert twice["union"] == len(twice["rescued"]) == 627
    assert twice["non_additivity"] == 4 * np.abs(lab.baseline["logits"]).max()

    # Every opening move is optimal, so the empty board breaks only when no square is left.
    halves = [patch("logits", -1, at=slice(0, 4)), patch("logits", -1, at=slice(4, 9))]
    assert 0 in interaction(lab.run(*halves), [lab.run(half) for half in halves])["new"]


def alike(lab, first, second, tolerance):
    def features(board):
        places = Counter(zip("cecemecec", domain().boards[board].tolist(), strict=True))
        return places, lab.baseline["routes"][board].tolist()

    gates = lab.baseline["gates"]
    close = np.abs(gates[first] - gates[second]).max() <= tolerance
    return first != second and close and features(first) == features(second)


def test_donors_are_the_nearest_matching_training_boards(lab):
    boards, wins = domain().boards, where(board_class="has_win")
    donors = {
        pair.receiver: pair.donor for pair in Matching(lab.baseline, 9000).donors(wins, same_class=False)
    }
    assert donors
    assert not where("train")[list(donors)].any()
    for receiver in np.flatnonzero(~where("train"))[::4]:
        pool = np.flatnonzero(where("train") & (wins != wins[receiver]))
        apart = {d: (boards[d] != boards[receiver]).sum() for d in pool if alike(lab, receiver, d, 9000)}
        assert apart.get(donors.get(receiver)) == min(apart.values(), default=None)
        assert (receiver in donors) == bool(apart)


@pytest.mark.parametrize("label", ["win", "block", "prevention"])
def test_a_relocation_moves_one_mark_and_takes_the_label_away(label):
    lab, game = Lab(random_model(experts=2, top_k=1)), domain()
    pairs = Matching(lab.baseline).relocations(label)
    assert pairs
    for pair in pairs:
        board = game.boards[pair.board].tolist()
        moved = board.copy()
        moved[pair.source], moved[pair.destination] = 0, board[pair.source]
        assert moved[pair.square] == board[pair.destination] == 0
        assert pair.square in label_squares(tuple(board))[label]
        assert pair.square not in label_squares(tuple(moved))[label]
        assert [moved[square] for square in SYMMETRIES[pair.symmetry]] == game.boards[pair.control].tolist()
        assert SYMMETRIES[pair.symmetry][pair.control_square] == pair.square
        assert game.folds[pair.board] == game.folds[pair.control]
        assert alike(lab, pair.board, pair.control, 4096)


def test_of_several_relocations_the_lowest_source_then_destination_is_taken():
    lab, game = Lab(random_model(experts=1, top_k=1)), domain()
    with_a_choice = 0
    for pair in Matching(lab.baseline).relocations("win"):
        board, options = game.boards[pair.board], []
        for squares in map(list, permutations(range(9), 2)):
            moved = board.copy()
            moved[squares] = board[squares[::-1]]
            control = canonical_ids(moved)[0]
            if (
                (board[squares] != 0).tolist() == [True, False]
                and pair.square not in squares
                and control >= 0
                and game.folds[control] == game.folds[pair.board]
                and alike(lab, pair.board, control, 0)
                and pair.square not in label_squares(tuple(moved.tolist()))["win"]
            ):
                options.append(squares)
        assert [pair.source, pair.destination] == options[0]
        with_a_choice += len(options) > 1
    assert with_a_choice > 10


def test_each_covered_target_weighs_the_same(lab):
    matching, wins = Matching(lab.baseline), where(board_class="has_win")
    broken = np.random.default_rng(0).random(627) < 0.3
    controls = [np.flatnonzero(row & ~wins) for row in matching.matches[wins]]
    rates = [broken[ids].mean() for ids in controls if len(ids)]
    damage = matching.damage(broken, wins, ~wins)
    assert damage["covered"] == len(rates)
    assert damage["control_rate"] == pytest.approx(np.mean(rates))
    assert matching.damage(broken, wins, wins & ~wins)["control_rate"] is None


def test_mistakes_name_the_choices(lab):
    with pytest.raises(UserError, match=r"no unit E9\.h9; this model has E0\.h0 to"):
        lab.unit("E9.h9")
    with pytest.raises(UserError, match="no lane -1"):
        lab.dose_weight(Unit(0, 0), -1, 0)
    with pytest.raises(UserError, match="'dev'; choose from train, validation"):
        where("dev")
    with pytest.raises(UserError, match="'win'; choose from has_win"):
        where("test", "win")
    for not_a_mask in (np.arange(627), [True, False], "test"):
        with pytest.raises(UserError, match="True or False for each canonical board"):
            lab.run().count(not_a_mask)


def test_the_manuals_experiment_runs(capsys):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/studies.md").read_text(), re.DOTALL)[1]
    assert len([line for line in example.splitlines() if line]) <= 10
    exec(example, {})
    assert re.fullmatch(r"(E\d+\.h\d+ (validation|test): \d+ of \d+\n){2}", capsys.readouterr().out)
