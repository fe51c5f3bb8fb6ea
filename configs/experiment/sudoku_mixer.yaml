# @package _global_
# TRM's two-level mixer at a CPU size, for the original study's 8,000 steps.
defaults:
  - sudoku_quick
  - override /operator: mixer
  - _self_

threads: 1

optim:
  learning_rate: 0.002
  weight_decay: 0.5

validation:
  puzzles: 256
  steps: 10

trainer:
  max_steps: 8000
