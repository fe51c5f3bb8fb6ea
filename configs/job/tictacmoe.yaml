# @package _global_
# The integer model on all 4,520 boards, against minimax.
task: tictacmoe.job.evaluate
model: null  # a checkpoint, a packet or a model.json; null: the model in the package
