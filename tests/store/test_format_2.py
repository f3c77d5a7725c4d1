"""What format 2 stored must go on opening and resuming. The fixtures are never written again."""

import gzip
import json
import shutil

import polling
import pytest
import released
from helpers import ROOT, assert_all_right

import agentsim

FOLDER = ROOT / "tests/fixtures/format-2"
EXPECTED = json.loads(gzip.decompress((FOLDER / "tables.json.gz").read_bytes()))


@pytest.fixture
def stored(tmp_path, server):
    server.behave = released.respondent
    return shutil.copytree(FOLDER, tmp_path / "stored")


@pytest.mark.parametrize("name", EXPECTED)
def test_it_gives_the_same_tables_and_replays(stored, tmp_path, name):
    run, expected = agentsim.open(stored / f"{name}.db"), EXPECTED[name]
    assert released.tables_of(run, expected) == expected
    assert released.tables_of(run.replay(tmp_path / "again.db"), expected) == expected
    assert run.path.read_bytes() == (FOLDER / f"{name}.db").read_bytes()


def test_the_stored_poll_holds_the_respondents_true_answers(stored):
    assert polling.stored(agentsim.open(stored / "polled.db")) == polling.expected(["p0", "p1", "p2"])


@pytest.mark.parametrize(
    "make", [released.collected, released.scored, released.polled, released.talked, released.twinned]
)
def test_it_resumes_at_no_cost_and_can_be_extended(stored, server, make):
    path, expected = stored / f"{make.__name__}.db", EXPECTED[make.__name__]
    assert released.tables_of(make(server, stored).run(path), expected) == expected
    assert not server.seen

    run = make(server, stored, repeats=3).run(path)
    new = run.replies()[len(expected["replies"]["data"]) :]
    assert run.status().complete and (new.repeat == 3).all() and run.answers().repeat.max() == 3


def test_a_half_finished_run_buys_only_the_rest(stored, server):
    assert_all_right(released.half(server, stored).run(stored / "half.db"), 24)
    assert len(server.seen) == 12 - 5
