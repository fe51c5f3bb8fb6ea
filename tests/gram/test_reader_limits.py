import gzip
import io
import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet
from sudoku_oracles import ANSWER, PUZZLE

from gram.puzzles.formats.json_records import MAX_DOCUMENT_LENGTH
from gram.puzzles.formats.streams import MAX_LINE_LENGTH
from gram.puzzles.grids import to_text
from gram.puzzles.reader import read_puzzles, stream_puzzles
from gramrun.errors import UserError

RECORD = json.dumps({"puzzle": PUZZLE, "answer": ANSWER})


def format_array_header(shape, dtype="<i8"):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": dtype, "fortran_order": False, "shape": shape})
    return stream.getvalue()


def format_parquet(value):
    stream = io.BytesIO()
    parquet.write_table(pyarrow.table({"puzzle": [value]}), stream)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("create_content", "message"),
    [
        (lambda: f"{PUZZLE[:9]}\n" * 3 + "-" * 40_000 + "x\n", "line 4: expected row 4"),
        (lambda: f"{PUZZLE}\n" + "1" * (MAX_LINE_LENGTH + 1), "line 2: the line exceeds the limit"),
        (lambda: "\n" * 200_000 + PUZZLE, "no puzzles in its first 100,000 lines"),
        (lambda: f'id,puzzle\n1,{PUZZLE}\n2,"' + "x\n" * 100_000, "line 3: .*field limit"),
        (lambda: '[{"a":' * 100_000, "nesting exceeds the limit"),
        (lambda: '{"a":' * 40 + "1" + "}" * 40, "nesting exceeds the limit"),
        (
            lambda: f'{RECORD}\n{{"a": "{"x" * MAX_LINE_LENGTH}"}}',
            "line 2: the line exceeds the limit",
        ),
        (lambda: '{"a": [' + "0," * (MAX_DOCUMENT_LENGTH // 2) + "0]}", "a JSON document exceeds the limit"),
        (lambda: '{"puzzle": ' + "1" * 5000 + "}", "line 1: invalid JSON"),
        (lambda: json.dumps(dict.fromkeys(range(5000), 0)), "5,000 fields, and the limit"),
        (lambda: gzip.compress(f"{PUZZLE}\n".encode() + b" " * 2**24), "exceeds the limit"),
        (
            lambda: gzip.compress(format_array_header((2**18, 81), "u1") + bytes(81 * 2**18)),
            "compression ratio",
        ),
        (lambda: format_array_header((10**12, 81)), "not a readable NumPy array"),
        (lambda: format_array_header((10**30, 81)), "not a readable NumPy array"),
        (lambda: format_array_header((2**62, 9, 9)), "not a readable NumPy array"),
        (lambda: format_array_header((10**12,), "S0"), "it needs integers or strings"),
        (lambda: format_parquet("1" * 2 * MAX_LINE_LENGTH), "row 1: .*exceeds the limit"),
    ],
)
def test_content_beyond_a_limit_is_refused(tmp_path, create_content, message):
    content = create_content()
    (tmp_path / "puzzles").write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(UserError, match=message):
        read_puzzles(tmp_path / "puzzles")


@pytest.mark.parametrize("template", ["[{}]", '{{"puzzles": [{}]}}'])
def test_a_json_document_may_be_longer_than_a_record(tmp_path, template):
    count = 2 * MAX_LINE_LENGTH // len(RECORD)
    (tmp_path / "puzzles").write_text(template.format(",".join([RECORD] * count)))
    puzzles = read_puzzles(tmp_path / "puzzles")
    assert to_text(puzzles.answers) == [ANSWER] * count and puzzles.lines[-1] == count


@pytest.mark.parametrize(("header", "line"), [("", PUZZLE), ("puzzle,answer\n", f"{PUZZLE},{ANSWER}")])
def test_streaming_memory_does_not_grow_with_the_file(tmp_path, monkeypatch, header, line):
    monkeypatch.setattr("gram.puzzles.puzzle_set.CHUNK", 100)

    def measure_peak_bytes(count):
        (tmp_path / "puzzles").write_text(header + f"{line}\n" * count)
        tracemalloc.start()
        try:
            assert sum(map(len, stream_puzzles(tmp_path / "puzzles"))) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert measure_peak_bytes(1000) + 200_000 > measure_peak_bytes(10_000)


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and sparse files")
def test_a_line_larger_than_the_address_space_limit_is_refused(tmp_path):
    with (tmp_path / "puzzles").open("w") as file:
        file.write(f"{PUZZLE}\n" * 10)
        file.truncate(2**32)
    code = (
        "import resource, sys; from gram.puzzles.reader import read_puzzles\n"
        "size = int(open('/proc/self/statm').read().split()[0]) * resource.getpagesize() + 2**26\n"
        "resource.setrlimit(resource.RLIMIT_AS, (size, size))\n"
        "read_puzzles(sys.argv[1])"
    )
    result = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "puzzles"], capture_output=True, text=True
    )
    assert "line 11: the line exceeds the limit" in result.stderr
