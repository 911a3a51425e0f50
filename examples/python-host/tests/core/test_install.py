"""The package works outside the checkout, however it was installed."""

import os
import sys
import zipfile

import pytest

from .support import REPOSITORY, run

PACKAGE = REPOSITORY / "examples" / "python-host"


def install_and_play(requirement, directory):
    """Installs only the package. Its dependencies are those of this environment."""
    target = directory / "site"
    pip = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-deps"]
    run(*pip, "--no-index", "--target", target, requirement)
    outside = {"cwd": directory, "env": os.environ | {"PYTHONPATH": str(target)}}
    where = "import highwater; print(highwater.__file__)"
    assert run(sys.executable, "-c", where, **outside).startswith(str(target))
    story = run(sys.executable, "-m", "highwater", "demo", **outside)
    for code in ("ceiling", "depth", "cycle", "write_down", "reset_forbidden"):
        assert f"DENY   {code}" in story


@pytest.mark.parametrize("kind", ["wheel", "sdist"])
def test_a_built_distribution(tmp_path, kind):
    run(
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "-t",
        kind,
        "-d",
        tmp_path,
        cwd=PACKAGE,
    )
    (built,) = tmp_path.iterdir()
    if kind == "wheel":
        with zipfile.ZipFile(built) as wheel:
            module = wheel.read("highwater/highwater.wasm")
            assert "highwater/py.typed" in wheel.namelist()
        assert module == (REPOSITORY / "host" / "highwater.wasm").read_bytes()
    install_and_play(built, tmp_path)


@pytest.mark.skipif(not (REPOSITORY / ".git").exists(), reason="needs a git checkout")
def test_a_git_url(tmp_path):
    url = f"git+{REPOSITORY.as_uri()}#subdirectory=examples/python-host"
    install_and_play(url, tmp_path)
