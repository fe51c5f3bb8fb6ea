"""Path arguments, flags, limits and Ctrl-C, as docs/arguments.md states them."""

import contextlib
import json
import os
import pkgutil
import re
import resource
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAliasType, get_args, get_origin, get_type_hints

import pytest
import torch
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hypothesis import example, given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from pydantic import BaseModel
from support import ROOT, run_script

from gramrun.cli import compose
from gramrun.commands.composition import prepare_overrides, resolve_config
from gramrun.commands.messages import describe_error
from gramrun.commands.overrides import parse_override
from gramrun.commands.paths import PATH_KEYS
from gramrun.errors import UserError
from gramrun.sweep import trial_name, trial_overrides
from gramrun.task import LaunchSettings

SPECIAL_NAME = "größe (1), it's a=b.txt"
FRAGMENTS = [*"a1 \t\n,='\"\\[](){}$%*?~:#ö", "${", "${seed}", "${x}", "1.10", "true", "???", "seed=1"]
FILE_NAMES = st.one_of(
    st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=8).map("".join),
    st.text(st.characters(codec="utf-8", exclude_characters="/\0"), min_size=1, max_size=20),
).filter(lambda name: name not in (".", "..", "~") and name.lower() != "null")
PUZZLES_TASK = """
import toy_task
class PuzzleSettings(ToySettings):
    puzzles: toy_task.InputPath
def task(settings: PuzzleSettings, run):
    return toy_task.task(settings, run)
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))


def create_files(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def run_task_module(source, *arguments):
    Path("custom_task.py").write_text(f"import signal\nfrom toy_task import ToySettings\n{source}")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "tests"), "."])}
    return run_script(
        "evaluate",
        "~job",
        "+task=custom_task.task",
        *arguments,
        env=environment,
        preexec_fn=restore_sigint,
        process_group=0,
    )


def restore_sigint():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a test run in the background inherits SIG_IGN


def expand_sweep(*arguments):
    """Return each trial's overrides, as Hydra's sweeper passes them to the launcher."""
    overrides = prepare_overrides("evaluate", arguments, multirun=True)
    return BasicSweeper.split_arguments([parse_override(item) for item in overrides], None)[0]


def resolve_puzzles(override):
    return resolve_config(OmegaConf.create({"puzzles": parse_override(override).value()}))["puzzles"]


def find_path_keys(annotation, key=""):
    if annotation is Path:
        yield key
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield from find_path_keys(field.annotation, f"{key}.{name}".lstrip("."))
    elif isinstance(annotation, TypeAliasType):
        yield from find_path_keys(annotation.__value__, key)
    elif get_origin(annotation):
        for argument in get_args(annotation):
            yield from find_path_keys(argument, key)


def test_every_path_setting_is_a_path_key():
    configs = "\n".join(path.read_text() for path in (ROOT / "configs").rglob("*.yaml"))
    tasks = [pkgutil.resolve_name(name) for name in re.findall(r"^task: ([\w.]+)", configs, re.MULTILINE)]
    settings_types = [LaunchSettings, *(get_type_hints(task)["settings"] for task in tasks)]
    assert {key for settings_type in settings_types for key in find_path_keys(settings_type)} == PATH_KEYS


@pytest.mark.parametrize(
    "name",
    [
        "2024_01_05",
        "1.10",
        "1e3",
        "true",
        "007",
        SPECIAL_NAME,
        " a ",
        "[1] *.txt",
        "a\\",
        "${x}",
        "a${",
        "{a:1}",
    ],
)
def test_a_path_is_taken_as_typed(name):
    arguments = [f"out={name}", f"model={name}", f"++puzzles={name}", f"+runs={name}", f"data.train={name}"]
    config = compose("evaluate", arguments)
    assert [config[key] for key in ("out", "model", "puzzles", "runs")] == [name] * 4
    assert config["data"]["train"] == name


@given(FILE_NAMES)
@example("[a]")
@example("'a'")
@example("???")
@example("~no-such-user")
def test_any_file_name_round_trips_alone_in_a_list_and_in_a_sweep(name):
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        create_files(name, "other.txt")
        (alone,) = prepare_overrides("evaluate", [f"puzzles={name}"], multirun=False)
        ((in_list,),) = expand_sweep(f"puzzles=[other.txt,{name},other.txt]")
        (first,), (other,), (last,) = expand_sweep(f"puzzles={name},other.txt,{name}")
        _, list_item, _ = resolve_puzzles(in_list)
        assert resolve_puzzles(other) == "other.txt"
        for path in (list_item, *map(resolve_puzzles, (alone, first, last))):
            assert Path(path).expanduser().absolute() == Path(name).absolute()


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("puzzles=[a.csv, 1.10,'b, c.txt']", ["a.csv", "1.10", "b, c.txt"]),
        ("model=[s/arm=q,seed=1/m,s/arm=q,seed=2/m]", ["s/arm=q,seed=1/m", "s/arm=q,seed=2/m"]),
        ('puzzles="a (1).txt"', "a (1).txt"),
        (r"puzzles='it\'s'", "it's"),
        (r"puzzles=x\=1\,y", "x=1,y"),
        ("model=null", None),
        ("out=null", "null"),
        ("out=[a]", "[a]"),
        ("out=~/x", "/home/user/x"),
        ("out=${seed}", "3"),
        ("out=größe/${decode.name} ${x}", "größe/auto ${x}"),
        ("out='runs/${seed}'", "runs/3"),
        (r"out=\${seed}", "${seed}"),
        ("out=${oc.env:UNSET_VARIABLE,a}/${now:%%}", "a/%"),
    ],
)
def test_lists_quotes_and_interpolations(argument, expected, monkeypatch):
    monkeypatch.setenv("HOME", "/home/user")
    create_files("x=1,y")
    assert compose("evaluate", ["seed=3", argument])[argument.partition("=")[0]] == expected


@pytest.mark.parametrize(
    "value",
    [
        "a.txt,d/b.txt",
        "2024,1.5,007",
        "'a.txt',\"x=1,y\"",
        "a b.txt, a.txt",
        r"x\=1\,y,null",
        "[a.txt,2024],[d/b.txt],a.txt",
        "a${seed}.txt,${oc.env:NAME,a.txt}",
        "choice(a.txt,2024)",
    ],
)
def test_a_sweep_that_hydra_reads_correctly_keeps_its_trial_names(value):
    create_files("a.txt", "d/b.txt", "2024", "1.5", "007", "a b.txt", "x=1,y")
    (expected,) = BasicSweeper.split_arguments([parse_override(f"puzzles={value}")], None)
    assert expand_sweep(f"puzzles={value}") == expected


def test_a_trial_name_gives_back_a_quoted_path_with_commas():
    overrides = ["model='größe/arm=q,seed=1/model.ckpt'", "seed=2"]
    assert trial_overrides(trial_name(overrides)) == overrides


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a,b", [["./a,b"], ["./a", "./b"]]),
        ("[a]", [["./[a]"], [["./a"]]]),
        ("[a,b]", [[["./a,b"]], [["./a", "./b"]]]),
    ],
)
def test_an_ambiguous_value_is_refused_with_a_spelling_for_each_reading(value, expected):
    create_files("a", "b", "a,b", "[a]")
    with pytest.raises(UserError, match="is ambiguous") as raised:
        expand_sweep(f"puzzles={value}")
    spellings = re.search(r"Write (\S+) or (\S+), and", str(raised.value)).groups()
    assert [[resolve_puzzles(item) for (item,) in expand_sweep(text)] for text in spellings] == expected


def test_several_paths_without_a_list_or_a_sweep_get_a_hint():
    create_files("a", "b")
    with pytest.raises(UserError, match=r"Add -m to sweep over them, or write a list"):
        compose("evaluate", ["puzzles=a,b"])


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_a_sweep_over_special_paths_prints_paths_that_can_be_pasted(launcher):
    output_directory, names = "größe %j%a, ${x=1 ", [SPECIAL_NAME, "arm=q,seed=1/${1.10"]
    create_files(*names)
    arguments = [f"out={output_directory}", "-m", f"+puzzles={','.join(names)}", f"hydra/launcher={launcher}"]
    arguments += ["hydra.launcher.n_jobs=2"] * (launcher == "joblib")
    result = run_task_module(PUZZLES_TASK, *arguments)
    assert result.returncode == 0, result.stderr
    reports = list(Path(output_directory).glob("*/report.json"))
    sources = {json.loads(path.read_text())["config"]["puzzles"] for path in reports}
    assert sources == {str(Path(name).resolve()) for name in names}
    directories = {path.name for path in Path().glob("*/")} - {".submitit", "__pycache__"}
    assert directories == {output_directory, "arm=q,seed=1"}
    if launcher != "submitit_local":  # which writes a trial's output to a log file
        printed = re.findall(r"^Wrote (.*report\.json)$", result.stdout, re.MULTILINE)
        pasted = compose("evaluate", [f"puzzles=[{','.join(printed)}]"])["puzzles"]
        assert sorted(map(Path, pasted)) == sorted(reports)


def test_flags_may_stand_between_overrides():
    result = run_script(
        "evaluate", "out=1.10", "--cfg", "job", f"puzzles={SPECIAL_NAME}", "--resolve", "~splits"
    )
    config = OmegaConf.create(result.stdout)
    assert (config.out, config.puzzles, "splits" in config) == ("1.10", SPECIAL_NAME, False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seed=shuffle(range(0,1000000000))"], "more than 1,000 trials"),
        (["seed=range(0,1,1e-300)"], "more than 1,000 trials"),
        (["seed=range(77)", "limit=range(13)"], "over seed, limit has more than 1,000 trials"),
        (["seed=range(0,0)"], "no trials"),
        (["seed=range(0,9,0)"], "nonzero step"),
        (["seed=" + "9" * 4092], "more than 4,096 characters"),
        (["seed=" + "[" * 9 + "]" * 9], "more than 8 deep"),
        (["out=" + "${oc.env:" * 9 + "a" + "}" * 9], "more than 8 deep"),
        (["puzzles=" + "a," * 1001], "more than 1,000 commas"),
        (["out=" + "ö" * 128], "too long"),
        (["out=" + "a/" * 2048], "too long"),
        (["out="], "empty path"),
        (["puzzles=[a,]"], "empty path"),
    ],
)
def test_an_argument_beyond_a_limit_is_refused(arguments, message):
    with pytest.raises(UserError, match=message):
        prepare_overrides("evaluate", arguments, multirun=True)


def test_a_sweep_at_the_limit_is_accepted():
    assert len(expand_sweep("seed=range(100)", "limit=range(10)")) == 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["out=a\0b"], r"out=a\\x00b contains a NUL"),
        (["out=" + "a" * 40_000], "the limit is 32,768"),
        (["seed=1"] * 257, "the limit is 256"),
        (["out=${oc.env:UNSET_VARIABLE,''}"], "empty path"),
    ],
)
def test_compose_checks_its_arguments(arguments, message):
    with pytest.raises(UserError, match=message):
        compose("evaluate", arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["seed=range(0,1000000000)", "-m"], "more than 1,000 trials"),
        (["-m", "decode=glob(*)", "seed=range(1000)"], "more than 1,000 trials"),
        ([os.fsdecode(b"out=a\xff")], "not valid UTF-8"),
        (["--resolve"], "--resolve flag can only be used"),
        (["--no-such-flag"], "cannot read the argument --no-such-flag"),
    ],
)
def test_a_bad_command_line_gets_one_line_under_a_memory_limit(arguments, message):
    result = run_script(
        "evaluate", *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
    )
    assert (result.returncode, result.stderr.count("\n"), list(Path().iterdir())) == (1, 1, [])
    assert message in result.stderr


def test_allocation_failures_get_a_message_and_other_runtime_errors_do_not():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    for error in (raised.value, MemoryError(), torch.OutOfMemoryError()):
        assert describe_error(error).startswith("out of memory")
    assert describe_error(RuntimeError("shape mismatch")) is None


def test_a_bug_in_a_task_keeps_its_traceback():
    result = run_task_module("def task(settings: ToySettings, run): 1 / 0")
    assert result.returncode == 1 and "Traceback" in result.stderr and "ZeroDivisionError" in result.stderr


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("try: signal.raise_signal(2)\nexcept BaseException: pass", id="swallowed by an import"),
        pytest.param(
            "def task(settings: ToySettings, run):\n"
            "    try: signal.raise_signal(2)\n"
            "    except KeyboardInterrupt: raise SystemExit(1)",
            id="converted",
        ),
        pytest.param(
            "class Resource:\n"
            "    def __del__(self): signal.raise_signal(2)\n"
            "def task(settings: ToySettings, run): Resource()",
            id="in a finalizer",
        ),
    ],
)
def test_ctrl_c_exits_with_130_whatever_a_library_does_with_it(source):
    result = run_task_module(source)
    assert (result.returncode, result.stderr.count("\n")) == (130, 1)
    assert result.stderr.startswith("Interrupted.")


@pytest.mark.parametrize(
    ("command", "module"),
    [("train", "gramrun"), ("train", "signal"), ("export_c64", "hydra"), ("evaluate", "torch._C")],
)
def test_ctrl_c_during_an_import_prints_no_traceback(command, module):
    program = f"""
import os, runpy, sys
class Finder:
    def find_spec(name, *arguments):
        if name == {module!r}:
            os.kill(os.getpid(), 2)
sys.meta_path.insert(0, Finder)
runpy.run_path({str(ROOT / f"{command}.py")!r}, run_name="__main__")
"""
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, preexec_fn=restore_sigint
    )
    assert result.returncode == 130 and "Traceback" not in result.stderr


def test_ctrl_c_while_a_joblib_worker_starts_prints_no_traceback():
    Path("sitecustomize.py").write_text(
        "import os, sys\n"
        "if 'joblib.externals.loky.backend.popen_loky_posix' in sys.orig_argv: os.killpg(0, 2)"
    )
    arguments = ["-m", "seed=0,1", "+sleep=60", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]
    result = run_task_module("from toy_task import task", *arguments)
    assert result.returncode == 130 and "Traceback" not in result.stderr
