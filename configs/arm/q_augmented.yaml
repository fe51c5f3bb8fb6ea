# @package _global_
# Q with each puzzle under a random symmetry.
defaults:
  - q
  - _self_

damage:
  augment: true
