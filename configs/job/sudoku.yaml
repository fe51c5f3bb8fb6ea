# @package _global_
defaults:
  - /scoring@_global_
  - /data: as_trained
  - /decode: auto

task: gram.jobs.sudoku.evaluate
model: null  # a checkpoint; null: a model in the package
rules: null  # standard, diagonal or latin; null: those that the model learned
splits: [held_out, weak_ood, target_ood]  # scored unless puzzles= is given
