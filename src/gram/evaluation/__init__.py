"""`job=sudoku`: decode puzzle files, stream the answers to disk, score them and report."""
