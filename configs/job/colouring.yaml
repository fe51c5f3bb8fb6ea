# @package _global_
defaults:
  - constraints
  - _self_

kind: colouring
colours: 3
