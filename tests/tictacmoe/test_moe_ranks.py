import torch
from support import run


def test_two_ranks_share_the_boards_and_take_the_steps_of_one(tmp_path):
    # Three boards and one route a board leave an expert unrouted, and the ranks with unequal shares.
    recipe = [
        "experiment=tictacmoe",
        "data.plies=[1]",
        "net.top_k=1",
        "trainer.max_steps=20",
        "stop.margin=99999",
    ]
    recipe += ["stop.check_every=10", "optim.clip_norm=1e9"]
    for devices in (1, 2):
        run("train", *recipe, f"trainer.devices={devices}", f"out={tmp_path}/{devices}")
    one, two = (torch.load(tmp_path / f"{devices}/last.ckpt", weights_only=True) for devices in (1, 2))
    assert len(two["ranks"]) == 2
    # Adam's step hides the gradient's scale, and its running mean does not.
    moments = [
        [state["exp_avg"] for state in run["optimizer_states"][0]["state"].values()] for run in (one, two)
    ]
    torch.testing.assert_close(*moments, atol=1e-5, rtol=1e-3)


def test_two_ranks_stop_together_on_a_perfect_player(tmp_path):
    results = run(
        "train", "experiment=tictacmoe", "trainer.devices=2", "data.plies=[1,2]", f"out={tmp_path}"
    )["results"]
    assert results["converged"] and results["steps"] < 1000
