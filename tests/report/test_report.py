import json
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import ROOT, cli, instrument, people, study
from server import Server
from simulate import answers_from, factor_instrument, run_of, table_of

from agentsim import InputError, Persona
from agentsim.analysis import analysis

MARKUP = '</script><img src=x onerror="document.title=1"><b>$x^$</b> <!--'


def embedder(texts):
    return [[len(text), sum(map(ord, text)) % 17, 3] for text in texts]


@analysis
def breaks(run):
    """Always fails."""
    raise KeyError("on purpose")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    def behave(seen):
        rng = random.Random(seen.body["seed"])
        if seen.persona == "p30":
            return MARKUP
        return [
            json.dumps({k: v if rng.random() < 0.7 else rng.randint(1, 6) for k, v in seen.answers().items()})
            for _ in range(seen.n)
        ]

    server = Server()
    server.behave = behave
    personas = [*people(30), Persona(MARKUP, f"[p30] {MARKUP}", **{MARKUP: MARKUP})]
    own = instrument(
        items=[{"text": f"Item {n} {MARKUP}", "scale": MARKUP if n % 2 else "plain"} for n in range(6)]
    )
    conditions = {"standard": {}, MARKUP: {"asking": {"option_order": "reversed"}}}
    yield study(
        server,
        personas=personas,
        instrument=own,
        repeats=3,
        backend={"temperature": 0.7},
        conditions=conditions,
    ).run(tmp_path_factory.mktemp("run") / "run.db")
    server.close()


@pytest.fixture(scope="module")
def page(run):
    run.report(
        run.path.with_suffix(".html"),
        pci={"embedder": embedder, "permutations": 19},
        recovery={"embedder": embedder, "subsets": 19, "permutations": 19, "sweep_subsets": 0},
    )
    return run.path.with_suffix(".html")


def test_the_page_says_what_applied_what_did_not_and_what_failed(page):
    text = page.read_text()
    assert (
        text.index("How far can I trust these synthetic respondents?")
        < text.index("with the profiles shuffled")
        < text.index("<img")
    )
    assert (
        "<code>fidelity</code> needs a run of people" in text
        and "<code>breaks</code> failed: KeyError" in text
    )
    assert text.count("</code> failed") == 1 and MARKUP not in text


def test_in_a_browser(page):
    if not (
        browser := next(
            filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
        )
    ):
        pytest.skip("there is no Chromium on PATH")
    # In a process of its own, since Playwright keeps an event loop running in this thread.
    result = subprocess.run(
        [sys.executable, ROOT / "tests/support/browse.py", browser, page],
        capture_output=True,
        text=True,
        check=True,
    )
    seen = json.loads(result.stdout)
    assert seen["errors"] == [] and seen["requests"] == [page.as_uri()] and seen["title"].startswith("run.db")
    assert (
        seen["ascending"] == sorted(seen["ascending"]) == seen["descending"][::-1]
        and len(set(seen["ascending"])) > 5
    )
    assert (seen["found"], seen["profile"], seen["reply"]) == ([MARKUP], f"[p30] {MARKUP}", MARKUP)
    assert seen["answer"] == "unreadable" and seen["broken_images"] == 0 and seen["narrow_overflow"] == 0


def test_the_methods_record(run, tmp_path):
    assert cli("report", run.path, "-o", tmp_path / "methods.md").returncode == 0
    text = (tmp_path / "methods.md").read_text()
    for fact in (
        "Synthetic",
        "reported itself as mock-1",
        "temperature = 0.7",
        "n = 3",
        "options reversed",
        "18 unreadable",
        "agentsim 0.",
    ):
        assert fact in text
    assert (
        "[THE PROFILE]\n\nThat is who you are." in text
        and "Cost: unknown" in text
        and "## Condition: \\</script" in text
    )


def test_options_are_checked_before_any_work(run, tmp_path):
    with pytest.raises(InputError, match="pci: unknown key 'kep'"):
        run.report(tmp_path / "out.html", pci={"kep": 1})
    assert cli("report", run.path, "-o", tmp_path / "out.pdf").returncode == 2 and not list(
        tmp_path.iterdir()
    )


def test_the_summary_gives_every_verdict_once_and_names_each_condition(db):
    rng, own = np.random.default_rng(0), factor_instrument()
    noises = {"calm": 0.3, "calm: again": 0.3, "still": 0.3, "wild": 9}
    traits = rng.normal(size=(8, 3))
    tables = [table_of(answers_from(traits, own, rng, 4, noise), name) for name, noise in noises.items()]
    run_of(db, own, *tables).report(db.with_suffix(".html"))
    answer = db.with_suffix(".html").read_text().split("the same scores again?")[1].split("</dd>")[0]
    assert answer.count("<p>") == 2 and "<p>calm: Yes" in answer and "<p>wild: No better" in answer
    assert "The verdict is the same for calm: again, still." in answer
