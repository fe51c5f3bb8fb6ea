# @package _global_
# Problems as JSON lines. The jobs of the other kinds of problem build on this one.
defaults:
  - /scoring@_global_
  - /decode: auto

task: gram.jobs.problems.evaluate
kind: constraints
kind_file: null  # a Python file with kinds of your own
model: null      # a checkpoint; null: the general model in the package
