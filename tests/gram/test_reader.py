import contextlib
import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sudoku_oracles import ANSWER, PUZZLE

from gram.puzzles.gold import attach_unique_answers, check_answers
from gram.puzzles.grids import from_text, to_text
from gram.puzzles.puzzle_set import CHUNK, PuzzleError
from gram.puzzles.reader import read_puzzles, stream_puzzles
from gram.puzzles.solver import generate
from gramrun.errors import UserError

P, A, ZEROS = PUZZLE, ANSWER, PUZZLE.replace(".", "0")
ROWS = [P[start : start + 9] for start in range(0, 81, 9)]
BLOCK = "\n".join(ROWS) + "\n"


def boxed(bar, rule):
    rows = [bar + bar.join(f" {' '.join(row[at : at + 3])} " for at in (0, 3, 6)) + bar for row in ROWS]
    return "\n".join([rule, *rows[:3], rule, *rows[3:6], rule, *rows[6:], rule]) + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "puzzles.txt").write_bytes(text.encode(encoding))
        return tmp_path / "puzzles.txt"

    return save


@pytest.mark.parametrize(
    "text",
    [
        f"{P}\n{ZEROS}",
        f"\ufeff{P}\r\n\r\n{P}\r\n",
        f"{P}\r{P}\r",
        f"# from {A}\n  {P}  # hard\n// more\n{P} 11.9/1.2/1.2 Golden Nugget\n",
        f"2\n{P}\n{P}\n",
        f"Grid 01\n{P}\nGrid 02\n{P}\n",
        f"{P}:1\n{P}:many\n",
        f"id,sha256,Puzzle\n1,{'0123456789abcdef' * 4},{P}\n2,{'x' * 50},{P}\n",
        f"{','.join(ZEROS)}\n{' '.join(ROWS)}\n",
        BLOCK * 2,
        f"Grid 01\n{BLOCK}\n2024-01-05\n{BLOCK.replace('.', '0')}",
        boxed("|", "+-------+-------+-------+") + boxed("|", ".-------.-------.-------."),
        boxed("\u2502", "\u251c" + "\u2500" * 23 + "\u2524") * 2,
        "\n".join(",".join(row) for row in ROWS * 2),
    ],
)
def test_puzzles_alone(saved, text):
    puzzles = read_puzzles(saved(text))
    assert to_text(puzzles.grids) == [P, P] and not puzzles.answers.any()


@pytest.mark.parametrize(
    "text",
    [
        f"source,question,answer,rating\nforum,{P},{A},12\nforum,{P},{A},3\n",
        f"My puzzles;;\n;;\nPUZZLE;SOLUTION;\n{ZEROS};{A};\n;;\n{P};{A};\n",
        f'"Puzzle"\t"Solution"\n"{P}"\t"{A}"\n="{P}"\t\'{A}\n',
        f"solution,puzzle\n{A},{P}\n{A},{ZEROS}\n",
        f"quizzes,solutions\n{P},{A}\n\ufeffquizzes,solutions\n{P}, {A}\n",
        f"sep=|\n{P}|1|{A}\n{P}|1|{A}\n",
    ],
)
def test_puzzles_with_answers(saved, text):
    puzzles = read_puzzles(saved(text))
    assert to_text(puzzles.grids) == [P, P] and to_text(puzzles.answers) == [A, A]


def test_a_title_in_a_windows_encoding_is_harmless(saved):
    assert to_text(read_puzzles(saved(f"Grilles d'été\n{P}\n", "cp1252")).grids) == [P]


@pytest.mark.parametrize("size", [4, 16, 25])
@pytest.mark.parametrize("one_line", [True, False])
def test_other_sizes_in_either_layout_and_case(saved, size, one_line):
    random = np.random.default_rng(size)
    grids = (random.integers(1, size + 1, (3, size, size)) * (random.random((3, size, size)) < 0.5)).astype(
        "u1"
    )
    text, width = "".join(to_text(grids)).lower(), size * size if one_line else size
    lines = [text[start : start + width] for start in range(0, len(text), width)]
    assert (read_puzzles(saved("\n".join(lines))).grids == grids).all()


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (f"{P}\n{P[:-1]}\n", 2, "80 cells"),
        (f"{P[:-1]}\n{P}\n", 1, "80 cells"),
        (f"{P}5\n", 1, "82 cells"),
        (f"{P[:20]}\n{P}\n", 1, "no grid"),
        (f"# note\n\n{P}\nx{P[1:]}\n", 4, "'X' is not a cell"),
        (f"{P}\nA{P[1:]}\n", 2, "'A' is not a cell"),
        (f"{P}\nnot a puzzle\n{P}\n", 2, "no grid"),
        (f"{P}\n12345\n", 2, "no grid"),
        (f"puzzle,answer\n{P[:-1]},{A}\n{P},{A}\n", 2, "80 cells"),
        (f"puzzle,answer\n{P},{A[:-1]}\n", 2, "80 cells"),
        (f"puzzle,answer\n{P},{A}\n,{A}\n", 3, "puzzle is missing"),
        (f"{P},{A},{A}\n", 1, "3 grids"),
        ("puzzle,answer\n4.00000E+80,4.17370E+80\n", 2, "spreadsheet"),
        (f"{P}\n{'1...' * 4}\n", 2, "no grid of 81"),
        (f"{'.0123456789ABCDE' * 16}\n", 1, "0 may be a digit"),
        (BLOCK + "\n".join(ROWS[:5]), 10, "after 5 of"),
        (BLOCK.replace(ROWS[3], ROWS[3][:-1]), 4, "8 cells"),
        (BLOCK.replace(ROWS[0], "x" + ROWS[0][1:]), 1, "'X' is not a cell"),
        ("Grid 01\n" + "\n".join(ROWS[:8]) + f"\nGrid 02\n{BLOCK}", 10, "expected row 9"),
    ],
)
def test_a_malformed_line_is_refused_with_file_line_and_cause(saved, text, line, cause):
    with pytest.raises(PuzzleError, match=rf"puzzles\.txt, line {line}: .*{cause}") as refusal:
        read_puzzles(saved(text))
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


@pytest.mark.parametrize(
    ("text", "encoding", "cause"), [("# none\n", "utf-8", "no puzzles"), (P, "utf-16", "UTF-16")]
)
def test_an_unusable_file_is_refused(saved, text, encoding, cause):
    with pytest.raises(UserError, match=cause):
        read_puzzles(saved(text, encoding))


@given(
    st.lists(st.sampled_from([P, A, P[:40], *ROWS[:2], "1234", "--", "x", "é", ",", " ", "#", "\n", "\n"]))
)
def test_any_text_gives_puzzles_or_a_user_error(tmp_path_factory, pieces):
    path = tmp_path_factory.mktemp("fuzz") / "puzzles.txt"
    path.write_text("".join(pieces), encoding="utf-8")
    with contextlib.suppress(UserError):
        puzzles = read_puzzles(path)
        assert len(puzzles) and puzzles.grids.max() <= puzzles.grids.shape[1]


def test_files_stream_in_chunks_and_a_limit_stops_the_reading(saved):
    path = saved(f"{P}\n" * (CHUNK + 5) + "broken\n")
    assert [len(chunk) for chunk in stream_puzzles(path, CHUNK + 5)] == [CHUNK, 5]


@pytest.mark.parametrize(
    ("name", "count", "size", "answers"),
    [
        ("17-clue.txt", 1966, 9, 0),
        ("extreme-test-5k.csv", 5000, 9, 5000),
        ("extreme-train-1k.csv", 1000, 9, 1000),
        ("top1465.txt", 1465, 9, 0),
        ("formats/16x16.txt", 30, 16, 0),
        ("formats/4x4.tsv", 288, 4, 288),
        ("formats/data1.sdk", 1, 9, 0),
        ("formats/euler96.txt", 52, 9, 0),
        ("formats/quizzes-solutions.csv", 30, 9, 30),
        ("formats/snow2005.sdm", 100, 9, 0),
        ("formats/solution-counts.txt", 43, 9, 18),
    ],
)
def test_published_collections(shared_data, name, count, size, answers):
    puzzles = read_puzzles(shared_data / "sudoku" / name)
    check_answers(puzzles)
    assert puzzles.grids.shape == (count, size, size) and puzzles.answers.any(axis=(1, 2)).sum() == answers


def test_saved_files_give_their_expected_results(shared_data, subtests):
    directory = shared_data / "sudoku/saved"
    causes = {
        "first-row-empty.csv": "line 2: .*no puzzle",
        "two-layouts.txt": "line 1: .*the file's other grids take one line each",
        "spreadsheet-rounded.csv": "line 2: a spreadsheet .*15 digits",
        "not-puzzles.csv": "no puzzle column",
    }
    for name, expected in json.loads((directory / "expected.json").read_text()).items():
        with subtests.test(name):
            if "refusal" in expected or expected.get("or_refusal"):
                with pytest.raises(PuzzleError, match=causes[name]):
                    read_puzzles(directory / name)
                continue
            puzzles = read_puzzles(directory / name)
            assert to_text(puzzles.grids) == expected["puzzles"]
            assert to_text(puzzles.answers[puzzles.answers.any(axis=(1, 2))]) == expected.get("answers", [])


@pytest.fixture
def hrm_directory(tmp_path):
    directory = tmp_path / "train"
    directory.mkdir()
    grids = np.concatenate([from_text(P), generate(4, seed=0)])
    np.save(directory / "all__inputs.npy", grids.reshape(5, 81).astype(np.int64) + 1)
    np.save(directory / "all__labels.npy", from_text(*[A] * 5).reshape(5, 81) + 1)
    np.save(directory / "all__group_indices.npy", np.array([0, 3, 5], np.int32))
    return directory, grids


def test_an_hrm_directory_gives_the_first_puzzle_of_each_group(hrm_directory):
    directory, grids = hrm_directory
    puzzles = read_puzzles(directory)
    assert (puzzles.grids == grids[[0, 3]]).all() and to_text(puzzles.answers[:1]) == [A]
    with pytest.raises(UserError, match=r"all__inputs\.npy, row 4: the answer does not solve"):
        check_answers(puzzles)
    with pytest.raises(UserError, match=r"Name .*train"):
        read_puzzles(directory.parent)


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("inputs", np.zeros((5, 81), int), "coded 1 for a blank"),
        ("inputs", np.ones((5, 900), int), "shape"),
        ("inputs", np.array([{}]), "not a readable"),
        ("labels", np.ones((4, 81), int), "shape"),
        ("group_indices", np.array([0, 9]), "must rise"),
    ],
)
def test_a_faulty_hrm_directory_is_refused(hrm_directory, name, array, cause):
    np.save(hrm_directory[0] / f"all__{name}.npy", array)
    with pytest.raises(UserError, match=cause):
        read_puzzles(hrm_directory[0])


def test_missing_answers_are_solved_for(saved):
    assert to_text(attach_unique_answers(read_puzzles(saved(f"{P},{A}\n{P},\n"))).answers) == [A, A]


@pytest.mark.parametrize(
    ("line", "cause"),
    [("." + P[1:], "several solutions"), ("44" + P[2:], "no solution"), (f"{P},{A[::-1]}", "does not solve")],
)
def test_training_puzzles_need_exactly_one_solution(saved, line, cause):
    with pytest.raises(UserError, match=f"line 2: .*{cause}"):
        attach_unique_answers(read_puzzles(saved(f"{P}\n{line}\n")))


@pytest.mark.parametrize("blank", "_x*-?\xb7@o")
@pytest.mark.parametrize("width", [9, 81])
@pytest.mark.parametrize("after_a_good_grid", [False, True])
def test_a_grid_with_another_blank_is_read_or_refused_and_never_skipped(
    saved, blank, width, after_a_good_grid
):
    def wrap_lines(text):
        return "".join(text[start : start + width] + "\n" for start in range(0, 81, width))

    path = saved(wrap_lines(PUZZLE) * after_a_good_grid + wrap_lines(PUZZLE.replace(".", blank)))
    if blank in "@o":
        with pytest.raises(UserError, match=r"line \d+: .*(is not a cell|no grid of 81)"):
            read_puzzles(path)
    else:
        assert to_text(read_puzzles(path).grids) == [P] * (1 + after_a_good_grid)


def test_an_array_of_another_name_does_not_stand_for_its_directory(hrm_directory):
    with pytest.raises(UserError, match="HRM or TRM data directory"):
        read_puzzles(hrm_directory[0] / "all__labels.npy")
