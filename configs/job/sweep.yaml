# @package _global_
# Compares the runs under a directory, over their seeds. Solver checkpoints are scored as their own job would.
defaults:
  - /scoring@_global_
  - /decode: auto

task: gram.jobs.sweep.evaluate
runs: ???
splits: [held_out, weak_ood, target_ood]  # of grid operators; other runs get generated problems
kind_file: null  # the Python file of a kind of your own
checkpoint: best  # each solver run's model.ckpt; last: its last.ckpt, with the final weights
baseline: null  # what the others are set against, such as q for arm=q, or a list; null: the first
