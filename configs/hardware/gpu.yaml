# @package _global_
# One GPU. For the Sudoku experiments, also raise window.batch: their default suits a CPU's cache.
trainer:
  accelerator: cuda
