import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import cli

from agentsim import InputError, Instrument, import_answers

OWN = Instrument(
    name="x",
    labels=["Disagree", "Neutral", "Agree"],
    items=[{"text": "I like dogs.", "scale": "s"}, {"text": "I fear dogs.", "scale": "s", "reverse": True}],
)
CLEAN = "id,age,sex,i1,i2\n007,34,female,3,1\nNA,61,male,2,\n"
EXPECTED = {("007", "i1"): 3, ("007", "i2"): 1, ("NA", "i1"): 2}


@pytest.fixture
def imported(tmp_path):
    def run(content, name="answers.csv", own=OWN, **options):
        if content is not None:
            (tmp_path / name).write_text(content)
        return import_answers(
            tmp_path / name, own, tmp_path / f"{len(list(tmp_path.iterdir()))}.db", **options
        )

    return run


def values(run):
    return run.answers().set_index(["persona", "item"]).value.dropna().to_dict()


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (CLEAN, {}),
        ("id,age,sex,i1,i2\n007,34,f,3.000e+00,1E+00\nNA,61,m,2.000e+00,nan\n", {}),
        ("Wave 1\n\nID;Age;Gender;I02;I_1\n007;34;F;1,0;3,0\n;;;;\nNA;61;M;n/a;2\n", {}),
        ("id,age,sex,i1,i2\n007,34,f,AGREE,1 - Disagree\nNA,61,m, neutral.,\n", {}),
        ("id,age,sex,I like dogs.,How true? [I fear dogs]\n007,34,f,Agree (3),1\nNA,61,m,2,\n", {}),
        (
            "id,age,sex,Q5_1,Q5_2\n007,34,2,3,1\nNA,61,1,2,-99.0\n",
            {"prefix": "Q5_", "missing": -99, "codes": {"sex": {"1": "M", "2": "F"}}},
        ),
        ("id,age,sex,i1,i2\n007,34,f,3,3\nNA,61,m,2,0\n", {"recoded": True, "missing": "0, 9"}),
        ("id,item,value,age,sex\n007,i2,Disagree,34,f\nNA,i1,2,61,m\n007,i1,3,,\n", {}),
    ],
)
def test_answers_as_people_save_them(imported, text, options):
    run = imported(text, **options)
    assert values(run) == EXPECTED
    assert run.personas()[["persona", "age", "sex"]].values.tolist() == [
        ["007", 34, "female"],
        ["NA", 61, "male"],
    ]
    assert run.scores()["mean"].tolist() == pytest.approx([3, np.nan], nan_ok=True)


def test_averages_repeats_conditions_and_profiles(imported):
    run = imported(
        "model,id,profile,repeat,i1,i2\na,p,Sings.,0,1.25,3\na,p,Sings.,1,2,3\nb,p,Hums.,0,3,1\n",
        condition="model",
    )
    assert run.answers().query("item == 'i1'")[["condition", "repeat", "value"]].values.tolist() == [
        ["a", 1, 1.25],
        ["a", 2, 2],
        ["b", 1, 3],
    ]
    assert run.personas().profile.tolist() == ["Sings.", "Hums."] and run.status().complete


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,i1,i2\na,0,3\n", "line 2: '0' is outside 1 to 3; if it marks a missing answer, set missing"),
        ("id,i1,i2\na,Agreee,1\n", "line 2: 'Agreee' is no option"),
        ("id,i1,i2\na,1 - Agree,1\n", "is no option"),
        ("id,i1,item2\na,1,1\n", "nothing is named for the items i2"),
        ("id,i1,i01,i2\na,1,1,1\n", "are the same item"),
        ("id,i1,i2\na,1,1\na,2,2\n", "line 3: 'a' has answered before"),
        ("id,i1,i2\na,1,1\nMean,1,1\n", "line 3: .* total"),
        ("id,i1,i2\na,1,1\nSource: wave 2,,\n", "line 3: .* note"),
        ("id,item,value\na,i1,1\na,i3,1\n", "has no item 'i3'"),
        ("id,item,value,age\na,i1,1,30\na,i2,1,31\n", "the age of 'a' is not as on line 2"),
        ("id,i1,i2\n", "no rows"),
    ],
)
def test_what_could_be_misread_is_refused_and_leaves_no_run(imported, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        imported(text)
    assert [path.name for path in tmp_path.iterdir()] == ["answers.csv"]


def test_a_qualtrics_export(imported, caplog):
    names = [
        "StartDate",
        "Status",
        "IPAddress",
        "ResponseId",
        "RecipientEmail",
        "LocationLatitude",
        "Q1_1",
        "Q1_2",
    ]
    rows = [
        [
            "Startdatum",
            "Antworttyp",
            "IP-Adresse",
            "Antwort-ID",
            "E-Mail",
            "Breite",
            "How true?\nBe honest. - I like dogs.",
            "How true? - I fear dogs.",
        ],
        [json.dumps({"ImportId": name}) for name in names],
        ["2026-01-02", "0", "192.0.2.1", "007", "a@example.org", "51.5", "Agree", "1"],
        ["2026-01-02", "1", "", "R_preview", "", "", "1", "1"],
        ["2026-01-03", "IP Address", "192.0.2.2", "NA", "b@example.org", "48.1", "2", "-99"],
    ]
    text = pd.DataFrame(rows, columns=names).to_csv(index=False)
    run = imported(text, missing=-99)
    assert values(run) == EXPECTED and "previews (1)" in caplog.text
    assert not any(secret in run.path.read_bytes() for secret in (b"192.0.2", b"example.org", b"51.5"))
    assert imported(text, missing=-99, keep_identifying=True).personas().ipaddress[0] == "192.0.2.1"


def test_an_spss_file_with_labels_and_missing_codes(imported, tmp_path):
    table = pd.DataFrame({"id": ["007", "NA"], "sex": [2.0, 1], "i1": [10.0, 5], "i2": [1.0, 9]})
    labels = {
        "sex": {1: "Male", 2: "Female"},
        "i1": {10: "Agree", 5: "Neutral"},
        "i2": {1: "Stimme nicht zu", 9: "Refused"},
    }
    pyreadstat.write_sav(table, tmp_path / "a.sav", variable_value_labels=labels, missing_ranges={"i2": [9]})
    run = imported(None, "a.sav")
    assert values(run) == EXPECTED and run.personas().sex.tolist() == ["female", "male"]


def test_johnsons_recoded_file(imported):
    ipip = Instrument.load("ipip-neo-120")
    raw = np.random.default_rng(0).integers(1, 6, 120)
    stored = [6 - value if item.reverse else value for value, item in zip(raw, ipip.items, strict=True)]
    line = f"{17:6}2{34:2}{'':13}{'South Afr':9}0{''.join(map(str, stored[1:]))}\r\n"
    run = imported(line, "IPIP120.dat", ipip)
    assert run.answers().value.tolist() == pytest.approx([np.nan, *raw[1:]], nan_ok=True)
    assert run.personas()[["persona", "sex", "age", "country"]].values.tolist() == [
        ["17", "female", 34, "South Afr"]
    ]


def test_the_command_needs_no_wording_and_replaces_no_run(tmp_path):
    table = pd.DataFrame(np.full((2, 57), 4), columns=[f"i{n}" for n in range(1, 58)]).drop(columns="i57")
    table.to_csv(tmp_path / "a.csv", index=False)
    command = (
        "import",
        tmp_path / "a.csv",
        "--instrument",
        "pvq-rr",
        "-o",
        tmp_path / "a.db",
        "--set",
        "partial=true",
    )
    assert "112 of 114" in cli(*command).stdout
    assert cli(*command).returncode == 2
