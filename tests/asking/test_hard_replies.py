"""Replies that could mean two things are missing, and those that can mean only one are read."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsim.asking.reading import read_reply
from agentsim.asking.reading.distributions import read_stated
from agentsim.asking.reading.prose import read_prose
from agentsim.model.answers import Missing
from agentsim.model.calls import Sample
from agentsim.model.options import Offer

AGREE = ("Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree")
ITEMS = ["I like crowds.", "I often fret.", "I own 2 bicycles."]


def single(reply, labels=AGREE, cut_off=False, numbers=None):
    return read_reply(reply, ITEMS[:1], labels, cut_off, numbers).answers[0]


def sheet(reply, cut_off=False, numbers=None):
    answers = read_reply(reply, ITEMS, AGREE, cut_off, numbers).answers
    return [None if isinstance(answer, Missing) else answer for answer in answers]


IN_DOUBT = {
    "corrected": [
        "4. Oops, make that a 2.",
        "4\n\nEdit: 2",
        "4. No wait, lower.",
        "4. Sorry, 2 is what I wanted.",
        "4. Hmm, 2 fits better.",
        "4. I mean two.",
        "4. Perdón, quise decir 2.",
        "4。不对,应该是2。",
        "4. Entschuldigung, eher 2",
        "4. Well, 3.5.",
        "Agree. On reflection, disagree is closer.",
        "Agree. Actually, no.",
        "Agree. No, disagree.",
        "4 - no 2",
        '{"answer": 4}\nSorry, that should be 2.',
        "4 -> 2",
        "4 at work, 2 at home",
    ],
    "someone else's": [
        "My brother's answer is 5.",
        "Her rating would be 5.",
        "My brother would say 5.",
        "Most people pick 4",
        "My friend's answer: 5",
        "Sister: 5",
        "Mein Mann sagt 5.",
        "Mi esposa diría 5.",
        "我妻子选5。",
        "Ten years ago I would say 5. Now it is 2.",
        "Ten years ago my answer would be 5.",
        "You would expect that I'd say 5.",
    ],
    "an intensifier apart": [
        "Agree, strongly.",
        "Agree (very strongly)",
        "Disagree. Completely!",
        "Agree - and strongly so, I must add",
        "Strongly. Agree.",
        "Definitely agree",
        "I agree. Totally.",
    ],
    "contradicted": [
        "I strongly disagree with the statement.\n\n4) Agree",
        "I disagree that crowds are fun.\n\nAnswer: 4",
        "4\n\nOverall, I disagree.",
        "I do not agree with this statement.\n\nAgree",
    ],
    "no answer": [
        *[
            "Nicht 4",
            "Pas 4.",
            "不是4",
            "Не 4",
            "4ではない",
            "4 değil",
            "Menos de 3",
            "Under 4",
            "Anything but 4",
        ],
        *[
            "Question 1",
            "Frage 1:",
            "Confidence: 4",
            "Tengo 2 perros.",
            "I have 2.",
            "I'm 5",
            ">3",
            "4+",
            "$4",
        ],
        *[
            "This one.",
            "4?",
            "Ich habe 2",
            "null",
            "Error 4",
            "Rate it from 1 to 5",
            "1/5/2020",
            "\\frac{4}{7}",
        ],
    ],
}


@pytest.mark.parametrize("kind", IN_DOUBT)
def test_a_reply_that_could_mean_something_else_is_missing(kind):
    assert {reply: value for reply in IN_DOUBT[kind] if not isinstance(value := single(reply), Missing)} == {}


def test_a_short_reply_is_read_in_any_language_and_dress():
    replies = [
        *[
            "Meine Antwort ist 4.",
            "Ich würde 4 sagen.",
            "Réponse : 4",
            "Je dirais 4.",
            "Risposta: 4",
            "Ответ: 4",
        ],
        *[
            "答案:4",
            "答案是4",
            "4を選びます。",
            "4です",
            "4번",
            "답: 4",
            "الإجابة: ٤",
            "उत्तर: ४",
            "Cevabım 4.",
            "คำตอบ: 4",
        ],
        *[
            "Svarið: 4",
            "Erantzuna: 4",
            "Aukeratzen dut 4",
            "Antwort: 4\n\nIch mag Menschen.",
            "Antwort: Agree",
        ],
        *[
            "👍 4",
            "4 🎉🎉",
            "4 🙂 I like people",
            "✅ Agree",
            "$4$",
            "$$4$$",
            "\\(4\\)",
            "\\[ \\boxed{4} \\]",
            "【4】",
        ],
        *[
            "$\\boxed{\\text{4}}$",
            "\\textbf{4}",
            "<span>4</span>",
            "Four.",
            "四",
            "4!",
            "Probably a 4.",
            "It's a 4 for me.",
        ],
        *["On a scale of 1 to 5, I'd say 4.", "4. I have 2 close friends and 3 children.", "4, of course!"],
        *[
            "As a nurse I'd say 4.",
            "I'm going with 4",
            "I'd have to go with a 4 on this one.",
            "Response → 4",
        ],
        *["4 - Agree. While I disagree with some of my friends, I like crowds.", "Agree. I like people."],
    ]
    assert {reply: value for reply in replies if (value := single(reply)) != 4} == {}
    assert [single(reply, ("Yes", "No")) for reply in ("Oh yes, definitely!", "No, not at all.")] == [1, 2]


@given(
    st.permutations([1, 2, 3, 4, 5]),
    st.sampled_from(["{}", "{}.", "Answer: {}", "I'd say {}.", "**{}**"]),
    st.sampled_from([" ", "\n", "\n\n"]),
    st.text("abcdefghijklmpqrsuvwxyzäßжя好 ,", max_size=25),
)
def test_no_words_make_a_second_option_harmless(values, form, gap, words):
    assert isinstance(single(f"{form.format(values[0])}{gap}{words} {values[1]}."), Missing)


WHOLE = ['{"1": 2, "2": 4, "3": 5}', "1. 2\n2. 4\n3. 5", "|Item|Answer|\n|-|-|\n|1|2|\n|2|4|\n|3|5|"]


@pytest.mark.parametrize("answers", WHOLE)
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_a_remark_voids_only_what_it_puts_in_doubt(answers, gap):
    remarks = {
        "I hope that helps! I can't wait for the results.": [2, 4, 5],
        "Note: 1 = Strongly disagree and 5 = Strongly agree.": [2, 4, 5],
        "These use the scale from 1 to 5, for all 3 statements.": [2, 4, 5],
        "Items 1 and 3 were hard, as I have 4 children.": [2, 4, 5],
        "I gave item 2 a 4 since I do fret.": [2, 4, 5],
        'Statement 2: "I often fret" - I cannot deny it.': [2, 4, 5],
        "Sorry, question 2 is more of a 1.": [2, None, 5],
        "I chose 2 (Disagree) where I was unsure.": [2, 4, 5],
        "Here 1 = Strongly agree.": [None] * 3,
        "Item 2 is wrong.": [2, None, 5],
        'For "I often fret" I would rather put 1.': [2, None, 5],
        "Korrektur: Frage 2 ist 1.": [None, None, 5],
        "Please change the second one to 1.": [None] * 3,
        "Wait, I had the scale backwards.": [None] * 3,
    }
    assert {remark: sheet(answers + gap + remark) for remark in remarks} == remarks


def test_sheets_with_extra_keys_corrections_and_moved_items():
    expected = {
        '{"name": "Ann", "1": 2, "2": 4, "3": 5, "confidence": 3, "tags": ["shy"]}': [2, 4, 5],
        '{"1": 2, "2": 4, "3": 5, "2_revised": 1}': [2, None, 5],
        "1. 2\nSorry, I meant 3\n2. 4\n3. 5": [None, 4, 5],
        "1. 2 (no, 3)\n2. 4\n3. 5": [None, 4, 5],
        "1. I like crowds.\n\n1 - Strongly disagree\n\n2. I often fret.\n4\n3. I own 2 bicycles.\nAgree": [
            1,
            4,
            4,
        ],
        "1. I like crowds: 2\n2. I own bicycles: 5\n3. Often I fret: 1": [2, None, None],
    }
    assert {reply: sheet(reply) for reply in expected} == expected


@pytest.mark.parametrize(
    ("reply", "numbers"),
    [
        ('{"1": 3, "2": 0, "3": 4}', None),
        ("1. 3\n2. 0 = Strongly disagree\n3. 4", None),
        ("[3, 0, 4]", None),
        ('{"1": 3, "2": 5, "3": 4}', (0, 1, 2, 3, 4)),
        ('{"1": 1, "2": 2, "3": 4}', (-2, -1, 0, 1, 2)),
        ('{"1": 101, "2": 100, "3": 104}', (101, 102, 103, 104, 105)),
    ],
)
def test_nothing_is_kept_of_a_sheet_that_was_counted_otherwise(reply, numbers):
    assert read_reply(reply, ITEMS, AGREE, False, numbers).answers == ["miscounted"] * 3


def test_zero_and_negative_codes_are_options_like_any_other():
    codes = (-2, -1, 0, 1, 2)
    assert sheet('Here: {"1": 0, "2": -2, "3": 2}', numbers=codes) == [0, -2, 2]
    replies = ["Antwort: -1", "0 🙂", "2. Sorry, I meant -2.", "On a scale of -2 to 2, I'd say 0."]
    assert [single(reply, numbers=codes) for reply in replies] == [-1, 0, "ambiguous", 0]


THOUGHTS = [
    "<|channel>thought\n{thought}<channel|>{said}<turn|>",
    "<|channel|>analysis<|message|>{thought}<|end|><|start|>assistant<|channel|>final<|message|>{said}<|return|>",
    "<|channel|>analysis<|message|>{thought}<|end|><|channel|>final <|constrain|>json<|message|>{said}",
    "analysis{thought}assistantfinal{said}",
    "<seed:think>{thought}</seed:think>{said}",
    "<think>{thought}</think><response>{said}</response>",
]


@pytest.mark.parametrize("form", THOUGHTS)
def test_a_thought_is_no_answer_and_no_part_of_a_profile(form):
    assert single(form.format(thought="Hm.\nAnswer: 2\n", said="4")) == 4
    assert read_prose(Sample(form.format(thought="Who?", said="You row."))) == ("You row.", None)
    unfinished = form.partition("{thought}")[0] + "Hm.\nAnswer: 2\n"
    assert isinstance(single(unfinished), Missing) and read_prose(Sample(unfinished))[1]


def test_a_draft_in_a_thought_that_was_cut_off_is_no_answer():
    for draft in WHOLE:
        assert sheet(f"A first try:\n{draft}\nBut as this person I", cut_off=True) == [None] * 3
    assert sheet(f"{WHOLE[1]}\nBut as this person I", cut_off=True) == [None] * 3
    assert single("I'd say 2. Then again, this person", cut_off=True) == "cut_off"
    offer = Offer((1, 2), ("No", "Yes"), (1, 2))
    assert read_stated('Perhaps {"1": [0.5, 0.5]}, or', 1, offer, True) == ["cut_off"]


def test_the_reference_cases(reference):
    required = found = 0
    for line in (reference / "cases/replies.jsonl").read_text().splitlines():
        case = json.loads(line)
        answers = read_reply(case["reply"], case["items"], tuple(case["labels"])).answers
        for answer, value in zip(answers, case["values"], strict=True):
            assert answer == value or isinstance(answer, Missing), case["reply"]
            required += case["required"] and value is not None
            found += case["required"] and answer == value
    assert found >= 0.95 * required
