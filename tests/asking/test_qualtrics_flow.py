"""What personas are shown of a Qualtrics survey."""

import re
from collections import Counter

import pytest
from fielding import Respondents
from helpers import people
from surveys import (
    block,
    branch,
    chose,
    end,
    entry,
    fields,
    group,
    logic,
    matrix,
    multiple,
    note,
    on_answer,
    on_field,
    randomiser,
    saved,
    single,
    skip,
)

import agentsim
from agentsim import InputError, Instrument, Study

ABC = ["A", "B", "C"]
SLOT = "{~Randomized~}"


def fielded(folder, *flow, choose=None, count=4, **more):
    asked = Respondents(*[choose] if choose else [])
    instrument = {"name": str(saved(folder, *flow)), **more}
    run = Study(instrument=instrument, personas=people(count), backend=asked.reply).run(folder / "run.db")
    return asked, run


def ways(asked):
    """The numbers in the questions that each persona was asked, in order."""
    return {
        persona: tuple(
            int(own) for prompt in asked.prompts(persona) for own in re.findall(r"\. About (\d+)", prompt)
        )
        for persona in asked.requests
    }


def in_turn(persona, text, labels):
    return labels[int(persona[1:]) % len(labels)] if labels else "Words"


def test_skips_display_logic_branches_and_ends_decide_the_way(tmp_path):
    rules = [skip(1, 1, "QID3"), skip(1, 2, "ENDOFBLOCK"), skip(1, 4, "ENDOFSURVEY", "NotSelected")]
    either = logic(chose(1, 2), chose(1, 1) | {"Conjuction": "Or"}, chose(3, 2) | {"Conjuction": "And"})
    asked, _ = fielded(
        tmp_path,
        block(
            "One",
            single(1, [*ABC, "D"], SkipLogic=rules),
            single(2, SkipLogic=[skip(2, 2, "ENDOFSURVEY", "NotSelected")]),
            single(3),
        ),
        block(
            "Two",
            single(4, DisplayLogic=either),
            single(5, DisplayLogic=logic(on_answer("QID2/QuestionDisplayed", "NotDisplayed"))),
        ),
        branch(logic(chose(1, 4)), block("Three", single(6)), end()),
        block("Four", single(7)),
        choose=in_turn,
    )
    assert ways(asked) == {"p0": (1, 3, 5, 7), "p1": (1, 4, 5, 7), "p2": (1,), "p3": (1, 2, 3, 6)}


def test_a_randomiser_of_embedded_data_is_a_balanced_factor(tmp_path):
    asked, run = fielded(
        tmp_path,
        randomiser(
            1, fields(n="1", condition="low", price="<b>$5</b>"), fields(n="2", condition="high", price="$50")
        ),
        branch(logic(on_field("n", "1", "GreaterThan")), block("Dear", note(1, "It is dear."))),
        fields(die="${rand://int/1:2}"),
        block("Ask", single(2, text="Pay ${e://Field/price} (${e://Field/condition}, ${e://Field/die})?")),
    )
    personas = run.personas().set_index("persona")
    assert len(set(zip(personas.condition_arm, personas.die, strict=True))) == 4
    for persona, own in personas.iterrows():
        (prompt,) = asked.prompts(persona)
        assert prompt.endswith(
            f"Pay {'$5' if own.condition_arm == 'low' else '$50'} ({own.condition_arm}, {own.die})?"
        )
        assert ("It is dear." in prompt) == (own.condition_arm == "high")


def test_blocks_in_a_counterbalanced_order_keep_their_ids(tmp_path):
    one, other = (
        randomiser(1, block(f"{name} 1", single(at)), block(f"{name} 2", single(at + 1)))
        for at, name in ((1, "Tea"), (3, "Jam"))
    )
    asked, run = fielded(
        tmp_path,
        block("Consent", single(9)),
        branch(logic(chose(9, 1)), randomiser(1, group(one, other), group(other, one))),
        count=8,
    )
    pairs = [(first, second) for first in (1, 2) for second in (3, 4)]
    assert set(ways(asked).values()) == {(9, *pair) for own in pairs for pair in (own, own[::-1])}
    assert set(run.answers()["item"]) == {"Q1", "Q2", "Q3", "Q4", "Q9"}
    assert {"tea", "jam"} < set(run.personas().columns)


def test_a_block_that_answers_lead_to_by_two_ways_is_asked_on_both(tmp_path):
    both = block("Both", single(3))
    asked, run = fielded(
        tmp_path,
        block("One", single(1)),
        branch(logic(chose(1, 1)), both, end()),
        block("Two", single(2)),
        both,
        choose=in_turn,
        count=2,
    )
    assert ways(asked) == {"p0": (1, 3), "p1": (1, 2, 3)}
    assert set(run.answers()["item"]) == {"Q1", "Q2", "Q3", "Q3_QID3"}


def test_a_subset_keeps_its_chances_when_a_block_is_skipped(tmp_path):
    blocks = [block("A", single(1)), block("B", single(2)), block("C", single(3, text="<img src=a>"))]
    asked, _ = fielded(tmp_path, randomiser(2, *blocks), count=24, skip_unsupported=True)
    assert set(ways(asked).values()) == {(1,), (2,), (1, 2), (2, 1)}
    with agentsim.store.reader.open_reader(tmp_path / "run.db") as store:
        assert store.conditions()[0].instruments[0].skipped == ("Q3 (QID3) has an image",)


def test_questions_rows_and_options_are_shuffled_around_the_fixed_ones(tmp_path):
    def around(middle, *others):
        return {
            "Type": "Advanced",
            "Advanced": {"FixedOrder": [SLOT, middle, SLOT], "RandomizeAll": list(others)},
        }

    asked, _ = fielded(
        tmp_path,
        block(
            "One",
            *map(single, (1, 2, 3)),
            RandomizeQuestions="Advanced",
            Randomization=around("QID2", "QID1", "QID3"),
        ),
        block(
            "Two",
            matrix(7, ["About 4", "About 5", "About 6"], ["x", "y"], Randomization=around("2", "1", "3")),
            single(8, ABC, Randomization=around("2", "1", "3")),
            single(9, ["D", "E", "F"], Randomization={"Type": "ScaleReversal"}),
        ),
        count=16,
    )
    assert {way[:3] for way in ways(asked).values()} == {(1, 2, 3), (3, 2, 1)}
    assert {way[3:6] for way in ways(asked).values()} == {(4, 5, 6), (6, 5, 4)}
    orders = {
        "".join(re.findall(r"= ([A-F])$", own, re.M))
        for persona in asked.requests
        for own in asked.prompts(persona)
    }
    assert orders == {"", "ABC", "CBA", "DEF", "FED"}


def test_one_question_of_several_is_a_factor(tmp_path):
    options = {"RandomizeQuestions": "RandomWithOnlyX", "Randomization": {"Advanced": {"TotalRandSubset": 1}}}
    asked, _ = fielded(tmp_path, block("One", *map(single, (1, 2, 3)), **options), count=6)
    assert Counter(ways(asked).values()) == {(1,): 2, (2,): 2, (3,): 2}


def test_a_shuffled_loop_counts_its_turns_and_keeps_to_their_own_answers(tmp_path):
    loop = {"Static": {"1": {"1": "tea"}, "3": {"1": "<i>jam</i>"}}, "Randomization": "All"}
    asked, run = fielded(
        tmp_path,
        block(
            "Loop",
            single(1, text="${lm://CurrentLoopNumber}/${lm://TotalLoops} ${lm://Field/1}?"),
            entry(2, text="Why ${lm://Field/1}?", DisplayLogic=logic(chose(1, 1))),
            Looping="Static",
            LoopingOptions=loop,
        ),
        choose=lambda persona, text, labels: ("Yes" if "jam" in text else "No") if labels else "Sweet",
        count=8,
    )
    texts = {
        tuple(own.rpartition("\n1. ")[2] for own in asked.prompts(persona)) for persona in asked.requests
    }
    assert texts == {("1/2 tea?", "2/2 jam?", "Why jam?"), ("1/2 jam?", "Why jam?", "2/2 tea?")}
    assert set(run.answers()["item"]) == {"1_Q1", "1_Q2", "3_Q1", "3_Q2"}


def test_ticked_options_are_looped_over_carried_forward_and_counted(tmp_path):
    ticked = "q://QID1/ChoiceGroup/SelectedChoices"
    asked, _ = fielded(
        tmp_path,
        block("One", multiple(1, ["About 11", "About 12", "About 13"], tag="my pets")),
        block(
            "Loop", single(2, text="${lm://Field/1}"), Looping="Question", LoopingOptions={"Locator": ticked}
        ),
        block(
            "Two",
            matrix(3, [], ABC, DynamicChoices={"Locator": ticked.replace("Selected", "Unselected")}),
            single(
                4,
                text=f"About 4: ${{{ticked}}}",
                DisplayLogic=logic(on_answer("QID1/SelectedChoicesCount", "GreaterThan", "1")),
            ),
        ),
        choose=lambda persona, text, labels: (
            {"p0": "[1, 3]", "p1": "[2]"}[persona] if text == "About 1?" else labels[0]
        ),
        count=2,
    )
    assert ways(asked) == {"p0": (1, 11, 13, 12, 4), "p1": (1, 12, 11, 13)}
    assert asked.prompts("p0")[-1].endswith("About 4: About 11, About 13")


def test_a_page_break_ends_a_sheet_and_earlier_pages_are_remembered(tmp_path):
    asked, _ = fielded(tmp_path, block("One", single(1), single(2), "break", single(3)), count=1)
    first, second = asked.requests["p0"]
    assert "About 2" in first[-1]["content"] and "About 3" not in first[-1]["content"]
    assert second[: len(first)] == first


@pytest.mark.parametrize(
    "text", ["{{ persona.age }}", "{{\\ answers.Q9}}", "{{ factors.${e://Field/none}x }}"]
)
def test_text_that_looks_like_a_pipe_stays_text(tmp_path, text):
    asked, _ = fielded(tmp_path, block("One", single(1, [text, "No"], text=text)), count=1)
    assert asked.prompts("p0")[0].count(text.replace("${e://Field/none}", "")) == 2


def test_a_default_is_shown_and_a_lone_option_is_no_question(tmp_path):
    default = {"2": {"Selected": True}}
    asked, _ = fielded(
        tmp_path, block("One", single(1, ["I agree"]), single(2, DefaultChoices=default)), count=1
    )
    (prompt,) = asked.prompts("p0")
    assert "[x] I agree" in prompt and prompt.endswith("About 2? (Already selected: No)")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            {"items": [{"kind": "show", "shows": "b"}, {"kind": "text", "block": "b"}], "blocks": {"b": {}}},
            "no earlier block",
        ),
        ({"items": [{"kind": "text", "block": "b"}], "blocks": {"b": {"anchored": "i2"}}}, "member of b"),
    ],
)
def test_a_place_or_an_anchor_must_name_something(keys, message):
    with pytest.raises(InputError, match=message):
        Instrument(name="poll", **keys)
