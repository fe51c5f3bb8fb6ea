# Each is a puzzle file or a built-in split. There is a sixth: builtin:mined.
train: builtin:train
validation: builtin:validation
held_out: builtin:held_out
weak_ood: builtin:weak_ood
target_ood: builtin:target_ood

size: null   # of the built-in splits; null: that of the training file or of the model, else 9
boxes: null  # true: Sudoku; false: Latin squares; null: as the model, else Sudoku
