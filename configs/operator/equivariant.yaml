name: equivariant
width: 32     # latent channels of each (cell, digit) candidate
hidden: 64    # units in each MLP
rounds: 1     # message rounds in one step
triads: true  # also pass messages where a box meets a line
observation: violations  # the map's 4 channels; none; or candidates: those and the mask, 13 on a 9x9 grid
