"""The arms, and the second operator."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import sudoku_oracles as oracle
import torch
from sudoku_support import random_operator, same_weights, tiny_training, weights, write_puzzles
from support import ROOT, run

from gram.decode.descent import Descend
from gram.decode.engine import Engine
from gram.decode.trajectories import Greedy, Sample
from gram.grid_training.augmentation import apply_symmetry, sample_symmetries
from gram.model import load_model
from gram.operators import Mixer, MixerSettings
from gram.operators.grid.energy import compute_energy
from gram.problems.sudoku import build_problems
from gram.puzzles.fingerprint import fingerprints
from gram.puzzles.solver import generate, is_solution, solve
from gram.puzzles.splits import ROLES
from gram.ruler import candidates, one_hot, ruler
from gram.training.optimizers import OptimizerSettings
from gramrun.cli import compose
from gramrun.errors import UserError
from gramrun.run import flatten

ARMS = sorted(path.stem for path in (ROOT / "configs/arm").glob("*.yaml"))
SMALL_MIXER = {"width": 8, "hidden": 8, "cell_hidden": 8, "blocks": 1, "inner": 2, "cycles": 2, "noise": 0.0}


def random_mixer(size=9, **settings):
    torch.manual_seed(0)
    mixer = Mixer(MixerSettings(**SMALL_MIXER | {"observation": "violations"} | settings), size)
    for weight in mixer.f.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    return mixer


def tensor(grids):
    return torch.tensor(grids).long()


@pytest.mark.parametrize(
    ("arm", "parent", "change"),
    [
        ("p", "c_gold", {"damage.init_div": True}),
        ("q", "p", {"damage.redamage": 0.05}),
        ("ca_1a", "q", {"damage.clue_p": 0.25}),
        ("ca_1b", "ca_1a", {"damage.pool": 0.5}),
        ("q_no_observation", "q", {"operator.observation": "none"}),
        ("q_13_channels", "q", {"operator.observation": "candidates"}),
        ("q_augmented", "q", {"damage.augment": True}),
        ("energy", "c_gold", {"operator.observation": "none", "loss.objective": "energy"}),
    ],
)
def test_each_arm_moves_only_its_lever(arm, parent, change):
    ours, theirs = (flatten(compose("train", [f"arm={name}", "out=x"])) for name in (arm, parent))
    assert {key: ours[key] for key in ours if ours[key] != theirs[key]} == change
    assert (ours["damage.carry"], ours["damage.guess"], ours["loss.knee"]) == (1, 0, None)


@pytest.mark.parametrize("operator", ["equivariant", "mixer"])
def test_every_arm_trains_to_weights_of_its_own(tmp_path, operator):
    recipe, readouts = [*tiny_training(tmp_path), f"operator={operator}"], set()
    for arm in ARMS:
        run("train", *recipe, f"arm={arm}", f"out={tmp_path / arm}")
        readouts.add(str(load_model(tmp_path / arm / "model.ckpt").operator.state_dict()))
    assert len(readouts) == len(ARMS) == 9


@pytest.mark.parametrize("boxes", [True, False])
def test_the_energy_is_the_mean_of_the_ruler(boxes):
    torch.manual_seed(0)
    clues = tensor(generate(1, seed=0, size=4, boxes=boxes))
    logits = torch.randn(1, 4, 4, 4)
    drawn = torch.distributions.Categorical(logits=logits[0]).sample((20_000,)) + 1
    rulers = ruler(torch.where(clues > 0, clues, drawn), boxes).float()
    assert compute_energy(logits, clues, boxes).item() == pytest.approx(rulers.mean().item(), abs=0.1)
    assert torch.equal(
        compute_energy(99 * one_hot(drawn[:9]), 0 * drawn[:9], boxes).round(), ruler(drawn[:9], boxes)
    )


def test_the_energy_arm_learns_nothing_from_the_answers(tmp_path, monkeypatch):
    recipe = tiny_training(tmp_path)

    def train(name):
        for arm in ("energy", "c_gold"):
            run("train", *recipe, f"arm={arm}", f"out={tmp_path}/{arm}-{name}")

    def wrong_answers(puzzles):
        answers = np.where(puzzles.grids > 0, puzzles.grids, 1).astype(np.uint8)
        return replace(puzzles, answers=answers)

    train("right")
    monkeypatch.setattr("gram.grid_training.task.attach_unique_answers", wrong_answers)
    train("wrong")
    same = [same_weights(*tmp_path.glob(f"{arm}-*/model.ckpt")) for arm in ("energy", "c_gold")]
    assert same == [True, False]


def test_descent_lowers_the_ruler_and_claims_only_solutions():
    puzzles = generate(20, seed=0, size=4)
    start, end = (Descend(steps=steps).decode(None, build_problems(puzzles)) for steps in (1, 100))
    assert ruler(tensor(end.answers)).sum() < ruler(tensor(start.answers)).sum()
    assert end.solved.any() and end.solved.tolist() == is_solution(end.answers, puzzles).tolist()
    assert np.array_equal(
        Descend(steps=100).decode(None, build_problems(puzzles[7:9])).answers, end.answers[7:9]
    )


def test_the_candidate_mask_matches_a_naive_count():
    grid = generate(1, seed=0)[0]
    mask = candidates(tensor(grid[None]))[0]
    for cell in np.ndindex(9, 9):
        assert set((mask[cell].nonzero() + 1).flatten().tolist()) == set(
            oracle.candidates(grid, cell, oracle.units(9))
        )


@pytest.mark.parametrize(("size", "boxes"), [(4, True), (9, True), (16, True), (6, False)])
def test_augmentation_gives_the_same_puzzle_in_another_form(size, boxes):
    puzzle = generate(1, seed=0, size=size, boxes=boxes)
    puzzles, answers = (
        tensor(grid).expand(30, -1, -1) for grid in (puzzle, solve(puzzle, boxes=boxes).grids)
    )
    symmetries = sample_symmetries(30, size, boxes, torch.Generator().manual_seed(0))
    moved, moved_answers = (apply_symmetry(grids, symmetries).byte().numpy() for grids in (puzzles, answers))
    assert is_solution(moved_answers, moved, boxes=boxes).all()
    assert len(np.unique(moved, axis=0)) > 25 and set(fingerprints(moved, boxes)) == set(
        fingerprints(puzzle, boxes)
    )
    assert torch.equal(apply_symmetry(tensor(moved), symmetries, undo=True), puzzles)


def test_the_pool_keeps_an_augmented_puzzle_in_its_own_frame(tmp_path):
    run("train", *tiny_training(tmp_path), "arm=ca_1b", "damage.augment=true", f"out={tmp_path}/run")
    pool = torch.load(tmp_path / "run/last.ckpt", weights_only=True)["state_dict"]["rollouts.pool"].numpy()
    clues, used = generate(8, seed=0, size=4), pool.any((1, 2))
    assert used.any() and np.array_equal((pool * (clues > 0))[used], clues[used])


def test_a_mixer_step_is_the_recursion_of_trm():
    mixer = random_mixer(noise=0.5)
    carry = mixer.init(tensor(generate(2, seed=0)))
    start = torch.randn_like(carry.latent).requires_grad_()
    noise = torch.randn(2, *mixer.noise_shape)
    after, readout = mixer.step(replace(carry, latent=start), noise)
    x, (y, z), f = mixer._observe(carry), start.unbind(1), mixer.f
    for cycle in range(2):
        z = f(f(z + y + x) + y + x)
        y = f(y + z) + 0.5 * noise[:, cycle]
    torch.testing.assert_close(after.latent, torch.stack([y, z], 1))
    readout.logits.sum().backward()  # through the last cycle alone
    assert start.grad is None and mixer.embed.weight.grad.any()


def test_latent_noise_varies_samples_and_leaves_greedy_alone():
    puzzles = generate(3, seed=0)
    quiet, noisy = (Engine(random_mixer(noise=noise), accelerator="cpu") for noise in (0.0, 1.0))
    greedy, sample = Greedy(steps=3), Sample(steps=3, samples=1, temperature=0)
    expected = greedy.decode(quiet, puzzles).answers
    assert np.array_equal(greedy.decode(noisy, puzzles).answers, expected)
    assert np.array_equal(sample.decode(quiet, puzzles).answers, expected)
    first, other = (sample.decode(noisy, puzzles, seed=seed).answers for seed in (0, 1))
    assert not np.array_equal(first, other)
    assert np.array_equal(sample.decode(noisy, puzzles[2:]).answers, first[2:])


def test_the_mixer_at_the_papers_size_takes_a_step(tmp_path, monkeypatch):
    # Each Newton-Schulz iteration takes seconds on a CPU that emulates bfloat16.
    monkeypatch.setattr(torch.optim, "Muon", partial(torch.optim.Muon, ns_steps=1))
    file = write_puzzles(tmp_path / "puzzles.txt", generate(1, seed=0))
    short = ["trainer.max_steps=1", "window.batch=1", "validation.steps=1", "compile=false"]
    files = [f"data.{role}={file}" for role in ROLES]
    report = run("train", "experiment=sudoku_mixer_paper", *short, *files, f"out={tmp_path}/run")
    assert report["results"]["parameters"] == pytest.approx(5e6, rel=0.01)
    assert weights(tmp_path / "run/model.ckpt")["f.0.across_cells.down.weight"].any()  # it starts at zero


def test_a_mixer_refuses_another_size_before_it_writes(tmp_path):
    run("train", *tiny_training(tmp_path), "operator=mixer", "trainer.max_steps=1", f"out={tmp_path}/run")
    with pytest.raises(UserError, match="are 9x9, and this mixer operator has weights for 4x4"):
        run(
            "evaluate",
            f"model={tmp_path}/run/model.ckpt",
            "data.size=9",
            "splits=held_out",
            f"out={tmp_path}/out",
        )
    assert not list(tmp_path.glob("out/[!.]*"))


@pytest.mark.parametrize("operator", [random_operator(observation="candidates"), random_mixer()])
def test_muon_gets_only_matrices_and_every_weight_has_one_optimizer(operator):
    settings = OptimizerSettings(learning_rate=1, weight_decay=0, warmup_steps=1, clip_norm=1)
    matrices, others = (optimizer.param_groups[0]["params"] for optimizer in settings.build(operator))
    assert {weight.ndim for weight in matrices} == {2}
    assert sorted(map(id, matrices + others)) == sorted(map(id, operator.parameters()))
