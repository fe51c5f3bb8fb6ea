init_div: true   # start from a partly filled, partly corrupted answer
fill: 0.5        # each start draws its share of right digits from 0 to this,
corruption: 0.3  # and its share of random digits from 0 to this
clue_p: 0.0      # the share of starts from the bare clues all the same
pool: 0.0        # the share of starts from where the puzzle's last rollout ended
redamage: 0.05   # the share of cells that get a random digit before each step
carry: 6         # the most windows that one rollout lasts; 1: no carry

guess: 0.0       # the chance of a guess, pinned or banned,
guess_every: 5   # after every this many steps
honest: 0.5      # the share of rollouts whose guesses are all right

augment: false   # show each rollout's puzzle under a random symmetry
