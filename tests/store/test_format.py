"""What a released version stored must go on opening. The fixture is never written again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from helpers import ROOT, assert_none_wrong, cli, study

import agentsim

FIXTURE = ROOT / "tests/fixtures/format-1.db"
CONDITIONS = {
    "plain": {},
    "shuffled": {"asking": {"option_order": "shuffled", "item_order": "shuffled"}},
    "stated": {"asking": {"method": "stated"}},
    "written": {"personas": {"write": "enriched"}},
}


def as_recorded(seen):
    if not seen.items:
        return f"You are [{seen.persona}]." + " You keep bees." * 20
    if seen.persona == "p2":
        return "I cannot answer that."
    if "probabilit" in seen.question:
        certain = {key: [int(n == value) for n in range(1, 7)] for key, value in seen.answers().items()}
        return json.dumps(certain)


def recorded_study(server, repeats):
    server.behave = as_recorded
    return study(server, repeats=repeats, conditions=CONDITIONS)


@pytest.fixture
def old(db):
    shutil.copy(FIXTURE, db)
    return db


def test_format_1_opens_whole_and_replays(old, tmp_path):
    run = agentsim.open(old)
    answers = run.answers()
    assert_none_wrong(answers)
    assert answers.groupby("condition", sort=False).value.count().to_dict() == dict.fromkeys(CONDITIONS, 28)
    assert answers.missing_reason.value_counts().to_dict() == {"refusal": 56}
    assert run.scores()["mean"].count() == 16
    assert run.personas().profile.str.contains("bees").tolist() == [False] * 9 + [True] * 3
    assert run.probabilities().probability.sum() == 14
    assert run.sheets().options.notna().any() and "I cannot answer that." in set(run.replies().text)
    assert "mock-1" in run.methods()
    assert run.replay(tmp_path / "again.db").answers().equals(answers)


def test_format_1_resumes_without_buying_anything_again(old, server):
    recorded_study(server, 2).run(old)
    assert not server.seen
    assert recorded_study(server, 3).run(old).answers().value.count() == 4 * 42


def test_a_newer_format_is_refused_and_left_alone(old, server):
    with closing(sqlite3.connect(old)) as db:
        db.execute("PRAGMA user_version = 3")
    before, refused = old.read_bytes(), cli("status", old)
    assert refused.returncode == 2 and "has run format 3" in refused.stderr and "upgrade" in refused.stderr
    with pytest.raises(agentsim.InputError, match="upgrade agentsim"):
        recorded_study(server, 2).run(old)
    assert old.read_bytes() == before
