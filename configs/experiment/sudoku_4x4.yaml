# @package _global_
defaults:
  - sudoku_quick
  - _self_

compile: false  # it would take longer than the training
threads: 1      # the tensors are too small to share out

data:
  size: 4

trainer:
  max_steps: 200
  val_check_interval: 100
  precision: 32-true
