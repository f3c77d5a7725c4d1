import asyncio
import json
import logging
import traceback
from itertools import groupby, pairwise
from os.path import commonprefix

import pytest
from aiohttp import web
from fielding import Respondents
from helpers import assert_all_right, assert_none_wrong, cli, people, study, write_study
from server import DROP, error

import agentsim
from agentsim import InputError, Persona, RunStopped

PRICE = {"input": 2.0, "output": 2.0}


@pytest.mark.parametrize("prompt", ["standard", "antialign", "character"])
def test_prompts_take_at_most_22_characters_an_answer(server, kind, db, prompt):
    settings = {"instrument": "open-values", "personas": people(2, 1500), "asking": {"prompt": prompt}}
    study(server, kind=kind, repeats=10, **settings).run(db)
    assert [seen.n for seen in server.seen] == [10] * 6
    assert sum(len(seen.prompt) for seen in server.seen) / (2 * 57 * 10) <= 22


def test_conditions_share_samples_but_personas_and_twin_items_never_do(server, db):
    twins = [Persona(name, "You are [p0].") for name in ("a", "b")]
    own = {"name": "x", "labels": ["no", "yes"], "items": ["Same.", "Same."]}
    conditions = {"few": {"repeats": 2}, "many": {"repeats": 3}}
    run = study(
        server, personas=twins, instrument=own, asking={"items_per_request": 1}, conditions=conditions
    ).run(db)
    assert [seen.n for seen in server.seen] == [3] * 4
    assert len({seen.body["seed"] for seen in server.seen}) == 4
    users = run.answers().groupby("sample").agg({"persona": "nunique", "condition": "nunique"})
    assert set(users.persona) == {1} and users.condition.value_counts().to_dict() == {2: 8, 1: 4}


def test_a_personas_requests_go_together(server, db):
    conditions = {"a": {}, "b": {"asking": {"prompt": "antialign"}}}
    study(server, 4, 45, backend={"concurrency": 1}, conditions=conditions).run(db)
    assert [persona for persona, _ in groupby(seen.persona for seen in server.seen)] == [
        "p0",
        "p1",
        "p2",
        "p3",
    ]


def test_a_long_prefix_is_cached_before_it_is_sent_again(server, db, monkeypatch):
    cached, hits = set(), []

    async def behave(seen):
        hits.append(seen.persona in cached)
        await asyncio.sleep(0.02)
        cached.add(seen.persona)

    server.behave = behave
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    backend = {"model": "anthropic/claude-haiku-4-5", "api_base": server.root}
    study(server, size=45, kind="litellm", backend=backend, personas=people(3, 6000), repeats=2).run(db)
    assert (hits.count(False), len(hits)) == (3, 18)
    assert all(seen.body["system"][0]["cache_control"] for seen in server.seen)


def test_the_plan_matches_the_run_and_calls_nothing(server, kind, db):
    planned = study(server, 5, 57, kind, {"price": PRICE, "json_schema": False}, repeats=10)
    plan = planned.plan()
    assert not server.seen
    assert plan.whole_sheets[0].requests == 5 and "5 requests" in str(plan)
    spending = planned.run(db).status().spending
    assert plan.requests == len(server.seen) == 15
    assert plan.stages[0].input_tokens == pytest.approx(spending.input_tokens, rel=0.02)
    assert spending.usd == pytest.approx(2 * server.billed / 1e6)
    assert any(seen.body["messages"][1]["content"] in str(plan) for seen in server.seen)
    assert planned.plan(db).requests == 0


def test_an_unknown_price_is_never_zero(server, kind, db):
    plan, status = study(server, kind=kind).plan(), study(server, kind=kind).run(db).status()
    assert plan.usd is None and "$" not in str(plan) and "Cost: unknown" in str(status)
    with pytest.raises(InputError, match="price of .* is unknown"):
        study(server, kind=kind, budget={"usd": 5}).run(db)


def test_a_known_model_is_priced_without_a_key(server):
    assert study(server, kind="litellm", backend={"model": "anthropic/claude-haiku-4-5"}).plan().usd > 0


@pytest.mark.parametrize("reasoning", [0, 900])
@pytest.mark.parametrize("budget", [{"tokens": 40_000}, {"usd": 0.08}])
def test_a_budget_is_used_but_never_overshot(server, kind, db, budget, reasoning):
    server.reasoning_tokens = reasoning
    server.behave = lambda seen: asyncio.sleep(0.002)
    settings = {"count": 130, "size": 20, "kind": kind, "backend": {"price": PRICE}, "repeats": 2}
    for _ in range(2):  # the budget covers the file, not each time it is run
        with pytest.raises(RunStopped, match="budget.*raise it"):
            study(server, budget=budget, **settings).run(db)
        assert 34_000 < server.billed <= 40_000
    run = study(server, budget={"tokens": 10**7}, **settings).run(db)
    assert_all_right(run, 130 * 20 * 2)
    assert len(server.seen) == 130
    assert run.status().spending.reasoning_tokens == 260 * reasoning


def test_a_budget_holds_when_the_model_suddenly_reasons_at_length(server, db):
    def behave(seen):
        server.reasoning_tokens = 50_000 if len(server.seen) > 3 else 0

    server.behave = behave
    with pytest.raises(RunStopped, match="budget"):
        study(server, 200, budget={"tokens": 30_000}).run(db)
    assert server.billed <= 30_000
    assert_none_wrong(agentsim.open(db).answers())


def test_a_budget_holds_where_the_server_reports_no_usage(server, kind, db):
    server.reports_usage = False
    with pytest.raises(RunStopped, match="budget"):
        study(server, 200, kind=kind, budget={"tokens": 5000}).run(db)
    assert server.billed <= 5000
    assert "partly estimated" in str(agentsim.open(db).status())


def test_the_budgets_cap_is_not_taken_for_a_long_persona(server, db):
    server.behave = lambda seen: (
        error(400, "maximum context length is 4096") if seen.body.get("max_tokens", 0) > 4000 else None
    )
    assert_all_right(study(server, budget={"tokens": 10**6}).run(db), 21)


def test_a_condition_may_have_a_budget_of_its_own(server, db):
    conditions = {"capped": {"budget": {"tokens": 2000}}, "free": {"seed": 2}}
    with pytest.raises(RunStopped, match="for condition 'capped'"):
        study(server, 30, conditions=conditions).run(db)
    capped, free = agentsim.open(db).status().tallies
    assert 0 < capped.answered < free.answered == 210


SECRET = "sk-test-5f2c9a71d3e84b06"


def test_only_the_named_key_is_sent(server, kind, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("MINE", "my-own-key-123")
    study(server, 1, kind=kind).run(tmp_path / "a.db")
    study(server, 1, kind=kind, backend={"api_key_env": "MINE"}).run(tmp_path / "b.db")
    assert SECRET not in str([seen.headers for seen in server.seen])
    assert server.seen[1].headers["Authorization"] == "Bearer my-own-key-123"


def test_an_echoed_key_reaches_no_file_log_or_error(server, kind, db, monkeypatch, caplog):
    def behave(seen):
        echo = f"you sent {seen.headers['Authorization']}"
        return {"p0": echo, "p1": error(400, f"context length exceeded; {echo}")}.get(
            seen.persona, error(401, echo)
        )

    monkeypatch.setenv("MINE", SECRET)
    server.behave = behave
    caplog.set_level(logging.INFO)
    with pytest.raises(RunStopped, match=r"you sent Bearer \[") as stopped:
        study(server, kind=kind, backend={"api_key_env": "MINE", "concurrency": 1}).run(db)
    assert len(agentsim.open(db).replies()) == 6
    assert SECRET not in "".join(traceback.format_exception(stopped.value)) + caplog.text
    assert SECRET.encode() not in db.read_bytes()


@pytest.mark.parametrize(
    "setting",
    [
        {"api_key": SECRET},
        {"api_key_env": SECRET},
        {"api_base": f"http://me:{SECRET}@127.0.0.1/v1"},
        {"api_base": f"http://127.0.0.1/v1?key={SECRET}"},
        {"extra_body": {"auth": {"api_key": SECRET}}},
        {"extra_body": {"extra_headers": {"X-Team": "blue"}}},
        {"extra_body": {"metadata": [{"ticket": SECRET}]}},
        {"extra_body": {"tenant": "3f2b8c1e-77aa-4d0e-9c55-0b1f6e2d9a41"}},
        {"extra_body": {"gateway_pass": "sesame"}},
        {"headers": {"X-Key": SECRET}},
        {"headers_env": {"X-Key": SECRET}},
    ],
)
def test_a_key_written_into_a_study_is_refused_without_being_repeated(server, setting):
    with pytest.raises(InputError, match="environment variable") as refused:
        study(server, backend=setting)
    assert SECRET not in "".join(traceback.format_exception(refused.value))


def test_a_redirect_is_not_followed(server, db):
    server.behave = lambda seen: web.Response(
        status=307, headers={"Location": f"{server.root}/other/chat/completions"}
    )
    with pytest.raises(InputError, match="HTTP 307"):
        study(server, 1).run(db)
    assert len(server.seen) == 1


def test_the_direct_backend_imports_no_litellm(server, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = cli("run", write_study(tmp_path, server), "-o", tmp_path / "run.db")
    assert result.returncode == 0 and " aiohttp" in result.stderr and " litellm" not in result.stderr


def test_the_schema_and_extra_body_are_sent_and_recorded(server, kind, db):
    run = study(server, 1, 2, kind, {"extra_body": {"top_k": 5}}).run(db)
    (seen,) = server.seen
    schema = seen.body["response_format"]["json_schema"]["schema"]
    assert schema["required"] == ["1", "2"] and schema["properties"]["2"]["enum"] == [1, 2, 3, 4, 5, 6]
    (parameters,) = run.replies().parameters
    assert (
        seen.body["top_k"] == 5
        and "top_k" in parameters
        and json.loads(parameters)["seed"] == seen.body["seed"]
    )


def test_ordinary_extra_fields_are_not_taken_for_keys(server):
    fields = {
        "chat_template_kwargs": {"enable_thinking": False},
        "stop": ["<|im_end|>", "\n\n"],
        "stop_token_ids": [2],
        "provider": {"order": ["DeepInfra", "Together"], "quantizations": ["fp8", "bfloat16"]},
        "models": ["meta-llama/llama-3.1-70b-instruct", "openai/gpt-4o-2024-08-06"],
        "prompt_cache_key": "pilot",
        "user": "pilot-2027",
    }
    assert study(server, backend={"extra_body": fields}).plan().requests == 3


def test_headers_and_fields_from_the_environment_are_sent_and_never_stored(server, kind, db, monkeypatch):
    secrets = {"headers_env": {"X-Team": "TEAM"}, "extra_body_env": {"ticket": "TICKET"}}
    with pytest.raises(InputError, match="set the environment variable T"):
        study(server, 1, kind=kind, backend=secrets).run(db)
    monkeypatch.setenv("TEAM", SECRET)
    monkeypatch.setenv("TICKET", SECRET[::-1])
    server.behave = lambda seen: f"{seen.right()} {seen.headers['x-team']} {seen.body['ticket']}"
    run = study(server, 1, kind=kind, backend=secrets).run(db)
    assert (server.seen[0].headers["x-team"], server.seen[0].body["ticket"]) == (SECRET, SECRET[::-1])
    assert SECRET.encode() not in db.read_bytes() and SECRET[::-1].encode() not in db.read_bytes()
    assert_all_right(run, 7)


def test_hiding_secrets_alters_no_answer(server, kind, db, monkeypatch):
    monkeypatch.setenv("DEMO_PASSWORD", "password")
    monkeypatch.setenv("OTHER_TOKEN", "route66road")
    monkeypatch.setenv("MINE", "anything")
    said = "I forget my password, and anything about route66road."
    server.behave = lambda seen: said
    own = {"name": "open", "items": [{"text": "What do you forget?", "kind": "text"}]}
    run = study(server, 1, kind=kind, instrument=own, backend={"api_key_env": "MINE"}).run(db)
    assert run.answers().text.tolist() == run.replies().text.tolist() == [said]


@pytest.mark.parametrize("reasoning", [0, 900])
def test_a_budget_holds_where_unreported_tokens_go_on_thinking(server, db, reasoning):
    server.reports_usage, server.reasoning_tokens = False, reasoning
    for _ in range(2):
        with pytest.raises(RunStopped, match="budget"):
            study(server, 400, 20, budget={"tokens": 60_000}).run(db)
    assert 15_000 < server.billed <= 60_000
    assert "The budget also counts" in str(agentsim.open(db).status())


@pytest.mark.parametrize(
    "complaint", ["max_tokens is not supported", "Not max_tokens: max_completion_tokens"]
)
def test_a_budget_holds_where_the_cap_is_refused_which_is_found_out_once(server, db, complaint):
    def behave(seen):
        server.reasoning_tokens = 3000 if len(server.seen) > 4 else 200
        return error(400, complaint) if "max_tokens" in seen.body else asyncio.sleep(0.005)

    server.behave = behave
    with pytest.raises(RunStopped, match="budget"):
        study(server, 200, budget={"tokens": 40_000}).run(db)
    assert 20_000 < server.billed <= 40_000
    assert sum("max_tokens" in seen.body for seen in server.seen) == 1


def test_replies_that_are_lost_count_against_the_budget(server, kind, db):
    def behave(seen):
        if len(server.seen) % 3 == 0:
            server.complete(seen)
            return DROP

    server.behave = behave
    for _ in range(2):
        with pytest.raises(RunStopped, match="budget"):
            study(server, 200, kind=kind, budget={"tokens": 15_000}).run(db)
    assert server.billed <= 15_000


def test_the_cap_leaves_room_for_anthropics_thinking_budget(server, db, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "not-a-real-key")
    backend = {"model": "anthropic/claude-haiku-4-5", "api_base": server.root, "reasoning_effort": "medium"}
    assert_all_right(study(server, 4, kind="litellm", backend=backend, budget={"tokens": 50_000}).run(db), 28)
    assert len(server.seen) == 4
    assert all(2048 <= s.body["thinking"]["budget_tokens"] < s.body["max_tokens"] < 7000 for s in server.seen)
    with pytest.raises(InputError, match="max_tokens must be larger"):
        study(server, kind="litellm", backend=backend | {"max_tokens": 500}).plan()


def test_a_plan_counts_as_cacheable_what_each_prompt_shares_with_the_one_before():
    asked = Respondents()
    items = ["I cook.", "I cook. I bake.", "I cook.", "We sing."]
    planned = asked.study({"labels": ["No", "Yes"], "items": items}, 1, asking={"items_per_request": 1})
    (stage,) = planned.plan().stages
    planned.run()
    prompts = ["".join(message["content"] for message in request) for request in asked.requests["p0"]]
    assert len(prompts) == 4
    assert stage.cacheable_characters == sum(len(commonprefix(pair)) for pair in pairwise(prompts))
