# @package _global_
# The negative control: the weights descend the relaxed ruler, and see neither it nor an answer.
defaults:
  - c_gold
  - _self_

operator:
  observation: none

loss:
  objective: energy
