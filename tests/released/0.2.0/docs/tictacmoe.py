from tictacmoe.audit import audit_raw
from tictacmoe.edits import WeightEdit, scale
from tictacmoe.evaluator import run
from tictacmoe.loading import load_model
from tictacmoe.wrapper import play

model = load_model()
print(play(model, [1, 1, 0, 2, 2, 0, 0, 0, 0]).moves)  # [2]

trace = run(model)  # every stage of the 627 canonical boards
print(trace["routes"][0], trace.by_expert("gates")[0])  # an expert that did not run is masked

edits = [scale("expert_hidden", 1, 2, expert=1, at=0), WeightEdit("expert_w2", (2, 2, 5), 0)]
print(audit_raw(run(model, edits=edits)["logits"]).bad_moves.sum())  # the model itself is unchanged
