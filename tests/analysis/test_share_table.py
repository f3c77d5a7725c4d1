"""Tables of known shares, as they are published and typed."""

import numpy as np
import pandas as pd
import pytest

import agentsim
from agentsim.errors import InputError

OTHERS = [f"q{number}" for number in range(2, 7)]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    items = [{"id": name, "text": f"Is {name} fair?"} for name in ["q1", *OTHERS]]
    instrument = agentsim.Instrument(
        name="poll", labels=["Yes", "It's unclear", "No", "Refused"], items=items
    )
    answers = pd.DataFrame(np.random.default_rng(0).integers(1, 5, (10, 6)), columns=["q1", *OTHERS])
    return agentsim.import_answers(answers, instrument, tmp_path_factory.mktemp("shares") / "run.db")


def calibrated(run, tmp_path, head, other, **options):
    """`other` is the rows of each of the further items that it takes to calibrate."""
    path = tmp_path / "known.csv"
    path.write_text("\n".join([head, *(other.format(name) for name in OTHERS)]))
    return run.analyze("calibrate", known={"path": path, **options})


@pytest.mark.parametrize(
    ("head", "other", "shares", "people"),
    [
        ("item,option,count\nq1,1,50\nq1,2,30\nq1,3,18\nq1,4,2", "{},1,99", [50, 30, 18, 2], 100),
        ('item,option,n\nQ1,yes,"1,500"\nq1,NO,500\nq1,Total,2000', "{},1,99", [75, 0, 25, None], 2000),
        ("item;option;share\nq1;1;0,5\nq1;2;0,25\nq1;3;0,25\nq1;4;0", "{};1;1", [50, 25, 25, 0], None),
        (
            "Our poll\n\nQuestion,Answer,%,Base\nIs q1 fair?,1. Yes,60%,800\n,It’s unclear,<1%,\n,No,39%,\n"
            ",NET: any answer,99%,\n,No answer,1%,\nSource: us,,,",
            "{},Yes,100,",
            [60, 0, 39, 1],
            800,
        ),
        ("item,option,percent\nq1,1,45\nq1,2,*\nq1,3,45", "{},1,100", [50, 0, 50, None], None),
        ("item,option,share,count\nq1,1,.5,10\nq1,3,.5,30", "{},1,1,99", [50, 0, 50, None], 40),
        ("item,Yes,It's unclear,No,Don't know,n\nq1,50,-,40,10,300", "{},100,0,0,0,99", [50, 0, 40, 10], 300),
    ],
)
def test_each_layout_gives_its_shares(run, tmp_path, head, other, shares, people):
    tables = calibrated(run, tmp_path, head, other).tables
    assert (100 * tables["shares"].known[:4]).tolist() == pytest.approx(np.array(shares, float), nan_ok=True)
    assert tables["items"].people[0] == pytest.approx(people or np.nan, nan_ok=True)


@pytest.mark.parametrize(
    ("head", "message"),
    [
        ("item,option,share\nq1,0,.5\nq1,1,.5", "line 2: '0' is no option of q1; use 1 Yes, 2"),
        ("item,option,share\nq1,1. No,1", "'1. No' is no option"),
        ("item,option,share\nq1,1,.5\nq1,yes,.5", "line 3: option 'yes' of q1 comes twice"),
        ("item,option,share\nq1,1,.5\nq1,3,.3", "add up to 80%"),
        ("item,option,share\nq1,1,50\nq1,3,50", "add up to 10000%"),
        ("item,option,count\nq1,1,many", "line 2: 'many' under 'count'"),
        ("item,option,count\nq1,1,#N/A\nq1,2,50", "line 2 has no figure"),
        ("item,option,count\nq1,1,-5", "no count or share"),
        ("item,option,count\nq1,1,0", "nobody is on any option of q1"),
        ("item,option,value\nq1,1,3", "it needs item, option, and count or share"),
    ],
)
def test_a_doubtful_table_is_refused(run, tmp_path, head, message):
    with pytest.raises(InputError, match=f"known.csv: .*{message}"):
        calibrated(run, tmp_path, head, "{},1,1")


def test_what_is_passed_over_is_said(run, tmp_path):
    head = "item,option,share\nq1,1,40\nq1,2,20\nq1,3,20\nq77,1,100"
    findings = " ".join(calibrated(run, tmp_path, head, "{},1,100").findings)
    assert "1 item of known.csv: q77" in findings and "On q1, some of the people are on none" in findings


def test_an_id_that_two_instruments_have_needs_its_instrument(db):
    instruments = [
        {"name": name, "labels": ["Yes", "No"], "items": [f"{name} {n}?" for n in range(6)]} for name in "ab"
    ]
    study = agentsim.Study(
        instrument=instruments, personas=["You row."], backend=lambda _: "1", asking={"items_per_request": 1}
    )
    run = study.run(db)
    known = pd.DataFrame({"item": [f"i{n}" for n in range(1, 7)], "option": 1, "count": 500})
    with pytest.raises(InputError, match="i1 of a or i1 of b"):
        run.analyze("calibrate", known=known)
    items = run.analyze("calibrate", known=known.assign(instrument="b")).tables["items"]
    assert items.source.tolist() == ["predicted"] * 6 + ["held out"] * 6
