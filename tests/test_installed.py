"""The commands as pip installs them, in an environment that cannot see the checkout."""

import json
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from support import ROOT

ONE_JOB_EACH = [
    "gram-train experiment=tictacmoe trainer.max_steps=5 out=moe",
    "gram-evaluate job=tictacmoe out=boards",
    "gram-export-c64 out=c64",
]
OTHER_JOBS = [
    "gram-train -m experiment=sudoku_4x4 arm=p,q trainer.max_steps=2 validation.steps=1 out=arms",
    "gram-evaluate job=sweep runs=arms limit=2 out=table",
    "gram-evaluate splits=weak_ood limit=5 out=sudoku",
    "gram-evaluate job=queens limit=1 out=queens",
    "gram-evaluate job=c64 limit=2 out=emulated",
    "gram-evaluate job=study study=paths out=study",
]


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *map(str, arguments)], check=True)


def install_and_run(source, folder, lines):
    """Returns the results in each `out=`."""
    prefix = folder / "environment"
    venv.create(prefix)
    wheels = folder / "wheels"
    pip("wheel", "--no-deps", "--no-build-isolation", "--wheel-dir", wheels, source)
    pip("--python", prefix, "install", "--no-deps", "--no-compile", *wheels.glob("*.whl"))
    # The dependencies come from here. A plain path does not bring this environment's editable install along.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": prefix}))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for program, *arguments in map(str.split, lines):
        done = subprocess.run(
            [prefix / "bin" / program, *arguments], cwd=folder, env=clean, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
    return {path.parent.name: json.loads(path.read_text()) for path in folder.glob("*/report.json")}


def test_the_wheel_runs_every_job_with_its_own_configs_and_models(tmp_path):
    reports = install_and_run(ROOT, tmp_path, ONE_JOB_EACH + OTHER_JOBS)
    assert reports["sudoku"]["results"]["sets"][0]["solved"] == 5
    assert reports["boards"]["results"]["set_errors"] == 0
    assert reports["table"]["results"]["runs"] == 2
    assert all(next(iter(reports[name]["inputs"])).startswith(str(tmp_path)) for name in ("sudoku", "boards"))


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs the git repository")
def test_a_git_url_installs_all_three_commands(tmp_path):
    reports = install_and_run(f"git+{ROOT.as_uri()}", tmp_path, ONE_JOB_EACH)
    assert reports.keys() == {"moe", "boards", "c64"} and (tmp_path / "c64/game.prg").exists()
