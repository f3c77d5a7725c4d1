"""Numbers, select-alls, rankings and allocations, from the instrument to the stored answers."""

import json
import random
import re

import pandas as pd
import pytest
from helpers import ROOT, people
from polling import AREAS, ITEMS, PETS, POLL, as_asked, expected, respond, right_values, stored, truth

from agentsim import InputError, Instrument, Study
from agentsim.util.settings import read_toml

IDS = [f"p{number}" for number in range(12)]


def damaged(kind, value, draw):
    """A value that must not be stored."""
    if kind == "number":
        return draw.choice(["3 or 4", "2-3", "more than 5", [1, 2], None, "1.500"])
    if kind in ("multi", "rank"):
        return draw.choice([[*value, value[0]], [0, *value], [*value, 77], "all but the first", []])
    if kind == "allocate":
        return draw.choice([[5, 5, 5, 5], [5, 5], [-1, 11, 0, 0], [0.25] * 4])
    return value


def dressed(values, draw):
    text = as_asked(values)
    forms = [text, f"```json\n{json.dumps(values)}\n```\nI hope that helps!", f"<think>[9, 9]</think>{text}"]
    if len(values) == 1:
        forms += [f"Answer: {text}", json.dumps({"reason": "I have 2 cats.", "answer": values["1"]})]
    return draw.choice(forms)


@pytest.mark.parametrize(
    "asking",
    [
        {},
        {"option_order": "shuffled", "reason": True, "item_order": "shuffled"},
        {"option_order": "reversed", "memory": True, "items_per_request": 1},
    ],
)
def test_planted_answers_are_stored_in_spite_of_damaged_replies(server, db, tmp_path, asking):
    tries, spoilt = {}, []

    def behave(seen):
        right = right_values(seen.persona, seen.question)
        values = {key: value for key, (_, value) in right.items()}
        if right["1"][0] == "text":
            return values["1"]
        key = seen.persona, tuple(seen.items.values())
        tries[key] = tries.get(key, 0) + 1
        draw = random.Random(f"{key}{tries[key]}")
        fault = draw.random() if tries[key] < 3 else 1
        if fault < 0.15:
            return json.dumps(values)[: draw.randint(1, 7)], "length"
        if fault < 0.5:
            spoilt.append(values | {"1": damaged(*right["1"], draw)})
            return json.dumps(spoilt[-1])
        return dressed(values, draw)

    server.behave = behave
    # The planted choice of a profile is by its number, which would not follow it when shuffled.
    poll = POLL | {"items": ITEMS[:-1]}
    right = {key: own for key, own in expected(IDS).items() if not key[1].startswith("mayor")}
    study = Study(instrument=poll, personas=people(12), backend=server.backend(), asking=asking)
    run = study.run(db)
    assert stored(run) == right
    assert len(spoilt) > 30 and run.answers().attempt.max() > 2
    asked = len(server.seen)
    assert stored(study.run(db, retry_missing=True)) == stored(run.replay(tmp_path / "b.db")) == right
    assert len(server.seen) == asked

    for seen in server.seen:
        assert not seen.labels or seen.labels[-2:] == ["Don't know", "Refused"]
        assert "Dog" not in seen.labels or seen.labels[3] == "None of these"
        # Some providers refuse any other keyword.
        schema = json.dumps(seen.body.get("response_format", {}))
        assert not re.search("minimum|maximum|minItems|maxItems|uniqueItems|oneOf", schema)


def prompts_of(items, reply, personas=1, **more):
    prompts = []

    def backend(messages):
        prompts.append(messages)
        return reply(messages) if callable(reply) else reply

    study = Study(
        instrument={"name": "x", "items": items}, personas=people(personas), backend=backend, **more
    )
    return study.run(), prompts


@pytest.mark.parametrize(
    ("keys", "reply", "sentence"),
    [
        ({"kind": "number", "range": [0, 10]}, "0", "a whole number from 0 to 10."),
        ({"kind": "number", "range": [0, 24]}, "7.5", "a number from 0 to 24."),
        ({"kind": "number", "range": [0, 1]}, "0.25", "a number from 0 to 1."),
        ({"kind": "number", "range": [0.0, 4.0]}, "3.7", "a number from 0 to 4."),
        ({"kind": "number", "decimals": 2}, "-3.25", "no more decimal places than 2."),
        ({"kind": "multi", "labels": AREAS}, "[]", "If none applies, give an empty list."),
        ({"kind": "multi", "labels": AREAS, "least": 2, "most": 3}, "[1, 2]", "at least 2 and at most 3"),
        ({"kind": "multi", "labels": PETS, "least": 2}, "[4]", "If you choose option 4, choose no other."),
        ({"kind": "multi", "labels": PETS, "exclusive": []}, "[1, 4]", "Choose all the options that apply."),
        ({"kind": "rank", "labels": [*AREAS, "Don't know"]}, "[1, 2, 3, 4]", "Option 5 is not ranked."),
        ({"kind": "allocate", "labels": ["A", "B"], "total": 2.5}, "[1, 1.5]", "add up to exactly 2.5."),
    ],
)
def test_the_prompt_states_what_is_checked(keys, reply, sentence):
    run, (messages,) = prompts_of([{"text": "Well?", **keys}], reply)
    assert sentence in messages[-1]["content"] and run.answers().value.notna().all()


def test_memory_piping_and_conditions_use_the_answers():
    follow = [
        {
            "id": "echo",
            "kind": "text",
            "text": "Why {{ answers.pets }}/{{ answers.best }}/{{ answers.split }}",
        },
        {"id": "dog", "kind": "text", "text": "Why a dog?", "show_if": {"pets": "Dog"}},
        {"id": "first", "kind": "text", "text": "Why roads?", "show_if": {"best": "Roads"}},
        {"id": "much", "kind": "text", "text": "Why so?", "show_if": {"split_1": {"at_least": 3}}},
        {"id": "happy", "kind": "text", "text": "Why happy?", "show_if": {"life": {"above": 6}}},
        {"id": "unsure", "kind": "text", "text": "Why not?", "show_if": {"life": ["Don't know", "Refused"]}},
    ]
    asked = [item | {"missing": ["Don't know", "Refused"]} for item in ITEMS[1:9] if item["id"] != "hours"]
    asking = {"memory": True, "option_order": "shuffled"}
    run, prompts = prompts_of(asked + follow, respond, 20, asking=asking)
    shown = run.answers().pivot(index="persona", columns="item", values="text").notna()
    for who, row in shown.iterrows():
        life, pets, best, split = (truth(who, ITEMS[place]) for place in (1, 4, 7, 8))
        assert (row.dog, row["first"]) == ("Dog" in pets, best[0] == "Roads")
        assert row.much == (isinstance(split, dict) and split["Health"] >= 3)
        assert (row.happy, row.unsure) == (isinstance(life, int) and life > 6, isinstance(life, str))
        own = [messages for messages in prompts if f"[{who}]" in messages[0]["content"]]
        words = [
            pets if isinstance(pets, str) else ", ".join(sorted(pets, key=PETS.index)),
            best if isinstance(best, str) else ", ".join(best),
            split if isinstance(split, str) else ", ".join(f"{area}: {n}" for area, n in split.items()),
        ]
        assert any(messages[-1]["content"].endswith("/".join(words)) for messages in own)
        # Each remembered reply is what was given, in the numbers that were shown.
        system, *history, _ = own[-1]
        for question, reply in zip(history[::2], history[1::2], strict=True):
            given = respond([system, question])
            assert reply["content"] == given or (
                PETS[0] in question["content"] and sorted(given) == sorted(reply["content"])
            )
    assert shown[["dog", "first", "much", "happy", "unsure"]].sum().between(1, 19).all()


def test_numbers_are_scored_and_copies_share_their_outcomes():
    items = [{"kind": "number", "text": "So?", "range": [2, 10], "scale": "s", "reverse": r} for r in (0, 1)]
    run, _ = prompts_of(items, '{"1": 9, "2": 2}')
    assert run.scores()["mean"].tolist() == [9.5]
    item = {"id": "pets", "kind": "multi", "text": "{{ factors.f }}", "labels": ["A", "B"], "within": "f"}
    columns = Instrument(name="x", factors={"f": ["u", "v"]}, items=[item]).in_columns().items
    assert [(own.id, own.outcome, own.levels["f"], own.text[-3:]) for own in columns[1:3]] == [
        ("pets_u_2", "pets_2", "u", "[B]"),
        ("pets_v_1", "pets_1", "v", "[A]"),
    ]


def test_a_columns_value_is_never_taken_for_a_missing_options_code():
    items = [{"kind": "rank", "text": "So?", "labels": ["A", "B"], "codes": [5, 6]}]
    poll = {"name": "x", "missing": {"Don't know": 1}, "items": items}
    run = Study(instrument=poll, personas=people(1), backend=lambda messages: "[6, 5]").run()
    assert run.answers().value.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "number", "range": [10, 0]}, r"must be \[lowest, highest\]"),
        ({"kind": "number", "range": [0, 100], "missing": {"Refused": 99}}, "is in the range"),
        ({"kind": "number", "reverse": True}, "needs a range"),
        ({"kind": "number", "labels": AREAS}, "has no options"),
        ({"kind": "multi"}, "needs labels of its own"),
        ({"kind": "multi", "labels": PETS, "least": 4}, "at most 3 options together"),
        ({"kind": "multi", "labels": PETS, "exclusive": "Nope"}, "unknown label in exclusive"),
        ({"kind": "rank", "labels": AREAS, "top": 5}, "only 4 options"),
        ({"kind": "rank", "labels": AREAS, "scale": "s"}, "not scored"),
        ({"kind": "allocate", "labels": AREAS, "total": 0}, "greater than 0"),
    ],
)
def test_an_item_that_cannot_be_answered_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Instrument(name="x", items=[{"text": "So?", **keys}])


def test_what_cannot_serve_a_kind_says_so_before_anything_is_sent(server, tmp_path):
    (tmp_path / "own.j2").write_text("{% for item in items %}{{ item.text }}{% endfor %}")
    for asking, message in [
        ({"method": "stated"}, "allocate, multi.*need method"),
        ({"method": "probabilities"}, "need method"),
        ({"prompt": tmp_path / "own.j2"}, "does not say what a valid answer to life is"),
    ]:
        with pytest.raises(InputError, match=message):
            Study(instrument=POLL, personas=people(2), backend=server.backend(), asking=asking).run()
    assert not server.seen


def test_a_table_of_items_takes_the_keys_of_every_kind():
    rows = [
        {"id": "n", "kind": "number", "range": "-5 to 5", "decimals": 1, "missing": "Don't know|Refused"},
        {"id": "m", "kind": "multi", "labels": "A|B|No", "most": 2, "exclusive": "No", "shuffle": "yes"},
        {"id": "r", "kind": "rank", "labels": "A|B|C", "top": 2, "show_if": 'm = "A", n = {above = 0}'},
        {"id": "a", "kind": "allocate", "labels": "A|B", "total": 10},
    ]
    keys = [
        {"range": [-5, 5], "missing": ["Don't know", "Refused"]},
        {"labels": ["A", "B", "No"], "shuffle": True},
        {"labels": ["A", "B", "C"], "show_if": {"m": "A", "n": {"above": 0}}},
        {"labels": ["A", "B"]},
    ]
    table = Instrument.from_table(pd.DataFrame(rows).assign(text="So?"), name="x", labels=[])
    written = [row | own | {"text": "So?"} for row, own in zip(rows, keys, strict=True)]
    assert table.stored() == Instrument(name="x", items=written).stored()
    notes = pd.DataFrame({"text": ["So?"], "range": ["wide"], "total": ["n = 200"]})
    assert Instrument.from_table(notes, name="x", labels=["No", "Yes"]).items[0].kind == "rating"


def test_the_example_has_every_kind():
    kinds = {item.kind for item in Instrument(**read_toml(ROOT / "examples/poll.toml")["instrument"]).items}
    assert kinds == {"rating", "choice", "number", "multi", "rank", "allocate", "conjoint", "text"}


def test_a_tables_total_that_can_be_read_two_ways_is_refused(tmp_path):
    (tmp_path / "items.csv").write_text("text;kind;labels;total\nSplit?;allocate;A|B;1.500\n")
    with pytest.raises(InputError, match="can be read as 1.5 or as 1500"):
        Instrument.from_table(tmp_path / "items.csv", name="x", labels=[])
    assert (
        Instrument.from_table(tmp_path / "items.csv", name="x", labels=[], decimal=",").items[0].total == 1500
    )


def test_the_ratings_leave_a_scale_of_numbers_behind():
    poll = POLL | {"scales": [{"name": "n"}], "items": [ITEMS[0], ITEMS[1] | {"scale": "n"}]}
    snapshot = Study(instrument=poll, personas=people(2), backend=respond).run().snapshot()
    assert snapshot.whole[0].scores.scales == ["n", "s"] and snapshot.parts[0].scores.scales == ["s"]
