# Train on what verified search finds with the operator as its guide, and on no gold answer.
every: 100       # updates between searches
puzzles: 64      # that each search takes, in turn
nodes: 128       # the budget for one puzzle
paths: 4         # kept for each puzzle
along_path: 0.5  # the share of starts with the first few branches of a verified path pinned
