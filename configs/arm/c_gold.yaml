# @package _global_
# C-gold: the observation, and starts from the bare clues alone. The other arms build on this one.
operator:
  observation: violations

damage:
  init_div: false
  redamage: 0.0
  clue_p: 0.0
  pool: 0.0
  carry: 1
  guess: 0.0

loss:
  knee: null
  flag_weight: 0.0
