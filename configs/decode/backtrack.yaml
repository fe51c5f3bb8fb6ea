name: backtrack
steps: 32768  # the budget for one puzzle
order: auto   # depth_first for grid operators, and best_first for the cavity operator
steps_per_solution: 256  # with solutions=N: the least that the search for each further solution gets

# depth_first: a stack of guesses
patience: 8     # steps after a guess before the next one; the bare clues get twice as many
threshold: 1.5  # log-odds of the flag above which a branch is given up
caution: 0.15   # added to the threshold at each restart, and dropped at every eighth

# best_first: a pool of open branches
steps_per_branch: 2  # the bare clues get twice as many
path_weight: 0.5     # of a branch's earlier guesses, in its cost
restart_steps: 4096  # before the first restart; each later tree gets as many more as all before it
