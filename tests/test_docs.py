"""The manual's examples run as written."""

import re
from pathlib import Path

import pytest

from tests.photos import photo, save, shrink

DOCS = Path(__file__).parent.parent / "docs"


@pytest.mark.parametrize("page", ["python.md", "index-format.md"])
def test_python_examples(page, cli, folder, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    save(shrink(photo("coffee.png"), 8), tmp_path / "small.png")
    cli("index", "photos", "--index", "my-index")
    cli("load", "--index", "my-index", "--qdrant", "my-qdrant")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL):
        exec(block, names)
    assert "coffee.png" in capsys.readouterr().out.splitlines()[0]
