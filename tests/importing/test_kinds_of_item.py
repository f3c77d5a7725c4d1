"""Importing numbers, select-alls, rankings, allocations and experiments, and reading exports back."""

import json
import re

import openpyxl
import pandas as pd
import pyreadstat
import pytest
from helpers import people
from polling import AREAS, PETS, POLL, expected, respond, stored

from agentsim import InputError, Instrument, Study, import_answers
from agentsim.report.browser import Browser
from agentsim.store.reader import open_reader

IDS = [f"p{number}" for number in range(12)]
MULTI = {"kind": "multi", "labels": PETS, "missing": ["Don't know"]}
RANK = {"kind": "rank", "labels": AREAS[:3]}
SPLIT = {"kind": "allocate", "labels": AREAS[:3]}


def one(keys, **more):
    return Instrument(name="x", items=[{"id": "q", "text": "Which?", **keys}], **more)


def rows(run):
    """Each respondent's columns: the value, the missing option's label, or None."""
    answers = run.answers()
    given = answers.value.astype(object).where(answers.value.notna(), None)
    if "label" in answers:
        given = given.where(answers.missing_reason != "declined", answers.label)
    return [list(own) for _, own in given.groupby(answers.persona, sort=False)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    poll = POLL | {"factors": POLL["factors"] | {"condition": ["x", "y"], "label": ["u", "v"]}}
    study = Study(instrument=poll, personas=people(12), backend=respond)
    return study.run(tmp_path_factory.mktemp("poll") / "run.db"), Instrument(**poll)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "jsonl", "sav", "dta"])
def test_an_export_reads_back_to_the_same_answers_arms_and_profiles(run, tmp_path, kind, wide):
    first, poll = run
    first.export(tmp_path / f"out.{kind}", wide=wide)
    again = import_answers(tmp_path / f"out.{kind}", poll, tmp_path / "again.db")
    assert stored(again) == expected(IDS)
    dealt = [name for name in first.personas() if re.match("frame|condition|label|mayor", name)]
    assert len(dealt) == 12 and again.personas()[dealt].equals(first.personas()[dealt])
    assert set(again.personas()) <= set(first.personas())


def test_the_report_shows_what_a_persona_saw_and_which_missing_option_it_chose(run):
    first, _ = run
    with open_reader(first.path) as store:
        (part,) = json.loads(json.dumps(Browser(first.snapshot().whole, store).data))["parts"]
    personas, right = first.personas().set_index("persona"), expected(IDS)
    for shown in part["personas"]:
        own = personas.loc[shown["id"]]
        assert set(shown["attributes"]) == {"age", "frame", "condition", "label"}
        assert shown["seen"]["trust"]["text"] == f"Trust [{own.frame}]?"
        assert f"Profile 2. Job: {own.mayor_1_2_job};" in shown["seen"]["mayor_1"]["text"]
        for item, cell in zip(part["items"], shown["answers"][0], strict=True):
            value = right[shown["id"], item["id"]]
            assert item["id"] == "why" or cell == (f"declined: {value}" if isinstance(value, str) else value)


@pytest.mark.parametrize(
    "table",
    [
        'id,q\na,"1,2"\nb,4\nc,\nd,5',
        'id,q\na,"Dog,Cat, any breed"\nb,None of these\nc,NA\nd,Don\'t know',
        'id,Which?\na,"Cat, any breed, Dog"\nb,none of these\nc,\nd,Don’t know',
        "id;q\na;1,2\nb;4\nc;\nd;5",
        'id,item,value\na,q,"Dog;Cat, any breed;"\nb,q,4\nc,q,\nd,q,5',
        "id,q_1,q_2,q_3,q_4,q_5\na,1,1,,,\nb,,,,1,\nc,,,,,\nd,,,,,1",
        "id,q_1,q_2,q_3,q_4,q_5\na,1,2,,,\nb,,,,4,\nc,,,,,\nd,,,,,5",
        "id,q___1,q___2,q___3,q___4,q___5\na,1,1,0,0,0\nb,0,0,0,1,0\nc,0,0,0,0,0\nd,0,0,0,0,1",
        "id,q[SQ001],q[SQ002],q[SQ003],q[SQ004],q[SQ005]\na,Yes,Yes,No,No,No\nb,No,No,No,Yes,No\n"
        "c,N/A,N/A,N/A,N/A,N/A\nd,No,No,No,No,Yes",
        'id,Which? - Dog,"Which? - Cat, any breed",Which? - Fish,Which? - None of these,Which? - Don\'t know\n'
        'a,Dog,"Cat, any breed",,,\nb,,,,None of these,\nc,,,,,\nd,,,,,Don\'t know',
    ],
)
def test_a_select_all_in_each_usual_form(read, table):
    assert rows(read(table, one(MULTI))) == [[1, 1, 0, 0], [0, 0, 0, 1], [None] * 4, ["Don't know"] * 4]


@pytest.mark.parametrize(
    ("keys", "table", "right"),
    [
        (MULTI, "id,q_1,q_2,q_3,q_4\na,1,,0,0", [1, None, 0, 0]),
        (RANK, "id,q_1,q_2,q_3\na,2,3,1", [2, 3, 1]),
        (RANK, 'id,q\na,"Roads;Health;Schools, colleges;"', [2, 3, 1]),
        (RANK | {"top": 1}, "id,q_1,q_2,q_3\na,,1,", [2, 1, 2]),
        (SPLIT, "id,q_1,q_2,q_3\na,62.5%,,37.5%", [62.5, 0, 37.5]),
        (SPLIT, "id;q_1;q_2;q_3\na;62,5;0;37,5", [62.5, 0, 37.5]),
        (SPLIT, "id,q_1,q_2,q_3\na,0,0,0", [None] * 3),
        ({"kind": "number"}, 'id,q\na,"$1,500"', [1500]),
        ({"kind": "number", "range": [0, 10], "missing": {"Refused": 99}}, "id,q\na,99", ["Refused"]),
    ],
)
def test_wholes_and_numbers(read, keys, table, right):
    assert rows(read(table, one(keys))) == [right]


@pytest.mark.parametrize(
    ("keys", "table", "message"),
    [
        (MULTI, 'id,q\na,1\nb,"Dog, hamster"', "line 3: 'Dog, hamster' is no list of the options"),
        (MULTI, "id,q\na,1.3", "is no list"),
        (MULTI, 'id,q\na,"1,4"', "line 2: an exclusive option is chosen with others"),
        (MULTI, "id,q_1,q_2,q_3,q_4\na,1,2,2,2\nb,2,1,1,2", 'seem to be coded 1-2.* "2-1" where it means 1'),
        (MULTI | {"labels": ["A", "B", "A, B"]}, 'id,q\na,"A, B"', "in two ways"),
        (RANK, "id,q_1,q_2,q_3\na,1,2,3\nb,1,1,3", "line 3: the places from 1 to 3 must each be given once"),
        (RANK, "id,q_1,q_2,q_3\na,1,,", "must each be given once"),
        (RANK, 'id,q\na,"3,1,2"', "is no list"),
        (SPLIT, "id,q_1,q_2,q_3\na,50,30,30", "line 2: the amounts add up to 110, not to 100"),
        (SPLIT, 'id,q\na,"50,30,20"', "needs a column for each option"),
        ({"kind": "number", "range": [0, 10]}, "id,q\na,11", "line 2: '11' is not from 0 to 10"),
        ({"kind": "number"}, "id,q\na,7-8", "is not one number"),
        ({"kind": "number"}, "id;q\na;1.500", "can be read as"),
    ],
)
def test_what_is_no_answer_is_refused_with_its_line(read, keys, table, message):
    with pytest.raises(InputError, match=message):
        read(table, one(keys))


def test_a_code_for_no_answer_does_not_blank_a_real_number(read):
    items = [{"id": "r", "text": "R?", "labels": ["No", "Yes"]}, {"id": "n", "text": "N?", "kind": "number"}]
    poll = Instrument(name="x", missing={"Don't know": 8}, items=items)
    run = read("id,r,n\na,8,8\nb,9,9\nc,1,-99\nd,2,12", poll, missing=[9, -99])
    assert rows(run) == [["Don't know", 8], [None, 9], [1, None], [2, 12]]


def test_a_factors_column_is_checked_against_its_levels(read):
    poll = one(
        {"labels": ["No", "Yes"]}, factors={"condition": {"poor": "help for the poor", "welfare": "x"}}
    )
    run = read("id,condition,q\na,Help for the poor,1\nb,WELFARE,2\nc,,1", poll)
    assert run.personas().condition_attribute.fillna("").tolist() == ["poor", "welfare", ""]
    with pytest.raises(InputError, match="line 2: '1' is no level of condition"):
        read("id,condition,q\na,1,1", poll)
    coded = read("id,condition,q\na,1,1", poll, codes={"condition": {"1": "poor"}})
    assert coded.personas().condition_attribute.tolist() == ["poor"]


CONJOINT = {
    "kind": "conjoint",
    "tasks": 2,
    "attributes": {"Job": ["nurse", "judge"], "Home town": ["A", "B"]},
}
PROFILES = (
    "id,task,profile,Job,HomeTown,chosen,age,rating\n"
    "a,2,2,judge,B,1,30,5\na,2,1,nurse,B,0,30,2\na,1,1,judge,A,1,30,7\na,1,2,nurse,A,0,30,1\n"
    "b,1,1,nurse,A,,41,\nb,1,2,Nurse,B,,41,\n"
)


def test_a_conjoint_with_a_row_for_each_profile(read, caplog):
    run = read(PROFILES, one(CONJOINT))
    assert rows(run) == [[1, 2], [None, None]] and "Left out rating" in caplog.text
    personas = run.personas().fillna("")
    assert personas.age.tolist() == [30, 41] and personas.profile.tolist() == ["", ""]
    assert personas[["q_1_2_job", "q_2_1_job", "q_2_2_job", "q_2_2_home_town"]].values.tolist() == [
        ["nurse", "nurse", "judge", "B"],
        ["nurse", "", "", ""],
    ]
    for wrong, right, message in [
        ("nurse,B,1", "nurse,B,0", "line 3: this task's profiles are marked 1, 1"),
        ("a,2,2,nurse", "a,2,1,nurse", "one row for each of its 2 profiles"),
        ("Nures", "Nurse", "line 7: 'Nures' is no level of job"),
        ("Town,", "HomeTown,", "needs a column for the attribute 'Home town'"),
    ]:
        with pytest.raises(InputError, match=message):
            read(PROFILES.replace(right, wrong), one(CONJOINT))


def test_the_immigration_conjoint_comes_in_as_it_is_published(read, reference):
    path = reference / "data/experiments/immigration.csv.gz"
    table = pd.read_csv(path)
    attributes = {name: list(table[name].unique()) for name in table.columns[2:11]}
    run = read(path, one({"kind": "conjoint", "tasks": 5, "attributes": attributes}))
    chosen = table.query("ChosenImmigrant == 1")
    assert run.answers().value.tolist() == chosen.profile.tolist()
    second = table.query("contest_no == 4 and profile == 2")
    assert run.personas().q_4_2_countryoforigin.tolist() == second.CountryOfOrigin.tolist()


def test_levels_are_kept_as_they_are_named(read):
    factors = {"gender": ["he", "she"], "name": ["Emily Walsh", "Greg Baker"], "gift": ["None", "1.50"]}
    table = "id,gender,name,gift,q\na,he,Greg Baker,None,1\nb,she,Emily Walsh,1.5,2"
    personas = read(table, one({"labels": ["No", "Yes"]}, factors=factors)).personas()
    assert personas[list(factors)].values.tolist() == [
        ["he", "Greg Baker", "None"],
        ["she", "Emily Walsh", "1.50"],
    ]


def test_an_option_that_nobody_ticked_is_not_taken_for_ticked_with_its_code(read, tmp_path):
    poll, right = one({"kind": "multi", "labels": ["A", "B", "C"]}), [[1, 0, 0], [0, 0, 1]]
    table = pd.DataFrame({"q_1": [1, 2], "q_2": [2, 2], "q_3": [2, 1]})
    books = {name: {1: "Yes", 2: "No"} for name in table}
    pyreadstat.write_sav(table, tmp_path / "yes-no.sav", variable_value_labels=books)
    assert rows(read(tmp_path / "yes-no.sav", poll)) == right
    assert rows(read(table, poll, coded="2-1")) == right


def test_a_tick_may_be_the_code_zero_or_stand_among_marks_for_no_answer(read):
    poll = one({"kind": "multi", "labels": ["A", "B", "C"], "codes": [0, 1, 2]})
    assert rows(read("id,q_0,q_1,q_2\na,0,-99,2\nb,-99,1,-99", poll, missing=-99)) == [[1, 0, 1], [0, 1, 0]]


@pytest.mark.parametrize(
    ("keys", "labels", "coded", "table", "right"),
    [
        (RANK, ["Low", "Middle", "High"], "3-1", "r,q_1,q_2,q_3\n1,1,3,2", [3, 1, 3, 2]),
        (RANK, ["Low", "Middle", "High"], "0-2", "r,q_1,q_2,q_3\n0,0,2,1", [1, 1, 3, 2]),
        (MULTI, ["No", "Yes"], "1-2", "r,q_1,q_2,q_3,q_4\n2,1,,1,", [2, 1, 0, 1, 0]),
        (MULTI, ["No", "Yes"], "2-1", "r,q\n1,Dog;Fish", [2, 1, 0, 1, 0]),
    ],
)
def test_the_codes_of_ratings_leave_places_and_ticks_as_they_are(read, keys, labels, coded, table, right):
    poll = Instrument(name="x", items=[{"id": "r", "labels": labels}, {"id": "q", **keys}])
    assert rows(read(table, poll, coded=coded)) == [right]


def test_a_missing_option_may_have_a_column_beside_the_list_of_the_others(read):
    assert rows(read("id,q,q_5\na,Dog,\nb,,1", one(MULTI))) == [[1, 0, 0, 0], ["Don't know"] * 4]


@pytest.mark.parametrize(("value", "shown_as"), [(0.075, "0.0%"), (7.5, '0.0"%"'), (7.5, "0.0\\%")])
def test_a_percentage_in_excel_is_the_number_that_it_shows(read, tmp_path, value, shown_as):
    book = openpyxl.Workbook()
    book.active.append(["id", "q"])
    book.active.append(["a", value])
    book.active["B2"].number_format = shown_as
    book.save(tmp_path / "shares.xlsx")
    assert rows(read(tmp_path / "shares.xlsx", one({"kind": "number", "range": [0, 100]}))) == [[7.5]]


def test_answers_that_spell_out_the_header_are_still_a_respondent(read):
    poll = Instrument(name="x", labels=["Low", "Middle", "High"], items=[{"id": name} for name in "123"])
    assert rows(read("1,2,3\n3,3,1\n1,2,3", poll)) == [[3, 3, 1], [1, 2, 3]]


@pytest.mark.parametrize(
    "table", ["b,after,2\na,before,1\na,after,2", "b,t10,2\na,t10,2\na,t9,1", "b,B,2\na,B,2\na,A,1"]
)
def test_repeats_with_names_keep_their_order(read, table):
    assert rows(read(f"id,repeat,q\n{table}", one({"labels": ["No", "Yes"]}))) == [[None, 2], [1, 2]]


def test_an_open_answer_has_no_mean(read):
    poll = Instrument(name="x", items=[{"id": "n", "kind": "number"}, {"id": "why", "kind": "text"}])
    (part,) = read("n,why\n3,Because.", poll).snapshot().whole
    assert part.means[0, 0] == 3 and pd.isna(part.means[0, 1])


def test_an_imported_ranking_is_still_one_question(read):
    table = "f,q_1,q_2,q_3\n" + "u,1,2,3\nu,2,1,3\nv,3,1,2\nv,3,2,1\n" * 5
    effects = (
        read(table, one(RANK, factors={"f": ["u", "v"]})).analyze("effects", outcome="q").tables["effects"]
    )
    assert effects.outcome.tolist() == ["q_1", "q_2", "q_3"]
    assert effects.estimate.tolist() == pytest.approx([1.5, 0, -1.5])
