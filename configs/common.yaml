# Shared by all three commands.
defaults:
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none
  - _self_

out: runs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f}
seed: 0
overwrite: false  # replace what out= holds, rather than resume it
threads: null     # null: every core, shared out among parallel trials

hydra:
  # The run owns its folder, so Hydra writes nothing but a sweep's multirun.yaml.
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${out}
    # Absolute, so that Hydra does not store dir in its config again and parse it for interpolations.
    subdir: ${hydra.runtime.cwd}
  callbacks:
    check_every_trial:
      _target_: gramrun.commands.multirun.CheckEveryTrial
  help:
    footer: |-
      Every command takes out=DIR, seed=N and threads=N. Repeating a command with the same out= resumes it;
      overwrite=true starts afresh. -m sweeps over comma-separated values, a subfolder for each trial.
      --cfg job prints every setting of the command as given. A path is taken as typed.
