# Each is a puzzle file or a built-in split; null: what the model's training run had, else the built-in split.
train: null
validation: null
held_out: null
weak_ood: null
target_ood: null

size: null   # the built-in splits of this size, in place of the training run's splits
boxes: null  # true: Sudoku; false: Latin squares; null: as the model, else Sudoku
