# @package _global_
# The recipe of the general model. The experiments of the other kinds of problem build on this one.
defaults:
  - /operator: cavity
  - _self_

task: gram.training.task.train_on_problems
kind: constraints
kind_file: null  # a Python file with kinds of your own
compile: auto    # or false; this operator trains uncompiled
threads: 1       # a second thread gains little on tensors this small

data:
  train: null       # a file of the kind; null: generated problems
  validation: null  # null: generated problems, or a tenth of data.train
  limit: 16000      # problems to generate, or the most to read

window:
  steps: 4  # K: operator steps in one update, with a loss at each
  batch: 8
  turns: 6  # batches of episodes that take turns

episodes:
  max_windows: 20
  max_dead_end_windows: 3
  guess_probability: 0.8            # after each window
  teacher_forcing_probability: 0.3  # that all of an episode's guesses are correct
  label_node_limit: 300             # of the exact search that labels a problem with several solutions

regeneration: null  # see sudoku_regenerate.yaml

loss:
  log_loss_scale: 0.3  # a problem's cross-entropy x counts as log(1 + x / log_loss_scale)
  dead_end_weight: 1.0

optim:
  learning_rate: 0.006
  weight_decay: 0.05
  warmup_steps: 30
  clip_norm: 2.5

validation:
  puzzles: 256  # of validation, which selects the model, and a quarter as many of train
  steps: 256    # of decode=backtrack

trainer:
  max_steps: 26000
  val_check_interval: 6500
