defaults:
  - common
  - _self_
  - experiment: sudoku
  - arm: null
  - hardware: null

checkpoint_seconds: 30

# Arguments of lightning.Trainer. docs/training.md lists those to add with a plus: +trainer.max_time=00:00:10:00
trainer:
  max_steps: ???
  accelerator: auto
  precision: 32-true  # or bf16-mixed; auto: bfloat16 where the hardware has it
  devices: 1          # on each node; more than one trains with DDP
  num_nodes: 1
  log_every_n_steps: 10
  enable_progress_bar: true

hydra:
  help:
    template: |
      Train a model. Writes model.ckpt, last.ckpt, TensorBoard events and report.json.

      Examples:
        python train.py experiment=sudoku_quick out=runs/quick
        python train.py experiment=sudoku_quick data.train=puzzles.csv damage.redamage=0.1
        python train.py experiment=sudoku trainer.max_steps=20000 trainer.accelerator=cuda
        python train.py experiment=sudoku distill=verified
        python train.py -m experiment=sudoku_quick seed=0,1,2 out=runs/seeds
        python train.py -m experiment=sudoku_mixer arm=c_gold,q seed=0,1,2 out=runs/arms
        python train.py experiment=constraints data.train=mine.jsonl trainer.max_steps=3000
        python train.py experiment=colouring colours=4
        python train.py experiment=sudoku_diagonal
        python train.py experiment=sudoku_regenerate data.train=hard.csv
        python train.py experiment=latin data.size=7
        python train.py experiment=sudoku_quick trainer.devices=2
        python train.py experiment=tictacmoe out=runs/moe
        python train.py experiment=tictacmoe_attention

      ${hydra.help.footer}
