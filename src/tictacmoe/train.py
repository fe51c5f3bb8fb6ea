"""`train.py experiment=tictacmoe`: fit the float net, quantize it, and report on the integer model."""

from gramrun.report import Outcome
from gramrun.run import Run
from gramrun.training import fit
from tictacmoe.audit import margins
from tictacmoe.evaluator import run as run_model
from tictacmoe.module import MoeModule
from tictacmoe.quantization import quantization_report
from tictacmoe.scorecard import Scorecard
from tictacmoe.settings import TrainSettings


def train(settings: TrainSettings, run: Run) -> Outcome:
    module = MoeModule(settings)
    best_step = fit(module, settings, run)
    model = module.model.quantize()
    trace = run_model(model)
    card = Scorecard(model, trace)
    report = quantization_report(trace, module.model.stages())
    steps, margin = module.global_step, int(margins(trace["logits"])[module.seen].min())
    converged = margin >= settings.stop.margin
    verdict = f"The integer model is exact on its training boards after {best_step:,} steps."
    if not converged:
        verdict = (
            f"Not converged: after {steps:,} steps the smallest margin on the training boards is {margin:,}, "
            f"short of stop.margin={settings.stop.margin}. Raise trainer.max_steps, or try a larger net."
        )
    selection = f"model.ckpt holds step {best_step:,} of {steps:,}, the best on the training boards."
    return Outcome(
        results={"steps": steps, "best_step": best_step, "converged": converged}
        | card.results()
        | {"quantization": report.to_dict()},
        tables=[report.table(), card.summary_table()],
        notes=[*card.notes(), report.note(), selection, verdict],
    )
