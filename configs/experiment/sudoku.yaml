# @package _global_
# Guess and flag: the recipe of the shipped model, for decode=backtrack.
defaults:
  - sudoku_quick
  - _self_

threads: 1  # a second thread gains little on tensors this small; sweep seeds over the cores instead

data:
  train: builtin:mined

operator:
  width: 16
  hidden: 32
  rounds: 2

# Wrong guesses are the only damage.
damage:
  init_div: false
  redamage: 0.0
  carry: 8
  guess: 0.7
  guess_every: 3

window:
  steps: 6

loss:
  knee: 0.02
  flag_weight: 0.5

trainer:
  max_steps: 5000
  val_check_interval: 1000
  precision: 32-true  # at this width, bfloat16 is no faster
