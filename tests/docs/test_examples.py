"""The studies in examples/, and the recording that docs/findings.md reports."""

import html
import subprocess
import sys

import pytest
from helpers import ROOT, WEAK_MODEL, cli
from ladders import novelist
from talking import speak

import agentsim
from agentsim import InputError, Study
from agentsim.util.settings import read_toml

PAPER_A = ROOT / "examples/paper_a"


@pytest.mark.parametrize("name", ["grid", "paper_a/embedded", "paper_a/full"])
def test_a_study_runs_against_any_backend(server, name):
    keys = read_toml(ROOT / f"examples/{name}.toml")
    own = {"backend": server.backend(), "personas": ["You are [p1]."], "instrument": "open-values"}
    Study.load(ROOT / f"examples/{name}.toml")
    assert Study(**keys | own).run().answers().value.count() == 570 * (4 if name == "grid" else 1)


@pytest.mark.parametrize(("name", "sizes"), [("population", [1, *[48] * 5]), ("individuals", [1, 5, 5])])
def test_paper_bs_small_studies_run(server, db, name, sizes):
    """With what needs no download."""
    keys = read_toml(ROOT / f"examples/paper_b/embedded-{name}.toml")
    keys |= {"backend": server.backend(), "instrument": "open-big-five", "repeats": 2}
    keys["personas"]["dataset"] = None
    server.behave = novelist
    answers = Study(**keys).run(db).answers()
    assert answers.groupby("condition", sort=False).persona.nunique().tolist() == sizes
    assert answers.value.notna().all()


def test_the_discussion_runs(server):
    server.behave = speak
    keys = read_toml(ROOT / "examples/discussion.toml") | {"backend": server.backend()}
    run = Study(**keys, folder=ROOT / "examples").run()
    assert run.turns().text.count() == 12 and run.answers().value.count() == 24


def test_the_recording_is_that_of_the_study_and_its_generated_personas(tmp_path):
    subprocess.run(
        [sys.executable, PAPER_A / "make_personas.py", "140", tmp_path / "personas.csv"], check=True
    )
    backend = {"kind": "replay", "path": PAPER_A / "recording.db"}
    again = Study(**read_toml(PAPER_A / "embedded.toml") | {"backend": backend, "folder": tmp_path}).run()
    recorded = agentsim.open(PAPER_A / "recording.db").answers().value
    assert recorded.count() == 79_800 and again.answers().value.equals(recorded)


def test_the_recording_gives_the_published_findings_with_no_model(tmp_path, monkeypatch):
    monkeypatch.setattr("agentsim.analysis.embedding.minilm.minilm", None)
    run, page = (
        agentsim.open(PAPER_A / "recording.db").replay(tmp_path / "run.db"),
        (ROOT / "docs/findings.md").read_text(),
    )
    for basis in ("draws", "expected"):
        tables = run.analyze("pci", basis=basis, sweep=False).tables
        assert f"| {tables['grounding'].moran_i[0]:.4f} |" in page
        assert f"| {tables['items'].grounded.sum()} of 57 |" in page
    assert f"| {run.analyze('cfa').tables['fit'].cfi[0]:.3f} |".replace("0.", ".") in page


def test_a_weak_models_orderly_probabilities_earn_no_pass(monkeypatch):
    monkeypatch.setattr("agentsim.analysis.embedding.minilm.minilm", None)
    run = agentsim.open(WEAK_MODEL)
    assert run.analyze("cfa").lead[0].startswith("Hardly. The median item loads")
    assert run.analyze("pci", sweep=False, permutations=39).verdicts[0].outcome == "unclear"


def test_a_report_can_be_of_expected_values_while_stability_keeps_the_draws(tmp_path, db):
    run, page = agentsim.open(ROOT / "agentsim/demo/recording.db").replay(db), tmp_path / "page.html"
    assert cli("report", db, "-o", page, "--set", "basis=expected").returncode == 0
    text = html.unescape(page.read_text())
    assert (
        "These findings are of expected values" in text
        and run.analyze("stability").verdicts[0].evidence in text
    )
    assert run.analyze("reliability", basis="expected").verdicts[0].evidence in text
    split = run.analyze("reliability", basis="expected").tables["variance"]
    assert (split.noise == 0).all() and (split.persona_by_item > 0).all()
    with pytest.raises(InputError, match="expected values lack; leave out basis"):
        run.analyze("stability", basis="expected")
    with pytest.raises(InputError, match="unknown basis 'exact'"):
        run.report(page, basis="exact")
