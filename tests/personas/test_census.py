import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, population
from scipy.stats import chisquare

from agentsim import InputError
from agentsim.personas.adult import ADULT, adult_table
from agentsim.personas.census import BUILT_IN

MAIN_TABLES = [
    ["age", "sex"],
    ["band", "sex", "education"],
    ["band", "sex", "marital_status"],
    ["band", "occupation"],
    ["sex", "education", "occupation"],
    ["occupation", "employer"],
    ["marital_status", "household_role"],
    ["education", "marital_status", "yearly_income"],
    ["race", "education"],
]


def census(**settings):
    return population(source="census", **settings)


def assert_drawn_from(drawn, weighted, columns):
    """A chi-squared test of fit, with the rare cells pooled."""
    expected = weighted.groupby(columns).weight.sum() / weighted.weight.sum() * len(drawn)
    observed = drawn.fillna("").groupby(columns).size().reindex(expected.index, fill_value=0)
    assert observed.sum() == len(drawn)
    cells = np.where(expected < 5, -1, np.arange(len(expected)))
    assert chisquare(observed.groupby(cells).sum(), expected.groupby(cells).sum()).pvalue > 0.001, columns


@pytest.mark.parametrize("settings", [{}, {"dataset": "adult"}])
def test_skeletons_match_adults_weighted_tables(reference, settings):
    table = adult_table(ADULT.fetch())
    adult = pd.DataFrame([cells for _, cells in table.rows], columns=table.columns)
    raw = pd.read_csv(ADULT.fetch(), header=None)
    adult = adult.assign(age=raw[0], weight=raw[2], hours_per_week=raw[12])
    drawn = census(n=20_000, write="minimal", **settings)
    for frame in (adult, drawn):
        frame["band"] = np.digitize(frame.age, [25, 40, 60])
    for columns in [*MAIN_TABLES, *([name] for name in table.columns[:-1])]:
        assert_drawn_from(drawn, adult, columns)


def test_the_script_gives_the_shipped_tables(reference, tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/build_census.py", tmp_path], check=True)
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {
        p.name: p.read_text() for p in BUILT_IN.iterdir()
    }


def test_the_built_in_census_follows_its_tables_and_says_what_it_is(caplog):
    drawn = census(n=3000)
    assert_drawn_from(drawn, pd.read_csv(BUILT_IN / "01_sex.csv"), ["age", "sex"])
    assert not (drawn.age[drawn.education == "doctorate"] < 20).any()
    assert drawn.profile[0].startswith(f"You are {drawn.age[0]} years old. You are {drawn.sex[0]}.")
    assert "US workforce of 1994" in caplog.text


@pytest.fixture
def micro(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"id": range(300), "age": rng.integers(18, 80, 300), "sex": rng.choice(["male", "female"], 300)}
    )
    frame["code"] = [f"{age:03}{sex[0]}" for age, sex in zip(frame.age, frame.sex, strict=True)]
    frame["weight"] = np.where(frame.sex == "male", 0.5, 2.25) * (frame.age != 40)
    frame.to_csv(tmp_path / "micro.csv", index=False, sep=";", decimal=",")
    return frame, {"path": tmp_path / "micro.csv", "weight": "Weight"}


def test_whole_rows_are_drawn_by_weight(micro):
    frame, settings = micro
    drawn = census(n=5000, **settings)
    assert_drawn_from(drawn, frame[frame.weight > 0], ["code", "age", "sex"])
    assert not {"weight", "id"} & set(drawn.columns)
    assert_drawn_from(census(n=5000, **settings | {"weight": ""}), frame.assign(weight=1), ["sex"])
    with pytest.raises(InputError, match='set weight = "weight"'):
        census(n=5, path=settings["path"])


@pytest.mark.parametrize("from_rows", [False, True])
def test_quotas_and_conditions_hold_and_a_larger_n_keeps_those_drawn(micro, from_rows):
    def draw(young, old):
        quotas = [{"n": young, "where": {"age": {"max": 29}}}, {"n": old, "where": {"age": "65+"}}]
        return census(quotas=quotas, where={"sex": "F"}, **micro[1] if from_rows else {}).set_index("persona")

    few, many = draw(5, 3), draw(40, 60)
    assert ((many.age <= 29).sum(), (many.age >= 65).sum(), set(many.sex)) == (40, 60, {"female"})
    assert many.profile[few.index].equals(few.profile)


def test_other_populations_have_other_ids():
    ids = [
        set(census(n=5, **settings).persona)
        for settings in ({}, {"where": {"sex": "male"}}, {"write": "minimal"})
    ]
    assert ids[0] == ids[2] and not ids[0] & ids[1]


@pytest.fixture
def tables(tmp_path):
    files = {
        "ages.csv": "Age,Percent\n20-29,25%\n30-59,75%\n",
        "sex.csv": "sex,count\nM,480\nF,520\n",
        "work.csv": "age,work,weight\n<=29,student,1\n<=29,employed,1\n30+,student,1\n30+,employed,19\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return [tmp_path / name for name in files]


def test_own_tables_are_conditioned_exactly(tables):
    everyone = pd.DataFrame(
        [
            (age, sex, work, (0.025 * 0.5 if age < 30 else 0.025 * share) * part)
            for age in range(20, 60)
            for sex, part in (("male", 0.48), ("female", 0.52))
            for work, share in (("student", 0.05), ("employed", 0.95))
        ],
        columns=["age", "sex", "work", "weight"],
    )
    assert_drawn_from(census(n=8000, tables=tables), everyone, ["age", "sex", "work"])
    students = census(n=4000, tables=tables, where={"work": "Student"})
    assert_drawn_from(students, everyone[everyone.work == "student"], ["age", "work"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,work,weight\n20-29,student,1\n", "work.csv has no rows for age '30'"),
        ("sex,work,weight\nother,student,1\n", "no earlier table has the sex 'other'"),
        ("work,weight\nstudent,1\nTotal,1\n", "is a total"),
        ("work,weight\nstudent,-1\n", "line 2 has the weight '-1'"),
        ("work,male,female\nstudent,1,2\n", "no column 'weight'"),
    ],
)
def test_tables_that_would_mislead_are_refused(tables, text, message):
    tables[2].write_text(text)
    with pytest.raises(InputError, match=message):
        census(n=5, tables=tables)


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"age": [60, 70]}, 'write "60-70" for the range'),
        ({"educaton": "doctorate"}, "did you mean 'education'"),
        ({"education": ["doctorat", "some college"]}, "did you mean 'doctorate'"),
        ({"education": "doctorate", "age": 17}, "nobody meets"),
    ],
)
def test_a_condition_that_cannot_be_met_is_named(where, message):
    with pytest.raises(InputError, match=message):
        census(n=5, where=where)


def test_an_adult_file_by_its_path(tmp_path):
    (tmp_path / "adult.data").write_text(
        "44, ?, 100, Masters, 14, Widowed, Sales, Unmarried, Black, Female, 0, 0, 30, Hong, >50K\n\n"
    )
    (row,) = census(n=1, path=tmp_path / "adult.data", weight="fnlwgt").to_dict("records")
    assert (row["education"], row["birthplace"], row["hours_per_week"], "employer" in row) == (
        "master's degree",
        "Hong Kong",
        30,
        False,
    )


def test_acs_codes_become_words_across_the_parts_of_a_zip(tmp_path):
    header = "RT,SERIALNO,ADJINC,PWGTP,AGEP,COW,MAR,SCHL,SEX,ESR,HISP,OCCP,PINCP,RAC1P,PWGTP1\n"
    with zipfile.ZipFile(tmp_path / "csv_pus.zip", "w") as archive:
        archive.writestr("README.pdf", "%PDF")
        archive.writestr(
            "psam_pusa.csv",
            header
            + "P,2023HU01,1019518,30,41,2,3,21,2,1,02,0010,100000,6,-4\nP,2023HU01,1019518,900,04,,5,02,1,,01,,,1,5\n",
        )
        archive.writestr("psam_pusb.csv", header + "P,2023GQ02,1019518,10,83,,2,09,1,6,01,,0,2,1\n")
    (tmp_path / "dictionary.csv").write_text(
        'NAME,OCCP,C,4,Occupation\nVAL,OCCP,C,4,"0010","0010","MGR-Chief Executives"\n'
    )
    settings = {"path": tmp_path / "csv_pus.zip", "n": 2000}
    drawn = census(**settings)
    assert_drawn_from(drawn, pd.DataFrame({"age": [41, 83], "weight": [30, 10]}), ["age"])
    woman, man = (drawn[drawn.age == age].iloc[0].dropna().to_dict() for age in (41, 83))
    assert (
        woman.items()
        >= {
            "sex": "female",
            "education": "bachelor's degree",
            "marital_status": "divorced",
            "race": "Asian",
        }.items()
    )
    assert (woman["occupation"], woman["yearly_income_in_dollars"], woman["ethnicity"]) == (
        "management",
        101952,
        "Hispanic",
    )
    assert (man["education"], man["employment"], "occupation" in man) == (
        "5th or 6th grade",
        "not in the labour force",
        False,
    )
    assert set(census(**settings, weight="PWGTP", where={"age": "0-17"}).age) == {4}
    labelled = census(**settings, dictionary=tmp_path / "dictionary.csv", where={"sex": "female"})
    assert set(labelled.occupation) == {"Chief Executives"}
