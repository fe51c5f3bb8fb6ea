import pytest
from support import run
from tictacmoe_support import random_model

from tictacmoe.studies import Lab, open_evidence


@pytest.fixture(scope="session")
def lab():
    """The model in the package. Tests rely on its perfect play, and on none of its other figures."""
    return Lab.load()


@pytest.fixture(scope="session")
def shipped_studies(tmp_path_factory):
    """Both studies with their defaults, by name."""
    folders = {name: tmp_path_factory.mktemp(name) for name in ("interventions", "paths")}
    for name, folder in folders.items():
        run("evaluate", "job=study", f"study={name}", f"out={folder}")
    return {name: open_evidence(folder) for name, folder in folders.items()}


@pytest.fixture
def random_packet(tmp_path):
    def write(seed=0, name=None, load_address=0x4000, **sizes):
        path = tmp_path / (name or f"{seed}.packet")
        path.write_bytes(random_model(seed, **sizes).to_packet(load_address).to_bytes())
        return path

    return write
