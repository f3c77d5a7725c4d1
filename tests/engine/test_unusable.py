"""Replies that must not become answers, and runs that must not go on buying them."""

import asyncio
import json

import pytest
from aiohttp import web
from helpers import assert_all_right, assert_none_wrong, people, study
from server import error, openai_shape

import agentsim
from agentsim import Persona, RunStopped


def altered(server, seen, change):
    """The right completion, after `change` has edited it."""
    completion = openai_shape(server, *server.complete(seen))
    change(completion)
    return web.json_response(completion)


def test_a_model_that_only_thinks_stops_the_run_which_then_takes_new_settings(server, kind, db):
    server.reasoning_tokens = 500
    with pytest.raises(
        RunStopped, match="next to nothing.*One reply was ''.*on thinking; raise or remove max_"
    ):
        study(server, 1000, kind=kind, backend={"max_tokens": 200, "concurrency": 4}).run(db)
    assert len({seen.persona for seen in server.seen}) <= 10
    assert_all_right(study(server, 6, kind=kind, backend={"max_tokens": 900}).run(db), 42)


def test_a_run_with_no_answer_shows_a_reply_and_takes_another_model_and_other_profiles(server, db, caplog):
    server.behave = lambda seen: "Woof."
    study(server, 2).run(db)
    assert "One reply was 'Woof.'" in caplog.text
    server.behave, server.model = lambda seen: None, "mock-2"
    run = study(server, personas=people(2, 40)).run(db)
    assert_all_right(run, 14)
    assert run.status().models == ["mock-2"] and run.status().spending.calls == 12


def test_one_lucky_reply_does_not_keep_a_useless_run_going(server, db):
    server.behave = lambda seen: None if seen.persona == "p0" else "Woof."
    with pytest.raises(RunStopped, match="One reply was 'Woof.'"):
        study(server, 500, backend={"concurrency": 2}).run(db)
    assert len({seen.persona for seen in server.seen}) <= 10


def test_profiles_that_cannot_be_written_stop_the_run(server, db):
    server.behave = lambda seen: "Too brief."
    personas = {"source": people(300), "write": "enriched"}
    with pytest.raises(RunStopped, match="Too brief.*profiles are too short"):
        study(server, personas=personas, backend={"concurrency": 2}).run(db)
    assert len(server.seen) < 40


def test_quick_failures_and_answers_that_need_a_reminder_stop_nothing(server, tmp_path):
    too_long = lambda seen: int(seen.persona[1:]) < 12  # noqa: E731
    server.behave = lambda seen: (
        error(400, "maximum context length") if too_long(seen) else asyncio.sleep(0.1)
    )
    assert study(server, 40).run(tmp_path / "a.db").answers().value.count() == 28 * 7
    server.behave = lambda seen: None if "Keep to that format" in seen.question else "Hello!"
    assert_all_right(study(server, 40).run(tmp_path / "b.db"), 280)


@pytest.mark.parametrize(
    ("profile", "counted", "is_cut"),
    [
        ("You row a boat. " * 1500, 3333, True),
        ("You row a boat, daily. " * 680, 4096, True),
        ("你每天划船。" * 1500, 4096, True),
        ("You row a boat. " * 1500, 7400, False),
        ("Sie begutachten Krankenversicherungsunterlagen. " * 300, 2500, False),
        ("You row a boat. " * 1500, 100, False),
    ],
    ids=["far", "just", "chinese", "whole", "long words", "cache left out"],
)
def test_a_prompt_that_the_server_cut_gives_no_answer(server, kind, db, profile, counted, is_cut):
    server.behave = lambda seen: altered(server, seen, lambda own: own["usage"].update(prompt_tokens=counted))
    long = study(server, kind=kind, personas=[Persona("p0", f"You are [p0]. {profile}")])
    status = long.run(db).status()
    assert status.tallies[0].missing == ({"too_long": 7} if is_cut else {})
    assert status.spending.input_tokens == counted and ("context window" in str(status)) == is_cut
    server.behave = lambda seen: None
    assert_all_right(long.run(db, retry_missing=True), 7)


@pytest.mark.parametrize("status", [403, 413])
def test_a_proxys_page_is_no_final_answer(server, kind, db, status):
    page = "<html><body><h1>Blocked</h1>Flagged by our content policy.</body></html>"
    server.behave = lambda seen: web.Response(status=status, text=page) if seen.persona == "p1" else None
    with pytest.raises(RunStopped, match="proxy or firewall.*Blocked Flagged"):
        study(server, kind=kind).run(db)
    assert agentsim.open(db).status().tallies[0].missing == {"not_asked": 7}
    server.behave = lambda seen: None
    assert_all_right(study(server, kind=kind).run(db), 21)


@pytest.mark.parametrize("null", [None, {"index": 1, "message": None, "finish_reason": "stop"}])
def test_a_null_choice_leaves_its_siblings(server, kind, db, null):
    def spoil(completion):
        completion["choices"][1] = null

    server.behave = lambda seen: altered(server, seen, spoil) if len(server.seen) == 1 else None
    assert_all_right(study(server, 2, kind=kind, repeats=3, backend={"concurrency": 1}).run(db), 42)
    assert [seen.n for seen in server.seen] == [3, 1, 3]


def test_a_profile_that_the_server_gave_up_on_is_written_again(server, kind, db):
    profile = "You are [p0]." + " You keep bees." * 20
    server.behave = lambda seen: (
        (f"{profile} You also", "insufficient_system_resource") if len(server.seen) == 1 else profile
    )
    written = study(server, kind=kind, personas={"source": people(1), "write": "enriched"})
    assert written.population(db).profile.tolist() == [profile]


def test_a_reply_that_trickles_in_times_out(server, kind, db):
    async def trickle(request):
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        await response.prepare(request)
        while request.transport and not request.transport.is_closing():
            await response.write(b" ")
            await asyncio.sleep(0.02)
        return response

    server.routes["/v1/chat/completions"] = trickle
    with pytest.raises(RunStopped, match="did not reply in time"):
        study(server, 2, kind=kind, backend={"timeout": 0.15}).run(db)


def test_a_sheet_that_was_counted_from_zero_is_asked_again_whole(server, db):
    from_zero = lambda seen: json.dumps({key: n - 1 for key, n in seen.answers().items()})  # noqa: E731
    server.behave = lambda seen: from_zero(seen) if len(server.seen) == 1 else None
    assert_all_right(study(server, 1, 20).run(db), 20)


def test_replicas_that_are_declared_alike_share_a_run_and_nothing_is_bought_again(server, db, tmp_path):
    def behave(seen):
        name = "/models/mock" if seen.persona in ("p2", "p3", "p5") else "mock-1"
        return altered(server, seen, lambda own: own.update(model=name))

    server.behave = behave
    with pytest.raises(RunStopped, match=r'reported_as = \["mock-1", "/models/mock"\]'):
        study(server, 8, backend={"concurrency": 1}).run(db)
    assert_none_wrong(agentsim.open(db).answers())
    alike = study(server, 8, backend={"reported_as": ["mock-1", "/models/mock"]})
    run = alike.run(db)
    assert_all_right(run, 56)
    assert len(server.seen) == 8 and "/models/mock" in run.methods()

    shards = [alike.run(tmp_path / f"{n}.db", shard=f"{n}/4").path for n in range(4)]
    assert_all_right(agentsim.merge(shards, tmp_path / "merged.db"), 56)
    server.behave, server.model = lambda seen: None, "a third"
    with pytest.raises(RunStopped, match="has changed"):
        alike.model_copy(update={"repeats": 2}).run(db)
