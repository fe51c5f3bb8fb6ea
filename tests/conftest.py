import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside data, which is not part of the project."""
    if "GRAM_DATA" not in os.environ:
        pytest.skip("needs outside data: set GRAM_DATA to its folder")
    return Path(os.environ["GRAM_DATA"])
