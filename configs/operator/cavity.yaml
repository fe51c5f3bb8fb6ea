name: cavity
width: 24   # latent channels of each live option
hidden: 48  # units in the MLP of each option
rounds: 4   # message rounds in one step
