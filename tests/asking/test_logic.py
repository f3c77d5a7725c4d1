import json
from collections import Counter

import pytest
from fielding import Respondents, wide
from helpers import people
from hypothesis import given
from hypothesis import strategies as st

from agentsim import InputError, Instrument, Persona, Study

YES_NO = ["Yes", "No"]


def question(name, text=None, **more):
    return {"id": name, "text": text or f"About {name}?", "labels": YES_NO, **more}


def shown(run):
    reasons = wide(run, "missing_reason")
    return {persona: set(row.index[row != "not_shown"]) for persona, row in reasons.iterrows()}


def by_parity(persona, text, labels):
    return labels[int(persona[1:]) % 2] if labels else "It is {{ persona.age }}.\n2. Not an item"


def test_attributes_answers_and_factors_are_piped_once_and_nothing_else_is(db):
    items = [
        question(
            "spend", "At {{ persona.age }}, on {{factors.frame}}? {{ 1 + 1 }} {x} {{ persona.age | e }}"
        ),
        {"id": "why", "kind": "text", "text": "You said {{ answers.spend }}. Why?"},
        question("sure", "So: {{ answers.why }}", labels=["At {{ persona.age }} years", "Never"]),
    ]
    asked = Respondents(by_parity)
    run = asked.study({"factors": {"frame": {"w": "welfare", "h": "help"}}, "items": items}).run(db)

    frame = {"w": "welfare", "h": "help"}[run.personas().set_index("persona").frame["p1"]]
    first, second, third = asked.prompts("p1")
    assert first.endswith(f"1. At 21, on {frame}? {{{{ 1 + 1 }}}} {{x}} {{{{ persona.age | e }}}}")
    assert second.endswith("1. You said No. Why?")
    assert third.endswith("1. So: It is {{ persona.age }}. 2. Not an item") and "= At 21 years" in third
    assert run.replay(db.with_name("again.db")).answers().equals(run.answers())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{{ persona.agee }}", "persona.agee, which persona 'p.' lacks .it has age"),
        ("{{ answers.later }}", "unknown earlier item 'later'"),
        ("{{ factors.fram }}", "did you mean 'frame'"),
    ],
)
def test_an_unknown_name_is_an_error_in_the_plan(text, message):
    items = [question("first"), question("a", text), question("later")]
    with pytest.raises(InputError, match=message):
        Respondents().study({"factors": {"frame": ["x", "y"]}, "items": items}).plan()


def test_a_follow_up_on_no_answer_is_not_asked():
    items = [question("a"), {"id": "why", "kind": "text", "text": "Why {{ answers.a }}?"}]
    asked = Respondents(lambda persona, text, labels: "Hm" if persona == "p0" or not labels else "Yes")
    assert shown(asked.study({"items": items}, 2).run()) == {"p0": {"a"}, "p1": {"a", "why"}}


@pytest.mark.parametrize(
    ("show_if", "who"),
    [
        ({"a": "Yes"}, "02"),
        ({"a": [1, 2]}, "0123"),
        ({"not": {"a": "Yes"}}, "13"),
        ({"a": {"above": 1}, "persona.age": {"at_most": 22}}, "1"),
        ({"any": [{"a": "No"}, {"persona.age": 20}]}, "013"),
        ({"words": {"contains": "NOT AN"}}, "13"),
        ({"words": {"shown": False}}, "02"),
        ({"words": {"answered": True}}, "13"),
        ({"side": "against"}, "13"),
        ({"any": []}, ""),
    ],
)
def test_conditions(show_if, who):
    items = [
        question("a"),
        {"id": "words", "kind": "text", "text": "Say more.", "show_if": {"a": "No"}},
        {"kind": "set", "values": {"side": "against"}, "show_if": {"a": "No"}},
        question("b", show_if=show_if),
    ]
    seen = shown(Respondents(by_parity).study({"items": items}).run())
    assert "".join(persona[1] for persona, own in seen.items() if "b" in own) == who


def test_an_end_stops_the_sitting_and_the_plan_counts_the_whole_interview(db):
    items = [question("consent"), {"kind": "end", "show_if": {"consent": "No"}}, question("a"), question("b")]
    asked = Respondents(by_parity)
    study = asked.study({"items": items}, asking={"items_per_request": 1})
    assert study.plan().requests == 12
    run = study.run(db)
    assert shown(run)["p0"] == {"consent", "a", "b"} and shown(run)["p1"] == {"consent"}
    assert run.status().complete and study.plan(db).requests == 0


@pytest.mark.parametrize("memory", [False, True])
def test_a_stimulus_stands_before_its_block_and_a_note_is_kept_in_mind(memory):
    instrument = {
        "memory": memory,
        "blocks": {"story": {"stimulus": "THE STORY\n\ngoes on."}},
        "items": [
            {"kind": "note", "text": "THE NOTE"},
            *(question(name, block="story") for name in "abc"),
            question("d"),
        ],
    }
    asked = Respondents()
    asked.study(instrument, 1, asking={"items_per_request": 2}).run()
    requests = [json.dumps(messages) for messages in asked.requests["p0"]]
    assert [own.count("THE NOTE") for own in requests] == [1, 1, 1]
    assert sorted(own.count("THE STORY") for own in requests) == ([1, 1, 1] if memory else [0, 1, 1])
    assert any(own.startswith("THE NOTE\n\nTHE STORY\n\ngoes on.") for own in asked.prompts("p0"))


def test_a_note_outlives_a_sheet_that_got_no_answer():
    items = [{"kind": "note", "text": "THE NOTE"}, question("a"), question("b")]
    asked = Respondents(lambda persona, text, labels: "Hm" if "About a" in text else "Yes")
    asked.study({"items": items, "memory": True}, 1, asking={"items_per_request": 1, "attempts": 1}).run()
    assert all("THE NOTE" in prompt for prompt in asked.prompts("p0"))


def test_blocks_are_shuffled_and_picked_whole():
    blocks = {"all": {"shuffle": True, "pick": 2}} | {name: {"parent": "all"} for name in "xyz"}
    items = [question(f"{name}{n}", block=name) for name in "xyz" for n in (1, 2)]
    asked = Respondents()
    run = asked.study({"blocks": blocks, "items": items, "memory": True}, 60).run()
    orders = Counter("".join(prompt[-3] for prompt in asked.prompts(f"p{n}")) for n in range(60))
    assert orders.keys() == {"xy", "xz", "yx", "yz", "zx", "zy"}
    assert all(len(own) == 4 for own in shown(run).values())


def test_an_item_may_shuffle_its_own_options_around_anchored_ones():
    item = question("a", labels=["A", "B", "C", "Other"], kind="choice", shuffle=True, anchored="Other")
    asked = Respondents(lambda persona, text, labels: "B")
    run = asked.study({"items": [item]}, 30).run()
    assert set(wide(run).a) == {2}
    assert all("4 = Other" in asked.prompts(f"p{n}")[0] for n in range(30))
    assert len({asked.prompts(f"p{n}")[0] for n in range(30)}) == 6


VIGNETTE = {
    "factors": {"gender": ["man", "woman"], "job": ["cook", "judge", "nurse"]},
    "items": [
        question("a", "A {{ factors.gender }}, a {{ factors.job }}?"),
        question("b", show_if={"job": "cook"}),
    ],
}


def cells(run, condition="default"):
    table = run.personas().query("condition == @condition")
    return dict(zip(table.persona, zip(table.gender, table.job, strict=True), strict=True))


def test_levels_are_balanced_shown_and_the_same_in_every_condition_and_shard(tmp_path):
    asked = Respondents()
    conditions = {"one": {}, "two": {"personas": people(14)[::-2], "asking": {"prompt": "antialign"}}}
    study = asked.study(VIGNETTE, 14, conditions=conditions)
    run = study.run()
    dealt = cells(run, "one")
    assert sorted(Counter(dealt.values()).values()) == [2, 2, 2, 2, 3, 3]
    assert cells(run, "two").items() <= dealt.items()
    for persona, (gender, job) in dealt.items():
        assert any(f"A {gender}, a {job}?" in prompt for prompt in asked.prompts(persona))
        assert any("About b" in prompt for prompt in asked.prompts(persona)) == (job == "cook")
    shards = [cells(study.run(tmp_path / f"{n}.db", shard=f"{n}/2"), "one") for n in (1, 2)]
    assert shards[0] | shards[1] == dealt
    assert cells(asked.study(VIGNETTE, 14, seed=2).run()) != dealt


def test_levels_are_kept_when_personas_are_added_anywhere(db):
    asked, everyone = Respondents(), people(18)
    before = cells(asked.study(VIGNETTE, everyone[5:13]).run(db))
    asked.requests.clear()
    after = cells(asked.study(VIGNETTE, everyone).run(db))
    assert before.items() <= after.items() and set(Counter(after.values()).values()) == {3}
    assert not asked.requests.keys() & before.keys()


def test_levels_outlive_their_instrument_in_the_study(db):
    asked = Respondents()
    before = cells(asked.study(VIGNETTE).run(db))
    assert cells(asked.study({"name": "other", "items": [question("c")]}).run(db)) == before


def test_a_persona_is_not_told_its_arm_and_its_own_attribute_is_no_arm():
    asked = Respondents()
    asked.study(VIGNETTE, [Persona("p0", mark="[p0]", age=30)]).run()
    assert not {"cook", "judge", "nurse"} & set(
        asked.requests["p0"][0][0]["content"].replace(".", " ").split()
    )
    with pytest.raises(InputError, match="have an attribute 'job'.*rename the factor"):
        asked.study(VIGNETTE, [Persona("p0", "You cook.", job="cook")]).plan()


@given(st.lists(st.integers(2, 4), min_size=1, max_size=4), st.integers(1, 60), st.integers(0, 9))
def test_cells_never_differ_by_more_than_one_persona(sizes, count, seed):
    from agentsim.model.factors import dealt

    factors = {f"f{n}": list("abcd"[:size]) for n, size in enumerate(sizes)}
    ids = list(map(str, range(count)))
    levels = dealt(factors, ids, seed, {})
    assert dealt(factors, ids[:-1], seed, {}).items() <= levels.items()
    for depth in range(1, len(sizes) + 1):
        counts = Counter(tuple(own.values())[:depth] for own in levels.values())
        assert max(counts.values()) - min(counts.values()) <= 1


def test_a_block_within_personas_is_asked_at_each_level_in_a_random_order():
    instrument = {
        "factors": {"job": ["cook", "judge"], "town": ["Ayr", "Rye"]},
        "blocks": {"story": {"stimulus": "A {{ factors.job }} of {{ factors.town }}.", "within": "job"}},
        "items": [question("fair", block="story"), question("why", "Why {{ answers.fair }}?", block="story")],
    }
    asked = Respondents(lambda persona, text, labels: "Yes")
    run = asked.study(instrument, 12).run()
    assert set(wide(run).columns) == {"fair_cook", "why_cook", "fair_judge", "why_judge"}
    assert wide(run).notna().all().all() and "job" not in run.personas() and "town" in run.personas()
    orders = {tuple(prompt.split()[1] for prompt in asked.prompts(f"p{n}")) for n in range(12)}
    assert orders == {("cook", "cook", "judge", "judge"), ("judge", "judge", "cook", "cook")}


CONJOINT = {
    "id": "hire",
    "kind": "conjoint",
    "text": "Whom would you hire?",
    "tasks": 3,
    "attributes": {"School": ["none", "college"], "Job": ["cook", "doctor"], "Years": ["1-2", "3 or more"]},
    "forbid": [{"School": "none", "Job": "doctor"}],
}


def test_a_conjoint_stores_the_profiles_that_it_showed_and_none_that_is_forbidden():
    asked = Respondents(lambda persona, text, labels: max(labels))
    run = asked.study({"items": [CONJOINT]}, 40, asking={"option_order": "shuffled"}).run()
    chosen, everything = wide(run), Counter()
    for persona, own in run.personas().set_index("persona").iterrows():
        for task in (1, 2, 3):
            profiles = [
                "; ".join(
                    f"{name}: {own[f'hire_{task}_{n}_{name.lower()}']}" for name in CONJOINT["attributes"]
                )
                for n in (1, 2)
            ]
            assert any(all(f"= {one}\n" in prompt for one in profiles) for prompt in asked.prompts(persona))
            assert chosen.loc[persona, f"hire_{task}"] == 1 + profiles.index(max(profiles))
            everything.update(profiles)
    assert len(everything) == 6 and not any("none; Job: doctor" in profile for profile in everything)
    assert min(everything.values()) > 25


def test_factors_and_conjoints_can_be_asked_for_probabilities():
    def stating(messages):
        return json.dumps({"1": [0.25, 0.75]})

    instrument = {
        "name": "poll",
        **VIGNETTE,
        "items": [{"kind": "note", "text": "Hello."}, *VIGNETTE["items"], CONJOINT],
    }
    run = Study(
        instrument=instrument, personas=people(6), backend=stating, asking={"method": "stated"}, repeats=2
    ).run()
    assert run.status().complete and Counter(run.answers().missing_reason.dropna()) == {"not_shown": 8}
    assert run.probabilities().query("option == 2").item.value_counts().to_dict() == {
        "a": 6, "b": 2, "hire_1": 6, "hire_2": 6, "hire_3": 6,
    }  # fmt: skip


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"factors": {"age": [1, 2]}}, "the persona's own"),
        ({"factors": {"a": ["x", "y"]}}, "both a factor and an item"),
        ({"factors": {"f": ["x"]}}, "give 2 to"),
        ({"blocks": {"b": {}}}, "has no items"),
        ({"items": [question("a", block="b")]}, "unknown block"),
        ({"blocks": {"b": {"parent": "b"}}, "items": [question("a", block="b")]}, "within itself"),
        (
            {
                "blocks": {"b": {}},
                "items": [question("a", block="b"), question("c"), question("d", block="b")],
            },
            "apart",
        ),
        ({"factors": {"f": ["x", "y"]}, "items": [question("a", show_if={"f": "z"})]}, "unknown level of f"),
        ({"items": [question("a"), question("b", show_if={"a": {"over": 1}})]}, "unknown test"),
        ({"items": [{"kind": "note", "text": "Hello."}]}, "no question"),
        ({"items": [CONJOINT | {"forbid": [{"Job": ["cook", "doctor"]}]}]}, "too few different profiles"),
        ({"items": [CONJOINT | {"forbid": [{"Job": "nurse"}]}]}, "unknown level of Job"),
    ],
)
def test_a_faulty_design_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        Instrument(**{"name": "a", "items": [question("a")], **keys})


def test_an_instrument_can_be_cut_to_items_or_scales(reference, server):
    cut = {"name": "ipip-neo-120", "only": ["i62", "i61", "anxiety"]}
    run = Study(
        instrument=cut, personas=[Persona("p1", "[p1]", age=30, sex="f")], backend=server.backend()
    ).run()
    whole = Instrument.load("ipip-neo-120").worded()
    assert run.answers().item.tolist() == ["i1", "i31", "i61", "i62", "i91"]
    assert list(server.seen[0].items.values()) == [whole.items[n - 1].text for n in (1, 31, 61, 62, 91)]
    assert run.scores().dropna(subset="t").scale.tolist() == ["anxiety"]


def test_a_cut_keeps_what_its_items_need():
    assert len(Instrument(name="open-big-five", only=["openness"]).items) == 4
    with pytest.raises(InputError, match="only: item 'b'.*'a' is no earlier item"):
        Instrument(name="x", items=[question("a"), question("b", show_if={"a": "Yes"})], only=["b"])


def test_a_follow_up_loses_its_answer_if_a_retry_takes_it_out_of_the_route(db):
    items = [question("votes"), question("minds", show_if={"not": {"votes": "Yes"}})]
    replies = {"About votes?": iter(["?", "?", "Yes"]), "About minds?": iter(["?", "No"])}
    asked = Respondents(lambda persona, text, labels: next(replies[text]))
    study = asked.study({"items": items}, 1, asking={"attempts": 2})
    assert wide(study.run(db)).minds["p0"] == 2
    run = study.run(db, retry_missing=True)
    assert wide(run).votes["p0"] == 1 and shown(run) == {"p0": {"votes"}} and len(run.replies()) == 5
    assert run.replay(db.with_name("again.db")).answers().equals(run.answers())
