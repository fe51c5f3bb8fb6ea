# @package _global_
defaults:
  - sudoku_6x6
  - _self_

rules: diagonal
size: 9
