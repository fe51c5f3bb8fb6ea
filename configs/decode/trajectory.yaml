name: trajectory
steps: 32768    # the budget for one puzzle
feedback: 0.15  # the weight of the operator's own probabilities in its input
noise: 1.0      # the standard deviation of the rest of its input
