"""Reading, solving and generating puzzles. Nothing here imports torch."""
