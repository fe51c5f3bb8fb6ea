# @package _global_
# Q with the mask of candidates beside the violation map.
defaults:
  - q
  - _self_

operator:
  observation: candidates
