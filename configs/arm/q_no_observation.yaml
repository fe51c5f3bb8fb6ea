# @package _global_
# Q without the violation map. It still sees the clues and the grid.
defaults:
  - q
  - _self_

operator:
  observation: none
