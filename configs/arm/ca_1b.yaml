# @package _global_
# CA-1b: CA-1a, with half of the other starts from where an earlier rollout ended.
defaults:
  - ca_1a
  - _self_

damage:
  pool: 0.5
