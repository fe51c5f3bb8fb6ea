# @package _global_
# Q: P, and damage before each step.
defaults:
  - p
  - _self_

damage:
  redamage: 0.05
