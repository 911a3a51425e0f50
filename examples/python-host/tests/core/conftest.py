import os

import pytest

from .postgres import Server, find_programs


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        assert not os.environ.get("CI"), "PostgreSQL is not installed"
        pytest.skip("needs PostgreSQL")
    with Server() as server:
        yield server
