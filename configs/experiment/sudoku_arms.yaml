# @package _global_
# The equivariant operator, sized so that many arms can train for the original study's 8,000 steps.
defaults:
  - sudoku_quick
  - _self_

threads: 1

operator:
  width: 16
  hidden: 32
  rounds: 3  # the original's step was a deep net, and it took only 10

window:
  batch: 4

validation:
  puzzles: 256
  steps: 10

trainer:
  max_steps: 8000
  precision: 32-true
