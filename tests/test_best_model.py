"""`model.ckpt` holds the best weights on the data that training may see."""

import pytest
from sudoku_support import same_weights, tiny_training
from support import run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gram.grid_training.module import SudokuModule


def read_scalars(directory, tag):
    events = EventAccumulator(str(directory / "tensorboard")).Reload()
    return {event.step: event.value for event in events.Scalars(tag)}


def test_tictactoe_keeps_the_check_with_the_fewest_errors(tmp_path):
    # The learning rate restarts at step 300, which undoes what the first cycle reached.
    recipe = ["experiment=tictacmoe_int8", "optim.cycle_steps=300", "trainer.max_steps=350"]
    results = run("train", *recipe, f"out={tmp_path}/run")["results"]
    errors = read_scalars(tmp_path / "run", "integer/set_errors")
    assert errors[results["best_step"]] == min(errors.values()) < errors[350]
    for name, expected in (("model", min(errors.values())), ("last", errors[350])):
        job = ["job=tictacmoe", f"model={tmp_path}/run/{name}.ckpt", f"out={tmp_path}/{name}"]
        assert run("evaluate", *job)["results"]["canonical_set_errors"] == expected
    assert results["canonical_set_errors"] == min(errors.values())


@pytest.fixture
def scripted_peaks(monkeypatch):
    """Exact accuracy peaks at step 3 on train, 6 on validation, and 9 on the test splits."""
    measure = SudokuModule.measure

    def scripted(self, step):
        peaks = dict.fromkeys(self.splits, 9) | {"train": 3, "validation": 6}
        return measure(self, step) | {f"{name}/exact": float(step == peak) for name, peak in peaks.items()}

    monkeypatch.setattr(SudokuModule, "measure", scripted)


@pytest.mark.usefixtures("scripted_peaks")
@pytest.mark.parametrize("crash_step", [6, 7])
def test_sudoku_keeps_the_best_on_validation_across_a_resume(tmp_path, monkeypatch, crash_step):
    recipe = [*tiny_training(tmp_path), "trainer.val_check_interval=3", "checkpoint_seconds=1e-9"]
    training_step = SudokuModule.training_step

    def crash(self, batch):
        if self.global_step == crash_step:
            raise MemoryError
        return training_step(self, batch)

    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr(SudokuModule, "training_step", crash)
        run("train", *recipe, f"out={tmp_path}/run")
    (tmp_path / "run/last.ckpt").copy(tmp_path / "at_crash.ckpt")
    results = run("train", *recipe, f"out={tmp_path}/run")["results"]
    assert (results["steps"], results["best_step"], results["selection_split"]) == (12, 6, "validation")
    assert same_weights(tmp_path / "run/model.ckpt", tmp_path / "at_crash.ckpt") == (crash_step == 6)
    assert list(read_scalars(tmp_path / "run", "validation/exact"))[-2:] == [8, 11]  # counted from 0
    assert not same_weights(tmp_path / "run/model.ckpt", tmp_path / "run/last.ckpt")


@pytest.mark.usefixtures("scripted_peaks")
def test_validation_puzzles_that_are_in_a_test_split_select_nothing(tmp_path):
    recipe = [*tiny_training(tmp_path), "trainer.val_check_interval=3"]
    shuffled_subset = (tmp_path / "held_out.txt").read_text().splitlines(True)[:1:-1]
    (tmp_path / "validation.txt").write_text("".join(["puzzle\n", *shuffled_subset]))
    results = run("train", *recipe, f"out={tmp_path}/run")["results"]
    assert (results["best_step"], results["selection_split"]) == (3, "train")


@pytest.mark.usefixtures("scripted_peaks")
def test_the_final_weights_are_a_candidate_between_validations(tmp_path):
    recipe = [*tiny_training(tmp_path), "trainer.val_check_interval=4", "trainer.max_steps=6"]
    assert run("train", *recipe, f"out={tmp_path}/run")["results"]["best_step"] == 6
    assert same_weights(tmp_path / "run/model.ckpt", tmp_path / "run/last.ckpt")
