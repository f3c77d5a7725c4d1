"""People's responses to a Qualtrics survey, imported against that survey."""

import pandas as pd
import pytest
from fielding import Respondents, wide
from helpers import ROOT, people
from surveys import (
    block,
    branch,
    chose,
    end,
    fields,
    logic,
    matrix,
    multiple,
    on_field,
    question,
    randomiser,
    responses,
    saved,
    single,
)

from agentsim import InputError, Instrument, Study, import_answers
from agentsim.cli import app
from agentsim.model.qualtrics.convert import convert

EXAMPLE = ROOT / "examples/qualtrics"


def imported(folder, flow, columns, finished="1", **options):
    table = responses(folder / "responses.csv", columns, finished)
    return import_answers(table, saved(folder, *flow), folder / "people.db", **options)


def values(run):
    return {name: [None if pd.isna(one) else one for one in own] for name, own in wide(run).items()}


RECODED = block(
    "B",
    single(1, {1: "Never", 4: "Rarely", 2: "Often"}),
    single(2, ["0<br>None", "1", "2", "3"]),
    single(3, ["Oak", "Elm"], RecodeValues={"1": "7", "2": "5"}, VariableNaming={"1": "first"}),
    matrix(4, {9: "Tea", 2: "Jam"}, ["Bad", "Good"], RecodeValues={"1": "-0.5", "2": "0.5"}),
    multiple(5, ["A, or B", "C", "D"], RecodeValues={"1": "1", "2": "1.5", "3": "2"}),
)


@pytest.mark.parametrize(
    "cells",
    [
        [["4", "2"], ["1", "3"], ["7", "5"], ["-0.5", "0.5"], ["0.5", ""], ["1,2", "1.5"]],
        [
            ["Rarely", "Often"],
            ["0None", "2"],
            ["first", "Elm"],
            ["Bad", "Good"],
            ["Good", ""],
            ["A, or B,D", "C"],
        ],
    ],
    ids=["values", "labels"],
)
def test_values_and_labels_give_the_same_answers(tmp_path, cells):
    names = [
        ("Q1", "QID1"),
        ("Q2", "QID2"),
        ("Q3", "QID3"),
        ("Q4_1", "QID4_9"),
        ("Q4_2", "QID4_2"),
        ("Q5", "QID5"),
    ]
    assert values(imported(tmp_path, [RECODED], dict(zip(names, cells, strict=True)))) == {
        **{"Q1": [2, 3], "Q2": [0, 2], "Q3": [7, 5], "Q4_1": [1, 2], "Q4_2": [2, None]},
        **{"Q5_1": [1, 0], "Q5_2": [0, 1], "Q5_3": [1, 0]},
    }


def test_numbers_that_could_be_labels_or_values_are_not_guessed(tmp_path):
    flow = [block("B", single(1, ["0", "1", "2", "3"]))]
    table = pd.DataFrame({"Q1": [1, 2]})
    with pytest.raises(InputError, match='exported = "labels"'):
        import_answers(table, saved(tmp_path, *flow), tmp_path / "a.db")
    assert values(import_answers(table, saved(tmp_path, *flow), tmp_path / "b.db", exported="values")) == {
        "Q1": [0, 1]
    }
    assert values(imported(tmp_path, flow, {("Q1", "QID1"): ["1", "2"]}, finished="True")) == {"Q1": [1, 2]}


def test_a_value_that_two_options_share_is_refused(tmp_path):
    flow = [block("B", single(1, ["Oak", "Elm", "Ash"], RecodeValues={"1": "2", "2": "1", "3": "2"}))]
    with pytest.raises(InputError, match="line 5: '2' is the value of no one option"):
        imported(tmp_path, flow, {("Q1", "QID1"): ["1", "2"]})


def test_columns_are_found_by_their_ids_whatever_they_are_called(tmp_path):
    flow = [
        block(
            "B",
            single(1, tag="Q"),
            single(2, tag="Q", text="About 1?"),
            matrix(3, {5: "Tea", 6: "Jam"}, ["Bad", "Good"]),
            multiple(4, {2: "A", 7: "B"}),
            question(5, "RO", "DND", {4: "Red", 6: "Blue"}),
            single(6, text="<img src=a>"),
        )
    ]
    columns = {
        ("Q", "QID2"): ["2"],
        ("Q", "QID1"): ["1"],
        ("Q3_1", "QID3_6"): ["2"],
        ("Q3_2", "QID3_5"): ["1"],
        ("Q4_2", ("QID4", "2")): [""],
        ("Q4_7", ("QID4", "7")): ["1"],
        ("Q4_DO", "QID4_DO"): ["2|7"],
        ("Q5_1", "QID5_4"): ["2"],
        ("Q5_2", "QID5_6"): ["1"],
        ("Q6", "QID6"): ["1"],
        ("region", "region"): ["north"],
    }
    run = imported(tmp_path, flow, columns, skip_unsupported=True)
    assert values(run) == {
        "Q": [1],
        "Q_QID2": [2],
        "Q3_1": [1],
        "Q3_2": [2],
        "Q4_2": [0],
        "Q4_7": [1],
        "Q5_4": [2],
        "Q5_6": [1],
    }
    assert list(run.personas().columns[-2:]) == ["finished", "region"]


def test_the_responses_to_another_survey_are_refused(tmp_path):
    with pytest.raises(InputError, match="nothing is named for the items pets"):
        imported(tmp_path, [block("B", single(1, tag="pets"))], {("vote", "QID1"): ["1"]})


@pytest.mark.parametrize(
    ("evidence", "last"),
    [
        ({("Condition", "Condition"): ["a", "b", "b"]}, "b"),
        ({("FL_2_DO", "FL_2_DO"): ["FL_3", "FL_4", "FL_4"]}, "b"),
        (
            {
                ("FL_2_DO_FL_3", ("FL_2_DO", "FL_3")): ["1", "", ""],
                ("FL_2_DO_FL_4", ("FL_2_DO", "FL_4")): ["", "1", "1"],
            },
            "b",
        ),
        ({}, ""),
    ],
    ids=["embedded data", "display order", "split display order", "answers"],
)
def test_each_respondent_gets_an_arm(tmp_path, evidence, last):
    flow = [
        randomiser(1, fields(Condition="a"), fields(Condition="b")),
        *(
            branch(logic(on_field("Condition", own)), block(own, single(at)))
            for at, own in enumerate("ab", 1)
        ),
    ]
    run = imported(tmp_path, flow, {("Q1", "QID1"): ["1", "", ""], ("Q2", "QID2"): ["", "2", ""]} | evidence)
    personas = run.personas()
    assert personas.condition_arm.fillna("").tolist() == ["a", "b", last]
    assert set(personas.condition) == {"default"}
    assert wide(run, "missing_reason").Q1.tolist()[1:] == ["not_shown", "not_shown" if last else "skipped"]


def test_crossed_fields_name_the_arms_together(tmp_path):
    arms = [fields(size=size, price=price) for size in ("big", "small") for price in "12"]
    flow = [randomiser(1, *arms), block("B", single(1, text="${e://Field/size} for ${e://Field/price}?"))]
    columns = {("Q1", "QID1"): "12", ("size", "size"): ["big", "small"], ("price", "price"): "21"}
    assert imported(tmp_path, flow, columns).personas().size_price.tolist() == ["big, 2", "small, 1"]


def test_an_answer_goes_to_the_place_where_it_was_asked(tmp_path):
    both = block("Both", single(2))
    flow = [block("One", single(1)), branch(logic(chose(1, 1)), both, end()), both]
    run = imported(tmp_path, flow, {("Q1", "QID1"): "12", ("Q2", "QID2"): "21"})
    assert values(run) == {"Q1": [1, 2], "Q2": [2, None], "Q2_QID2": [None, 1]}


def test_the_example_sets_the_personas_effect_beside_that_of_its_responses(tmp_path):
    table, source, human = EXAMPLE / "made-up-responses.csv", EXAMPLE / "library.qsf", tmp_path / "people.db"
    app(
        ["import", str(table), "--instrument", str(source), "--skip-unsupported", "-o", str(human)],
        standalone_mode=False,
    )
    convert(source, tmp_path / "library.toml", skip_unsupported=True)
    asked = Respondents(
        lambda persona, text, labels: labels[int(persona[1:]) % 2 + 2 * ("$1 " in text) if "$" in text else 0]
    )
    run = Study(instrument=tmp_path / "library.toml", personas=people(12), backend=asked.reply).run(
        tmp_path / "run.db"
    )

    (effect,) = run.analyze("effects", outcome="support_year", human=human).tables["people"].itertuples()
    raw = pd.read_csv(table, skiprows=[1, 2])
    assert effect.people_estimate == pytest.approx(raw.support_week.mean() - raw.support_year.mean())
    assert (effect.factor, effect.level) == ("cost", "Weekly cost") and effect.estimate > 1

    run.export(tmp_path / "wide.csv", wide=True)
    again = import_answers(tmp_path / "wide.csv", tmp_path / "library.toml", tmp_path / "again.db")
    assert values(again) == values(run)


@pytest.mark.parametrize("name", ["default_eric", "preference_redistribution", "targeting_fairness"])
def test_real_responses_import_as_they_stand(reference, tmp_path, name):
    folder = reference / "data/qsf"
    instrument = Instrument.load(folder / f"{name}.qsf", skip_unsupported=True)
    run = import_answers(folder / f"{name}.csv", instrument, tmp_path / "people.db")

    raw, personas = pd.read_csv(folder / f"{name}.csv", skiprows=[1, 2]), run.personas()
    closed = [item.id for item in instrument.items if item.is_question and not item.is_open]
    got = wide(run).loc[personas.persona, closed].astype(float).to_numpy()
    declined = (wide(run, "missing_reason").loc[personas.persona, closed] == "declined").to_numpy()
    assert got == pytest.approx(raw[closed].mask(declined).to_numpy(), nan_ok=True)
    assert all(personas[factor.lower()].notna().all() for factor in instrument.factors)


def test_an_effect_rests_on_both_orders_and_the_report_says_what_was_skipped(tmp_path):
    tea, jam = (
        randomiser(
            1, block(f"{name} 1", single(at, text=name)), block(f"{name} 2", single(at + 1, text=name))
        )
        for at, name in ((1, "Tea"), (3, "Jam"))
    )
    orders = [{"Type": "Group", "Flow": own} for own in ([tea, jam], [jam, tea])]
    source = saved(tmp_path, randomiser(1, *orders), block("End", single(5, text="<img src=a>")))
    asked = Respondents(lambda persona, text, labels: labels[int(persona[1:]) % 3 % 2])
    instrument = Instrument.load(source, skip_unsupported=True)
    run = Study(instrument=instrument, personas=people(16), backend=asked.reply).run(tmp_path / "run.db")

    effects = run.analyze("effects", outcome="Q3", factor="Jam").tables["effects"]
    assert set(effects.n) == {8}  # at the level
    run.report(tmp_path / "methods.md")
    assert "has an image" in (tmp_path / "methods.md").read_text()
