# @package _global_
defaults:
  - constraints
  - _self_

kind: sudoku
rules: standard  # or diagonal, or latin
size: 6          # of generated puzzles

data:
  limit: 2000

trainer:
  max_steps: 1500
  val_check_interval: 500
