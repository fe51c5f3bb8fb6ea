name: auto  # backtrack if the model has learned to flag dead ends, trajectory if it learned regeneration, else greedy
steps: null # null: that decoder's own default
