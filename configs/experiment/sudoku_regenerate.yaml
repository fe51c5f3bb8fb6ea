# @package _global_
# Damage and regeneration, with no guesses: the recipe of the shipped model for decode=trajectory.
# That model's data.train was Sudoku-Extreme training puzzles, which serve far better than generated ones.
defaults:
  - sudoku_cavity
  - _self_

operator:
  width: 16

regeneration:
  min_steps: 10      # of an episode, over which the damage falls from all to none
  max_steps: 100
  signal_scale: 0.5  # of the answer in the input, beside standard normal noise

window:
  steps: 8
  batch: 12

optim:
  clip_norm: 0.5

trainer:
  max_steps: 7000
