"""Replies to number, multi, rank and allocate items: never a wrong value, and no plain one thrown away."""

import json
import random

import pytest

from agentsim import Instrument
from agentsim.asking.reading import read_reply
from agentsim.asking.reading.sample import SampleReply
from agentsim.model.answers import Missing
from agentsim.model.calls import Sample

AREAS = ["Health", "Schools", "Roads"]
ITEMS = {
    "rating": {"kind": "number", "text": "How satisfied are you with your life?", "range": [0, 10]},
    "hours": {"kind": "number", "text": "How many hours a week do you work?", "range": [0, 168]},
    "money": {"kind": "number", "text": "What do you spend a month, in dollars?", "missing": "Don't know"},
    "pets": {
        "kind": "multi",
        "text": "Which pets do you have?",
        "labels": ["Dog", "Cat", "Fish", "None of these"],
    },
    "two": {"kind": "multi", "text": "Which matter?", "labels": [*AREAS, "Refused"], "least": 2, "most": 2},
    "rank": {"kind": "rank", "text": "Rank these by importance.", "labels": AREAS},
    "top": {"kind": "rank", "text": "Rank these.", "labels": [*AREAS, "Parks"], "top": 2},
    "split": {"kind": "allocate", "text": "Divide the budget.", "labels": AREAS},
    "big": {"kind": "allocate", "text": "Divide it.", "labels": [*AREAS, "Not sure"], "total": 5000},
}
POLL = Instrument(name="poll", items=[{"id": name, **keys} for name, keys in ITEMS.items()])
BY_ID = {item.id: item for item in POLL.items}
DONT_KNOW = POLL.missing_of(BY_ID["money"])["Don't know"]


def read(name, reply, size=1, finish="stop"):
    item = BY_ID[name]
    texts = [item.text, "And what about last year?", "And next?"][:size]
    offer = POLL.offered(item)
    return item.read(SampleReply(Sample(reply, finish), texts, offer), offer)


def cases(table):
    return [(name, reply, right) for (name, right), replies in table.items() for reply in replies]


READABLE = {
    ("rating", 7): [
        *("7", "7.", "7.0", "**7**", "Answer: 7", "7/10", "7 out of 10", "I'd say about 7.", "Seven", "７"),
        *('{"1": 7}', '{"answer": "7"}', '```json\n{"1": 7}\n```\nHope this helps!', "[7]", "1. 7", "1: 7"),
        *("<think>5 or 6?</think>7", "7 (quite satisfied)", "7, because life is good.", "My rating is 7"),
        *("On a scale of 0 to 10, I'd say 7.", "As a busy nurse, I would say 7.", "Ich würde 7 sagen."),
        *("1. How satisfied are you with your life? 7", "7\n\nThings are going well.", "\\boxed{7}"),
    ],
    ("rating", 1): ["1", "1.", "1/10"],
    ("hours", 7.5): [
        "7.5",
        "7,5",
        "7.5 hours",
        "About 7.5 hours a week.",
        "I work 7.5 hours per week",
        "~7.5h",
        "7.5 a week",
    ],
    ("money", 1500): [
        "1500",
        "1,500",
        "$1,500",
        "$1,500.00",
        "1.500,00",
        "1500 dollars a month",
        '{"1": 1,500}',
    ],
    ("money", 1375): ["$1,375"],
    ("money", -20): ["-20", "−20", "-$20"],
    ("money", 1234567): ["1,234,567", "1.234.567"],
    ("money", 3.125): ["3.125"],
    ("money", DONT_KNOW): ["Don't know", '"Don\'t know"', "I don’t know.", '{"1": "Don\'t know"}'],
    ("pets", (1, 0, 1, 0)): [
        *("[1, 3]", "[3,1]", "1, 3", "1,3", "1 3", "1 and 3", "Answer: [1, 3]", '["1", "3"]', "1. [1, 3]"),
        *('{"1": [1, 3]}', '{"answer": [1, 3]}', '{"selected": [1, 3]}', "```json\n[1, 3]\n```\nEnjoy!"),
        *('["Dog", "Fish"]', "Dog, Fish", "I have a dog and a fish.", "- Dog\n- Fish", "1 = Dog\n3 = Fish"),
        *("[1, 3]\n\nI love my dog.", "Options 1 and 3", "Dog (1), Fish (3)", "[1, 3,]", '{"1": "1, 3"}'),
    ],
    ("pets", (0, 1, 0, 0)): ["2", "[2]", "Cat", "2. Cat", '{"1": 2}'],
    ("pets", (0, 0, 0, 1)): ["[4]", "None of these", "None.", '["None of these"]'],
    ("two", 4): ["[4]", "Refused"],
    ("rank", (2, 3, 1)): [
        *("[3, 1, 2]", "3, 1, 2", "3 > 1 > 2", "Ranking: [3, 1, 2]", "Roads, Health, Schools", "3\n1\n2"),
        *("1. Roads\n2. Health\n3. Schools", '["Roads", "Health", "Schools"]', '{"1": [3, 1, 2]}'),
        *('{"Health": 2, "Schools": 3, "Roads": 1}', "Roads (3), Health (1), Schools (2)"),
        *("Here is my order, from most to least important:\n\n[3, 1, 2]", "[3, 1, 2]\nRoads come first."),
    ],
    ("rank", (2, 1, 3)): ['{"1": 2, "2": 1, "3": 3}'],
    ("top", (2, 3, 3, 1)): ["[4, 1]", "[4, 1, 3, 2]"],
    ("split", (50, 30, 20)): [
        *("[50, 30, 20]", "50, 30, 20", "50,30,20", "50/30/20", "50%, 30%, 20%", "[$50, $30, $20]"),
        *('{"1": [50, 30, 20]}', '{"1": 50, "2": 30, "3": 20}', '{"Roads": 20, "Health": 50, "Schools": 30}'),
        *("Health: 50\nSchools: 30\nRoads: 20", "1. Health: $50\n2. Schools: $30\n3. Roads: $20"),
        *("50 for Health, 30 for Schools and 20 for Roads", "[50, 30, 20]\nThese add up to 100."),
        *(
            "1. 50\n2. 30\n3. 20",
            "[50.0, 30.0, 20.0]",
            "50 30 20",
            "1 = 50 (Health), 2 = 30 (Schools), 3 = 20 (Roads)",
        ),
    ],
    ("split", (33.3, 33.3, 33.4)): ["[33.3, 33.3, 33.4]", "33,3; 33,3; 33,4"],
    ("split", (0, 100, 0)): ["Schools: 100"],
    ("big", (1500, 2500, 1000)): ["[1500, 2500, 1000]", "1,500, 2,500, 1,000", "[1500, 2500, 1000, 0]"],
    ("big", 4): ["[4]", "Not sure", "[0, 0, 0, 5000]"],
}
UNREADABLE = {
    ("rating", Missing.OUT_OF_RANGE): ["11", "-1", "70", "1e400", "9" * 400],
    ("rating", Missing.FRACTIONAL): ["7.5", "7,5"],
    ("rating", None): [
        *(
            "7 or 8",
            "7-8",
            "7, 8",
            "7/5",
            "4 out of 5",
            "not 7",
            "more than 7",
            "> 7",
            "<7",
            "7+",
            "7?",
            "7½",
        ),
        *("7 (or more)", "70%", "My wife would say 7", "My wife would say:\n7", "7. No wait, 8.", "~~7~~"),
        *('{"1": 7, "1": 8}', '{"1": 7, "2": 8}', '{"1": 7} or maybe 8', "[7, 8]", "true", "NaN", "", "2*3"),
        *("I have 2 children.", "As an AI, I have no life to rate. 5", "1:30", "7 and a half", "minus 7"),
        *(
            'For example:\n{"1": 7}',
            "If I were rich, I'd say 9.",
            '{"1": 7',
            "0 to 10",
            "7. Actually, no.",
            "1. Very.",
            "I am 9 years old.",
        ),
    ],
    ("hours", None): [
        "30 minutes",
        "8 hours a day",
        "8 (per day)",
        "40 to 45",
        "at least 40",
        "2²",
        "5 days",
        "2 weeks",
        "I work 2 jobs",
    ],
    ("money", None): [
        *("1.500", "1,375", "1,50,0", "1 500", "15k", "1.5 thousand", "50 (thousand)", "€20", "- 20"),
        *("20 a week", "Don't know, maybe 20", "10000000000000001", "1000000000000001", "twenty five"),
    ],
    ("pets", Missing.MISCOUNTED): ["[0, 2]", "[1, 0, 1, 0]"],
    ("pets", Missing.CONTRADICTORY): ["[1, 4]", "2. Fish", "Dog: 1, Cat: 0"],
    ("pets", None): [
        *(
            "[]",
            "[1, 5]",
            "13",
            "1-3",
            "[1-3]",
            "1 or 3",
            "1.3",
            "[1, 1]",
            "[1, 3",
            "[1, 3] or [2]",
            "[1, ...]",
        ),
        *("Not a dog", "Dog: no", "Dog - no.", "All except 2", "[1] and 3", "[1]\nI have cats too."),
        *("Dog\nKitten", "Dog, hamster", '{"Dog": true, "Cat": false}', '{"not_selected": [2]}', "[1.5]"),
        *(
            "1 = Dog\n2 = Cat\n3 = Fish\n4 = None of these",
            "[1, 2] (zero-based)",
            "[[1], [3]]",
            "I used to have a dog",
        ),
    ],
    ("two", Missing.WRONG_COUNT): ["[1]", "[1, 2, 3]", "[]"],
    ("two", Missing.CONTRADICTORY): ["[1, 4]"],
    ("rank", Missing.WRONG_COUNT): ["[3, 1]", "3"],
    ("rank", Missing.MISCOUNTED): ["[2, 0, 1]"],
    ("rank", None): [
        *(
            "[1, 1, 2]",
            "[1, 2, 4]",
            "312",
            '{"1": 2, "2": 3, "3": 1}',
            "1. 3\n2. 1\n3. 2",
            "Ranks: [2, 3, 1]",
        ),
        *("From least to most important: [2, 1, 3]", "[2, 3, 1]\nRoads come first.", "2 < 1 < 3"),
        *(
            "1 = Health\n2 = Schools\n3 = Roads",
            "[2, 1, 3] (worst first)",
            '{"Roads": 3, "Health": 1, "Schools": 2}',
        ),
    ],
    ("split", Missing.WRONG_TOTAL): ["[50, 30, 30]", "[33, 33, 33]", "[0.5, 0.3, 0.2]", "Health: 50"],
    ("split", Missing.WRONG_COUNT): ["[50, 50]", "[50, 30, 20, 0]", "100"],
    ("split", None): [
        *("[120, -10, -10]", "[50, 30, 20]\nThat is 50 for Roads.", "Health: 50, Health: 30, Roads: 20"),
        *("[50, 30, 20] or [40, 40, 20]", "[40-50, 30, 20]", '{"0": 50, "1": 30, "2": 20}', "[50, 30, 20"),
    ],
    ("big", None): ["4", "[2500, 0, 0, 2500]"],
}


@pytest.mark.parametrize(("name", "reply", "right"), cases(READABLE))
def test_a_reply_that_can_mean_one_thing_is_read(name, reply, right):
    assert read(name, reply).answers == [right]
    assert read(name, f"```\n{reply}\n```").answers == [right]


@pytest.mark.parametrize(("name", "reply", "reason"), cases(UNREADABLE))
def test_any_other_reply_is_missing(name, reply, reason):
    (answer,) = read(name, reply).answers
    assert isinstance(answer, Missing) and reason in (None, answer)


@pytest.mark.parametrize(
    ("name", "reply", "right"),
    [
        ("rating", '{"1": 7, "2": "3"}', [7, 3]),
        ("rating", '{"2": 3, "1": 7}\nLet me know if you need more.', [7, 3]),
        ("rating", '{"answers": {"Q1": 7, "Q2": 3}}', [7, 3]),
        ("rating", "Here are my answers:\n1. 7\n2. 3/10\n\nThank you!", [7, 3]),
        ("rating", '{"1": 7, "2": 30}', [7, Missing.OUT_OF_RANGE]),
        ("rating", '{"1": 7, "2": null}', [7, Missing.SKIPPED]),
        ("rating", '{"0": 7, "1": 3}', [Missing.WRONG_KEYS] * 2),
        ("rating", '{"first": 7, "1": 3}', [Missing.WRONG_KEYS] * 2),
        ("rating", '{"1": 7, "2": 3, "2_revised": 4}', [Missing.AMBIGUOUS] * 2),
        ("rating", "1. And what about last year? 3\n2. 7", [Missing.WRONG_KEYS] * 2),
        ("pets", '{"1": [1, 3], "2": [2]}', [(1, 0, 1, 0), (0, 1, 0, 0)]),
        ("pets", "1. Dog, Fish\n2. [2]", [(1, 0, 1, 0), (0, 1, 0, 0)]),
        ("pets", '{"1": [1, 3], "2": [0]}', [Missing.MISCOUNTED] * 2),
        ("pets", "1. Dog\n2. Cat", [Missing.AMBIGUOUS] * 2),
        ("pets", "[1, 3]", [Missing.UNREADABLE] * 2),
        ("split", '{"1": [50, 30, 20], "2": [1, 1, 1]}', [(50, 30, 20), Missing.WRONG_TOTAL]),
    ],
)
def test_a_sheet_is_read_item_by_item(name, reply, right):
    assert read(name, reply, size=2).answers == right


def test_reasons_are_kept_and_their_numbers_are_no_answers():
    reasoned = {"reason": "I have 2 dogs, but no cat.", "answer": [1]}
    assert read("pets", json.dumps(reasoned)) == ([(1, 0, 0, 0)], [reasoned["reason"]])
    assert read("pets", json.dumps({"1": reasoned, "2": [4]}), size=2).reasons == [reasoned["reason"], None]


def test_no_start_of_a_reply_that_was_cut_off_gives_another_value():
    for name, reply, right in cases(READABLE):
        for end in range(len(reply) + 1):
            (answer,) = read(name, reply[:end], finish="length").answers
            assert isinstance(answer, Missing) or answer == right, reply[:end]
    sheet = '{"1": 10, "2": 10}'
    assert read("rating", sheet[:-2], 2, "length").answers == [10, Missing.CUT_OFF]
    assert read("pets", "[1, 3]\n\nI chose these becau", finish="length").answers == [(1, 0, 1, 0)]


def test_noise_never_crashes_the_reader_or_passes_for_an_invalid_answer():
    draw = random.Random(1)
    pieces = [
        *'[]{}",.:;-/\n 0123',
        "50",
        "100",
        "1e9",
        "dog",
        "Roads",
        "Health",
        "and",
        "answer",
        '"1":',
        "$",
    ]
    for _ in range(4_000):
        name, reply = draw.choice(list(ITEMS)), "".join(draw.choices(pieces, k=draw.randint(1, 12)))
        for answer in read(name, reply, draw.randint(1, 2), draw.choice(["stop", "length"])).answers:
            if isinstance(answer, tuple):
                assert BY_ID[name].fault_in(answer) is None


@pytest.mark.parametrize(
    ("reply", "right"),
    [
        ("My rating: 3 (Good)\n\n2. How satisfied are you with your job?", 3),
        ("My rating: 3\n\n2. How is your own health?\n\nMy rating: 1 (Poor)\n\n3. How would", 3),
        ("My rating: 3\n\n2. Or are they just fair?", Missing.AMBIGUOUS),
        ("My rating: 3\n\n2. That is what I meant.", Missing.AMBIGUOUS),
    ],
)
def test_questions_that_a_model_goes_on_to_make_up_are_no_answers(reply, right):
    for cut_off in (False, True):
        assert read_reply(reply, ["How are the services?"], ("Poor", "Fair", "Good"), cut_off).answers == [
            right
        ]


def test_made_up_questions_are_no_part_of_a_list_or_of_an_open_answer():
    more = "\n\n2. What is your favourite hobby?\n\nGardening, 2 or 3 times a week.\n\n3. Wh"
    for finish in ("stop", "length"):
        assert read("rank", f"3, 1, 2{more}", finish=finish).answers == [(2, 3, 1)]
        assert SampleReply(Sample(f"More parks.{more}", finish), ["Why?"], None).prose() == "More parks."
    own_list = "I ask myself two things.\n\n1. Can I pay for it?\n\n2. Do I really need it?"
    assert SampleReply(Sample(own_list, "stop"), ["Why?"], None).prose() == own_list
