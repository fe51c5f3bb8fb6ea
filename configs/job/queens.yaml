# @package _global_
defaults:
  - constraints
  - _self_

kind: queens
sizes: [8, 10]  # of generated boards
