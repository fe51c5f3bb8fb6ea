# @package _global_
# Four message rounds in each step, so that K=10 steps are enough: evaluate with decode.steps=10.
defaults:
  - sudoku_quick
  - _self_

operator:
  rounds: 4

damage:
  carry: 2

window:
  batch: 4

validation:
  steps: 10

trainer:
  max_steps: 1000
