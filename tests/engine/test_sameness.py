"""Conditions share replies exactly when nothing that could change them differs."""

import pytest
from helpers import assert_all_right, instrument, people, study
from server import LABELS, Server

import agentsim
from agentsim import InputError, Instrument, RunStopped, Study
from agentsim.analysis.measures.pairing import differences


@pytest.fixture
def other():
    other = Server()
    other.behave = lambda seen: "{" + ", ".join(f'"{key}": 6' for key in seen.items) + "}"
    yield other
    other.close()


def on_two_servers(server, other, names=("first", "second"), **more):
    conditions = {names[0]: {}, names[1]: {"backend": {"api_base": other.url}}}
    return study(server, 6, conditions=conditions, **more)


def test_one_model_name_on_two_servers_is_two_models(server, other, db):
    run = on_two_servers(server, other).run(db)
    assert len(server.seen) == len(other.seen) == 6
    assert set(run.answers().query("condition == 'second'").value) == {6}
    result = run.analyze("robustness")
    assert result.verdicts[0].outcome == "fail" and set(result.tables["shifts"].differs_in) == {
        "backend.server"
    }


def test_each_server_keeps_its_replies_through_a_renaming_a_move_and_a_replay(server, other, db):
    first = on_two_servers(server, other).run(db).scores()["mean"].tolist()
    swapped = on_two_servers(other, server, ("b", "a")).run(db).scores()
    assert swapped.query("condition == 'a'")["mean"].tolist() == first[:6]
    assert swapped.query("condition == 'b'")["mean"].tolist() == first[6:]
    other.url = other.url.replace("/v1", "/moved/v1")
    on_two_servers(server, other).run(db)
    assert len(server.seen) == len(other.seen) == 6

    replay = {"kind": "replay", "path": agentsim.open(db)}
    again = Study(
        instrument=instrument(), personas=people(6), backend=replay, conditions={"first": {}, "second": {}}
    )
    assert again.run().scores()["mean"].tolist() == first


def test_a_second_server_that_joins_later_is_called(server, other, db):
    study(server, 6, conditions={"first": {}}).run(db)
    study(other, 6, conditions={"second": {}}).run(db)
    assert len(other.seen) == 6


def test_conditions_that_shared_replies_cannot_pass_for_two_servers(server, other, db):
    study(server, 6, conditions={"first": {}, "second": {}}).run(db)
    with pytest.raises(InputError, match="name different servers, but share their stored replies"):
        on_two_servers(server, other).run(db)


def test_a_live_model_is_not_served_the_replay_beside_it(server, db):
    old = study(server).run(db)
    study(server, conditions={"then": {"backend": {"kind": "replay", "path": old}}, "now": {}}).run()
    assert len(server.seen) == 6


def vignette(story, **keys):
    items = [
        {"text": "Is it fair?", "labels": ["Fair", "Unfair"], "scale": "fair"},
        {"text": "Why?", "kind": "text"},
    ]
    return Instrument(name="case", labels=LABELS, instructions=story, items=items, **keys)


def test_instructions_reach_every_item(server):
    server.behave = lambda seen: None if seen.labels else "It is."
    conditions = {story: {"instrument": vignette(story)} for story in ("Ann is sacked.", "Bo is hired.")}
    study(server, 1, conditions=conditions).run()
    assert sorted(seen.question.partition("\n")[0] for seen in server.seen) == sorted([*conditions] * 2)


CHANGES = {
    "nothing": {},
    "pace": {"backend": {"concurrency": 3, "timeout": 20}},
    "attempts": {"asking": {"attempts": 2}},
    "key": {"instrument": instrument(scales=[{"name": "all", "level": "domain"}])},
    "temperature": {"backend": {"temperature": 0.3}},
    "extra body": {"backend": {"extra_body": {"top_k": 3}}},
    "prompt": {"asking": {"prompt": "antialign"}},
    "sheet": {"asking": {"items_per_request": 4}},
    "order": {"asking": {"option_order": "reversed"}},
    "instructions": {"instrument": instrument(instructions="Think of work.")},
    "labels": {"instrument": instrument(labels=list("abcdef"))},
    "codes": {"instrument": instrument(codes=range(6))},
    "wording": {"asking": {"wording": {"i1": "Other words."}}},
    "traits": {"personas": {"traits": "big-five"}},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_sharing_comparing_and_resuming_agree_on_what_differs(server, tmp_path, change):
    run = study(server, conditions={"one": {}, "other": change}).run(tmp_path / "both.db")
    one, other = run.snapshot().parts
    is_shared = set(one.sample.flat) == set(other.sample.flat)
    assert is_shared == (not differences(one, other, with_profiles=True))

    study(server, conditions={"one": {}}).run(tmp_path / "run.db")
    try:
        study(server, conditions={"one": change}).run(tmp_path / "run.db")
    except InputError:
        assert not is_shared
    else:
        assert is_shared


def test_scaling_names_changed_instructions_as_a_confound(server):
    richer = {"personas": people(3, 200), "instrument": instrument(instructions="Think of work.")}
    result = study(server, repeats=2, conditions={"poor": {}, "rich": richer}).run().analyze("scaling")
    assert result.tables["steps"].also_differs.tolist() == ["the wording"]


def test_a_renamed_condition_does_not_mix_two_versions_of_a_model(server, db):
    study(server, conditions={"old": {}}).run(db)
    server.model = "mock-2"
    for _ in range(2):
        with pytest.raises(RunStopped, match="changed from mock-1 to mock-2"):
            study(server, 4, conditions={"new": {}}).run(db)
    run = agentsim.open(db)
    assert set(run.answers().merge(run.replies(), on="sample").model) == {"mock-1"}
    server.model = "mock-1"
    assert study(server, 4, conditions={"new": {}}).run(db).status().complete


def test_a_changed_copy_of_a_study_runs_as_it_is_recorded(server):
    assert_all_right(study(server).model_copy(update={"repeats": 5}).run(), 3 * 7 * 5)
    with pytest.raises(InputError, match="did you mean 'repeats'"):
        study(server).model_copy(update={"repeat": 5})
    with pytest.raises(InputError, match="has no options"):
        instrument().model_copy(update={"labels": []})


def test_a_table_of_a_study_that_is_changed_in_place_takes_effect(server):
    own = study(server, asking={"items_per_request": 7})
    own.asking["items_per_request"] = 1
    own.run()
    assert len(server.seen) == 21


@pytest.mark.parametrize(
    "later",
    [
        {"count": 2, "repeats": 3},
        {"count": 4, "repeats": 1},
        {"count": 4, "repeats": 2, "instrument": instrument(name="second")},
    ],
)
def test_what_a_study_drops_does_not_leave_it_unfinished(server, db, later):
    study(server, repeats=2).run(db)
    status = study(server, **later).run(db).status()
    assert status.complete and "no longer asks" in str(status) and "Run the study again" not in str(status)
    both = [instrument(), *filter(None, [later.get("instrument")])]
    assert study(server, 4, repeats=3, instrument=both).run(db).answers().value.notna().all()
