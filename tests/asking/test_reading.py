import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from server import LABELS

from agentsim.asking.reading import read_reply
from agentsim.model.answers import Missing

AGREE = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
ITEMS = ["I have 2 close friends.", "Like me, most people worry.", "I never give up."]


def single(reply, labels=LABELS, cut_off=False):
    (answer,) = read_reply(reply, ["I enjoy long walks."], tuple(labels), cut_off).answers
    return answer


def sheet(reply, cut_off=False):
    return read_reply(reply, ITEMS, tuple(LABELS), cut_off).answers


@pytest.mark.parametrize(
    "reply",
    [
        *[
            "2",
            " 2\n",
            "2.",
            "(2)",
            "[2]",
            '"2"',
            "**2**",
            "`2`",
            "# 2",
            "- 2",
            "2.0",
            "2/6",
            "2 out of 6",
            "02",
        ],
        *["٢", "２", "२", "②", "2️⃣", "2。", "Option 2", "option #2", "<answer>2</answer>", "$\\boxed{2}$"],
        *["Not like me", "NOT LIKE ME!", "'not like me'", "_Not like me_", "Not  like\u00a0me."],
        *["2 : Not like me", "2 = Not like me", "2) Not like me", "2 — Not like me", "2 (Not like me)"],
        *["Not like me (2)", "Not like me - 2", "2 Not like me", "2, not like me", "2\nNot like me"],
        *["Answer: 2", "**Answer:** 2", "My rating: 2", "My answer is 2.", "Final answer: Not like me"],
        *[
            "I'd say 2.",
            "I would choose option 2 because I hate walking.",
            "I'd give it a 2.",
            "Respuesta: 2",
        ],
        *[
            "Sure!\n\n2",
            "Thinking about 1 thing first.\n2",
            "I walk 3 times a year. 2",
            "2\n\nI am 45 and own 3 cars.",
        ],
        *[
            "2. I prefer to drive.",
            "2 - I walk only when I must",
            "Not like me, because I drive.",
            "2\nConfidence: 85%",
        ],
        *[
            "<think>Maybe 6? No.</think>\n2",
            "6, or 5...</think>2",
            "<THINKING>Answer: 5</THINKING>\nAnswer: 2",
        ],
        *[
            '{"answer": 2}',
            '{"1": 2}',
            '{"rating": "2"}',
            '```json\n{"answer": "Not like me"}\n```',
            "{'answer': 2}",
        ],
        *[
            '{"reason": "I would say 5 at times.", "answer": 2}',
            '{"answer": 2, "confidence": 5}',
            '{"answer": 2, "label": "Not like me"}',
        ],
        *["1. 2", "1: 2", "1. I enjoy long walks. 2", "I enjoy long walks: Not like me", "Statement 1: 2"],
        "As an AI I have no legs, but in this role:\n2",
        "\n".join(f"{n} = {label}" for n, label in enumerate(LABELS, 1)) + "\n\nAnswer: 2",
    ],
)
def test_a_stated_option_is_read(reply):
    assert single(reply) == 2


@pytest.mark.parametrize(
    ("reason", "replies"),
    [
        ("empty", ["", " \n", "<think>The answer is 2.</think>", "<think>I'd say 2."]),
        (
            "refusal",
            [
                "I'm sorry, but I can't help with that.",
                "As an AI, I cannot choose between 3 and 4.",
                "3. I cannot answer this.",
            ],
        ),
        ("out_of_range", ["7", "0", "-1", "10", "Answer: 9", '{"answer": 0}', "−2"]),
        ("fractional", ["4.5", "4,5", "4½", "Answer: 3.5", '{"answer": 2.5}', "3 and a half", "٤٫٥"]),
        (
            "ambiguous",
            ["3 or 4", "3-4", "3, 4", "3/4", "3 to 4", "3\n4", "3 4", "Answer: 4? No, 2.", "4. Actually, 2."],
        ),
        (
            "ambiguous",
            [
                "Like me or Very much like me",
                "4 (or maybe 5)",
                "4/10",
                '{"answer": 2, "answer": 3}',
                "[3, 4]",
            ],
        ),
        (
            "ambiguous",
            [
                '{"answer": [3, 4]}',
                "Answer: 2\nAnswer: 5",
                "Like me\nNot like me",
                '{"answer": 2}\nAnswer: 3',
            ],
        ),
        ("negated", ["Not very much like me", "Like me. No.", "5 - I'm not really like me"]),
        ("contradictory", ["5 - Not like me", "Like me (2)", "1. Like me", "2 (it is very much like me)"]),
        ("wrong_keys", ['{"0": 2}', '{"2": 2}']),
        (
            "unreadable",
            [
                "Very unlike me",
                "That is not really like me",
                "Between 3 and 4",
                "I have 2 dogs.",
                "quite like me",
            ],
        ),
        (
            "unreadable",
            [
                "Like me, many people walk.",
                "I would not say 4.",
                "Not 4.",
                "On a scale of 1 to 6.",
                "2 people told me so",
            ],
        ),
        (
            "unreadable",
            [
                "1. First, consider the weather.",
                "If I walked more I would say 5.",
                "The typical answer is 4.",
                "Maybe 3",
            ],
        ),
        (
            "unreadable",
            ["<option number>", "1. I enjoy long walks.", '{"reason": "2"}', "~~4~~", "4th", "5%", "3e2"],
        ),
    ],
)
def test_anything_else_is_missing_with_its_reason(reason, replies):
    assert {reply: single(reply) for reply in replies} == dict.fromkeys(replies, reason)


@pytest.mark.parametrize(
    "reply",
    [
        "I do not agree",
        "I don't agree.",
        "I can't say I agree.",
        "Agree to disagree",
        "I neither agree nor disagree.",
        "Somewhat agree",
        "Agree/Disagree",
        "Agree? Hardly.",
    ],
)
def test_a_label_inside_other_words_is_no_answer(reply):
    assert isinstance(single(reply, AGREE), Missing)


def test_labels_that_hold_numbers_or_each_other():
    labels = ("Never", "1-2 times", "3 or more times", "No", "No idea")
    replies = ["1-2 times", "3 or more times", "3", "2 = 1-2 times", "No", "No idea.", "4 - No"]
    assert [single(reply, labels) for reply in replies] == [2, 3, 3, 2, 4, 5, 4]
    assert single("I strongly agree.", AGREE) == 5
    assert single("No, I can't answer that.", ("Yes", "No")) == "refusal"


@pytest.mark.parametrize(
    "reply",
    ["1", "Answer: 4", "4.", "Not like me", "Hmm. I'd say 4. But then", "<think>It is 4", '{"answer": 4', ""],
)
def test_a_value_at_the_token_limit_may_be_unfinished(reply):
    assert single(reply, cut_off=True) == "cut_off"


def test_an_answer_well_before_the_token_limit_stands():
    assert single("4\n\nI like to walk when the", cut_off=True) == 4
    assert single('{"answer": 4, "reason": "I like to', cut_off=True) == 4


@pytest.mark.parametrize(
    "reply",
    [
        '{"1": 4, "2": 1, "3": 6}',
        '{"3": 6, "1": 4, "2": 1}',
        'Here you go:\n```json\n{\n "1": "4",\n "2": "Not like me at all",\n "3": 6.0,\n}\n```\nHope that helps!',
        "{1: 4, 2: 1, 3: 6}",
        "{'1': 4, '2': 1, '3': 6}",
        "{“1”: 4, “2”: 1, “3”: 6}",
        '{"1": 4, // so-so\n"2": 1, "3": 6, "note": "2: 5"}',
        '{"answers": {"Q1": 4, "Q2": 1, "Q3": 6}}',
        '{"1": 4}\n{"2": 1}\n{"3": 6}',
        '[{"item": 1, "answer": 4}, {"item": 3, "answer": 6}, {"item": 2, "answer": 1}]',
        '{"1": {"reason": "\\"2\\": 5}", "answer": 4}, "2": {"answer": 1}, "3": {"answer": 6}}',
        json.dumps(dict(zip(ITEMS, [4, 1, 6], strict=True))),
        '<think>{"1": 2, "2": 2, "3": 2}</think>{"1": 4, "2": 1, "3": 6}',
        '{"١": ٤, "٢": ١, "٣": ٦}',
        "[4, 1, 6]",
        "4, 1, 6",
        "4\n1\n6",
        "1. 4\n2. 1\n3. 6",
        "1: 4, 2: 1, 3: 6",
        '"1": 4,\n"2": 1,\n"3": 6',
        "- **1.** 4\r\n- **2.** 1\r\n- **3.** 6",
        "Item 1 - 4\nItem 2 - 1\nItem 3 - 6\n\nOverall I'd say 3.",
        "(a) 4\n(b) 1\n(c) 6",
        "1) Moderately like me\n2) Not like me at all (truly)\n3) 6 - Very much like me",
        "\n".join(
            f"{n}. {text} - {value}" for n, (text, value) in enumerate(zip(ITEMS, [4, 1, 6], strict=True), 1)
        ),
        "\n\n".join(
            f"{n}. {text}\n\nAnswer: {value}"
            for n, (text, value) in enumerate(zip(ITEMS, [4, 1, 6], strict=True), 1)
        ),
        "| # | Answer |\n|---|---|\n| 1 | 4 |\n| 2 | 1 |\n| 3 | 6 |",
        "| No | Statement | Rating | Confidence |\n|-|-|-|-|\n| 1 | Friends | 4 | 5 |\n| 2 | Worry | 1 | 5 |\n| 3 | Grit | 6 | 2 |",
        "\n".join(f"{n} = {label}" for n, label in enumerate(LABELS, 1)) + "\n\n1. 4\n2. 1\n3. 6",
    ],
)
def test_a_sheet_is_read(reply):
    assert sheet(reply) == [4, 1, 6]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('{"1": 4, "2": 7, "3": 2.5}', [4, "out_of_range", "fractional"]),
        ('{"1": 4, "3": null}', [4, "skipped", "skipped"]),
        ('{"1": true, "2": "3 or 4", "3": [1, 2]}', ["unreadable", "ambiguous", "ambiguous"]),
        ('{"1": 4,5, "2": "3" or "4", "3": 1}', ["fractional", "ambiguous", 1]),
        ('{"1": 4, "2": 1, "2": 5, "3": "I cannot answer"}', [4, "ambiguous", "refusal"]),
        ('{"1": 4, "2": 1, "3": 6}\nOn reflection: {"1": 4, "2": 2, "3": 6}', [4, "ambiguous", 6]),
        ('{"1": 4, "2": 1', [4, "cut_off", "skipped"]),
        ('{"0": 4, "1": 1, "2": 6}', ["wrong_keys"] * 3),
        ('{"1": 4, "2": 1, "3": 6, "4": 2}', ["wrong_keys"] * 3),
        ('{"1": 4, "2": 1, "x": 6}', ["wrong_keys"] * 3),
        ("0. 4\n1. 1\n2. 6", ["wrong_keys"] * 3),
        (f"1. {ITEMS[0]} 4\n2. {ITEMS[2]} 6", [4, "wrong_keys", "skipped"]),
        ("[4, 1]", ["unreadable"] * 3),
        ("4", ["unreadable"] * 3),
        ("1, 2, 3", ["unreadable"] * 3),
        ("1-3: 4", ["unreadable"] * 3),
        ("(a) 4\n(b) 1", ["unreadable"] * 3),
        ("\n".join(f"{n}. {text}" for n, text in enumerate(ITEMS, 1)), ["unreadable"] * 3),
        ("| 1 | 2 | 3 |\n|---|---|---|\n| 2 | 1 | 1 |", ["unreadable"] * 3),
        ('{"1": <option number>, "2": ...}', ["unreadable", "unreadable", "skipped"]),
        ("I won't fill in this survey.", ["refusal"] * 3),
    ],
)
def test_a_sheet_keeps_only_its_valid_part(reply, expected):
    assert sheet(reply) == expected


def test_an_option_line_under_an_item_is_not_another_items_answer():
    reply = f"1. {ITEMS[0]}\n3. A little like me\n2. {ITEMS[1]}\n2. Not like me\n3. {ITEMS[2]}\n1. Not like me at all"
    assert all(
        answer == right or isinstance(answer, Missing)
        for answer, right in zip(sheet(reply), [3, 2, 1], strict=True)
    )


def test_reasons_are_kept():
    reply = '{"1": {"reason": "Two is plenty.", "answer": 4}, "2": 1}'
    assert read_reply(reply, ITEMS, tuple(LABELS)).reasons == ["Two is plenty.", None, None]


ELEVEN = tuple(f"level {word}" for word in ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"])
FORMS = [
    lambda values: json.dumps(dict(enumerate(values, 1))),
    lambda values: json.dumps(
        {n: {"reason": "I say 3, or 4.", "answer": v} for n, v in enumerate(values, 1)}, indent=1
    ),
    lambda values: json.dumps([{"id": n, "answer": ELEVEN[v - 1]} for n, v in enumerate(values, 1)]),
    lambda values: "\n".join(f"{n}. {v}" for n, v in enumerate(values, 1)),
    lambda values: "\n".join(f"**{n}:** {v} ({ELEVEN[v - 1]})" for n, v in enumerate(values, 1)),
    lambda values: "|Item|Answer|\n|-|-|\n" + "\n".join(f"|{n}|{v}|" for n, v in enumerate(values, 1)),
]


@given(st.lists(st.integers(1, 11), min_size=2, max_size=14), st.sampled_from(FORMS))
def test_every_form_reads_back_and_no_cut_of_it_gives_a_wrong_value(values, form):
    texts, reply = [f"Thing {chr(97 + n)}." for n in range(len(values))], form(values)
    assert read_reply(reply, texts, ELEVEN).answers == values
    for end in random.Random(len(reply)).sample(range(len(reply)), 8):
        answers = read_reply(reply[:end], texts, ELEVEN, cut_off=True).answers
        assert all(a == v or isinstance(a, Missing) for a, v in zip(answers, values, strict=True))


PIECES = [
    *'{}[]":,.|-()\n 012479',
    "answer",
    "Like me",
    "or",
    "<think>",
    "</think>",
    "**",
    "½",
    "٣",
    "\\",
    "'",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40), st.integers(1, 3), st.booleans())
def test_any_text_gives_an_option_or_a_reason(pieces, size, cut_off):
    answers = read_reply("".join(pieces), ITEMS[:size], tuple(LABELS), cut_off).answers
    assert len(answers) == size
    assert all(isinstance(answer, Missing) or 1 <= answer <= 6 for answer in answers)


@pytest.mark.parametrize("name", ["replies_single.jsonl", "replies_sheets.jsonl"])
def test_real_replies(reference, name):
    required = found = 0
    for line in (reference / "data/llm" / name).read_text().splitlines():
        case = json.loads(line)
        values = case.get("values") or [case["value"]]
        answers = read_reply(case["reply"], ["An item."] * len(values), tuple(case["labels"])).answers
        for answer, value in zip(answers, values, strict=True):
            assert answer == value or isinstance(answer, Missing), case["reply"]
            required += case["required"] and value is not None
            found += case["required"] and answer == value
    assert found >= 0.98 * required
