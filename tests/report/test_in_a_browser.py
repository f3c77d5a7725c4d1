import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest
from helpers import ROOT, cli
from PIL import Image
from pypdf import PdfReader
from reported import MARKUP, QUICK

import agentsim
from agentsim import Instrument

RECORDING = ROOT / "agentsim/demo/recording.db"


def browse(page, *uses):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not browser:
        pytest.skip("there is no Chromium on PATH")
    # In a process of its own, since Playwright keeps an event loop running in this thread.
    command = [sys.executable, ROOT / "tests/support/browse.py", browser, page, *uses]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-2000:]
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def seen(page):
    uses = "first_screen sorting searching going_back following saving tabbing_back narrowing printing"
    return browse(page, *uses.split())


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Made by the command, so that no plug-in of another test adds a row."""
    page = tmp_path_factory.mktemp("demo") / "demo.html"
    assert cli("report", RECORDING, "-o", page).returncode == 0
    return browse(page, "first_screen", "shown")


def test_the_page_makes_no_request_and_runs_no_markup(seen, page):
    assert seen["errors"] == [] and seen["first_screen"]["title"].startswith("run.db")
    assert set(seen["requests"]) == {page.as_uri(), page.with_name("elsewhere.html").as_uri()}
    shown = seen["searching"]["shown"]
    assert (shown["id"], shown["profile"], shown["replies"][-1]) == (MARKUP, f"[p30] {MARKUP}", MARKUP)
    assert shown["tables"][1][1][4:] == ["unreadable"] * 3


def test_the_summary_fits_one_screen_and_each_outcome_has_its_own_sign(demo):
    marks = dict(demo["first_screen"]["marks"])
    assert demo["first_screen"]["bottom"] < 800 and len(set(marks.values())) == len(marks) == 4


def test_tables_sort(seen):
    ascending, descending = seen["sorting"]
    assert ascending == sorted(ascending) == descending[::-1] and len(set(ascending)) > 5


def test_search_matches_whole_words_in_any_order(seen):
    def ids(numbers):
        return [f"p{n}" for n in numbers]

    assert seen["searching"]["found"] == {
        "male": ids(range(0, 30, 2)),
        "female technician": ids(range(3, 30, 6)),
        "Technician, FEMALE": ids(range(3, 30, 6)),
        "techn": ids(range(0, 30, 3)),
        "zoe": ["p4"],
        "p1": ["p1"],
        "(": [],
        "[P30]": [MARKUP],
    }


def test_back_returns_to_the_chosen_persona_with_its_own_answers(seen, run):
    before, after = seen["going_back"]["before"], seen["going_back"]["after"]
    assert after | {"is_in_view": None} == before | {"is_in_view": None}
    assert after["chosen"] == after["id"] == "p7" and after["part"] == f"{MARKUP}: test" in after["heading"]

    scores, answers = after["tables"]
    theirs = run.answers().query("persona == 'p7' and condition == @MARKUP")
    assert [list(map(int, row[4:])) for row in answers[1:]] == (
        theirs.pivot(index="item", columns="repeat", values="value").to_numpy().tolist()
    )
    assert [row[2:4] for row in answers[1:4]] == [
        ["plain", "forward"],
        [MARKUP, "forward"],
        ["plain", "reversed"],
    ]
    plain = run.scores().query("persona == 'p7' and condition == @MARKUP and scale == 'plain'")
    assert scores[1] == ["plain", *(f"{score:.2f}" for score in plain["mean"])]


def test_probabilities_stand_under_their_labels(demo):
    run, shown = agentsim.open(RECORDING), demo["shown"]
    head, *rows = shown["tables"][2]
    stored = run.probabilities().query("condition == 'facts' and persona == @shown['id']")
    assert head[2:] == list(Instrument.load(ROOT / "agentsim/demo/short-big-five.toml").labels)
    percents = [float(cell.removesuffix("%")) for row in rows for cell in row[2:]]
    assert percents == pytest.approx((100 * stored.probability).tolist(), abs=0.051)


def test_ids_in_tables_and_figures_lead_to_their_personas(seen):
    for shown in seen["following"].values():
        assert shown["id"] == shown["link"] and shown["is_in_view"]
    assert seen["following"]["table"]["part"] == f"{MARKUP}: test"


def test_figures_and_tables_are_saved_whole(seen, page, run):
    svg, png, csv = map(page.with_name, seen["saving"])
    assert "Shuffles" in "".join(ElementTree.parse(svg).getroot().itertext())
    with Image.open(png) as image:
        assert image.width > 2000 and len(image.getcolors(10**6)) > 10
    expected = run.analyze("pci", **QUICK["pci"]).tables["personas"]
    pd.testing.assert_frame_equal(pd.read_csv(csv), expected, check_dtype=False)


def test_the_focus_is_never_under_the_top_bar(seen):
    assert min(seen["tabbing_back"]) >= 0


def test_on_a_phone_figures_stay_readable(seen):
    assert seen["narrowing"]["overflow"] == 0 and seen["narrowing"]["smallest"] > 9
    assert seen["narrowing"]["clipped"] == []


def test_the_printed_page_has_every_column_and_prompt(seen, page, run):
    pages = [" ".join(own.extract_text().split()) for own in PdfReader(page.with_suffix(".pdf")).pages]
    text = " ".join(pages)
    assert seen["printing"] == {"open": 0, "copies": 0}
    assert "That is who you are." in text and "It is in the appendix." in text

    # Were a table cut at the margin, the text beyond would be absent. These are the widest.
    for table in (run.analyze("robustness").tables["shifts"], run.analyze("stability").tables["conditions"]):
        for value in table.select_dtypes(float).iloc[-1].dropna():
            assert (
                abs(value) < 0.001 or f"{value:z.3f}" in text or f"{value:z.5f}" in text or value.is_integer()
            )
    for own in pages:
        assert own.count("Mean Moran's I over items") == own.count("Left: how alike similar")
    assert text.count("Left: how alike similar") == 2
