# @package _global_
# P: diverse starts.
defaults:
  - c_gold
  - _self_

damage:
  init_div: true
