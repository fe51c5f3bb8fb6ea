"""Training the cavity operator on any kind of problem."""
