"""Toplines and crosstabs, against R's survey package on the poll of scripts/build_survey_oracles.py."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from scipy.stats import ttest_1samp
from typer.testing import CliRunner

from agentsim import InputError, Instrument, Persona, Study, import_answers
from agentsim.analysis import Snapshot
from agentsim.analysis.registry import find
from agentsim.cli import app

FOLDER = ROOT / "tests/fixtures/oracles"
POLL = pd.read_csv(FOLDER / "poll.csv").assign(age=lambda table: 18 + table.id % 60)
IN_R = json.loads((FOLDER / "survey.json").read_text())
OWN = Instrument(name="poll", labels=["Less", "Same", "More"], items=["Tax?", "Aid?"])
MARGINS = {"sex": {"female": 0.7, "male": 0.3}, "region": {"east": 0.3, "north": 0.2, "west": 0.5}}
CASES = {
    "plain": {},
    "weighted": {"weight": "weight"},
    "raked": {"margins": MARGINS},
    "both": {"weight": "weight", "margins": MARGINS},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return import_answers(POLL, OWN, tmp_path_factory.mktemp("poll") / "poll.db")


def options(run, **given):
    return run.analyze("frequencies", **given).tables["options"]


@pytest.mark.parametrize("case", CASES)
def test_shares_and_errors_agree_with_r(run, case):
    ours = pd.concat([options(run, **CASES[case]), options(run, by="sex", **CASES[case])])
    expected = pd.DataFrame(IN_R[case])
    assert ours.group.tolist() == expected.group.tolist()
    np.testing.assert_allclose(ours[["share", "se"]], expected[["share", "se"]], atol=1e-8)
    common = ours[ours.share.between(0.25, 0.75)]
    assert ((common.high - common.low) / (2 * 1.96 * common.se)).between(1, 1.3).all()


def test_the_effective_n_is_kishs_and_the_crosstab_has_the_groups_side_by_side(run):
    result = run.analyze("frequencies", by="sex,region", weight="weight")
    table, crosstab = result.tables["options"], result.tables["crosstab"]
    weights = POLL.query("sex == 'female'").dropna(subset="i1").groupby("id").weight.first()
    assert table.personas[0] == len(weights)
    assert table.effective_n[0] == pytest.approx(weights.sum() ** 2 / (weights**2).sum())
    assert crosstab["region = west"].tolist() == table[table.group == "west"].share.tolist()
    assert crosstab["all"].tolist() == options(run, weight="weight").share.tolist()
    assert len(result.figures["shares"].axes[0].get_yticklabels()) == 8


def test_margins_are_alike_as_a_mapping_a_table_and_on_the_command_line(run, tmp_path):
    path = tmp_path / "margins.csv"
    path.write_text(
        "Variable;Category;Percent\nGender;Women;70%\n;Men;30%\nRegion;East;30,0\n;North;20\n;West;50\n"
    )
    inline = ["margins.sex.F=140", "margins.sex.M=60", "margins.region={east = 3, north = 2, west = 5}"]
    for settings in ([f"margins={path}"], inline):
        arguments = ["analyze", str(run.path), "frequencies", "--json", *(f"--set={one}" for one in settings)]
        table = pd.DataFrame(json.loads(CliRunner().invoke(app, arguments).stdout)["tables"]["options"])
        np.testing.assert_allclose(table.share, options(run, margins=MARGINS).share)


def test_numbers_are_raked_in_ranges_and_a_share_of_zero_leaves_a_group_out(run):
    margins = {"age": {"under 30": 0, "30-44": 0.25, "45 to under 60": 0.75, "60+": 0}}
    bands = options(run, by="age").pivot(index=["item", "option"], columns="group", values="share")
    table = run.analyze("frequencies", margins=margins).tables
    assert table["margins"].personas.tolist() == [36, 45, 33, 36] and table["options"].personas.max() <= 78
    mixed = 0.25 * bands["30 to under 45"] + 0.75 * bands["45 to under 60"]
    np.testing.assert_allclose(table["options"].share, mixed, atol=0.01)


@pytest.mark.parametrize(
    ("margins", "message"),
    [
        ({"region": {"east": 1, "north": 1, "west": 1, "south": 1}}, "no personas with answers for south"),
        ({"region": {"east": 0.5, "north": 0.5}}, "no share for west"),
        ({"sex": {"female": 0.5, "male": 0.4}}, "add up to 0.9"),
        ({"sex": {"female": 2, "male": -1}}, "not negative"),
        ({"sex": {"female": "half", "male": 0.5}}, "valid number"),
        ({"regoin": {"east": 1}}, "did you mean 'region'"),
        ({"age": {"18-40": 0.5, "40+": 0.5}}, "age = 40 falls under 18-40 and 40"),
        ({"sex": {"F": 0.5, "M": 0.5}, "gender": {"F": 0.6, "M": 0.4}}, "no weights meet"),
        ({}, "from 1 to 500 shares"),
    ],
)
def test_margins_that_cannot_be_met_are_refused(run, margins, message):
    with pytest.raises(InputError, match=message):
        options(run, margins=margins)


def test_a_respondent_with_a_blank_cannot_be_raked(db):
    run = import_answers(POLL.assign(region=POLL.region.where(POLL.id != 7)), OWN, db)
    with pytest.raises(InputError, match="region is blank for 7"):
        options(run, margins=MARGINS)


def test_those_who_decline_are_shown_and_are_no_part_of_the_base(db):
    own = Instrument(name="poll", labels=["No", "Yes"], missing=["Don't know"], items=["Tax?"])
    sittings = ["Yes", "Yes", "No", "Don't know", "Don't know", "Don't know", None, None]
    table = pd.DataFrame({"id": list("aabbccdd"), "repeat": [1, 2] * 4, "i1": sittings, "sex": "F"})
    result = import_answers(table, own, db).analyze("frequencies", by="sex")
    rows = result.tables["options"]
    np.testing.assert_allclose(rows.share, [1 / 3, 2 / 3, np.nan])
    np.testing.assert_allclose(rows.share_of_all, [1 / 6, 2 / 6, 3 / 6])
    assert rows[["declined", "personas", "with_declined"]].values.tolist()[1:] == [
        [False, 2, 3],
        [True, 2, 3],
    ]
    assert result.tables["crosstab"]["all"].tolist() == rows.share_of_all.tolist()
    assert "Up to 50% declined an item (i1)" in result.findings[1]


def of_columns(db, item, table):
    """An analysis of whole numbers from 0 to 24, as the columns of `item`."""
    own = Instrument(name="poll", items=[item]).in_columns()
    plain = Instrument(name="poll", codes=range(25), items=[{"id": column.id} for column in own.items])
    part = replace(import_answers(table, plain, db).snapshot().parts[0], instrument=own)
    return lambda **given: find("frequencies").apply(Snapshot(db, [part], [part]), given)


def test_a_question_with_several_columns_names_them_and_is_judged_as_one(db):
    item = {"id": "news", "kind": "multi", "text": "Where?", "labels": ["Web", "Radio", "Telegram"]}
    table = pd.DataFrame({"news_1": [0, 1] * 10, "news_2": [1] + [0] * 19, "news_3": 0, "sex": "F"})
    result = of_columns(db, item, table)(by="sex")
    chosen = result.tables["crosstab"].query("option == 1")
    assert dict(zip(chosen.part, chosen["all"], strict=True)) == {"Web": 0.5, "Radio": 0.05, "Telegram": 0}
    assert result.verdicts[0].outcome == "pass"
    assert result.figures["shares"].axes[0].get_yticklabels()[3].get_text() == "news 2: Radio"


def test_numbers_have_weighted_means_and_with_equal_weights_students_interval(db):
    table = POLL.query("repeat == 0").dropna(subset="i1").assign(hours=lambda rows: rows.i1 * 2 + rows.id % 3)
    item = {"id": "hours", "kind": "number", "text": "Hours?", "range": [0, 24]}
    analysed = of_columns(db, item, table[["hours", "sex", "weight"]])
    plain = analysed()
    interval = ttest_1samp(table.hours, 0).confidence_interval()
    assert plain.tables["means"][["low", "high"]].values[0] == pytest.approx(list(interval))
    assert list(plain.tables) == ["means"] and plain.verdicts[0].outcome == "pass"
    men, weighted = table.query("sex == 'male'"), analysed(weight="weight", by="sex")
    assert weighted.tables["means"]["mean"][1] == pytest.approx(np.average(men.hours, weights=men.weight))


def test_the_general_social_survey_gives_what_r_gives(reference, db):
    panel = pd.read_csv(
        reference / "data/gss/panel.csv.gz", usecols=["wtssnr_2", "degree_first", "cappun_2020"]
    )
    own = Instrument(name="gss", labels=["Favor", "Oppose"], items=[{"id": "cappun_2020"}])
    table = options(import_answers(panel, own, db), weight="wtssnr_2", by="degree_first")
    assert table.query("group == '3'")[["share", "se"]].values[0] == pytest.approx(
        [0.533915, 0.029770], abs=1e-6
    )


def test_personas_that_gave_no_answer_are_not_raked(db):
    replies = {"a": "1", "b": "I cannot say.", "c": "3", "d": "3"}
    run = Study(
        instrument=OWN.only(["i1"]),
        personas=[Persona(name, f"[{name}]", sex="F" if name < "c" else "M") for name in replies],
        backend=lambda messages: replies[messages[0]["content"].partition("[")[2][0]],
    ).run(db)
    result = run.analyze("frequencies", margins={"sex": {"F": 0.5, "M": 0.5}})
    assert result.tables["options"].share.tolist() == pytest.approx([0.5, 0, 0.5])
    assert "about this model, and not about people" in result.findings[1]
