"""The layouts that survey services export."""

import io
import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import population
from sheets import ONE, TWO, attributes, values

from agentsim import InputError, Instrument

NAMES = "StartDate,Status,IPAddress,ResponseId,Q7,Q1_1,Q1_2\n"
QUESTIONS = "Startdatum,Antworttyp,IP-Adresse,Antwort-ID,What is your name?,True? - I plan my week.,True? - I lose my keys.\n"
ROWS = "2026-01-02,0,192.0.2.1,R_a,Ana,4,2\n2026-01-02,17,,R_x,Me,1,1\n2026-01-03,16,192.0.2.2,R_b,Bo,5,\n"


def import_ids(spell):
    return pd.DataFrame([[spell({"ImportId": name}) for name in NAMES.split(",")]]).to_csv(
        index=False, header=False
    )


LAYOUTS = {
    "current": NAMES + QUESTIONS + import_ids(json.dumps) + ROWS,
    "older": NAMES + QUESTIONS + import_ids(str) + ROWS,
    "no import ids": NAMES + QUESTIONS.replace("-", "–") + ROWS,
    "under a title": "Wave 1\n\n" + NAMES + QUESTIONS + ROWS + NAMES + QUESTIONS,
    "oldest": "V8,V7,V6,V1,Q7,Q1_1,Q1_2,\n"
    "StartDate,Status,IPAddress,ResponseID,Your name,True?-I plan my week.,True?-I lose my keys.,\n" + ROWS,
    "SurveyMonkey": "Respondent ID,Collector ID,Start Date,IP Address,About you,,How true?,\n"
    ",,,,Name,Phone Number,I plan my week.,I lose my keys.\n"
    "R_a,7,01/02/2026,192.0.2.1,Ana,2025550101,Agree,Disagree\nR_b,7,01/02/2026,192.0.2.2,Bo,,Strongly agree,\n",
    "LimeSurvey": "id,submitdate,lastpage,ipaddr,BF[SQ001]. True? [I plan my week.],BF[SQ002]. True? [I lose my keys.]\n"
    "R_a,2026-01-02,1,192.0.2.1,A4,AO02\nR_b,2026-01-02,1,192.0.2.2,A5,\n",
    "REDCap": "study_no,redcap_survey_identifier,first_name,i1,i2,form_complete\nR_a,,Ana,4,2,2\nR_b,,Bo,5,,0\n",
}


@pytest.mark.parametrize("as_excel", [False, True])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_people_and_nothing_else(read, tmp_path, layout, as_excel):
    table = LAYOUTS[layout]
    if as_excel:
        rows = pd.read_csv(io.StringIO(table), names=range(9), dtype=str)
        rows.to_excel(table := tmp_path / "a.xlsx", header=False, index=False)
    run = read(table, TWO)
    assert values(run) == [4, 2, 5, None] and run.personas().persona.tolist() == ["R_a", "R_b"]
    assert attributes(run) == {}


def test_an_export_serves_as_personas_too(tmp_path):
    (tmp_path / "a.csv").write_text(LAYOUTS["current"])
    table = population(source="file", path=tmp_path / "a.csv", id="ResponseId", write="skeleton")
    assert table.profile.tolist() == ["Your q1 1: 4. Your q1 2: 2.", "Your q1 1: 5."]


@pytest.mark.parametrize("with_labels", [False, True])
def test_previews_and_spam_are_no_people_in_spss_either(read, tmp_path, with_labels):
    statuses = [0, 1, 2, 4, 8, 9, 12, 16, 17, 256]
    table = pd.DataFrame(
        {"StartDate": "2026-01-02", "Status": statuses, "ResponseId": [f"R_{n}" for n in statuses], "Q3": 4}
    )
    books = {"Status": {0: "IP Address", 1: "Survey Preview"}} if with_labels else {}
    pyreadstat.write_sav(
        table, tmp_path / "a.sav", column_labels={"Q3": "I plan my week."}, variable_value_labels=books
    )
    assert read(tmp_path / "a.sav", ONE).personas().persona.tolist() == ["R_0", "R_4", "R_16"]


def test_a_status_of_ones_own_leaves_nobody_out(read):
    assert values(read("StartDate,EndDate,Status,t1\n2026-01-02,2026-01-03,1,4\n", ONE)) == [4]
    run = read("StartDate,EndDate,ResponseId,t1,status\n2026-01-02,2026-01-03,R_a,4,1\n", ONE)
    assert attributes(run) == {"status": [1]}


def test_repeated_names(read):
    assert attributes(read("timer,t1,Timer\n3,4,5\n", ONE)) == {"timer": [3], "timer_(2)": [5]}
    for table, name in (("t1,t1\n1,2\n", "t1"), ("t1,age,age\n2,30,40\n", "age")):
        with pytest.raises(InputError, match=rf'drop = "{name}_\(2\)"'):
            read(table, ONE)
        run = read(table, ONE, drop=name)
        assert values(run) == [2] and attributes(run).get("age", [40]) == [40]
    worded = "StartDate,EndDate,ResponseId,t1,t1\nStart Date,End Date,Response ID,Pets?,I plan my week.\n1,1,R_a,1,5\n"
    assert values(read(worded, ONE)) == [5]


@pytest.mark.parametrize(
    ("ids", "prefix"),
    [
        ("i1 i2", "BF"),
        ("i1 i2", "BF[SQ"),
        ("BF1 BF2", None),
        ("SQ001 SQ002", None),
        ("BF_SQ001 BF_SQ002", None),
    ],
)
def test_limesurveys_codes(read, ids, prefix):
    own = Instrument(name="x", labels=ONE.labels, items=[{"id": name} for name in ids.split()])
    assert values(read("id,BF[SQ002],BF[SQ001]\n1,2,4\n", own, prefix=prefix)) == [4, 2]


def test_limesurveys_codes_name_their_prefix(read):
    with pytest.raises(InputError, match='set prefix = "bf"'):
        read("id,BF[SQ001],BF[SQ002]\n1,2,4\n", TWO)


def test_redcaps_events_are_repeats_of_the_same_people(read):
    table = (
        "record_id,redcap_event_name,age,t1,form_complete\n"
        "1,screening,30,,0\n1,week_10_arm_1,,4,2\n1,end,,5,1\n2,screening,41,,0\n2,week_10_arm_1,,2,2\n"
    )
    run = read(table, ONE)
    assert values(run) == [4, 5, 2, None] and attributes(run) == {"age": [30, 41]}
    by_event = read(table, ONE, condition="redcap_event_name").answers().dropna(subset="value")
    assert by_event.condition.tolist() == ["week_10_arm_1", "week_10_arm_1", "end"]


@pytest.mark.parametrize("answers", ["value,no", "age,value", "item,id"])
def test_an_answer_is_not_taken_for_the_header(read, answers):
    table = f"Timestamp,You [I plan my week.],What counts?,What else?\n1,Agree,a,b\n2,Neutral,{answers}\n"
    assert values(read(table, ONE)) == [4, 3]


@pytest.mark.parametrize("name", ["default_eric", "preference_redistribution", "targeting_fairness"])
def test_real_exports_give_what_pandas_reads(read, reference, name):
    path = reference / f"data/qsf/{name}.csv"
    theirs = pd.read_csv(path, skiprows=[1, 2])
    ids = pd.read_csv(path, nrows=2, dtype=str).iloc[1].fillna("")
    closed = ids.index[ids.str.fullmatch(r'\{"ImportId":"QID\d+"\}')]
    items = [{"id": item, "codes": range(1, max(2, int(theirs[item].max())) + 1)} for item in closed]
    run = read(path, Instrument(name=name, items=items), id="TWIN_ID")
    np.testing.assert_array_equal(run.answers().value, theirs[closed].to_numpy().ravel())
    ours = run.personas()
    assert ours.persona.tolist() == theirs.TWIN_ID.astype(str).tolist()
    others = theirs.drop(columns=[*closed, "TWIN_ID", "StartDate", "EndDate", "RecordedDate"]).dropna(
        axis=1, how="all"
    )
    assert len(ours.columns[6:]) == len(others.columns)
    for column in others.select_dtypes("number"):
        np.testing.assert_allclose(ours["_".join(column.lower().split())], theirs[column], rtol=1e-12)
