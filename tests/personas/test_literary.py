import json
import time

import pytest
from aiohttp import web
from helpers import ROOT, instrument, population
from ladders import novelist
from wikimedia import PLOT, Wikimedia, character

from agentsim import InputError, RunStopped, Study
from agentsim.util.settings import read_toml


def literary(server, wiki, backend=None, **personas):
    return Study(
        instrument=instrument(), backend=backend or server.backend(), personas=wiki.settings | personas
    )


def test_characters_come_with_their_source_and_the_unusable_are_passed_over(server, caplog):
    wiki = Wikimedia(
        server,
        {
            1: character(1, title="Zoë O'Hara/Smith", jobs=["spy", "cook"], continues=True),
            2: character(2, born=["1970-06-16T00:00:00Z"], sex="Q48270", jobs=[]),
            3: character(3, redirects=True),
            4: character(4, missing=True),
            5: character(5, text="A stub."),
            6: character(6, born=["2305-07-13T00:00:00Z"]),
            7: character(7, born=["1950-01-01T00:00:00Z", "1960-01-01T00:00:00Z"]),
            8: character(8, born=["http://www.wikidata.org/.well-known/genid/abc"]),
        },
    )
    table = population(**wiki.settings, n=2, as_of="2020-06-15").set_index("persona")
    assert table.loc["Q1"].drop(["condition", "profile_recipe"]).dropna().to_dict() == {
        "profile": f"Zoë O'Hara/Smith {PLOT}".strip(),
        "name": "Zoë O'Hara/Smith",
        "age": 50,
        "age_as_of": "2020-06-15",
        "sex": "female",
        "occupation": "cook, spy",
        "source_title": "Zoë O'Hara/Smith",
        "source_url": "https://en.wikipedia.org/wiki/Zo%C3%AB_O%27Hara/Smith",
        "source_revision": 99,
        "source_licence": "CC BY-SA 4.0",
    }
    assert table.age["Q2"] == 49 and table.sex.isna()["Q2"] and "CC BY-SA" in caplog.text
    with pytest.raises(InputError, match="only 2 characters qualify.*1 with an article that redirects"):
        population(**wiki.settings, n=3)


def test_paging_reaches_every_character_and_where_spares_the_articles(server):
    old = character(9999, born=["-0043-03-15T00:00:00Z"])
    wiki = Wikimedia(server, {number: character(number) for number in range(1, 2100)} | {9999: old})
    assert population(**wiki.settings, n=1, where={"age": "100+"}).persona.tolist() == ["Q9999"]
    assert sum(request.path != "/sparql" for request in wiki.requests) == 1


def test_responses_are_kept_so_the_study_resumes_and_replays_offline(server, tmp_path):
    wiki = Wikimedia(server, {number: character(number) for number in range(1, 9)})
    assert literary(server, wiki, n=3).plan().requests == 3 and not wiki.requests
    first = literary(server, wiki, n=3).run(tmp_path / "a.db").personas()
    wiki.requests.clear()
    run = literary(server, wiki, n=4).run(tmp_path / "a.db")
    assert run.personas()[:3].equals(first) and len(wiki.requests) == 1
    assert b"someone@example.org" not in run.path.read_bytes()
    server.close()
    replay = {"kind": "replay", "path": run.path}
    assert (
        literary(server, wiki, replay, n=4, contact=None).run(tmp_path / "b.db").scores().equals(run.scores())
    )
    with pytest.raises(InputError, match="did not fetch these characters"):
        literary(server, wiki, replay, n=5).run(tmp_path / "c.db")


def test_documented_errors_are_waited_out(server):
    wiki = Wikimedia(server, {1: character(1)})
    cut = web.Response(text='{"results": {"bindings": [\njava.util.concurrent.TimeoutException')
    wiki.faults["/sparql"] += [cut, web.Response(status=429, headers={"Retry-After": "0"})]
    wiki.faults["/w/api.php"] += [
        web.json_response({"error": {"code": "maxlag", "lag": 7}}, headers={"Retry-After": "1"})
    ]
    started = time.monotonic()
    assert len(population(**wiki.settings, n=1)) == 1
    assert len(wiki.requests) == 6 and time.monotonic() - started >= 1


def test_an_outage_stops_the_fetch_and_loses_none_of_it(server, db):
    wiki = Wikimedia(server, {number: character(number) for number in range(1, 4)})
    wiki.faults["/w/api.php"] += [
        None,
        *(web.Response(status=503, headers={"Retry-After": "0"}) for _ in range(5)),
    ]
    with pytest.raises(RunStopped, match="HTTP 503"):
        literary(server, wiki, n=3).run(db)
    wiki.requests.clear()
    assert len(literary(server, wiki, n=3).run(db).personas()) == 3 and len(wiki.requests) == 2


def test_a_contact_is_required_and_a_refusal_is_not_retried(server):
    wiki = Wikimedia(server, {1: character(1)})
    with pytest.raises(InputError, match="set contact"):
        population(**wiki.settings | {"contact": None}, n=1)
    with pytest.raises(InputError, match="HTTP 403"):
        population(**wiki.settings | {"contact": "nobody"}, n=1)
    assert len(wiki.requests) == 1


def test_a_recorded_wikipedia_response_is_read(reference, server):
    recorded = json.loads((reference / "data/api/wikipedia_extracts.json").read_text())
    pages = recorded["query"]["pages"]
    (page,) = pages.values() if isinstance(pages, dict) else pages
    wiki = Wikimedia(server, {1: character(1)})
    wiki.faults["/w/api.php"].append(web.json_response({"query": {"pages": pages}}))
    assert population(**wiki.settings, n=1).profile[0][:200] == page["extract"].strip()[:200]


@pytest.mark.parametrize(("name", "conditions"), [("population", 5), ("individuals", 3)])
def test_paper_bs_examples_run(server, db, name, conditions):
    """At a small size, and with what needs no download."""
    wiki = Wikimedia(server, {number: character(number) for number in range(1, 4)})
    settings = read_toml(ROOT / f"examples/paper_b/{name}.toml")
    settings |= {"backend": server.backend(), "instrument": "open-big-five", "repeats": 2}
    settings["personas"] |= {"n": 2, "dataset": None}
    if "literary" in settings["conditions"]:
        settings["conditions"]["literary"]["personas"] |= wiki.settings | {"n": 2}
    server.behave = novelist
    answers = Study(**settings).run(db).answers()
    assert answers.condition.nunique() == conditions and answers.value.notna().all() and "reason" in answers
