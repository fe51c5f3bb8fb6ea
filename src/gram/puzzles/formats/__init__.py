"""The parsers behind `gram.puzzles.reader`. Each turns a file into records, which `records` validates."""
