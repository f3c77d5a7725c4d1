"""Qualtrics surveys as instruments: what is translated, what is refused, and the file that is written."""

import copy
import json
import random
from contextlib import suppress

import pytest
from helpers import ROOT
from surveys import (
    block,
    branch,
    chose,
    entry,
    fields,
    group,
    logic,
    matrix,
    multiple,
    note,
    on_field,
    question,
    randomiser,
    saved,
    single,
    skip,
    survey,
    validation,
)

from agentsim import InputError, Instrument
from agentsim.cli import app
from agentsim.model.qualtrics.convert import convert
from agentsim.model.qualtrics.markup import plain_text
from agentsim.model.qualtrics.scripts import does_something

EXAMPLE = ROOT / "examples/qualtrics/library.qsf"
AGREE = ["Disagree", "Neutral", "Agree"]
IMAGE = '<img src="https://example.org/a.png">'


def loaded(folder, *flow, **options):
    return Instrument.load(saved(folder, *flow), **options)


def questions(instrument):
    return {item.id: item for item in instrument.items if item.is_question}


def every_type():
    slider = {"CSSliderMin": -5, "CSSliderMax": 5, "NumDecimals": "1"}
    hours = {"Min": "0", "Max": "24", "NumDecimals": "0"}
    column = {
        "Selector": "Likert",
        "QuestionText": "Then",
        "Answers": {"1": {"Display": "a"}, "2": {"Display": "b"}},
    }
    return block(
        "All",
        note(1, '<p>A "quoted" \\ text,</p><p>in """two""" parts"</p>'),
        single(2, ["Cat", {"Display": "Other", "TextEntry": "true"}], RecodeValues={"1": "10", "2": "20"}),
        multiple(
            3, ["A", "B", {"Display": "Neither", "ExclusiveAnswer": True}], **validation(ForceResponse="ON")
        ),
        matrix(4, {7: "Tea", 3: "Milk"}, AGREE),
        matrix(5, ["Sun", "Rain"], AGREE, ChoiceDataExportTags={"1": "sun", "2": "rain"}),
        question(
            6,
            "Slider",
            "HSLIDER",
            {4: "Cats"},
            Configuration=slider,
            Labels={"1": {"Display": "Cold"}, "2": {"Display": "Warm"}},
        ),
        entry(7, **validation(Type="ContentType", ContentType="ValidNumber", ValidNumber=hours)),
        question(8, "TE", "FORM", {1: "Street", 5: "Town"}),
        question(9, "RO", "DND", {4: "Red", 6: "Blue"}),
        question(10, "CS", "VRTL", ["Rent", "Food"], **validation(Type="ChoicesTotal", ChoiceTotal="50")),
        question(11, "Matrix", "Bipolar", ["Weak:Strong"], ["1", "2", "3"]),
        question(12, "SBS", "SBSMatrix", ["Bus"], AdditionalQuestions={"1": column}),
        question(13, "MC", "NPS", {own: str(own) for own in range(11)}),
        question(14, "Timing", "PageTimer"),
        question(15, "Meta", "Browser"),
        question(16, "Captcha", "V2"),
        entry(17, DefaultChoices={"TEXT": {"Text": "${e://Field/PROLIFIC_PID}"}}),
    )


def test_each_type_of_question_becomes_items_with_its_export_names(tmp_path):
    instrument = loaded(tmp_path, fields(PROLIFIC_PID=None), every_type())

    items = questions(instrument)
    assert {name: item.kind for name, item in items.items()} == {
        **{"Q2": "choice", "Q2_20_TEXT": "text", "Q3": "multi", "Q4_1": "rating", "Q4_2": "rating"},
        **{
            "sun": "rating",
            "rain": "rating",
            "Q6_4": "number",
            "Q7": "number",
            "Q8_1": "text",
            "Q8_5": "text",
        },
        **{"Q9": "rank", "Q10": "allocate", "Q11_1": "rating", "Q12#1_1": "rating", "Q13": "rating"},
    }
    assert items["Q2"].codes == (10, 20) and items["Q2_20_TEXT"].show_if == {"Q2": ("Other",)}
    assert (items["Q3"].exclusive, items["Q3"].least) == (("Neither",), 1)
    assert items["Q4_1"].text == "Tea" and instrument.blocks[items["Q4_1"].block].stimulus == "About 4?"
    assert (items["Q6_4"].range, items["Q6_4"].decimals, items["Q7"].range) == ((-5, 5), 1, (0, 24))
    assert instrument.blocks[items["Q6_4"].block].stimulus.endswith("(-5 = Cold … 5 = Warm)")
    assert [column.id for column in items["Q9"].columns()] == ["Q9_4", "Q9_6"] and items["Q10"].total == 50
    assert items["Q11_1"].labels == ("1 (Weak)", "", "3 (Strong)") and items["Q13"].codes == tuple(range(11))
    assert instrument.memory and not instrument.skipped and not instrument.adapted


@pytest.mark.parametrize(
    ("choices", "recodes", "kind", "codes"),
    [
        ({1: "Never", 4: "Rarely", 2: "Often"}, {}, "rating", (1, 2, 3)),
        ({1: "Never", 4: "Rarely", 2: "Often"}, {"1": "5", "4": "3", "2": "0"}, "rating", (5, 3, 0)),
        (["Never", "Rarely", "Often"], {"1": "2", "2": "1", "3": "3"}, "choice", (2, 1, 3)),
        ([*AGREE, "Don't know"], {"4": "-9"}, "rating", (1, 2, 3)),
        ({5: "Oak", 2: "Elm", 9: "Ash"}, {}, "choice", (5, 2, 9)),
        (["0 None", "1", "2", "3 All"], {}, "rating", (0, 1, 2, 3)),
        (["A large city (over 100,000)", "A small town (over 5,000)", "A farm"], {}, "choice", (1, 2, 3)),
        (["10", "20", "50 or more"], {}, "rating", (10, 20, 50)),
        (["Oak", "Elm", "Ash"], {"1": "0", "2": "1", "3": "0"}, "choice", (1, 2, 3)),
        (AGREE, {"1": "0", "2": "0.5", "3": "1"}, "rating", (1, 2, 3)),
    ],
)
def test_codes_are_the_exported_values_where_those_can_be_scores(tmp_path, choices, recodes, kind, codes):
    instrument = loaded(tmp_path, block("B", single(1, choices, RecodeValues=recodes)))
    assert (instrument.items[0].kind, instrument.codes_of(instrument.items[0])) == (kind, codes)


@pytest.mark.parametrize(
    ("code", "language", "remarks"), [("PT-BR", "pt", 0), ("EN-GB", "en", 0), ("FI", "en", 1)]
)
def test_the_prompts_are_in_the_language_of_the_survey(tmp_path, code, language, remarks):
    (tmp_path / "a.qsf").write_text(json.dumps(survey(block("B", single(1)))).replace('"EN"', f'"{code}"'))
    instrument = Instrument.load(tmp_path / "a.qsf")
    assert (instrument.language, len(instrument.adapted or ())) == (language, remarks)


def test_two_questions_of_one_name_both_stay(tmp_path):
    instrument = loaded(
        tmp_path, block("B", note(1, "Hello", tag="A"), single(2, tag="A"), single(3, tag="a"))
    )
    assert list(questions(instrument)) == ["A", "a_QID3"] and "a_QID3" in instrument.adapted[0]


def test_arms_that_end_in_one_question_are_one_outcome(tmp_path):
    arms = [
        block(f"{word} frame", single(at, text=f"You {word}. Go on?"), single(at + 5, text=f"Why {word}?"))
        for at, word in enumerate(["gain", "lose"], 1)
    ]
    instrument = loaded(
        tmp_path, randomiser(1, *arms), block("After", single(9, text="Go on?", choices=AGREE))
    )
    assert list(instrument.factors["frame"]) == ["gain frame", "lose frame"]
    outcomes = {name: item.outcome for name, item in questions(instrument).items() if item.outcome}
    assert outcomes == {"Q1": "Q1", "Q2": "Q1"}


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<div>One&nbsp;<b>two</b></div>\n<div>three<br><br>four</div>", "One two\nthree\n\nfour"),
        ("<ul><li>a</li><li>b &lt; c</li></ul>", "- a\n- b < c"),
        (
            "<table><tr><th>A</th><td><p>1</p></td></tr><tr><th>B</th><td>2</td></tr></table>",
            "| A | 1\n| B | 2",
        ),
        (
            "<s>$20</s> $10<sup>2</sup><style>p {}</style><!-- no --><i style='display: none'>no</i>",
            "~~$20~~ $10^2",
        ),
        ('<img src="x/logo.png">' + "word " * 50, ("word " * 50).strip()),
        pytest.param("<div>" * 3000 + "deep", "deep", id="deep"),
    ],
)
def test_html_becomes_plain_text(html, text):
    assert plain_text(html) == text


@pytest.mark.parametrize(
    ("script", "matters"),
    [
        (
            "Qualtrics.SurveyEngine.addOnload(function()\n{\n/*Place your JavaScript here, as in f()*/\n});",
            False,
        ),
        ("jQuery('#'+this.questionId+' .Label').css('color', 'red'); // then hide()", False),
        (
            "this.hideNextButton(); var q = this; setTimeout(function () { q.showNextButton(); }, 5000);",
            False,
        ),
        ("document.getElementById('x').style.fontSize = '20px'; $('NextButton').hide();", False),
        ("jQuery('#QID1-2-label').hide();", True),
        ("jQuery('.a').css('display', 'none');", True),
        ("document.getElementById('x').innerHTML = 'http://a';", True),
        ("var a = 'http://a'; Qualtrics.SurveyEngine.setEmbeddedData('a', 1);", True),
        ("window['fetch']('a');", True),
    ],
)
def test_only_scripts_that_style_are_passed_over(script, matters):
    assert does_something(script) == matters


def test_what_cannot_be_reproduced_is_listed_and_skipped_with_what_depends_on_it(tmp_path):
    service = {
        "Type": "WebService",
        "URL": "http://localhost:1",
        "ResponseMap": [{"key": "a", "value": "city"}],
    }
    flow = [
        service,
        fields(source=None, double="$e{ 2 * 2 }"),
        block(
            "B",
            single(1, text=IMAGE, SkipLogic=[skip(1, 2, "QID3")]),
            single(2),
            single(3),
            single(4, DisplayLogic=logic(chose(1, 1))),
            entry(5, text="${q://QID4/ChoiceGroup/SelectedChoices}"),
            single(6, QuestionJS="Qualtrics.SurveyEngine.setEmbeddedData('score', 1)"),
            *(
                single(7 + at, text=f"${{e://Field/{name}}}")
                for at, name in enumerate(["score", "city", "source", "double"])
            ),
            question(11, "HeatMap", "HeatMap"),
            "break",
            note(12, IMAGE),
            single(13),
            "break",
            single(14),
        ),
        branch(logic(chose(6, 1)), block("C", single(15)), fields(side="a")),
        block("D", single(16, DisplayLogic=logic(on_field("side", "a")))),
    ]
    with pytest.raises(InputError, match="skip-unsupported") as refusal:
        loaded(tmp_path, *flow)
    instrument = loaded(tmp_path, *flow, skip_unsupported=True)

    assert list(questions(instrument)) == ["Q3", "Q14"]
    assert str(refusal.value).split("\n  ")[1:] == list(instrument.skipped)
    listed = [int(line.split()[0][1:]) for line in instrument.skipped if line.startswith("Q")]
    assert listed == [1, 2, *range(4, 14), 15, 16]
    assert "Q1 (QID1) has an image" in instrument.skipped and "Q5 (QID5) depends on Q4" in instrument.skipped


def test_an_arm_that_loses_its_stimulus_is_pointed_out(tmp_path):
    arms = randomiser(1, block("Ad shown", note(1, IMAGE)), block("Ad told", note(2, "Buy it.")))
    instrument = loaded(tmp_path, arms, block("Ask", single(3)), skip_unsupported=True)
    assert instrument.adapted[0].startswith("FL_2: an arm has lost")


def test_the_written_file_is_the_same_instrument(tmp_path):
    arms = randomiser(1, fields(Condition="a b"), fields(Condition="2"))
    source = saved(tmp_path, arms, branch(logic(on_field("Condition", "2")), every_type()))
    convert(source, tmp_path / "survey.toml")
    assert Instrument.load(tmp_path / "survey.toml") == Instrument.load(source)
    assert 'text = """\nA "quoted"' in (tmp_path / "survey.toml").read_text()


def test_convert_writes_nothing_unless_it_may_skip_and_never_over_a_file(tmp_path, capsys):
    output = tmp_path / "library.toml"
    command = ["convert", str(EXAMPLE), "-o", str(output)]
    with pytest.raises(InputError, match=r"poster \(QID6\) has an image"):
        app(command, standalone_mode=False)
    assert not list(tmp_path.iterdir())

    app([*command, "--skip-unsupported"], standalone_mode=False)
    assert "Factor cost: Yearly cost, Weekly cost" in capsys.readouterr().out
    assert Instrument.load(output) == Instrument(name=str(EXAMPLE), skip_unsupported=True)
    with pytest.raises(InputError, match="exists"):
        convert(EXAMPLE, output, True)
    with pytest.raises(InputError, match=r"end in \.toml"):
        convert(EXAMPLE, EXAMPLE, True)


def test_a_survey_can_be_cut_to_some_questions():
    keys = {"name": str(EXAMPLE), "skip_unsupported": True}
    assert [item.id for item in Instrument(**keys, only=["support_year"]).items] == [
        "support_year",
        "support_week",
    ]
    assert list(questions(Instrument(**keys, without=["Use"]))) == ["consent", "support_year", "support_week"]
    with pytest.raises(InputError, match="without: item 'purpose'"):
        Instrument(**keys, without=["visits"])


def nested(depth):
    element = block("B", single(1))
    for _ in range(depth):
        element = group(element)
    return json.dumps(survey(element))


def looped(turns, text):
    static = {str(turn): {"1": text} for turn in range(turns)}
    options = {"Looping": "Static", "LoopingOptions": {"Static": static}}
    return json.dumps(survey(block("B", single(1, text="${lm://Field/1}" * 100), **options)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: "", "JSON breaks off"),
        (lambda: EXAMPLE.read_text()[:900], "JSON breaks off"),
        (lambda: "[1]", "has no questions"),
        (lambda: "[" * 100_000, "nested too deep"),
        (lambda: EXAMPLE.read_text().replace('"QuestionID": "QID3"', '"QuestionID": "QID99"', 1), "QID99"),
        (lambda: " " * 33 * 2**20, "larger than the limit"),
        (lambda: nested(100), "nested over"),
        (lambda: looped(3, "a" * 300_000), "too large"),
        (lambda: looped(5_001, "a"), "over 5,000 items"),
        (lambda: json.dumps(survey(block("B", single(1, text="<a " * 9_000)))), "HTML that cannot be read"),
    ],
)
def test_a_malformed_or_oversized_file_gets_one_line(tmp_path, make, message):
    (tmp_path / "a.qsf").write_text(make())
    with pytest.raises(InputError, match=message) as refusal:
        Instrument.load(tmp_path / "a.qsf", skip_unsupported=True)
    assert "\n" not in str(refusal.value)


def test_no_damage_to_a_file_gives_another_error(tmp_path):
    def places(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    wholes, chance, loads = [json.loads(EXAMPLE.read_text()), survey(every_type())], random.Random(1), 0
    for _ in range(120):
        damaged = copy.deepcopy(chance.choice(wholes))
        for holder, key in chance.sample(list(places(damaged)), 2):
            holder[key] = chance.choice([None, "", "x", -1, 1e99, True, [], [1], {"a": {}}, "\ud83d"])
        (tmp_path / "a.qsf").write_text(json.dumps(damaged))
        with suppress(InputError):
            loads += bool(Instrument.load(tmp_path / "a.qsf", skip_unsupported=True))
    assert 20 < loads < 120


def test_real_surveys_convert_to_what_they_load_as(reference, tmp_path):
    sources = sorted((reference / "data/qsf").glob("*.qsf"))
    converted = [convert(source, tmp_path / f"{source.stem}.toml", True) for source in sources]
    assert [Instrument.load(tmp_path / f"{source.stem}.toml") for source in sources] == converted
    assert len(converted) == 15 and sum(not one.skipped for one in converted) == 9
