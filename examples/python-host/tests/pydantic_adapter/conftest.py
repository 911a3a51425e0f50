import pytest

from .kit import World


@pytest.fixture
def world():
    return World()
