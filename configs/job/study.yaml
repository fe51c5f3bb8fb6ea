# @package _global_
# Experiments on a frozen tic-tac-toe model: study=interventions or study=paths. See docs/studies.md.
defaults:
  - /study: interventions
  - _self_

task: tictacmoe.studies.job.study
# A packet, model.json or checkpoint; null: the model in the package.
# A list of them, or the folder of a training sweep, also reports which effects recur.
model: null
