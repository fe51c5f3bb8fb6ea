from dataclasses import replace

import pytest
import torch
from sudoku_support import random_operator

from gram.grid_training.damage import Damage, apply_guesses, is_dead_end, sample_digits
from gram.grid_training.dataset import PuzzleDataset
from gram.grid_training.rollouts import Rollouts
from gram.puzzles.solver import generate, is_solution, solve

PUZZLES = generate(200, seed=0)
CLUES, ANSWERS = torch.tensor(PUZZLES).long(), torch.tensor(solve(PUZZLES).grids).long()
OFF = {"init_div": False, "fill": 0.5, "corruption": 0, "clue_p": 0, "pool": 0, "redamage": 0, "carry": 1}


def damage(**settings):
    return Damage(**OFF | {"guess": 0, "guess_every": 3, "honest": 0.5} | settings)


def compute_fraction(mask):
    return mask.float().mean().item()


@pytest.fixture
def random():
    return torch.Generator().manual_seed(0)


def test_with_every_lever_off_a_start_is_the_bare_clues(random):
    assert not damage().start(ANSWERS, ANSWERS, random).any()


def test_init_div_fills_in_right_digits_and_corrupts_some(random):
    clean = damage(init_div=True).start(ANSWERS, ANSWERS, random)
    assert compute_fraction(clean == ANSWERS) == compute_fraction(clean > 0) == pytest.approx(0.25, abs=0.03)
    corrupted = damage(init_div=True, fill=0, corruption=0.6).start(ANSWERS, ANSWERS, random)
    assert compute_fraction((corrupted > 0) & (corrupted != ANSWERS)) == pytest.approx(0.3 * 8 / 9, abs=0.03)


@pytest.mark.parametrize(("settings", "pooled"), [({"pool": 0.3}, 0.3), ({"pool": 1, "clue_p": 0.25}, 0.75)])
def test_pool_and_clue_p_take_their_shares_of_the_starts(random, settings, pooled):
    starts = damage(**settings).start(ANSWERS, ANSWERS, random).flatten(1)
    assert (
        compute_fraction(starts.all(1)) == compute_fraction(starts.any(1)) == pytest.approx(pooled, abs=0.08)
    )


def test_redamage_hits_its_share_with_every_digit(random):
    digits = sample_digits(ANSWERS.shape, 0.1, random)
    assert compute_fraction(digits > 0) == pytest.approx(0.1, abs=0.01)
    assert digits.unique().tolist() == list(range(10))


def test_guesses_come_on_schedule_across_windows(random):
    times = damage(guess=1).sample_guess_times(torch.tensor([0, 10]), 10, random)
    assert [(column.nonzero()[:, 0] + 1).tolist() for column in times.T] == [[6, 9], [2, 5, 8]]


@pytest.mark.parametrize("honest", [True, False])
def test_a_guess_pins_or_bans_one_digit_and_only_a_wrong_one_makes_a_dead_end(random, honest):
    operator = random_operator()
    logits = torch.randn(*CLUES.shape, 9, generator=random)
    carry = operator.init(CLUES).with_grid(logits.argmax(-1) + 1)
    is_due = torch.arange(len(CLUES)) % 4 > 0
    after = apply_guesses(carry, logits, ANSWERS, is_due, torch.full_like(is_due, honest), random)
    pins, bans = (after.fixed != CLUES).sum((1, 2)), after.banned.sum((1, 2, 3))
    assert torch.equal(pins + bans, is_due.float()) and pins.any() and bans.any()

    answers = ANSWERS.numpy().astype("uint8")
    excluded = after.banned.gather(-1, ANSWERS[..., None] - 1).flatten(1).any(1)
    wrong = torch.tensor(~is_solution(answers, after.fixed.numpy())) | excluded
    assert torch.equal(is_dead_end(after, ANSWERS), wrong)
    assert wrong.any() != honest


@pytest.mark.parametrize("carry", [1, 3])
def test_a_rollout_continues_for_carry_windows_and_then_joins_the_pool(random, carry):
    operator, rows = random_operator(), torch.arange(4)
    rollouts = Rollouts(4, operator, PuzzleDataset(PUZZLES, ANSWERS.numpy()), damage(carry=carry, pool=0.5))
    continued = []
    for _ in range(2 * carry):
        batch = rollouts.take_batch(rows, operator, random)
        continued.append(bool(batch.carry.latent.any()))
        assert not batch.carry.latent.requires_grad
        after, readout = operator.step(batch.carry)
        rollouts.store_batch(batch, after, readout.flag)
    assert continued == 2 * ([False] + [True] * (carry - 1))
    assert torch.equal(rollouts.pool[rollouts.puzzle].long(), after.grid)


def test_a_solved_rollout_ends_early(random):
    operator, rows = random_operator(), torch.arange(2)
    rollouts = Rollouts(2, operator, PuzzleDataset(PUZZLES, ANSWERS.numpy()), damage(carry=5))
    batch = rollouts.take_batch(rows, operator, random)
    grids = torch.stack([batch.answers[0], batch.carry.grid[1]])
    rollouts.store_batch(batch, replace(batch.carry, grid=grids), torch.zeros(2))
    assert rollouts.ages.tolist() == [0, 1]
