"""Files of constraints, queens and graphs: as people save them, and with faults."""

import gzip
import json

import pytest

from gram.problems.colouring import Colouring
from gram.problems.constraints import Constraints
from gram.problems.queens import Queens
from gramrun.errors import UserError

ROTA = {
    "id": "rota",
    "variables": [["mon=a", "mon=b"], ["tue=a", "tue=b"]],
    "exactly_one": [["mon=a", "tue=a"]],
    "at_most_one": [["mon=b", "tue=b"]],
    "given": ["mon=a"],
}
BOARD = ".Q" + "." * 14
SAMPLES = [
    (Constraints(), f'{json.dumps(ROTA)}\n{{"variables": [["x"]]}}\n'),
    (Queens(), f"{BOARD}\n{'.' * 25}\n"),
    (Colouring(), "c a path\np edge 3 2\ne 1 2\ne 2 3\n"),
]


def read_hashes(kind, path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [problem.content_hash for problem in kind.read_problems(path)]


@pytest.mark.parametrize(("kind", "text"), SAMPLES)
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace("\n", " \n\n").rstrip(),
        lambda text: f"# a comment\n{text}",
        lambda text: text.encode("utf-8-sig"),
        lambda text: gzip.compress(text.encode()),
        str.swapcase,
    ],
)
def test_saved_variant_reads_like_the_clean_file(tmp_path, kind, text, save):
    assert read_hashes(kind, tmp_path / "saved", save(text)) == read_hashes(kind, tmp_path / "clean", text)


@pytest.mark.parametrize(
    "text",
    [
        f"puzzle,solutions\n{BOARD},1\n",
        f'Boards\n7;"{BOARD}"\n',
        f".Q.....QQ.....Q.\t{BOARD}\n",
        " ".join(BOARD),
        f"8-queens puzzles...\n10,{','.join(BOARD)},1",
    ],
)
def test_board_is_found_among_other_fields(tmp_path, text):
    assert read_hashes(Queens(), tmp_path / "saved", text) == read_hashes(Queens(), tmp_path / "clean", BOARD)


def test_directory_gives_every_graph_and_no_other_file(tmp_path):
    for name in ("a.col", "b.txt", "licenses.col", ".hidden.col"):
        (tmp_path / name).write_text(SAMPLES[2][1])
    (tmp_path / "notes.txt").write_text("These are my graphs.")
    (tmp_path / "Thumbs.db").write_bytes(bytes(range(256)))
    assert [problem.label for problem in Colouring().read(tmp_path)] == ["a.col", "b.txt", "licenses.col"]


def test_edges_listed_in_both_directions_count_once(tmp_path):
    doubled = read_hashes(Colouring(), tmp_path / "doubled", "p edge 3 4\ne 2 1\ne 1 2\ne 3 2\ne 2 3\n")
    assert doubled == read_hashes(Colouring(), tmp_path / "clean", SAMPLES[2][1])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"exactly_one": [["mon=a", "wed=a"]]}, "exactly_one group 1 has the unknown option 'wed=a'"),
        ({"given": ["mon=c"]}, "given has the unknown option 'mon=c'"),
        ({"at_most_one": [["mon=b", "mon=b"]]}, "option 'mon=b' repeated"),
        ({"variables": [["a"], ["b", "a"]]}, "'a' is repeated in variable 2"),
        ({"variables": [["a"], []]}, "variable 2 is empty"),
        ({"variables": [["a b"]]}, "'a b' of variable 1 must be a name without spaces"),
        ({"variables": [["\ud83d"]]}, "control characters"),
        ({"variables": [[1]]}, "option 1 of variable 1 must be a name"),
        ({"variables": ["ab"]}, "item 1 of variables must be a list"),
        ({"variables": None}, "variables is missing"),
        ({"given": "mon=a"}, "given must be a list"),
        ({"at_most_once": []}, "did you mean at_most_one"),
        ({"id": ["x"]}, "id must be"),
    ],
)
def test_invalid_problem_names_its_line_and_cause(tmp_path, change, message):
    with pytest.raises(UserError, match=f"bad.jsonl, line 3: .*{message}"):
        read_hashes(
            Constraints(), tmp_path / "bad.jsonl", f"{json.dumps(ROTA)}\n\n{json.dumps(ROTA | change)}\n"
        )


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        (Constraints(), json.dumps(ROTA, indent=1), "line 1: invalid JSON .* on one line"),
        (Constraints(), '{"variables": [["a"]], "given": [], "given": []}', "'given' appears twice"),
        (Constraints(), "[" * 100_000, "line 1: invalid JSON"),
        (Constraints(), '{"variables": []}', "line 1: .*at least one variable"),
        (Constraints(), "\n", "holds no problems"),
        (Queens(), BOARD.encode("utf-16"), "save the file as UTF-8"),
        (Queens(), f"{BOARD}\n{BOARD}.\n", "line 2: .*square number"),
        (Queens(), f"{BOARD}\nX{BOARD[1:]}\n", "line 2: 'X' is not a square"),
        (Queens(), ".Q..\n....\n....\n....\n", "line 1: .*whole board"),
        (Queens(), "." * 257**2, "line 1: .*limit is 256x256"),
        (Queens(), f"{BOARD}\n" + f"{'.' * 16}\n" * 15, "may be rows of 16x16 boards"),
        (Queens(), f"Q{'-' * 15}\n{BOARD}\n", "line 1: '-' is not a square"),
        (Colouring(), "p edge 3 2\ne 1 2\ne 3 3\n", "line 3: vertex 3 has a self-loop"),
        (Colouring(), "p edge 3 1\ne 0 2\n", "line 2: vertex 0 is outside 1 to 3"),
        (Colouring(), "p edge 3 5\ne 1 2\n", "declares 5 edges and lists 1"),
        (Colouring(), "p edge 999999999 0\n", "line 1: .*limit is 1,000,000"),
        (Colouring(), "e 1 2\n", "line 1: an edge precedes"),
        (Colouring(), "1 2\n", "line 1: expected"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_invalid_file_names_its_cause(tmp_path, kind, text, message):
    with pytest.raises(UserError, match=message):
        read_hashes(kind, tmp_path / "bad", text)
