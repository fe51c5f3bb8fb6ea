"""Training grid operators on Sudoku and Latin squares, by the source's arms: damage and regeneration."""
