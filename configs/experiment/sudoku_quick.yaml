# @package _global_
# A greedy solver in about three minutes. The other Sudoku experiments build on this one.
defaults:
  - /data: builtin
  - /operator: equivariant
  - /damage: default
  - /distill: null
  - _self_

task: gram.grid_training.task.train
operator_file: null  # a Python file with operators of your own
compile: auto  # auto: where Inductor can build, and there is enough work to repay it

window:
  steps: 10  # K: operator steps in one update, with a loss at each
  batch: 8
  turns: 4   # batches of rollouts that take turns

loss:
  objective: answers  # cross-entropy; energy: the relaxed ruler, which needs no answers
  knee: 0.1  # a grid's cross-entropy x counts as log(1 + x / knee); null: as x
  flag_weight: 0.25

optim:
  learning_rate: 0.006
  weight_decay: 0.1
  warmup_steps: 30
  clip_norm: 2.5

validation:
  puzzles: 128  # of each split, and 8 times as many of validation, which selects the model
  steps: 32     # greedy steps from the bare clues

trainer:
  max_steps: 2000
  val_check_interval: 500
  precision: auto
