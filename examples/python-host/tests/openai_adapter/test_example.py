import subprocess
import sys
from pathlib import Path


def test_the_example_plays_its_story():
    example = Path(__file__).parents[2] / "examples" / "openai_agents_app.py"
    output = subprocess.check_output([sys.executable, example], text=True)
    search, hand_off, answer, blog, reset = output.splitlines()
    assert "(write_down)" in search
    assert "(ceiling)" in hand_off
    assert "[CONFIDENTIAL]" in answer
    assert "write_down" in blog
    assert "[PUBLIC]" in reset
