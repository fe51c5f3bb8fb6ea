# @package _global_
# CA-1a: Q, with a quarter of the starts from the bare clues.
defaults:
  - q
  - _self_

damage:
  clue_p: 0.25
