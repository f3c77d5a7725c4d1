"""The examples in the README, the manual and the notebook, run as they are written."""

import json
import re
import shlex
import shutil
import tomllib
import zlib

import numpy as np
import pandas as pd
import pytest
import typer
from helpers import ROOT
from server import Server

from agentsim import Instrument, Study
from agentsim.backends import presets
from agentsim.cli import app
from agentsim.cli.options import with_ray_address

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These need a cluster, a provider or an hour, and have tests of their own. Here they are only parsed.
ONLY_PARSED = re.compile(
    r"--ray|--batch|--shard|merge|demo|examples/|(values|grid|individuals|population)\.db"
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def having(language):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, language)], ids=lambda p: p.name)


def by_profile(seen):
    """Five traits that follow from the prompt, and take turns over the items."""
    if not seen.labels:
        return "I garden."
    rng = np.random.default_rng(zlib.crc32(seen.prompt.encode()))
    leaning = np.resize(rng.normal(3, 0.9, 5), len(seen.items)) + rng.normal(0, 0.3, len(seen.items))
    replies = np.clip(np.round(leaning + rng.normal(0, 0.5, (seen.n, len(seen.items)))), 1, 5).astype(int)
    return [json.dumps(dict(zip(seen.items, row.tolist(), strict=True))) for row in replies]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """The files that the examples speak of, with each backend profile pointed at a loopback server."""
    folder, server = tmp_path_factory.mktemp("docs"), Server()
    server.behave = by_profile
    profiles = {name: folder / f"{name}.toml" for name in presets.built_in_presets()}
    for path in profiles.values():
        path.write_text(
            f'model = "hosted_vllm/mock"\napi_base = "{server.url}"\nprice = {{input = 1, output = 1}}'
        )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(presets, "built_in_presets", lambda: profiles)
        (folder / "study.toml").write_text(
            blocks(ROOT / "docs/studies.md", "toml")[0].replace("n = 100", "n = 60")
        )
        Study.load(folder / "study.toml").run(folder / "run.db")
        shutil.copy(folder / "run.db", folder / "pilot.db")
        answers = np.random.default_rng(0).integers(1, 6, (30, 120))
        pd.DataFrame(answers, columns=[f"i{n}" for n in range(1, 121)]).to_csv(
            folder / "answers.csv", index=False
        )
        yield folder
    server.close()


@pytest.fixture
def folder(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@having("python")
def test_python_examples_run(page, folder, minilm):
    code = "\n".join(blocks(page, "python"))
    if "study.run(" in code:
        (folder / "pilot.db").unlink()
    names = {"__name__": "example"}
    exec(compile(code, page.name, "exec"), names)
    assert names.keys() - {"__name__", "__builtins__"}


@having("sh")
def test_commands_run(page, folder, minilm):
    commands = typer.main.get_command(app).commands
    for line in "\n".join(blocks(page, "sh")).splitlines():
        program, *words = shlex.split(line, comments=True) or [""]
        if program == "make":
            assert re.search(rf"^{words[0]}:", (ROOT / "Makefile").read_text(), re.M)
        elif program.endswith("agentsim") and ONLY_PARSED.search(line):
            commands[words[0]].make_context(words[0], with_ray_address(words[1:]))
        elif program.endswith("agentsim"):
            if "--human" in words:
                shutil.copy("run.db", "people.db")
            assert not app(words, standalone_mode=False), line


@having("toml")
def test_study_and_instrument_files_are_valid(page, folder):
    base = tomllib.loads((folder / "study.toml").read_text())
    for block in blocks(page, "toml"):
        keys = tomllib.loads(block)
        if "items" in keys:
            keys = {"instrument": Instrument(**keys)}
        elif "where" in keys:
            keys = {"personas": base["personas"] | keys}
        elif "grid" in keys:
            keys["backend"] = {"model": "openai/gpt-5.4-mini"}
        assert Study(**base | keys).plan().requests


@having("jinja")
def test_templates_give_answers(page, folder):
    for block in blocks(page, "jinja"):
        (folder / "own.j2").write_text(block)
        own = Study(
            instrument="open-big-five", personas=["You row."], backend="vllm", asking={"prompt": "own.j2"}
        )
        assert own.run().answers().value.count() == 20


def test_the_notebook_runs(tmp_path, monkeypatch, minilm):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "examples/walkthrough.ipynb").read_text())["cells"]
    names = {}
    for cell in cells:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["run"].answers().value.count() == 2400 and (tmp_path / "walkthrough.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.+)$", file.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
