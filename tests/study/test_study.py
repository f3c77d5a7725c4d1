import asyncio
import json
import re
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from helpers import assert_all_right, instrument, people, study, write_study
from server import LABELS, truth

import agentsim
from agentsim import Agent, InputError, Instrument, Persona, Study


def test_every_answer_lands_on_its_persona_and_item(server, kind, db):
    run = study(server, 4, 45, kind, repeats=3).run(db)
    assert_all_right(run, 4 * 45 * 3)
    assert sorted({len(seen.items) for seen in server.seen}) == [5, 20]
    answers, scores = run.answers(), agentsim.open(db).scores()
    assert scores["mean"].tolist() == pytest.approx(
        answers.groupby(["persona", "repeat"]).value.mean().tolist()
    )
    assert run.personas()[["condition", "persona", "age"]].values.tolist()[1] == ["default", "p1", 21]
    assert [path.name for path in db.parent.iterdir()] == ["run.db"]


def test_a_study_file_and_python_give_the_same_run(server, tmp_path):
    from_file = Study.load(write_study(tmp_path, server, top="repeats = 2")).run(tmp_path / "a.db")
    pd.testing.assert_frame_equal(
        from_file.answers(),
        study(server, repeats=2, backend={"concurrency": 1})
        .run()
        .answers()
        .assign(sample=from_file.answers()["sample"]),
    )


def test_personas_may_be_objects_a_frame_or_a_file(server, tmp_path):
    frame = pd.DataFrame({"ID": ["p0", "p1"], "Profile": ["You are [p0].", "You are [p1]."], "age": [20, 21]})
    frame.to_csv(tmp_path / "people.csv", index=False)
    expected = study(server, 2).run(tmp_path / "0.db").personas()
    for number, personas in enumerate([frame, frame.set_index("ID"), tmp_path / "people.csv"], 1):
        run = study(server, personas=personas).run(tmp_path / f"{number}.db")
        pd.testing.assert_frame_equal(run.personas(), expected)


def test_it_runs_inside_a_running_loop_and_from_async_code(server, kind, tmp_path):
    async def slow(seen):
        await asyncio.sleep(0.05)

    async def main():
        blocking = study(server, kind=kind).run(tmp_path / "notebook.db")
        server.behave = slow
        runs = asyncio.gather(*(study(server, kind=kind).arun(tmp_path / f"{n}.db") for n in range(2)))
        ticks = 0
        while not runs.done():
            ticks += 1
            await asyncio.sleep(0.001)
        assert ticks > 1
        return [blocking, *runs.result()]

    for run in asyncio.run(main()):
        assert_all_right(run, 21)


def test_an_agent_takes_an_instrument_and_answers_questions(server, kind):
    agent = Agent(people(1)[0], server.backend(kind))
    assert_all_right(agent.take(instrument(), repeats=2, items_per_request=1), 14)
    assert_all_right(asyncio.run(agent.atake(instrument())), 7)
    server.behave = lambda seen: f"<think>Hm.</think>\nI am {seen.persona}."
    assert agent.ask("Who are you?") == asyncio.run(agent.aask("Who are you?")) == "I am p0."
    first, second = server.seen[-2:]
    assert first.prompt.endswith("Who are you?") and first.body["seed"] != second.body["seed"]


def test_conditions_merge_by_key_but_another_kind_or_source_stands_alone(server, db):
    conditions = {
        "warm": {"backend": {"temperature": 1.2}, "asking": {"prompt": "antialign"}},
        "routed": {"backend": server.backend("litellm"), "personas": {"source": "none"}, "repeats": 2},
    }
    run = study(
        server,
        2,
        backend={"temperature": 0.5, "top_p": 0.9},
        asking={"items_per_request": 4},
        conditions=conditions,
    ).run(db)
    sent = {
        (s.persona, s.body.get("temperature"), s.body.get("top_p"), "unflattering" in s.prompt)
        for s in server.seen
    }
    assert sent == {("p0", 1.2, 0.9, True), ("p1", 1.2, 0.9, True), (None, None, None, False)}
    assert {len(seen.items) for seen in server.seen} == {3, 4}
    assert run.answers().groupby("condition").size().to_dict() == {"warm": 14, "routed": 14}


def test_several_instruments_stay_apart(server, db):
    scores = study(server, 1, instrument=["open-big-five", "open-values"]).run(db).scores()
    assert scores.groupby("instrument").size().to_dict() == {"open-big-five": 5, "open-values": 33}
    assert scores.centred.notna().tolist() == (scores.instrument == "open-values").tolist()


@pytest.mark.parametrize("prompt", ["standard", "antialign", "character"])
@pytest.mark.parametrize("asking", [{}, {"items_per_request": 1}, {"reason": True}])
def test_built_in_prompts_keep_their_contract(server, db, prompt, asking):
    assert_all_right(study(server, 1, asking={"prompt": prompt, **asking}).run(db), 7)
    text = server.seen[0].prompt
    assert text.startswith("You are [p0].")
    assert server.seen[0].labels == LABELS and text.count("A little like me") == 1
    assert not re.search(r'": ?\d', text)
    assert ("reason" in text) == ("reason" in asking)


def test_reasons_come_with_the_answers(server, db):
    server.behave = lambda seen: json.dumps(
        {k: {"reason": f"Why {k}", "answer": v} for k, v in seen.answers().items()}
    )
    run = study(server, 1, 3, asking={"reason": True}).run(db)
    assert_all_right(run, 3)
    assert run.answers().reason.tolist() == ["Why 1", "Why 2", "Why 3"]


@pytest.mark.parametrize(
    "asking", [{"option_order": "reversed"}, {"option_order": "shuffled"}, {"item_order": "shuffled"}]
)
def test_answers_are_mapped_back_from_the_order_shown(server, tmp_path, asking):
    run = study(server, 5, 9, asking={"items_per_request": 4, **asking}).run(tmp_path / "a.db")
    assert_all_right(run, 45)
    assert_all_right(run.replay(tmp_path / "b.db"), 45)
    assert any(
        seen.labels != LABELS or sorted(seen.items.values()) != list(seen.items.values())
        for seen in server.seen
    )


def test_items_with_their_own_labels_get_their_own_sheet(server, db):
    items = ["One.", "Two.", {"text": "Pet?", "labels": ["cat", "dog", "fish"], "kind": "choice"}]
    run = study(server, 1, instrument=Instrument(name="x", labels=["no", "yes"], items=items)).run(db)
    assert run.answers().value.tolist() == [
        truth("p0", "One.", 2),
        truth("p0", "Two.", 2),
        truth("p0", "Pet?", 3),
    ]


def test_users_text_is_never_a_template(server, db):
    text = "{{ 7 * 7 }} {% include 'x' %} {# #} %s {0}"
    own = Instrument(name="x", labels=["no", "yes"], items=[text])
    study(server, instrument=own, personas=[Persona("a", text), Persona("b", hobby=text)]).run(db)
    assert [seen.prompt.count(text) for seen in server.seen] == [2, 2]


def test_a_users_template(server, db, tmp_path):
    (tmp_path / "mine.j2").write_text(
        '{% set system %}{{ profile }} Aged {{ persona.age }}.{% endset %}{% include "_questions.j2" %}'
    )
    assert_all_right(study(server, 1, asking={"prompt": tmp_path / "mine.j2"}).run(db), 7)
    assert server.seen[0].body["messages"][0] == {"role": "system", "content": "You are [p0]. Aged 20."}


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("{{ profile.__class__.__mro__ }}", "unsafe"),
        ("{{ profil }}", "'profil' is undefined. It can use profile"),
        ("{% for %}", "mine.j2, line 1"),
        ("{{ profile }}", "leaves out items"),
        ('{% include "../secret.txt" %}', "only files in its own folder"),
        ("{{ items | random }}", "random"),
        ('{{ persona.job }}{% include "_questions.j2" %}', "no attribute 'job'"),
    ],
)
def test_a_bad_template_is_refused_before_any_call(server, db, tmp_path, template, message):
    (tmp_path / "mine.j2").write_text(template)
    personas = [Persona("a", job="cook"), *people(50)]
    with pytest.raises(InputError, match=message):
        study(server, personas=personas, asking={"prompt": tmp_path / "mine.j2"}).run(db)
    assert not server.seen and not db.exists()


@pytest.mark.parametrize(
    ("profile", "variable"),
    [
        ("openai", "OPENAI_API_KEY"),
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
        ("deepseek", "DEEPSEEK_API_KEY"),
        ("ollama", None),
        ("vllm", None),
    ],
)
def test_each_profile_speaks_its_providers_protocol(server, db, monkeypatch, profile, variable):
    address = server.root if profile in ("anthropic", "ollama") else server.url
    swapped = Study(
        instrument=instrument(),
        personas=people(2),
        repeats=2,
        backend={"profile": profile, "api_base": address},
    )
    if variable:
        with pytest.raises(InputError, match=f"set the environment variable {variable}"):
            swapped.run(db)
        monkeypatch.setenv(variable, "not-a-real-key")
    run = swapped.run(db)
    assert_all_right(run, 28)
    assert (run.status().spending.usd > 0) == bool(variable)


def test_a_replay_gives_the_same_tables_with_no_server(server, tmp_path):
    server.behave = lambda seen: "I'd rather not." if seen.persona == "p1" else None
    run = study(server, repeats=2).run(tmp_path / "a.db")
    server.close()
    with closing(sqlite3.connect(tmp_path / "a.db")) as file, file:
        expected = run.answers()
        file.execute("UPDATE readings SET answers = replace(answers, '3', '1')")
    pd.testing.assert_frame_equal(run.replay(tmp_path / "b.db").answers(), expected)
    assert (expected.missing_reason == "refusal").sum() == 14
    with pytest.raises(InputError, match="exists"):
        run.replay(tmp_path / "b.db")


def test_the_replay_backend_serves_a_new_study_and_a_miss_is_an_error(server, tmp_path):
    study(server, 4, repeats=3, backend={"temperature": 0.3}).run(tmp_path / "old.db")
    asked = len(server.seen)
    settings = {"instrument": instrument(), "backend": {"kind": "replay", "path": tmp_path / "old.db"}}
    run = Study(**settings, personas=people(2), repeats=2, conditions={"again": {}}).run(tmp_path / "new.db")
    assert_all_right(run, 28)
    assert run.status().spending.usd == 0
    with pytest.raises(InputError, match="holds no reply to a request for persona 'p4'"):
        Study(**settings, personas=people(5)).run(tmp_path / "miss.db")
    assert len(server.seen) == asked


def test_identical_repeats_are_flagged(server, tmp_path):
    assert "all repeats are identical" in str(study(server, repeats=2).run(tmp_path / "a.db").status())
    server.behave = lambda seen: [None, json.dumps(dict.fromkeys(seen.items, 1))]
    assert "identical" not in str(study(server, repeats=2).run(tmp_path / "b.db").status())


def test_a_file_that_is_no_run_or_too_new_is_refused_and_left_alone(server, tmp_path):
    notes, other, newer = (tmp_path / name for name in ("notes.txt", "other.db", "newer.db"))
    notes.write_text("my notes " * 50)
    study(server).run(newer)
    for path, statement in ((other, "CREATE TABLE mine (a)"), (newer, "PRAGMA user_version = 99")):
        with closing(sqlite3.connect(path)) as file:
            file.execute(statement)
    for path, message in (
        (notes, "not an agentsim run"),
        (other, "not an agentsim run"),
        (newer, "upgrade agentsim"),
    ):
        before = path.read_bytes()
        for use in (agentsim.open, study(server).run):
            with pytest.raises(InputError, match=message):
                use(path)
        assert path.read_bytes() == before
