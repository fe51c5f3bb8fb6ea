# @package _global_
# Guess and flag: the recipe of the cavity operator's Sudoku model, for decode=backtrack.
defaults:
  - sudoku_6x6
  - _self_

size: 9

data:
  train: builtin:mined  # a puzzle file or a built-in split
  validation: builtin:validation

operator:
  width: 12
  hidden: 16

window:
  steps: 3
  batch: 16
  turns: 3

trainer:
  max_steps: 15000
  val_check_interval: null  # the final weights; built-in validation puzzles are too easy to rank models
