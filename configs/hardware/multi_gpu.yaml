# @package _global_
# Every GPU of this machine, with DDP.
defaults:
  - gpu
  - _self_

threads: null

trainer:
  devices: -1
