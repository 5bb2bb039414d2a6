import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets and captures, which the project does not ship."""
    folder = os.environ.get("GRIDRANGE_TEST_DATA")
    if not folder:
        pytest.skip("GRIDRANGE_TEST_DATA does not name the folder of public test data")
    return Path(folder)
