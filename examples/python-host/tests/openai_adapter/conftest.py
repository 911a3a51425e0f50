import pytest
from highwater import Denied

from .kit import World


@pytest.fixture
def world():
    return World()


@pytest.fixture
def is_open(guard):
    """Whether a conversation has a live root, which another user then cannot open."""

    def is_open(conversation="c1"):
        try:
            guard.open("e", user="nobody", conversation=conversation).close()
        except Denied as denial:
            assert denial.code == "conversation_conflict"
            return True
        return False

    return is_open
