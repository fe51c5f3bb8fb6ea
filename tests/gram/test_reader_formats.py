"""Every supported format gives the puzzles that were written to it, and every fault is refused."""

import csv
import gzip
import io
import json
import math
import textwrap

import numpy as np
import pyarrow
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet
from sudoku_oracles import ANSWER, PUZZLE

from gram.puzzles.grids import from_text, to_text
from gram.puzzles.reader import get_puzzle_source, read_puzzles
from gram.puzzles.solver import generate, solve
from gramrun.errors import UserError

P, A, ZEROS = PUZZLE, ANSWER, PUZZLE.replace(".", "0")
GRID, ANSWER_GRID = from_text(P, A).tolist()
SPARSE = "." * 9 + P[9:36] + "." * 9 + P[45:]  # rows 1 and 5 have no clue


def format_rows(text, separator="", blank="."):
    rows = textwrap.wrap(text, math.isqrt(len(text)))
    return "".join(separator.join(cell.replace(".", blank) for cell in row) + "\n" for row in rows)


def format_csv(rows, **options):
    stream = io.StringIO()
    csv.writer(stream, **options).writerows(rows)
    return stream.getvalue()


def format_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def format_parquet(records):
    stream = io.BytesIO()
    parquet.write_table(pyarrow.Table.from_pylist(records), stream)
    return stream.getvalue()


def format_array(array):
    stream = io.BytesIO()
    np.save(stream, array)
    return stream.getvalue()


@pytest.fixture(scope="module")
def read_content(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "puzzles"

    def write_and_read(content, compress=False, **options):
        content = content.encode() if isinstance(content, str) else content
        path.write_bytes(gzip.compress(content) if compress else content)
        return read_puzzles(path, **options)

    return write_and_read


@st.composite
def draw_puzzles(draw):
    boxes = draw(st.booleans())
    size = draw(st.sampled_from([9, 4, 16, 25] if boxes else range(4, 26)))
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    square = np.add.outer(range(size), range(size)) % size + 1
    count = draw(st.sampled_from([1, 2, 3, 4, 9, 16]))
    answers = np.array([generator.permutation(generator.permutation(square).T) for _ in range(count)])
    puzzles = answers * (generator.random(answers.shape) < 0.5)
    puzzles[:, 0, 0], puzzles[:, 0, 1] = 0, answers[:, 0, 1]
    return puzzles, answers, boxes


STRING_NOTATIONS = [
    lambda grid: to_text(grid)[0],
    lambda grid: to_text(grid)[0].replace(".", "0").lower(),
    lambda grid: to_text(grid)[0].replace(".", "-"),
    lambda grid: " ".join(map(str, grid.ravel())),
    lambda grid: str(grid.tolist()),
]
MULTILINE_NOTATIONS = [
    lambda grid: format_rows(to_text(grid)[0]),
    lambda grid: format_rows(to_text(grid)[0], " ", "_"),
    lambda grid: format_rows(to_text(grid)[0], " ", "-"),
    lambda grid: np.array2string(grid, max_line_width=200),
    lambda grid: format_csv(grid.tolist()),
]
LIST_NOTATIONS = [
    lambda grid: grid.tolist(),
    lambda grid: grid.ravel().tolist(),
    lambda grid: [[cell or None for cell in row] for row in grid.tolist()],
    lambda grid: [[str(cell or ".") for cell in row] for row in grid.tolist()],
    lambda grid: [str(cell or "") for cell in grid.ravel()],
    lambda grid: format_rows(to_text(grid)[0]).split(),
]
TABLE_WRITERS = [
    lambda records: format_csv([records[0], *map(dict.values, records)]),
    lambda records: format_csv([records[0], *map(dict.values, records)], delimiter="\t"),
    lambda records: format_csv(
        [records[0], *map(dict.values, records)], delimiter=";", quoting=csv.QUOTE_ALL
    ),
]
OBJECT_WRITERS = [
    json.dumps,
    format_json_lines,
    format_parquet,
    lambda records: json.dumps({"version": 1, "puzzles": records}, indent=1),
    lambda records: json.dumps(dict(enumerate(records))),
    lambda records: json.dumps([list(record.values()) for record in records]),
    lambda records: json.dumps(
        {"columns": list(records[0]), "data": [list(row.values()) for row in records]}
    ),
    lambda records: json.dumps({name: [row[name] for row in records] for name in records[0]}),
    lambda records: json.dumps({name: dict(enumerate(row[name] for row in records)) for name in records[0]}),
]
FIELD_FORMATS = [
    *((writer, notation) for writer in TABLE_WRITERS for notation in STRING_NOTATIONS + MULTILINE_NOTATIONS),
    *(
        (writer, notation)
        for writer in OBJECT_WRITERS
        for notation in STRING_NOTATIONS + MULTILINE_NOTATIONS + LIST_NOTATIONS
    ),
]


@settings(max_examples=200)
@given(
    draw_puzzles(),
    st.sampled_from(FIELD_FORMATS),
    st.sampled_from([("puzzle", "solution"), ("Quizzes", "Solutions"), ("aufgabe", "ergebnis")]),
    st.permutations(range(4)),
    st.booleans(),
    st.booleans(),
)
def test_records_with_fields_round_trip(
    read_content, case, field_format, names, order, has_answers, compress
):
    (puzzles, answers, boxes), (write_records, format_grid) = case, field_format
    records = []
    for index, (puzzle, answer) in enumerate(zip(puzzles, answers, strict=True)):
        fields = [
            ("id", index),
            ("note", 'hard, "very"'),
            (names[0], format_grid(puzzle)),
            (names[1], format_grid(answer)),
        ]
        records.append(dict(fields[index] for index in order if has_answers or index < 3))
    result = read_content(write_records(records), compress, boxes=boxes)
    assert np.array_equal(result.grids, puzzles) and np.array_equal(result.answers, answers * has_answers)


@settings(max_examples=100)
@given(
    draw_puzzles(),
    st.sampled_from(STRING_NOTATIONS[:-1] + MULTILINE_NOTATIONS),  # a list a line is JSON Lines
    st.sampled_from(["", "\n", "Grid {}\n"]),
    st.booleans(),
)
def test_free_text_round_trips(read_content, case, format_grid, title, has_answers):
    puzzles, answers, boxes = case
    separator = "" if format_grid in MULTILINE_NOTATIONS else "Solution\n"
    text = "".join(
        title.format(index)
        + separator.join(format_grid(grid).rstrip() + "\n" for grid in grids[: 1 + has_answers])
        for index, grids in enumerate(zip(puzzles, answers, strict=True))
    )
    result = read_content(text, boxes=boxes)
    assert np.array_equal(result.grids, puzzles) and np.array_equal(result.answers, answers * has_answers)


@given(
    draw_puzzles(), st.sampled_from(["u1", ">i4", "i8", "f4"]), st.booleans(), st.booleans(), st.booleans()
)
def test_arrays_round_trip(read_content, case, dtype, is_flat, has_answers, compress):
    puzzles, answers, boxes = case
    array = np.stack([puzzles, answers], axis=1) if has_answers else puzzles
    array = array.reshape(*array.shape[:-2], -1) if is_flat else array
    result = read_content(format_array(array.astype(dtype)), compress, boxes=boxes)
    assert np.array_equal(result.grids, puzzles) and np.array_equal(result.answers, answers * has_answers)


@settings(max_examples=100)
@given(
    draw_puzzles(),
    st.sampled_from(STRING_NOTATIONS[:-1]),  # a file that starts with a nested list is JSON
    st.sampled_from(",;\t"),
    st.permutations(range(3)),
    st.booleans(),
)
def test_tables_without_a_header_round_trip(read_content, case, format_grid, delimiter, order, has_answers):
    puzzles, answers, boxes = case
    rows = [["hard", *map(format_grid, grids)] for grids in zip(puzzles, answers, strict=True)]
    rows = [[row[index] for index in order if has_answers or index < 2] for row in rows]
    result = read_content(format_csv(rows, delimiter=delimiter), boxes=boxes)
    assert np.array_equal(result.grids, puzzles) and np.array_equal(result.answers, answers * has_answers)


CELL_NAMES = [f"r{row}c{column}" for row in range(1, 10) for column in range(1, 10)]
BOX_RULES = format_rows(P, " ").replace("\n", "\n------+-------+------\n", 3)


@pytest.mark.parametrize(
    "content",
    [
        f"#1,{P}\n#2,{P}\n",
        f"id,puzzle\n#A1,{P}\n#A2,{P}\n",
        f"[State]\n{format_rows(A)}[Puzzle]\n{format_rows(P)}[State]\n{format_rows(A)}{format_rows(P)}",
        f"Puzzle #1: {P}\nPuzzle #2: {P}\n",
        f"0000183b305c {ZEROS}  1.2\n1700000000000 {ZEROS} 11.9\n",
        f"id,puzzle\n# a comment, with a comma\n#7,{P}\n#{P},x\n// 8,{P}\n9,{P}\n",
        f"puzzle,solutions\n{P},1\n{P},1\n",
        f"puzzle,grid\n1,{P}\n2,{P}\n",
        f"puzzle,mask\n{P},{'10' * 40}1\n{P},{'01' * 40}1\n",
        f"puzzle,answer\n{P},NaN\n{P},{P}\n",
        f"Puzzle, by Jane\n{P}\nPuzzle, by Jane\n{P}\n",
        f"```\n| id | puzzle |\n|---|---|\n| 1 | {P} |\n| 2 | {P} |\n```\n",
        f"{'-' * 81}\n{P}\n{'-' * 81}\n{P}\n",
        f"[Puzzle]\n{format_rows(P)}[State]\n{format_rows(A[:9] + P[9:])}[PencilMarks]\n1,2\n" * 2,
        f"[Puzzle]\n{format_rows(P)}[Colours]\n{format_rows('0' * 81)}" * 2,
        f"Puzzle, easy\n{format_rows(P, ',')}\n{format_rows(P, ',')}",
        format_rows(P).replace("\n", "  # row\n") * 2,
        "".join(
            f"| {' | '.join(row.replace('.', ' '))} |\n+{'---+' * 9}\n" for row in format_rows(P).split() * 2
        ),
        format_rows(P, ";", "") + ";;;;;;;;\n" + format_rows(P, ";", "") + ";;;;;;;;\n" * 3,
        format_rows(P, "\t", "") * 2,
        format_csv([[float(cell) if cell else "" for cell in row] for row in GRID * 2]),
        format_rows(P, ",", "").replace("\n", ",\n") * 2,
        f"My puzzles;\naufgabe;stufe\n{P};1\n{P};2\n",
        f"Solutions\n{P}\n{P}\n",
        f"49151\n{P}\n{P}\n",
        f"#Example: {SPARSE}\n#1, from the archive\n{P}\n#old {SPARSE}\n{P}\n",
        f"name,puzzle\n#1 easy,{P}\n#hard-set,{P}\n",
        f"Top1465, the hardest\n2024-01-05 12:30:45\n{P}\n{P}\n",
        f"{'12345678' * 3}abc45678 {P} 4\n417369825 {P} 4\n",
        f"puzzle,solutions,target\n{P},10000,0.123456\n{P},12345,0.654321\n",
        f'puzzle,answer,note\n{P},-,easy, short\n{P},unknown,"Hard" one\n',
        f"A,B,C,D,E,F,G,H,I\n{format_rows(P, ',')}*********\n{format_rows(P, ',')}",
        format_csv(
            zip(*sorted(zip([f"c{index}" for index in range(81)], ZEROS, ZEROS, strict=True)), strict=True)
        ),
        json.dumps({"puzzles": [P], "bonus": [P]}),
        json.dumps(GRID, indent=1) * 2,
        f"{ {'puzzle': P} }\n" * 2,
        f"05.01.2024\n{format_rows(P)}No. 12345\n{format_rows(P)}",
        format_csv([range(9), *GRID, *GRID]),
        format_csv([["id", *CELL_NAMES, "level"], *[[1, *(cell.strip(".") for cell in P), "hard"]] * 2]),
        format_csv([["", *range(81)], *[[1, *map(float, ZEROS)]] * 2]),
        format_csv([[cell.strip(".") for cell in P]] * 2),
        "".join(" ".join(f"{cell:.18e}" for cell in row) + "\n" for row in GRID * 2),
        format_json_lines(GRID * 2),
        format_json_lines([GRID, GRID]),
        format_json_lines([{"puzzle": P}, {"puzzle": BOX_RULES}]),
        format_json_lines([{"meta": {"board": "/".join(format_rows(P).split())}}] * 2),
        json.dumps({"easy": [P], "hard": [{"puzzle": P}], "version": 2}),
        json.dumps({"puzzle1": P, "puzzle2": P}),
        format_array(np.array([P, P])),
    ],
)
def test_puzzles_without_answers(read_content, content):
    result = read_content(content)
    assert to_text(result.grids) == [P, P] and not result.answers.any()


@pytest.mark.parametrize(
    "content",
    [
        f",puzzle,solution\n0,{ZEROS},{A}\n",
        f'"puzzle","solution"\n"1","{P}","{A}"\n',
        f'Exported,2024-01-05\nname,puzzle,solution,note\nx,{P},{A},"two\nlines"\n',
        f"puzzle,solution,prediction\n{P},{A},{A[::-1]}\n",
        f"Puzzle: {P}\nSolution: {A}\n",
        f"Puzzle\n{format_rows(P)}Solution\n{format_rows(A)}",
        f"{' '.join(ZEROS)};{A}\n",
        format_csv([[GRID, ANSWER_GRID]]),
        format_csv([ZEROS + A]),
        format_csv([range(162), ZEROS + A]),
        format_csv([[f"{prefix}{index}" for prefix in "sp" for index in range(81)], A + ZEROS]),
        json.dumps({"question": P, "answer": A, "metadata": {"puzzle": GRID, "solution": ANSWER_GRID}}),
        json.dumps({"puzzle": P, "solution": int(A), "steps": [1, 2]}),
        json.dumps({"rows": [{"row_idx": 0, "row": {"question": P, "answer": A}}]}),
        format_parquet([{"item": {"puzzle": GRID, "solution": ANSWER_GRID}}]),
        format_array(np.array([[P, A]], "S81")),
    ],
)
def test_a_puzzle_with_its_answer(read_content, content):
    result = read_content(content)
    assert to_text(result.grids) == [P] and to_text(result.answers) == [A]


@pytest.mark.parametrize(
    "content",
    [
        f"Escargot\n{P}\nGolden Nugget\n{P}\n",
        format_csv([["", *range(9)], *([index, *row] for index, row in enumerate(GRID * 2))]),
        format_csv([["id", *(f"c{index}" for index in range(9))], *([7, *row] for row in GRID * 2)]),
        format_csv([["id", *(f"row{index}" for index in range(9))], *[[7, *format_rows(P).split()]] * 2]),
        format_json_lines([dict(sorted(zip(CELL_NAMES, map(int, ZEROS), strict=True), reverse=True))] * 2),
        json.dumps([P, P.replace(".", " ")], indent=1),
        json.dumps(
            {name: {"0": int(cell), "1": int(cell)} for name, cell in zip(CELL_NAMES, ZEROS, strict=True)}
        ),
        json.dumps(dict(enumerate([dict(zip(CELL_NAMES, ZEROS, strict=True))] * 2))),
        f"{P}\nRating: 11.9\n" * 2,
        format_csv([["", *range(1, 10)], *([index % 9 + 1, *row] for index, row in enumerate(GRID * 2))]),
        json.dumps([{"level": "easy", "puzzles": [GRID, GRID]}]),
        json.dumps({"question": f"Solve this:\n{format_rows(P, ' ', '_')}Use 1 to 9.", "answer": A}),
        json.dumps({"newboard": {"grids": [{"value": GRID, "solution": ANSWER_GRID}], "results": 1}}),
    ],
)
def test_a_layout_outside_the_rules_is_refused_with_its_position(read_content, content):
    with pytest.raises(UserError, match=r"(line|record) \d+: "):
        read_content(content)


@pytest.mark.parametrize("blank", ["", "-", "_", "0"])
@pytest.mark.parametrize("spacing", ["", "\n", ",,,,,,,,\n"])
@pytest.mark.parametrize("count", [1, 250])
def test_rows_without_clues_are_kept(read_content, blank, spacing, count):
    expected = [P, SPARSE] * count
    if not blank and "," in spacing and count > 1:  # then SPARSE could start a line later
        with pytest.raises(UserError, match="spacing or a row without clues"):
            read_content(spacing.join(format_rows(text, ",", blank) for text in expected))
        return
    assert (
        to_text(read_content(spacing.join(format_rows(text, ",", blank) for text in expected)).grids)
        == expected
    )


@pytest.mark.parametrize(
    ("alphabet", "size"), [("0123456789ABCDEF", 16), ("ABCDEFGHIJKLMNOP", 16), ("012345678", 9)]
)
def test_other_alphabets_are_mapped_in_order(read_content, alphabet, size):
    grid = np.triu(np.add.outer(range(size), range(size)) % size + 1)
    text = "".join(f".{alphabet}"[cell] for cell in grid.ravel())
    assert np.array_equal(read_content(text).grids, [grid])
    assert np.array_equal(read_content(format_rows(text, " ")).grids, [grid])


@pytest.mark.parametrize("blank", ".-")
def test_a_row_in_the_form_of_a_date_is_a_row(read_content, blank):
    text = "2.3.1978." + "." * 72
    assert to_text(read_content(format_rows(text, blank=blank)).grids) == [text]


@pytest.mark.parametrize("separator", ["", " ", ","])
@pytest.mark.parametrize("blank", ".0-")
def test_published_puzzles_round_trip_as_rows(read_content, shared_data, separator, blank):
    texts = to_text(read_puzzles(shared_data / "sudoku/extreme-train-1k.csv").grids)
    content = "\n".join(format_rows(text, separator, blank) for text in texts)
    assert to_text(read_content(content).grids) == texts


def test_a_full_grid_in_a_list_of_puzzles_is_a_puzzle(read_content):
    assert to_text(read_content(f"{P}\n{A}\n").grids) == [P, A]


def test_an_answer_field_that_appears_after_the_sample_is_read(read_content):
    result = read_content(format_json_lines([{"puzzle": P}] * 150 + [{"puzzle": P, "solution": A}]))
    assert to_text(result.answers[-2:]) == ["." * 81, A]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"id,puzzle\n1,{P}\n2,\n3,{P}\n", "line 3: the puzzle is missing"),
        (f"id,aufgabe\n1,\n2,{P}\n", "line 2: the puzzle is missing"),
        (f"name,aufgabe\nJane,n/a\nJohn,{P}\n", "line 2: the puzzle is missing"),
        (f"1,\n2,{P}\n", "line 1: .*no puzzle"),
        (f"1,{P}\n2,\n", "line 2: there is no grid"),
        (f"Title\nJane {P}\nJohn\nJoan {P}\n", "line 3: there is no grid"),
        (f"id,puzzle\n1,{P}\n#2,\n", "line 3: the puzzle is missing"),
        (f"puzzle\n#N/A\n{P}\n", "line 2: there is no grid"),
        (f"id,solution\n1,{A}\n", "line 2: there is no puzzle column"),
        (f"1,{P[:-1]}\n", "line 1: .*80 cells"),
        (f"puzzle,answer\n{P},{A[:8]}\n", "line 2: the answer has 8 cells"),
        (f"x,y\n{P},{A[:30]}\n", "line 2: the answer has 30 cells"),
        (f"{P},{A[:10]}\n", "line 1: a grid has 10 cells"),
        (f"{P},{A}\n{P},{A[:3]}", "line 2: a grid has 3 cells"),
        (f"{P},{A[0]}.{A[1:]}E+80\n", "line 1: a spreadsheet"),
        (f"{P},{A[:40]}null{A[40:]}\n", "line 1: a grid has 85 cells"),
        (f"{' '.join(P[:40])} oops {' '.join(P[41:])}\n{P}\n", "line 1: there is no grid"),
        (f"Grid 1\n{P}\nGrid 2\nGrid 3\n{P}\n", "line 4: there is no grid between"),
        (f"{format_rows(P)}Solution\n{format_rows('.' + A[1:])}", "line 11: .*has blanks"),
        ("about 4" + format_rows(P, ",", "")[1:], "line 1: expected row 1 of a"),
        (json.dumps({"easy": [P], "hard": [{"puzzle": P[1:]}]}), "record 2: the puzzle has 80 cells"),
        (json.dumps([{"row": {"question": P, "answer": A[:9]}}]), "record 1: the answer has 9 cells"),
        (format_array(np.array([P]))[:-1] + b"\xff", "a string with an invalid character"),
        (f"id,puzzle,answer\n1,{P},{A}\n{P},{A}\n", "line 3: .*puzzle is missing"),
        (f"{P},{SPARSE}\n", "line 1: both grids have blanks"),
        (f"easy,hard\n{P},{SPARSE}\n", "line 2: .*could each be the puzzle"),
        (f"id,puzzle\n1,{P}\n2,{P},{SPARSE}\n", "line 3: the record has 3 fields"),
        (f'puzzle,note\n{P},a\n{P},"b\n{P},c\n', "line 3: a quoted field encloses"),
        (f'note,puzzle\na,{P}\n",{P}\n",{P}\n', "line 3: .*encloses another record"),
        (f"id,puzzle\n1,{P}\n2,{P}\n3,{A[:15].ljust(81, '0')}\n", "line 4: a spreadsheet"),
        (f"{format_rows(P)}Solution\n{format_rows(A[::-1])}", "line 11: .*does not keep the clues"),
        (format_rows(P)[:-10] + "\n" + format_rows(P) + ".........\n", "line 1: .*a row is missing or extra"),
        (format_rows(SPARSE, ",", "") + ",,,,,,,,\n", "line 1: .*spacing or a row without clues"),
        (format_json_lines([{"puzzle": P}, {"puzzle": None}]), "line 2: the puzzle is missing"),
        (format_json_lines([{"puzzle": P, "answer": A[:40]}] * 2), "line 1: the answer has 40 cells"),
        (format_json_lines([{"puzzle": P}]) + '{"puzzle": "4..', "line 2: invalid JSON"),
        (f'{{"puzzle": "{P}", "puzzle": "{SPARSE}"}}', "line 1: .*'puzzle' appears twice"),
        (json.dumps({"example": P, "puzzles": [P]}), "'puzzles' holds puzzles beside"),
        (json.dumps({"puzzles": [P], "extra": {"hard": [P]}}), "'extra' holds puzzles beside"),
        (
            format_json_lines([{"puzzle": P}] * 150 + [{"puzzle": P, "y": A[:20]}]),
            "line 151: the answer has 20",
        ),
        (f"puzzle\n00{A[:15].ljust(79, '0')}\n", "line 2: a spreadsheet"),
        (json.dumps([{"puzzle": P}, {"id": 2}]), "record 2: the puzzle is missing"),
        (json.dumps({"0": {"puzzle": None}, "1": {"puzzle": P}}), "record 1: the puzzle is missing"),
        (json.dumps({"1": P, "2": None}), "record 2: the puzzle is missing"),
        (json.dumps({"puzzle": [P, P], "solution": [A]}), "differ in their number of items"),
        (json.dumps([GRID, [GRID[0][1:], [0, *GRID[1]], *GRID[2:]]]), "record 2: .*row 1 has 8 cells"),
        (json.dumps([GRID, [[True] * 9] * 9]), "record 2: True is not a cell"),
        (json.dumps([{"name": "Jane"}]), "record 1: there is no puzzle column"),
        (format_parquet([{"puzzle": P}, {"puzzle": None}]), "row 2: the puzzle is missing"),
        (format_parquet([{"puzzle": P}])[:-20], "not a readable Parquet file"),
        (format_array(np.array([GRID, GRID]) + np.array([0, 256])[:, None, None]), "row 2: cells must hold"),
        (format_array(np.array([GRID]) / 9), "row 1: cells must hold"),
        (format_array(np.zeros((2, 9, 9, 9))), "has shape"),
        (format_array(np.array([GRID]))[:-8], "not a readable NumPy array"),
        (gzip.compress(P.encode())[:-6], "truncated or corrupt gzip"),
        (b"PK\x03\x04", "an archive"),
    ],
)
def test_a_faulty_or_ambiguous_file_is_refused(read_content, content, message):
    with pytest.raises(UserError, match=message):
        read_content(content)


@pytest.mark.parametrize(
    "record", [f"{P}\n", f"{P},{A}\n", format_rows(P), format_json_lines([{"puzzle": P}])]
)
@pytest.mark.parametrize("header", ["", "id,puzzle\n"])
def test_a_fault_beyond_the_limit_is_not_raised(read_content, header, record):
    record = f"1,{P}\n" if header else record
    content = header + record * 3 + P[:40]
    assert to_text(read_content(content, limit=3).grids) == [P] * 3
    with pytest.raises(UserError):
        read_content(content, limit=10**30)


def test_a_gzipped_nano_trm_directory_is_decoded_by_its_vocabulary_size(tmp_path):
    for name, text in (("inputs", P), ("labels", A)):
        content = format_array(from_text(text).reshape(1, 81) + 2)
        (tmp_path / f"all__{name}.npy.gz").write_bytes(gzip.compress(content))
    (tmp_path / "dataset.json").write_text('{"vocab_size": 12}')
    result = read_puzzles(tmp_path)
    assert to_text(result.grids) == [P] and to_text(result.answers) == [A]
    assert get_puzzle_source(tmp_path / "all__inputs.npy.gz") == tmp_path
    assert get_puzzle_source(tmp_path / "puzzles.npy") == tmp_path / "puzzles.npy"


@pytest.mark.parametrize(
    ("size", "boxes"), [(4, True), (6, True), (8, True), (9, True), (12, True), (7, False)]
)
@pytest.mark.parametrize("padding", [0, 1, 3])
@pytest.mark.parametrize("count", [1, 9, 36])
def test_rows_with_empty_fields_keep_their_size(tmp_path, size, boxes, padding, count):
    puzzles = generate(count, seed=count, size=size, boxes=boxes)
    puzzles[..., 0] = solve(puzzles, boxes=boxes).grids[..., 0]  # a row without clues could be spacing
    lines = [",".join(str(cell or "") for cell in row) + "," * padding for row in puzzles.reshape(-1, size)]
    (tmp_path / "rows.csv").write_text("\n".join(lines))
    assert np.array_equal(read_puzzles(tmp_path / "rows.csv", boxes=boxes).grids, puzzles)


@pytest.mark.parametrize("size", [6, 8, 12])
@pytest.mark.parametrize("layout", ["line", "with answer", "rows", "json"])
def test_grids_with_rectangular_boxes_are_read(read_content, size, layout):
    puzzles = generate(3, seed=0, size=size)
    lines = to_text(puzzles)
    if layout == "with answer":
        lines = map(",".join, zip(lines, to_text(solve(puzzles).grids), strict=True))
    if layout == "rows":
        lines = [line[start : start + size] for line in lines for start in range(0, size**2, size)]
    if layout == "json":
        lines = map(json.dumps, puzzles.tolist())
    assert np.array_equal(read_content("\n".join(lines)).grids, puzzles)
