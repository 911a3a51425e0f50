import shutil

import pytest

from .postgres import Server, find_programs
from .support import REPOSITORY, run


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    if not shutil.which("go"):
        pytest.skip("needs Go")
    binary = tmp_path_factory.mktemp("cli") / "highwater"
    run("go", "build", "-o", binary, "./cmd/highwater", cwd=REPOSITORY)
    return binary


@pytest.fixture(scope="session")
def postgres():
    if not find_programs():
        pytest.skip("needs PostgreSQL")
    with Server() as server:
        yield server
