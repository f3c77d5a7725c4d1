"""Runs that an earlier release collected, scored, imported and left half finished."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing

import pytest
import released
from helpers import ROOT, assert_all_right, study

import agentsim
from agentsim import Study

FOLDER = ROOT / "tests/fixtures/format-1"
EXPECTED = json.loads(gzip.decompress((FOLDER / "tables.json.gz").read_bytes()))


@pytest.fixture
def old(tmp_path, server):
    server.behave = released.respondent
    return lambda name: shutil.copy(FOLDER / f"{name}.db", tmp_path / f"{name}.db")


@pytest.fixture
def later_templates(tmp_path, monkeypatch):
    """As if a later release had reworded every built-in template."""
    shutil.copytree(ROOT / "prompts", tmp_path / "prompts")
    for path in (tmp_path / "prompts").rglob("*.j2"):
        path.write_text(f"Reworded.\n{path.read_text()}")
    monkeypatch.setattr("agentsim.model.templates.data_folder", lambda kind: tmp_path / kind)


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


@pytest.mark.parametrize("name", EXPECTED)
def test_it_gives_the_same_tables_and_reading_leaves_it_as_it_is(old, tmp_path, name):
    run = agentsim.open(old(name))
    assert released.tables_of(run) == EXPECTED[name]
    assert released.tables_of(run.replay(tmp_path / "again.db")) == EXPECTED[name]
    assert released.tables_of(agentsim.merge([run], tmp_path / "merged.db"))["scores"]["data"]
    assert run.status().complete == (name != "half") and "Methods record" in run.methods()
    assert run.path.read_bytes() == (FOLDER / f"{name}.db").read_bytes()


@pytest.mark.parametrize("make", [released.collected, released.scored])
def test_it_resumes_and_extends_with_its_own_templates(old, server, tmp_path, later_templates, make):
    path, expected = old(make.__name__), EXPECTED[make.__name__]
    assert make(server, tmp_path).plan(path).requests == 0
    before = make(server, tmp_path).run(path)
    assert released.tables_of(before) == expected and not server.seen
    first = before.answers()

    run = make(server, tmp_path, count=4, repeats=3).run(path)
    keys = ["condition", "persona", "repeat", "item"]
    assert first[keys].merge(run.answers(), on=keys).equals(first[[*keys, *first.columns.drop(keys)]])
    assert run.status().complete and not any("Reworded" in seen.prompt for seen in server.seen)
    new = run.replies()[len(expected["replies"]["data"]) :]
    is_newcomer = ~new.persona.isin(first.persona)
    assert (is_newcomer | (new.repeat == 3)).all() and is_newcomer.any()


def test_a_new_condition_shares_what_the_old_release_paid_for(old, server, tmp_path, later_templates):
    keys = released.collected(server, tmp_path).given()
    keys["conditions"] |= {"renamed": keys["conditions"]["written"]}
    assert Study(**keys).run(old("collected")).answers().query("condition == 'renamed'").value.count() == 18
    assert not server.seen


def test_it_serves_as_a_replay_backend(old, server, tmp_path, later_templates):
    keys = released.collected(server, tmp_path).given() | {
        "backend": {"kind": "replay", "path": old("collected")}
    }
    tables = released.tables_of(Study(**keys).run())
    assert tables["scores"] == EXPECTED["collected"]["scores"] and not server.seen


def test_a_half_finished_run_buys_only_the_rest(old, server, tmp_path, later_templates):
    assert_all_right(released.half(server, tmp_path).run(old("half")), 24)
    assert len(server.seen) == 12 - 5


def test_a_condition_that_began_with_faulty_prompts_says_so_and_a_new_one_is_right(
    old, server, tmp_path, caplog
):
    keys = released.collected(server, tmp_path).given()
    Study(**keys).run(path := old("collected"))
    assert (
        "'interview' goes on as an earlier release began it" in caplog.text
        and "'written' goes" not in caplog.text
    )
    Study(**keys | {"conditions": {"again": keys["conditions"]["interview"]}}).run(path)
    assert server.seen and all("won a prize" in seen.question for seen in server.seen)


def test_a_migrated_file_is_like_a_new_one(old, server, tmp_path, db):
    migrated, fresh = released.collected(server, tmp_path).run(old("collected")), study(server).run(db)
    columns = (
        "SELECT m.name, c.name, c.type, c.'notnull', c.pk FROM sqlite_master m, pragma_table_info(m.name) c"
        " ORDER BY m.name, c.cid"
    )
    assert query(migrated, columns) == query(fresh, columns)
    assert query(migrated, "PRAGMA user_version") == query(fresh, "PRAGMA user_version")
    for run in (migrated, released.collected(server, tmp_path).run()):
        written = "SELECT instr(s.text, p.text) > 0 FROM profiles p JOIN samples s ON s.id = p.sample"
        assert query(run, written) == [(1,)] * 3


def test_imported_answers_have_no_model(old, tmp_path):
    run = agentsim.open(old("imported")).replay(tmp_path / "again.db")
    ((definition,),) = query(run, "SELECT definition FROM conditions")
    assert json.loads(definition).keys() == {"seed", "repeats", "instruments", "imported_from"}
    assert "imported" in str(run.status())


def test_a_migration_that_fails_leaves_the_file_as_it_was(old, server, tmp_path, monkeypatch):
    def fail(db):
        raise sqlite3.OperationalError("disk I/O error")

    path = old("half")
    agentsim.open(path).status()
    monkeypatch.setattr("agentsim.store.migrations.to_format_2._link_profiles", fail)
    with pytest.raises(agentsim.RunStopped, match="cannot be written"):
        released.half(server, tmp_path).run(path)
    monkeypatch.undo()
    assert query(path, "PRAGMA user_version") == [(1,)]
    assert released.tables_of(agentsim.open(path)) == EXPECTED["half"]


def test_an_option_of_a_later_release_does_not_stop_a_run_from_opening(server, db):
    expected = study(server).run(db).answers()
    with closing(sqlite3.connect(db)) as file, file:
        changes = "'$.asking.language', 'de', '$.model.speed', 2, '$.instruments[0].items[0].hint', 'x'"
        file.execute(f"UPDATE conditions SET definition = json_set(definition, {changes})")
    assert agentsim.open(db).answers().equals(expected)
