"""What a problem is, and a module for each kind of problem."""
