# @package _global_
defaults:
  - sudoku_6x6
  - _self_

size: 12
