"""What a run records as used has taken effect, by each service's own rules."""

import json

import pytest
from helpers import assert_all_right, instrument, people, study
from server import error

from agentsim import InputError, Study


def on_preset(server, name, **keys):
    backend = {"profile": name, "api_base": server.root if name == "ollama" else server.url, **keys}
    return Study(instrument=instrument(), personas=people(1), backend=backend)


def recorded(run):
    return json.loads(run.replies().parameters[0])


def test_ollamas_options_are_merged_and_it_may_not_cut_a_prompt(server, db):
    keys = {"temperature": 0.3, "max_tokens": 90, "extra_body": {"options": {"num_ctx": 8192, "top_k": 7}}}
    run = on_preset(server, "ollama", **keys).run(db)
    body = server.seen[0].body
    assert body["truncate"] is body["shift"] is False
    assert body["options"] == {
        **{"temperature": 0.3, "num_predict": 90, "seed": recorded(run)["seed"], "num_ctx": 8192},
        **{"top_k": 7, "top_p": 1, "min_p": 0, "repeat_penalty": 1},
    }


@pytest.mark.parametrize(
    "body", [{"num_ctx": 8192}, {"options": {"seed": 1}}, {"options": {"temperature": 1}}]
)
def test_what_ollama_would_not_apply_is_refused(server, body):
    with pytest.raises(InputError, match="extra_body.options"):
        on_preset(server, "ollama", temperature=0.3, extra_body=body).plan()


def test_a_temperature_is_all_that_shapes_a_self_hosted_models_sampling(server, kind, tmp_path):
    run = study(server, 1, kind=kind, backend={"temperature": 0.7, "top_p": 0.8}).run(tmp_path / "a.db")
    sent = {name: server.seen[0].body[name] for name in ("top_p", "top_k", "min_p", "repetition_penalty")}
    assert (
        sent == {"top_p": 0.8, "top_k": -1, "min_p": 0, "repetition_penalty": 1} and "top_k" in run.methods()
    )

    server.seen, server.behave = (
        [],
        lambda seen: error(400, "unknown: top_k") if "top_k" in seen.body else None,
    )
    run = study(server, kind=kind, backend={"temperature": 0.7, "concurrency": 1}).run(tmp_path / "b.db")
    assert len(server.seen) == 4 and "top_k" not in run.methods() and recorded(run)["temperature"] == 0.7


def test_deepseek_is_told_not_to_think_so_that_a_temperature_applies(server, db, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "not-a-real-key")
    run = on_preset(server, "deepseek", temperature=0.7).run(db)
    assert server.seen[0].body["thinking"] == {"type": "disabled"} and "disabled" in run.methods()
    assert server.seen[0].body["temperature"] == 0.7
    with pytest.raises(InputError, match='ignores temperature while it thinks.*reasoning_effort = "none"'):
        on_preset(server, "deepseek", temperature=0.7, reasoning_effort="high").plan()


@pytest.mark.parametrize(
    ("model", "requests"),
    [("gemini/gemini-3.5-flash-lite", 10), ("openai/gpt-5.4-mini", 2), ("openai/gpt-4o-mini", 1)],
)
def test_the_plan_knows_how_many_repeats_a_request_can_hold(server, model, requests):
    assert study(server, 1, kind="litellm", backend={"model": model}, repeats=10).plan().requests == requests


def test_a_schema_that_is_too_large_leaves_other_conditions_theirs(server, db):
    is_large = lambda seen: "response_format" in seen.body and len(seen.items) > 10  # noqa: E731
    server.behave = lambda seen: error(400, "too many properties") if is_large(seen) else None
    conditions = {"small": {"asking": {"items_per_request": 10}}, "large": {}}
    assert_all_right(study(server, 3, 20, backend={"concurrency": 1}, conditions=conditions).run(db), 120)
    assert all("response_format" in seen.body for seen in server.seen if len(seen.items) == 10)
    assert sum(map(is_large, server.seen)) == 1
