# @package _global_
defaults:
  - constraints
  - _self_

kind: queens
sizes: [6, 7, 9, 11, 12, 13, 14, 16, 20, 24]  # of generated boards

data:
  limit: 2000

trainer:
  max_steps: 1500
  val_check_interval: 500
