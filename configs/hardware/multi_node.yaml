# @package _global_
# With -m, each trial is a SLURM job with a task for each GPU. It needs the submitit extra.
defaults:
  - gpu
  - override /hydra/launcher: submitit_slurm
  - _self_

trainer:
  devices: 4
  num_nodes: 2

hydra:
  launcher:
    nodes: ${trainer.num_nodes}
    tasks_per_node: ${trainer.devices}
    gpus_per_node: ${trainer.devices}
    cpus_per_task: 4
    timeout_min: 240
    max_num_timeout: 20  # a job that runs out of time is queued again, and resumes
