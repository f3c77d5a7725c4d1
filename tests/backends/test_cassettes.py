"""Recorded replies of real models, through LiteLLM. `cassettes/README.md` says how to record."""

import json
import re

import pytest
import yaml
from helpers import ROOT

from agentsim import Agent, Instrument, Persona, Study

BACKEND = {
    "model": "hosted_vllm/HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "api_base": "http://127.0.0.1:8765/v1",
    "concurrency": 1,
    "max_tokens": 80,
}
NURSE = Persona("nurse", "You are a retired nurse of 67 who is shy, kind and very tidy.")
CASSETTES = ROOT / "cassettes"

pytestmark = pytest.mark.vcr


def _without_headers(request):
    if request.path == "/api/show":  # LiteLLM asks it of Ollama for its own records, and can do without
        return None
    request.headers = {}  # providers name their key headers differently, so none is kept
    return request


@pytest.fixture
def vcr_config():
    # Without the body, replies would be dealt to the wrong requests.
    return {"match_on": ["method", "uri", "body"], "before_record_request": _without_headers}


@pytest.fixture
def vcr_cassette_dir():
    return str(CASSETTES)


def assert_answers_are_in_the_replies(run):
    """Each stored value stands in the raw reply that it came from, by a reading of our own."""
    answers, replies = run.answers().dropna(subset="value"), run.replies().set_index("sample").text
    assert len(answers) > 0
    for sample, own in answers.groupby("sample"):
        digits = iter(re.findall(r"\d+", replies[sample]))
        assert all(str(int(value)) in digits for value in own.value)


def test_big_five_in_sheets(db, vcr):
    asking = {"items_per_request": 5, "attempts": 2}
    run = Study(instrument="open-big-five", personas=[NURSE], backend=BACKEND, asking=asking).run(db)
    assert_answers_are_in_the_replies(run)
    assert run.status().complete and run.status().spending.calls == len(vcr)


def test_values_one_at_a_time(db, vcr):
    whole = Instrument.load("open-values")
    first = Instrument(name="first-values", labels=whole.labels, items=whole.items[:5])
    run = Agent(NURSE, BACKEND).take(first, path=db, items_per_request=1, prompt="antialign", attempts=2)
    assert_answers_are_in_the_replies(run)
    assert run.status().complete and run.status().spending.calls == len(vcr)


def test_a_free_question(vcr):
    answer = Agent(NURSE, BACKEND).ask("In one sentence, how do you spend a free Sunday?")
    (response,) = vcr.responses
    assert answer == json.loads(response["body"]["string"])["choices"][0]["message"]["content"].strip()


def test_ollama(db, vcr):
    """At temperature 0 repeats agree, at 2 they differ, and a persona beyond the window gets no answer."""
    whole = Instrument.load("open-big-five")
    backend = {
        "profile": "ollama",
        "model": "ollama_chat/smollm2-135m",
        "api_base": "http://127.0.0.1:11518",
        "concurrency": 1,
        "extra_body": {"options": {"num_ctx": 512}},
    }
    pilot = Persona("pilot", "You run a small ferry and log every crossing. " * 50)
    run = Study(
        instrument=Instrument(name="first", labels=whole.labels, items=whole.items[:6]),
        personas=[NURSE],
        repeats=2,
        backend=backend,
        conditions={
            "cold": {"backend": {"temperature": 0}},
            "hot": {"backend": {"temperature": 2}},
            "long": {"personas": [pilot], "repeats": 1},
        },
    ).run(db)
    assert_answers_are_in_the_replies(run)
    answers = run.answers()
    sheets = answers.dropna(subset="value").groupby(["condition", "repeat"]).value.agg(tuple)
    assert sheets["cold"].nunique() == 1 and sheets["hot"].nunique() == 2
    assert set(answers[answers.condition == "long"].missing_reason) == {"too_long"}


def test_no_cassette_holds_a_request_header():
    recorded = [
        one for path in CASSETTES.glob("*.yaml") for one in yaml.safe_load(path.read_text())["interactions"]
    ]
    assert recorded and not any(one["request"]["headers"] for one in recorded)
