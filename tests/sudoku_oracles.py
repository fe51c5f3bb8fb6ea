"""Slow, obvious versions of the Sudoku rules, which share no code with the product."""

import itertools
import math

import numpy as np

PUZZLE = "4.....8.5.3..........7......2.....6.....8.4......1.......6.3.7.5..2.....1.4......"
ANSWER = "417369825632158947958724316825437169791586432346912758289643571573291684164875293"


def units(size, boxes=True):
    cells = list(itertools.product(range(size), repeat=2))
    n = math.isqrt(size)
    keys = [lambda r, c: r, lambda r, c: c] + [lambda r, c: r // n * n + c // n] * boxes
    return [[cell for cell in cells if key(*cell) == index] for key in keys for index in range(size)]


def conflicts(grid, boxes=True):
    pairs = (pair for unit in units(len(grid), boxes) for pair in itertools.combinations(unit, 2))
    return sum(bool(grid[a]) and grid[a] == grid[b] for a, b in pairs)


def candidates(grid, cell, all_units):
    taken = {grid[other] for unit in all_units if cell in unit for other in unit if other != cell}
    return set(range(1, len(grid) + 1)) - taken


def count_solutions(grid, boxes=True):
    all_units, grid = units(len(grid), boxes), grid.copy()

    def count(blanks):
        if not blanks:
            return 1
        total = 0
        for digit in candidates(grid, blanks[0], all_units):
            grid[blanks[0]] = digit
            total += count(blanks[1:])
        grid[blanks[0]] = 0
        return total

    return 0 if conflicts(grid, boxes) else count([cell for cell in np.ndindex(grid.shape) if not grid[cell]])


def singles(grid):
    all_units, grid = units(len(grid)), grid.copy()
    while True:
        options = {
            cell: candidates(grid, cell, all_units) for cell in np.ndindex(grid.shape) if not grid[cell]
        }
        forced = {cell: min(digits) for cell, digits in options.items() if len(digits) == 1}
        for unit, digit in itertools.product(all_units, range(1, len(grid) + 1)):
            places = [cell for cell in unit if digit in options.get(cell, ())]
            if len(places) == 1:
                forced[places[0]] = digit
        if not forced:
            return grid
        for cell, digit in forced.items():
            grid[cell] = digit


class Symmetry:
    """A random element of Sudoku's symmetry group."""

    def __init__(self, size, seed):
        random, n = np.random.default_rng(seed), math.isqrt(size)
        self.rows, self.columns = (
            np.concatenate([band * n + random.permutation(n) for band in random.permutation(n)])
            for _ in range(2)
        )
        self.transpose = bool(random.integers(2))
        self.digits = np.concatenate([[0], random.permutation(size) + 1])

    def move_cells(self, batch):
        moved = batch[:, self.rows][:, :, self.columns]
        return moved.swapaxes(1, 2) if self.transpose else moved

    def __call__(self, grids):
        return self.digits[self.move_cells(grids)].astype(grids.dtype)
