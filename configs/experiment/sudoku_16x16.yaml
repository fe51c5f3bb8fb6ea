# @package _global_
defaults:
  - sudoku_quick
  - _self_

data:
  size: 16

window:
  batch: 2  # a grid has 5.6 times the candidates of a 9x9
  turns: 16

validation:
  puzzles: 32
