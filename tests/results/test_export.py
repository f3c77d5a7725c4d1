import json

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from helpers import instrument, study
from server import LABELS, Server
from simulate import run_of, table_of

from agentsim import InputError, Persona, import_answers
from agentsim.results.export import write_table

NUMBERS_ONLY_BLANK = {"keep_default_na": False, "na_values": [""], "dtype": {"persona": str}}
READERS = {
    "csv": lambda path: pd.read_csv(path, **NUMBERS_ONLY_BLANK),
    "tsv": lambda path: pd.read_csv(path, sep="\t", **NUMBERS_ONLY_BLANK),
    "xlsx": lambda path: pd.read_excel(path, **NUMBERS_ONLY_BLANK),
    "parquet": pd.read_parquet,
    "jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
    "sav": lambda path: pyreadstat.read_sav(path)[0],
    "dta": lambda path: pd.read_stata(path, convert_categoricals=False),
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    server = Server()
    server.behave = lambda seen: "No." if seen.persona == "p1" else None
    personas = [
        Persona("007", 'You are [p0]: "Zoë",\n猫. ' + "x" * 3000, age=30, sex="F", pay=0.1),
        Persona("NA", "[p1]", town="Oslo"),
    ]
    own = instrument(3, norms=[{"sex": "female", "ages": [18, 99], "sums": {"all": [10, 3]}}])
    yield study(
        server,
        personas=personas,
        instrument=own,
        repeats=2,
        conditions={"a": {}, "b": {"personas": personas[:1]}},
    ).run(tmp_path_factory.mktemp("run") / "run.db")
    server.close()


def plain(table):
    return [
        [
            None if pd.isna(v) or v == "" else v if isinstance(v, str) else pytest.approx(v, rel=1e-12)
            for v in row
        ]
        for row in table.values.tolist()
    ]


@pytest.mark.parametrize("table", ["answers", "scores", "personas", "replies", "sheets"])
@pytest.mark.parametrize("kind", READERS)
def test_every_export_reads_back_the_same(run, tmp_path, kind, table):
    run.export(tmp_path / f"out.{kind}", table)
    back, expected = READERS[kind](tmp_path / f"out.{kind}"), getattr(run, table)()
    assert list(back) == list(expected) and plain(back) == plain(expected)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("kind", READERS)
def test_exported_answers_can_be_imported(run, tmp_path, kind, wide):
    run.export(tmp_path / f"out.{kind}", wide=wide)
    again = import_answers(tmp_path / f"out.{kind}", instrument(3), tmp_path / "again.db")
    columns = ["condition", "persona", "repeat", "item", "value"]
    assert again.answers()[columns].equals(run.answers()[columns])
    assert ("town" in again.personas()) == wide


def test_wide_scores_and_instruments_that_share_ids(run, server, db, tmp_path):
    run.export(tmp_path / "scores.csv", "scores", wide=True)
    assert plain(READERS["csv"](tmp_path / "scores.csv")[["all", "all_t"]]) == plain(
        run.scores()[["mean", "t"]]
    )
    two = study(server, 1, instrument=[instrument(1), "open-big-five"]).run(db)
    two.export(tmp_path / "two.csv", wide=True)
    assert (
        pd.read_csv(tmp_path / "two.csv").loc[0, ["test_i1", "open_big_five_i1"]].tolist()
        == two.answers().value[:2].tolist()
    )


def test_spss_and_stata_carry_labels(run, tmp_path):
    for kind, read in (("sav", pyreadstat.read_sav), ("dta", pyreadstat.read_dta)):
        run.export(tmp_path / f"out.{kind}", wide=True)
        about = read(tmp_path / f"out.{kind}")[1]
        assert about.column_names_to_labels["i2"] == instrument().items[1].text
        assert (
            about.variable_value_labels["i2"] == dict(enumerate(LABELS, 1))
            and "Synthetic" in about.file_label
        )


def test_names_and_labels_are_fitted_to_stata_with_a_notice(tmp_path, caplog):
    write_table(
        [pd.DataFrame([[1, 2, 3, 4]], columns=["in", "1 é", "y" * 90 + "a", "y" * 90 + "b"])],
        tmp_path / "out.dta",
    )
    assert pd.read_stata(tmp_path / "out.dta").values.tolist() == [[1, 2, 3, 4]]
    assert "in as v_in" in caplog.text and "labels of 80 bytes" in caplog.text


def test_text_is_never_a_formula_or_latex(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "#N/A", "\x1b[0m_x0041_", r"50% $x_1$ \input{f}"]})
    write_table([table], tmp_path / "out.xlsx")
    cells = [row[0] for row in openpyxl.load_workbook(tmp_path / "out.xlsx").active.iter_rows()]
    assert {cell.data_type for cell in cells} == {"s"} and [cell.value for cell in cells[:3]] == [
        "=a",
        "=1+1",
        "#N/A",
    ]
    write_table([table], tmp_path / "out.tex")
    assert r"50\% \$x\_1\$ \textbackslash{}input\{f\} \\" in (tmp_path / "out.tex").read_text()


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("out.xlsx", lambda: pd.DataFrame({"a": np.zeros(1_048_576)}), "Excel holds 1,048,575 rows"),
        (
            "out.xlsx",
            lambda: pd.DataFrame({"profile": ["x" * 32_768]}),
            "32,767 characters, and a profile has more",
        ),
        ("out.sav", lambda: pd.DataFrame({"profile": ["é" * 20_000]}), "32,767 bytes"),
        ("out.doc", pd.DataFrame, "no known format"),
    ],
)
def test_a_formats_limit_is_an_error_and_the_old_file_stays(tmp_path, name, table, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(InputError, match=message):
        write_table([table()], tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_chunks_of_a_large_run_fit_together(db, tmp_path, kind):
    values = np.random.default_rng(0).integers(1, 7, (4100, 1, 3)).astype(float)
    values[-1, 0] = [np.nan, 2.5, 1]
    run = run_of(
        db, instrument(3), table_of(values, note=[None] * 4099 + ["late, text"], kids=[2] * 4099 + [None])
    )
    run.export(tmp_path / f"long.{kind}")
    run.export(tmp_path / f"wide.{kind}", wide=True)
    np.testing.assert_array_equal(READERS[kind](tmp_path / f"long.{kind}").value, values.ravel())
    assert READERS[kind](tmp_path / f"wide.{kind}").note.iloc[-1] == "late, text"
