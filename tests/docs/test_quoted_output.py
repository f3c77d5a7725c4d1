"""What the manual quotes of the two shipped recordings is what the commands print."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT

import agentsim
from agentsim.cli import app

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
QUOTES = [
    pytest.param(command, quote, id=f"{page}: {command}")
    for page in PAGES
    for command, quote in re.findall(
        r"^```console\n\$ agentsim (\w+ (?:demo|values)\.db[^\n]*)\n(.*?)^```",
        (ROOT / page).read_text(),
        re.M | re.S,
    )
]


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    agentsim.open(ROOT / "agentsim/demo/recording.db").replay(folder / "demo.db")
    shutil.copy(ROOT / "examples/paper_a/recording.db", folder / "values.db")
    return folder


def is_among(cells, line):
    """Whether the line has these cells in this order, since a quoted table may leave columns out."""
    printed = iter(line.split())
    return all(cell in printed for cell in cells)


@pytest.mark.parametrize(("command", "quote"), QUOTES)
def test_a_quote_is_printed(command, quote, recordings, monkeypatch, capsys):
    monkeypatch.chdir(recordings)
    app(shlex.split(command), standalone_mode=False)
    printed = capsys.readouterr().out

    for entry in re.split(r"\n(?! )", quote.strip()):  # a finding goes on over indented lines
        if entry.startswith("- "):
            for words in entry.split("[...]"):
                assert " ".join(words.split()) in " ".join(printed.split())
        else:
            assert any(is_among(entry.split(), line) for line in printed.splitlines()), entry
