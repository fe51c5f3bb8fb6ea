import numpy as np
import pytest
import torch
from support import run as run_command
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from gramrun.checkpoint import load_checkpoint, save_checkpoint
from gramrun.errors import UserError
from tictacmoe import audit, module
from tictacmoe.architecture import Architecture
from tictacmoe.checkpoint import FloatModel
from tictacmoe.evaluator import run
from tictacmoe.game import Domain, Selection, domain
from tictacmoe.loading import load_model
from tictacmoe.net import Net
from tictacmoe.quantization import quantization_report

FEW_BOARDS = ("data.folds=[0]", "data.plies=[2,3]")


def train(out, *overrides, experiment="tictacmoe"):
    return run_command("train", f"experiment={experiment}", f"out={out}", *overrides)["results"]


def weights(folder):
    return {
        name: array.tolist() for name, array in FloatModel.load(folder / "model.ckpt").net.arrays().items()
    }


@pytest.fixture(scope="module")
def small_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("small")
    return out, train(out, *FEW_BOARDS)


@pytest.mark.parametrize("front_end", ["table", "attention"])
def test_every_integer_stage_tracks_the_float_net(front_end):
    architecture = Architecture(front_end=front_end, lanes=6, experts=5, hidden=3, top_k=3)
    source = FloatModel(Net(architecture), (), Selection())
    with torch.no_grad():
        for weight in source.net.parameters():  # biases start at 0, which would hide a missing one
            weight += 0.3 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(weight.numel()))
    report = quantization_report(run(source.quantize()), source.stages())
    assert tuple(source.stages()) == architecture.stages
    assert all(0 < stage.rms_error < 0.02 for name, stage in report.stages.items() if name != "routes")
    assert report.route_flips < 10


def test_the_report_counts_route_flips_and_measures_in_real_units():
    source = FloatModel(Net(Architecture()), (), Selection())
    trace = run(source.quantize())
    floats = {name: values / (32768 if name == "gates" else 2048) for name, values in trace.items()}
    floats["routes"] = trace["routes"].copy()
    floats["routes"][:3] = floats["routes"][:3, ::-1]
    floats["gates"][:3] = 9
    floats["logits"][5, 0] += 0.5
    report = quantization_report(trace, floats)
    assert (report.route_flips, report.stages["gates"].max_error, report.stages["logits"].max_error) == (
        3,
        0,
        0.5,
    )


def test_fine_tuning_sees_the_exported_int8_weights_and_still_has_gradients():
    architecture, boards = Architecture(), torch.tensor(domain().boards)
    net, rounded = Net(architecture), Net(architecture)
    codes = FloatModel(net, architecture.matrices, Selection()).quantize().tensors
    for name in architecture.matrices:
        rounded.weights()[name].data = torch.tensor(codes[name].dequantize(), dtype=torch.float32)
    logits = net(boards, architecture.matrices)["logits"]
    assert torch.equal(logits, rounded(boards)["logits"]) and not torch.equal(logits, net(boards)["logits"])
    logits.sum().backward()
    assert all(net.weights()[name].grad.any() for name in architecture.matrices)


def test_int8_training_reaches_perfect_play_with_every_expert(tmp_path):
    results = train(tmp_path, experiment="tictacmoe_int8")
    assert results["converged"] and results["set_errors"] == 0
    assert results["quantization"]["smallest_margin"] >= 64
    assert min(results["expert_shares"]) >= 0.1
    run_command("export_c64", f"model={tmp_path}/model.ckpt", "targets=[packet]", f"out={tmp_path}/export")
    model = load_model(tmp_path / "export/model.packet")
    assert model.int8 == model.architecture.matrices
    assert not audit.audit_raw(run(model)["logits"]).set_errors.any()


def test_rounding_begins_with_the_last_part_of_a_cycle(tmp_path):
    def after(steps, int8):
        out = tmp_path / f"{steps}-{int8.strip('[]')}"
        train(
            out,
            "optim.cycle_steps=4",
            "quantize.fine_tune=0.5",
            f"quantize.int8={int8}",
            f"trainer.max_steps={steps}",
        )
        return weights(out)

    assert after(2, "all") == after(2, "[]")
    assert after(3, "all") != after(3, "[]")


def test_sizes_carry_through_to_the_packet(tmp_path):
    sizes = {"lanes": 5, "experts": 6, "hidden": 3, "top_k": 3}
    overrides = [f"net.{name}={size}" for name, size in sizes.items()]
    results = train(
        tmp_path,
        *overrides,
        "quantize.int8=[key.weight]",
        "trainer.max_steps=2",
        experiment="tictacmoe_attention",
    )
    assert not results["converged"]
    given = f"model={tmp_path}/model.ckpt"
    run_command("export_c64", given, "targets=[packet]", "allow_errors=true", f"out={tmp_path}/export")
    model = load_model(tmp_path / "export/model.packet")
    assert (model.architecture, model.int8) == (Architecture(front_end="attention", **sizes), ("key.weight",))


def test_training_stops_on_its_own_boards_and_the_job_tells_them_apart(small_run, tmp_path):
    out, trained = small_run
    assert trained["converged"] and trained["steps"] < 1000
    results = run_command("evaluate", "job=tictacmoe", f"model={out}/model.ckpt", f"out={tmp_path}")[
        "results"
    ]
    seen, unseen = results["groups"]["seen"], results["groups"]["unseen"]
    assert results["trained_on"] == {"folds": (0,), "plies": (2, 3)}
    assert (seen["canonical_boards"], seen["set_errors"]) == (29, 0)
    assert (list(seen["by_fold"]), list(seen["by_ply"])) == (["train"], ["2", "3"])
    assert unseen["canonical_boards"] == 598 and unseen["set_errors"] == results["set_errors"] > 0
    for split in ("by_fold", "by_ply"):
        assert sum(part["set_errors"] for part in unseen[split].values()) == unseen["set_errors"]
    low, high = unseen["set_accuracy_interval"]
    assert low < unseen["set_accuracy"] < high
    assert results["quantization"]["stages"]["logits"]["max_error"] > 0


def test_the_targets_of_unseen_boards_have_no_effect(small_run, tmp_path, monkeypatch):
    game, seen = domain(), Selection((0,), (2, 3)).mask()
    poisoned = Domain(**vars(game) | {"optimal": np.where(seen[:, None], game.optimal, ~game.optimal)})
    for reader in (module, audit):
        monkeypatch.setattr(reader, "domain", lambda: poisoned)
    train(tmp_path, *FEW_BOARDS)
    assert weights(tmp_path) == weights(small_run[0])


def test_errors_margins_usage_and_entropy_are_logged(small_run):
    out, results = small_run
    log = EventAccumulator(str(out / "tensorboard")).Reload()
    last = {tag: log.Scalars(tag)[-1] for tag in log.Tags()["scalars"]}
    assert (last["integer/set_errors"].step, last["integer/set_errors"].value) == (results["steps"], 0)
    assert last["integer/margin"].value == pytest.approx(last["float/margin"].value, abs=0.02)
    assert sum(last[f"router/expert_{expert}"].value for expert in range(4)) == pytest.approx(2)
    assert 0 < last["router/entropy"].value < np.log(4)


def test_a_run_interrupted_during_fine_tuning_resumes_exactly(tmp_path, monkeypatch):
    overrides = "quantize.int8=all", "optim.cycle_steps=25", "trainer.max_steps=55", "checkpoint_seconds=1e-9"
    overrides += ("stop.check_every=15",)  # a run is saved after a check
    train(tmp_path / "whole", *overrides)
    step = module.MoeModule.training_step

    def fail_at_45(self, batch):
        if self.global_step == 45:
            raise MemoryError
        return step(self, batch)

    with monkeypatch.context() as patched, pytest.raises(MemoryError):
        patched.setattr(module.MoeModule, "training_step", fail_at_45)
        train(tmp_path / "cut", *overrides)
    assert load_checkpoint(tmp_path / "cut/last.ckpt", "tictacmoe")["global_step"] == 45
    train(tmp_path / "cut", *overrides)
    assert weights(tmp_path / "cut") == weights(tmp_path / "whole")


def test_weights_that_outgrow_int8_stop_training_with_advice(tmp_path):
    with pytest.raises(UserError, match=r"diverged.*lower learning rate"):
        train(tmp_path, "optim.lr=1e6", "quantize.int8=all", "quantize.fine_tune=1")


def test_a_checkpoint_with_a_nan_weight_is_refused(small_run, tmp_path):
    content = load_checkpoint(small_run[0] / "model.ckpt", "tictacmoe")
    content["model"]["weights"]["expert_w2"][0, 0, 0] = torch.nan
    save_checkpoint(tmp_path / "nan.ckpt", "tictacmoe", content)
    with pytest.raises(UserError, match="expert_w2: a weight is NaN"):
        load_model(tmp_path / "nan.ckpt")


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["net.lanes=17"], "lanes must be a whole number from 2 to 16"),
        (["net.top_k=5"], "top_k must be a whole number from 1 to 4"),
        (["+net.layers=2"], "net.layers"),
        (["data.folds=[3]"], "folds must be a list"),
        (["data.plies=[]"], "plies must be a list"),
        (["data.folds=1", "data.plies=0"], "no board"),
        (["quantize.int8=[table.weight]"], "readout.weight"),
    ],
)
def test_bad_settings_are_refused_before_anything_is_written(tmp_path, overrides, message):
    with pytest.raises(UserError, match=message):
        train(tmp_path / "out", *overrides)
    assert not (tmp_path / "out").exists()
