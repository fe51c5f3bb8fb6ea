from gram.decode.backtrack import Backtrack
from gram.decode.engine import Engine
from gram.model import load_model
from gram.puzzles.grids import from_text, to_text

puzzles = from_text("4.....8.5.3..........7......2.....6.....8.4......1.......6.3.7.5..2.....1.4......")
operator = load_model().operator
decoded = Backtrack().decode(Engine(operator), puzzles)  # Engine(operator, compile=True) for many
print(to_text(decoded.answers), decoded.solved, decoded.steps)
