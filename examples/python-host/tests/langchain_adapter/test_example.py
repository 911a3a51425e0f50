import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "langchain_app.py"


def test_the_example_tells_its_story(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    lines = capsys.readouterr().out.splitlines()
    assert [line.split(":")[0].strip() for line in lines] == [
        "ask_analyst",
        "web_search",
        "blog",
        "reset",
        "web_search",
    ]
    assert "Acme" in lines[0]
    assert "write_down" in lines[1]
    assert "write_down" in lines[2]
    assert "Denied" not in lines[4]
