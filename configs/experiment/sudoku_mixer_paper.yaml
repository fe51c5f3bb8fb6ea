# @package _global_
# The mixer at TRM's size and in its regime: one step an update, for up to 16, on augmented puzzles.
defaults:
  - sudoku_quick
  - override /operator: mixer
  - _self_

operator:
  width: 512
  hidden: 1536
  cell_hidden: 512
  blocks: 2
  inner: 6
  cycles: 3

damage:
  init_div: false
  redamage: 0.0
  carry: 16
  augment: true

window:
  steps: 1
  batch: 768  # on each device
  turns: 1

loss:
  knee: null
  flag_weight: 0.0

optim:
  learning_rate: 0.0001
  weight_decay: 1.0
  warmup_steps: 2000
  clip_norm: 1.0

validation:
  steps: 16

trainer:
  max_steps: 65000
  val_check_interval: 2500
