import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from support import ROOT

MAY_IMPORT = {"gram": {"gramrun"}, "tictacmoe": {"quantize", "gramrun"}, "quantize": set(), "gramrun": set()}


def imported_packages(package):
    for path in (ROOT / "src" / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.partition(".")[0]) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield path, node.module.partition(".")[0]


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_imports_run_one_way(package):
    ours = {name for _, name in imported_packages(package)} & MAY_IMPORT.keys()
    assert ours == MAY_IMPORT[package] | {package}


def test_every_import_is_a_declared_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [*project["dependencies"], *project["optional-dependencies"]["d64"], "omegaconf"]  # Hydra's own
    declared, providers = {re.match(r"[\w-]+", item)[0] for item in wanted}, packages_distributions()
    names = {name for package in MAY_IMPORT for _, name in imported_packages(package)}
    for name in names - MAY_IMPORT.keys() - sys.stdlib_module_names:
        assert declared & {provider.lower().replace("_", "-") for provider in providers[name]}, name


def test_hydra_stops_at_the_entry_points():
    imports = (found for package in MAY_IMPORT for found in imported_packages(package))
    directories = {path.parent for path, name in imports if name in ("hydra", "omegaconf")}
    assert directories == {ROOT / "src/gramrun/commands"}
