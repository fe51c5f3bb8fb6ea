from gram.puzzles.reader import read_puzzles
from gram.puzzles.solver import generate, propagate, solve

puzzles = generate(100, seed=0)  # also size=4 or 16, boxes=False for Latin squares, thin=, harden=
solutions = solve(puzzles)  # .grids, .counts (up to 2), .nodes, .gave_up
