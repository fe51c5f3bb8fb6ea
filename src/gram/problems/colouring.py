"""Graph colouring: give each vertex one of K colours, so that no edge joins two of the same."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
lazy from matplotlib import colormaps
lazy from matplotlib.axes import Axes
lazy from matplotlib.collections import LineCollection

from gram.problems.kind import ProblemKind
from gram.problems.problem import Problem
from gram.problems.structure import Assignment, Structure, require_size
from gram.problems.text_lines import parse_lines
from gramrun.errors import UserError

_MAX_DRAWN_VERTICES = 500
_SNIFFED_BYTES = 2**20

_find_graph_line = re.compile(rb"(?im)(?:^|\r|\xbf)[ \t]*(?:p[ \t]+\w+|e)[ \t]+\d+[ \t]+\d").search


def build_problem(vertex_count: int, edges: ArrayLike, colour_count: int, label: str = "") -> Problem:
    """`edges` [edges, 2] counts vertices from 0. There is an at-most-one group for each edge and colour."""
    pairs = np.unique(np.sort(np.asarray(edges, np.int64).reshape(-1, 2)), axis=0)
    require_size(vertex_count * colour_count, pairs.size * colour_count)
    groups = (pairs[:, None, :] * colour_count + np.arange(colour_count)[:, None]).reshape(-1, 2)
    structure = Structure.from_indices(np.full(vertex_count, colour_count), at_most_one=groups)
    return Problem(structure, label=label, data=pairs, has_interchangeable_values=True)


class Colouring(ProblemKind):
    name: Literal["colouring"] = "colouring"
    colours: int = Field(3, ge=1, le=1024)

    def read(self, path: Path) -> Iterator[Problem]:
        files = filter(_is_graph_file, sorted(path.iterdir())) if path.is_dir() else [path]
        return map(self._read_graph, files)

    def _read_graph(self, path: Path) -> Problem:
        vertex_count = edge_count = 0

        def parse(number: int, line: str) -> tuple[int, int] | None:
            nonlocal vertex_count, edge_count
            match line.lower().split():
                case ["p", "edge" | "edges" | "col", vertices, edges] if not vertex_count:
                    vertex_count, edge_count = _parse_count(vertices), _parse_count(edges)
                    if not vertex_count:
                        raise UserError("the graph has no vertices")
                    require_size(vertex_count * self.colours, edge_count * self.colours)
                case ["e", first, second, *_] if vertex_count:
                    ends = _parse_count(first), _parse_count(second)
                    if ends[0] == ends[1]:
                        raise UserError(
                            f"vertex {first} has a self-loop, so no colouring exists; remove that edge"
                        )
                    for vertex in ends:
                        if not 1 <= vertex <= vertex_count:
                            raise UserError(f"vertex {vertex} is outside 1 to {vertex_count}")
                    return ends
                case ["e", *_] if not vertex_count:
                    raise UserError("an edge precedes the line 'p edge VERTICES EDGES'")
                case [word, *_] if word[0] != "c" and word != "n":  # comments, and weights of vertices
                    raise UserError(
                        f"expected 'c ...', one 'p edge VERTICES EDGES' or 'e U V', not {line[:100]!r}"
                    )
            return None

        edges: NDArray[Any] = np.fromiter(parse_lines(path, parse), np.dtype((np.int64, 2)))
        if not vertex_count:
            raise UserError(f"{path} has no line 'p edge VERTICES EDGES', and so is not a DIMACS graph.")
        if len(edges) < edge_count != 2 * len(edges):  # some files count each edge in both directions
            raise UserError(
                f"{path} declares {edge_count:,} edges and lists {len(edges):,}; it is truncated."
            )
        try:
            return build_problem(
                vertex_count, edges - 1, self.colours, path.name.encode(errors="replace").decode()
            )
        except UserError as error:
            raise UserError(f"{path}: {error}") from None

    def generate(self, generator: np.random.Generator) -> Problem:
        """A random graph near the density at which K colours stop sufficing, or a denser planted one."""
        colours = self.colours
        threshold = max(0.0, (2 * colours - 1) * math.log(colours) - 1)  # mean degree, for large graphs
        if generator.random() < 0.6 and colours <= 5:
            count = int(generator.integers(25, max(26, 270 // colours)))
            pairs = _sample_pairs(count, threshold * generator.uniform(0.85, 1.02), generator)
            return build_problem(count, pairs, colours)
        count = int(generator.integers(3 * colours, max(6 * colours, 40) + 1))
        planted = generator.permutation(count) % colours
        if generator.random() < 0.5:  # geometric: it has large cliques, as graphs from applications do
            points = generator.random((count, 2))
            pairs = np.argwhere(
                np.triu(
                    np.linalg.norm(points[:, None] - points, axis=-1)
                    < generator.uniform(0.8, 1.6) * math.sqrt(colours / count / 2),
                    1,
                )
            )
        else:
            pairs = _sample_pairs(count, min(0.6 * count, threshold * generator.uniform(0.7, 1.5)), generator)
        problem = build_problem(count, pairs[planted[pairs[:, 0]] != planted[pairs[:, 1]]], colours)
        return replace(problem, answer=planted.astype(np.int32) + 1)

    def is_solution(self, problem: Problem, assignment: Assignment) -> bool:
        first, second = assignment[problem.data].T
        return bool(((assignment >= 1) & (assignment <= self.colours)).all() and (first != second).all())

    def format_answer(self, problem: Problem, assignment: Assignment) -> str:
        return " ".join(map(str, assignment.tolist()))

    def parse_answer(self, problem: Problem, text: str) -> Assignment:
        return np.array(text.split(), np.int32)

    def draw(self, axes: Axes, problem: Problem, assignment: Assignment) -> str:
        count = min(len(assignment), _MAX_DRAWN_VERTICES)
        edges = problem.data[problem.data.max(1, initial=0) < count]
        points = _lay_out_graph(count, edges)
        is_conflict = (assignment[edges[:, 0]] == assignment[edges[:, 1]]) & (assignment[edges[:, 0]] > 0)
        axes.add_collection(LineCollection(list(points[edges[~is_conflict]]), colors="#aaa", linewidths=0.5))
        axes.add_collection(LineCollection(list(points[edges[is_conflict]]), colors="red", linewidths=2))
        palette = colormaps["tab10" if self.colours <= 10 else "turbo"].resampled(max(10, self.colours))
        colours = np.where(assignment[:count, None] > 0, palette(assignment[:count] - 1), 1.0)
        axes.scatter(
            points[:, 0],
            points[:, 1],
            s=min(120, 6000 / count),
            c=colours,
            edgecolors="black",
            linewidths=0.4,
            zorder=2,
        )
        extent = f"The first {count} vertices. " if count < len(assignment) else ""
        return f"{extent}An edge that joins two vertices of one colour is red."


def _is_graph_file(path: Path) -> bool:
    """By its suffix or else its content, so that notes are skipped and no graph is."""
    if path.name.startswith(".") or not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in (".col", ".gz") or bool(_find_graph_line(file.read(_SNIFFED_BYTES)))


def _parse_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 16):
        raise UserError(f"{text[:100]!r} is not a whole number of up to 15 digits")
    return int(text)


def _sample_pairs(count: int, mean_degree: float, generator: np.random.Generator) -> NDArray[np.intp]:
    pairs = np.transpose(np.triu_indices(count, 1))
    return pairs[generator.permutation(len(pairs))[: round(count * mean_degree / 2)]]


def _lay_out_graph(count: int, edges: NDArray[np.integer]) -> NDArray[np.float64]:
    """[vertices, 2], by Fruchterman and Reingold's forces."""
    points, is_adjacent = np.random.default_rng(0).random((count, 2)), np.zeros((count, count))
    is_adjacent[edges[:, 0], edges[:, 1]] = is_adjacent[edges[:, 1], edges[:, 0]] = 1
    spacing = count**-0.5
    for temperature in np.linspace(0.1, 0.002, 50):
        offsets = points[:, None] - points
        distances = np.linalg.norm(offsets, axis=-1).clip(0.01)
        forces = np.einsum(
            "ijk,ij->ik", offsets, (spacing / distances) ** 2 - is_adjacent * distances / spacing
        )
        forces -= points - 0.5  # keeps disconnected parts in view
        points += forces * temperature / np.linalg.norm(forces, axis=-1, keepdims=True).clip(0.01)
    return points
