# @package _global_
defaults:
  - constraints
  - _self_

kind: colouring
colours: 3

data:
  limit: 2000

trainer:
  max_steps: 3000
  val_check_interval: 1000
