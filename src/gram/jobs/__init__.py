"""The entry points of `evaluate.py`: which model, which problems, and then the shared evaluation."""
