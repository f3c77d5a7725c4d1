import pandas as pd
import pytest
from helpers import cli, instrument
from ladders import RUNGS, ladder, novelist
from server import Server, error

import agentsim
from agentsim import InputError, RunStopped, Study


def writes(server):
    return [seen for seen in server.seen if not seen.items]


def test_personas_keep_their_identity_and_prompts_share_profiles(server, db):
    server.behave = novelist
    run = ladder(server, RUNGS).run(db)
    profiles = run.personas().pivot(index="persona", columns="condition", values="profile")
    assert profiles.shape == (3, 5) and profiles.notna().all(axis=None) and len(writes(server)) == 6
    assert profiles.standard.equals(profiles.antialign) and profiles.standard.nunique() == 3
    assert profiles.minimal.str.fullmatch(
        r"You are a (wo)?man aged \d+( whose occupation is [a-z ]+)?\."
    ).all()
    assert all(any(seen.prompt.startswith(text) for seen in server.seen) for text in profiles.narrative)
    assert run.answers().value.count() == 5 * 3 * 7
    assert run.personas().groupby("condition").profile_writer.first().dropna().to_dict() == dict.fromkeys(
        ["antialign", "narrative", "standard"], "mock"
    )


def test_the_writer_may_be_another_backend_and_everything_replays(server, tmp_path):
    author = Server()
    author.behave = novelist
    writer = author.backend("litellm", temperature=1.1)
    run = ladder(server, write="narrative", writer=writer).run(tmp_path / "a.db")
    assert [seen.body["temperature"] for seen in author.seen] == [1.1] * 3 and not writes(server)
    author.close()
    server.close()
    personas = {"source": "census", "n": 3, "words": 100, "write": "narrative", "writer": writer}
    served = Study(instrument=instrument(), backend={"kind": "replay", "path": run.path}, personas=personas)
    for again in (run.replay(tmp_path / "b.db"), served.run(tmp_path / "c.db")):
        pd.testing.assert_frame_equal(again.personas(), run.personas())
        assert again.scores().equals(run.scores())


LONG = "word " * 100


@pytest.mark.parametrize(
    ("reply", "problem"),
    [
        (lambda: "I'm sorry, but I can't write that. " + LONG, "refusal"),
        (lambda: (LONG, "length"), "cut_off"),
        (lambda: "She was born. She worked.", "too_short"),
        (lambda: f"<think>{LONG}</think>", "too_short"),
        (lambda: error(400, "flagged by moderation"), "filtered"),
    ],
)
def test_a_bad_profile_is_written_again_or_reported_but_never_used(server, db, caplog, reply, problem):
    server.behave = lambda seen: reply()
    one = ladder(server, write="narrative", n=1)
    run = one.run(db)
    asked = len(server.seen)
    assert asked == len(writes(server)) == (1 if problem == "filtered" else 5)
    assert (
        set(run.answers().missing_reason) == {"no_profile"} and run.personas().profile_problem[0] == problem
    )
    assert problem in caplog.text and f"could not be written ({problem})" in str(run.status())
    server.behave = novelist
    assert one.run(db).answers().value.count() == 0 and len(server.seen) == asked
    run = one.run(db, retry_missing=True)
    assert run.answers().value.count() == 7 and run.personas().profile_problem.isna().all()


def test_the_assistants_own_remarks_are_no_part_of_a_profile(server):
    story = f"“I can't help it,” she said. {LONG}end."
    server.behave = lambda seen: f"Sure! Here is the story:\n\n{story}\n\nLet me know if you want changes."
    assert ladder(server, write="narrative", n=1).population().profile[0] == story


def test_writing_counts_toward_the_plan_and_the_budget(server, db):
    server.behave = novelist
    personas = {"source": "census", "n": 40, "write": "narrative", "words": 300}
    costly = Study(
        instrument=instrument(), backend=server.backend(), personas=personas, budget={"tokens": 6000}
    )
    assert [(stage.purpose, stage.requests) for stage in costly.plan().stages] == [
        ("profile", 40),
        ("answer", 40),
    ]
    with pytest.raises(RunStopped, match="budget"):
        costly.run(db)
    assert 0 < server.billed <= 6000


def test_profiles_read_beforehand_are_not_bought_again(server, tmp_path):
    server.behave = novelist
    path = tmp_path / "study.toml"
    path.write_text(
        f'instrument = "open-big-five"\n[personas]\nsource = "census"\nn = 2\nwrite = "enriched"\n'
        f'[backend]\nkind = "openai-compatible"\nmodel = "m"\napi_base = "{server.url}"\n'
    )
    assert "people.db" in cli("personas", path, "-o", tmp_path / "people.csv").stdout
    assert len(server.seen) == 2
    assert cli("run", path, "-o", tmp_path / "people.db").returncode == 0
    assert len(writes(server)) == 2
    assert (
        agentsim.open(tmp_path / "people.db").personas().profile.tolist()
        == pd.read_csv(tmp_path / "people.csv").profile.tolist()
    )


def test_another_length_or_writer_is_refused_on_resume(server, db):
    server.behave = novelist
    ladder(server, write="narrative").run(db)
    for change, named in (
        ({"words": 200}, "personas.words"),
        ({"writer": server.backend(model="other")}, "personas.writer"),
    ):
        with pytest.raises(InputError, match=named):
            ladder(server, write="narrative", **change).run(db)


def test_a_writing_template_of_ones_own_starts_from_the_given_profile(server, tmp_path):
    (tmp_path / "diary.j2").write_text(
        "A diary of at least {{ words }} words: {{ notes }} ({{ attributes.age }})"
    )
    server.behave = novelist
    personas = {
        "source": [agentsim.Persona("a", "Keeps bees.", age=70)],
        "write": str(tmp_path / "diary.j2"),
        "words": 50,
    }
    Study(instrument=instrument(), backend=server.backend(), personas=personas).population()
    assert server.seen[0].prompt == "A diary of at least 50 words: Keeps bees. (70)"


def test_the_methods_record_gives_the_length_of_written_profiles(server, db):
    server.behave = novelist
    ladder(server, {"story": {"personas": {"write": "narrative"}}}).run(db).report(db.with_suffix(".md"))
    assert "words asked for: 100; fewest words accepted: 60" in db.with_suffix(".md").read_text()
