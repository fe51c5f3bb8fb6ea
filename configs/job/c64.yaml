# @package _global_
# The 6502 engine in an emulator: every stage against the host evaluator, and the cycles of each.
task: tictacmoe.c64.job.evaluate
model: null  # a checkpoint, a packet or a model.json; null: the model in the package
limit: null  # play this many boards, the most telling first; null: all 4,520
