# @package _global_
# Latin-square completion: Sudoku without boxes, at any data.size from 4.
defaults:
  - sudoku_quick
  - _self_

data:
  boxes: false
