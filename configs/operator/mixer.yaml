name: mixer
width: 64         # latent channels of each cell
hidden: 96        # units in the MLP across channels,
cell_hidden: 48   # and in the one across cells
blocks: 1         # in the net f
inner: 3          # updates of z for each update of y
cycles: 1         # updates of y in one step; only the last is differentiated
noise: 0.0        # the standard deviation of the noise that each cycle adds to y
observation: violations  # the map's 4 channels; none; or candidates: those and the mask, 13 on a 9x9 grid
