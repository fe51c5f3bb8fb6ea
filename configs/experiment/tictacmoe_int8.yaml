# @package _global_
# The table net with every matrix in int8: the recipe of the model in the package.
defaults:
  - tictacmoe
  - _self_

quantize:
  int8: all
