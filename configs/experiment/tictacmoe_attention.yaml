# @package _global_
# The 1,405-parameter architecture of Falken-9: one attention head in front of the same experts.
defaults:
  - tictacmoe
  - _self_

net:
  front_end: attention

optim:
  lr: 0.02

trainer:
  max_steps: 12000
