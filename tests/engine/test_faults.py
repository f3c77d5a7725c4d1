import asyncio
import json
import random
import time
from collections import Counter
from itertools import pairwise

import pytest
from aiohttp import web
from helpers import assert_all_right, assert_none_wrong, study
from server import DROP, error

import agentsim
from agentsim import InputError, RunStopped


def test_a_hostile_server_gives_no_wrong_and_no_missing_answer(server, kind, db):
    def spoiled(seen, rng):
        right, roll = seen.right(), rng.random()
        if roll < 0.07:
            return right[: int(len(right) * rng.uniform(0.3, 0.9))], "length"
        if roll < 0.14:
            return "I'm sorry, but I can't help with that."
        if roll < 0.2:
            return json.dumps(seen.answers() | {rng.choice(list(seen.items)): 7})
        return None

    tries = Counter()

    def behave(seen):
        # By request, so that the faults do not depend on timing.
        tries[seen.body["seed"]] += 1
        rng = random.Random(f"{seen.body['seed']}/{tries[seen.body['seed']]}")
        if rng.random() < 0.2:
            return rng.choice([error(429), error(500), error(503), DROP, web.Response(text="<html>")])
        return [spoiled(seen, rng) for _ in range(seen.n)]

    server.behave = behave
    run = study(server, 30, 57, kind, repeats=4).run(db)
    assert_all_right(run, 30 * 57 * 4)
    (tally,) = run.status().tallies
    assert tally.asked_again == (run.answers().attempt > 1).sum() > 100


def test_only_the_gaps_are_asked_again(server, db):
    server.behave = lambda seen: (
        json.dumps(seen.answers() | {"2": 9, "5": None}) if len(seen.items) == 7 else None
    )
    run = study(server, 1).run(db)
    assert_all_right(run, 7)
    assert [text.split()[1] for text in server.seen[1].items.values()] == ["i2", "i5"]
    assert run.answers().attempt.tolist() == [1, 2, 1, 1, 2, 1, 1]
    assert "28.6%" in str(run.status())


def test_asking_again_is_bounded_and_a_later_run_can_retry(server, db):
    server.behave = lambda seen: "I cannot answer that."
    refused = study(server, 1, asking={"attempts": 3})
    assert set(refused.run(db).answers().missing_reason) == {"refusal"}
    assert refused.run(db).replies().text.tolist() == ["I cannot answer that."] * 3
    assert len({seen.body["seed"] for seen in server.seen}) == len(server.seen) == 3
    server.behave = lambda seen: None
    run = refused.run(db, retry_missing=True)
    assert_all_right(run, 7)
    assert set(run.answers().attempt) == {4}


def test_retry_after_is_honoured_by_the_only_retry_layer(server, kind, db):
    server.behave = lambda seen: error(429, headers={"Retry-After": "0.5"}) if len(server.seen) < 3 else None
    run = study(server, 1, kind=kind).run(db)
    assert_all_right(run, 7)
    assert [later.time - earlier.time >= 0.5 for earlier, later in pairwise(server.seen)] == [True, True]
    assert set(run.answers().attempt) == {1}


def test_concurrency_reaches_the_most_and_adapts_to_a_limit(server, tmp_path):
    async def behave(seen):
        if server.active > allowed:
            return error(429)
        await asyncio.sleep(0.03)

    server.behave, allowed = behave, 99
    study(server, 60, backend={"concurrency": 12}).run(tmp_path / "a.db")
    assert server.peak == 12
    server.seen, allowed = [], 4
    assert_all_right(study(server, 150, backend={"concurrency": 32}).run(tmp_path / "b.db"), 1050)
    assert len(server.seen) < 150 * 1.6


@pytest.mark.parametrize("rate", [{"requests_per_minute": 1200}, {"tokens_per_minute": 200_000}])
def test_rates_are_kept(server, db, rate):
    """Counted from before the run, since a busy machine delays the first request and never hastens the last."""
    study(server, 1).run(db.with_name("warm.db"))
    server.seen, server.billed, began = [], 0, time.monotonic()
    study(server, 21, backend=rate).run(db)
    minutes = (server.seen[-1].time - began) / 60
    used = 20 if "requests_per_minute" in rate else server.billed * 20 / 21
    assert used / minutes < 1.15 * max(rate.values())


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (lambda: error(401, "Incorrect API key provided"), "refused the API key"),
        (lambda: error(400, "API key not valid. Please pass a valid API key."), "refused the API key"),
        (lambda: error(429, "You exceeded your current quota", type="insufficient_quota"), "quota or credit"),
        (lambda: error(429, "Out of money", code="insufficient_quota"), "quota or credit"),
        (lambda: error(402, "Pay up"), "quota or credit"),
        (lambda: error(429, headers={"Retry-After": "7200"}), "asks to wait 7200 s"),
    ],
)
def test_a_bad_key_or_spent_quota_stops_the_run_at_once(server, kind, db, response, cause):
    server.behave = lambda seen: response() if len(server.seen) > 4 else None
    large = study(server, 100, kind=kind, backend={"concurrency": 4})
    with pytest.raises(RunStopped, match=cause):
        large.run(db)
    assert len(server.seen) <= 8
    assert agentsim.open(db).answers().value.count() == 4 * 7
    server.behave, server.seen = lambda seen: None, []
    assert_all_right(large.run(db), 700)
    assert len(server.seen) == 96


def test_a_dead_server_stops_the_run(server, kind, db):
    server.close()
    with pytest.raises(RunStopped, match="cannot be reached.*check api_base"):
        study(server, 500, kind=kind).run(db)


def test_a_server_that_only_fails_stops_the_run(server, db):
    server.behave = lambda seen: error(503, "overloaded")
    with pytest.raises(RunStopped, match="the server failed.*overloaded"):
        study(server, 2000, backend={"concurrency": 4}).run(db)
    assert len({seen.persona for seen in server.seen}) < 20


def test_a_silent_server_times_out(server, kind, db):
    server.behave = lambda seen: asyncio.sleep(30)
    with pytest.raises(RunStopped, match="did not reply in time"):
        study(server, 100, kind=kind, backend={"timeout": 0.2, "concurrency": 2}).run(db)


def test_a_wrong_model_name_can_be_mended_in_the_same_run(server, kind, db):
    server.behave = lambda seen: error(404, "no model moc") if seen.body["model"] == "moc" else None
    with pytest.raises(InputError, match="no model moc.*check backend.model"):
        study(server, kind=kind, backend={"model": server.backend(kind)["model"][:-1]}).run(db)
    assert_all_right(study(server, kind=kind).run(db), 21)


def test_one_long_or_filtered_persona_does_not_stop_the_rest(server, kind, db):
    failures = {
        "p0": lambda: error(
            400, "This model's maximum context length is 4096 tokens.", code="context_length_exceeded"
        ),
        "p1": lambda: error(
            400, "The prompt triggered our content management policy.", code="content_filter"
        ),
        "p2": lambda: ("", "content_filter"),
    }
    server.behave = lambda seen: failures.get(seen.persona, lambda: None)()
    answers = study(server, 6, kind=kind, repeats=2, backend={"concurrency": 1}).run(db).answers()
    assert_none_wrong(answers)
    assert answers.groupby("persona").missing_reason.first().dropna().to_dict() == {
        "p0": "too_long",
        "p1": "filtered",
        "p2": "filtered",
    }
    assert [seen.persona for seen in server.seen].count("p0") == 1


def test_a_persona_that_breaks_the_server_is_left_for_the_next_run(server, db):
    server.behave = lambda seen: error(400, "odd bytes") if seen.persona == "p0" else None
    awkward = study(server, 5, backend={"concurrency": 1}, asking={"items_per_request": 1})
    with pytest.raises(RunStopped, match="some requests got no reply.*odd bytes"):
        awkward.run(db)
    assert agentsim.open(db).status().tallies[0].missing == {"not_asked": 7}
    server.behave = lambda seen: None
    assert_all_right(awkward.run(db), 35)


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("feature", ["n", "seed", "response_format"])
def test_a_refused_feature_is_given_up_and_the_others_kept(server, kind, db, feature, named):
    message = f"'{feature}' is not supported" if named else "bad request"
    server.behave = lambda seen: error(400, message) if feature in seen.body else None
    run = study(server, 6, kind=kind, repeats=3, backend={"concurrency": 1}).run(db)
    assert_all_right(run, 126)
    assert {"n", "seed", "response_format"} - server.seen[-1].body.keys() == {feature}
    assert sum(feature in seen.body for seen in server.seen) <= 3
    assert not any(feature in json.loads(parameters) for parameters in run.replies().parameters)


def test_a_server_that_refuses_every_feature_still_answers(server, db):
    server.behave = lambda seen: error(422, "no") if seen.body.keys() != {"model", "messages"} else None
    assert_all_right(study(server, repeats=2).run(db), 42)


def test_n_is_lowered_to_what_the_server_allows(server, db):
    server.behave = lambda seen: error(400, "candidate count is at most 8") if seen.n > 8 else None
    assert_all_right(study(server, 2, repeats=10, backend={"concurrency": 1}).run(db), 140)
    assert [seen.n for seen in server.seen] == [10, 8, 2, 8, 2]


def test_a_server_that_ignores_n_is_asked_for_each_repeat(server, kind, db):
    server.behave = lambda seen: [None]
    assert_all_right(study(server, kind=kind, repeats=4).run(db), 84)
    assert len({seen.body["seed"] for seen in server.seen}) == len(server.seen) == 12


def test_empty_structured_replies_switch_the_schema_off(server, db):
    server.behave = lambda seen: "" if "response_format" in seen.body else None
    assert_all_right(study(server, 20, backend={"concurrency": 1}).run(db), 140)
    assert len(server.seen) == 23


def test_a_parameter_of_the_users_is_never_dropped(server, kind, db):
    server.behave = lambda seen: (
        error(400, "Unsupported value: 'temperature'") if "temperature" in seen.body else None
    )
    with pytest.raises(InputError, match="remove or change temperature"):
        study(server, kind=kind, backend={"temperature": 0.7}).run(db)
    assert all(seen.body["temperature"] == 0.7 for seen in server.seen)


def test_a_parameter_that_litellm_knows_to_fail_is_refused_beforehand(server, db):
    with pytest.raises(InputError, match="does not take temperature = 0.7; remove it"):
        study(server, kind="litellm", backend={"model": "openai/o3", "temperature": 0.7}).run(db)
    assert not server.seen


def test_a_change_of_the_providers_model_stops_the_run_and_keeps_the_reply(server, kind, db):
    study(server, 1, kind=kind).run(db)
    server.model = "mock-2"
    with pytest.raises(RunStopped, match="changed from .*mock-1 to .*mock-2"):
        study(server, 2, kind=kind).run(db)
    run = agentsim.open(db)
    assert (len(run.replies()), run.answers().value.count()) == (2, 7)
    server.model = "mock-1"
    assert_all_right(study(server, 2, kind=kind).run(db), 14)
    assert len(server.seen) == 3
