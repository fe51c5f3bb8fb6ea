defaults:
  - common
  - _self_
  - job: sudoku

hydra:
  help:
    template: |
      Evaluate a model: the one given as model=, or else the one in the package.
      Writes a row for each case, report.json and report.html.

      Examples:
        python evaluate.py job=sudoku
        python evaluate.py job=sudoku model=runs/quick/model.ckpt puzzles=test.csv limit=1000
        python evaluate.py job=sudoku 'puzzles=[easy.txt,hard.csv]' decode=greedy decode.steps=512
        python evaluate.py job=sudoku decode=trajectory
        python evaluate.py job=sudoku decode=sample decode.samples=16
        python evaluate.py job=sudoku decode=search decode.propagation=naked decode.nodes=64
        python evaluate.py job=sudoku decode=propagate
        python evaluate.py job=sudoku data.size=16 limit=100
        python evaluate.py job=sudoku rules=diagonal puzzles=x.txt
        python evaluate.py job=constraints puzzles=mine.jsonl
        python evaluate.py job=queens puzzles=boards.txt solutions=20
        python evaluate.py job=colouring puzzles=graphs/ colours=4
        python evaluate.py job=sweep runs=runs/arms puzzles=test.csv baseline=q
        python evaluate.py job=tictacmoe model=runs/moe/model.ckpt
        python evaluate.py job=c64 limit=100
        python evaluate.py job=study study=interventions

      ${hydra.help.footer}
