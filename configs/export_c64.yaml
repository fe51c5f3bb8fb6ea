defaults:
  - common
  - _self_

task: tictacmoe.export.export
model: null           # a checkpoint, a packet or a model.json; null: the model in the package
targets: [packet, c64]  # packet: model.packet and model.json; c64: the engine and the game
allow_errors: false   # export a model that does not play perfectly
load_address: 0x4000  # where the packet lies in RAM

hydra:
  help:
    template: |
      Export a tic-tac-toe model for the Commodore 64: the one given as model=, or else the one in the package.

      Examples:
        python export_c64.py out=runs/c64
        python export_c64.py model=runs/moe/model.ckpt 'targets=[packet]'
        python export_c64.py model=runs/held-out/model.ckpt allow_errors=true

      ${hydra.help.footer}
