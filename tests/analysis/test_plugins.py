import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, cli
from matplotlib.figure import Figure
from simulate import factor_instrument, run_of, table_of

from agentsim import InputError
from agentsim.analysis import Needs, NotApplicable, Result, analysis


@pytest.fixture
def run(db):
    return run_of(
        db,
        factor_instrument(),
        table_of(np.full((3, 2, 12), 5), "<b>twice</b>"),
        table_of(np.full((3, 1, 12), 2), "once"),
    )


@analysis(needs=Needs(repeats=2))
def average(run, *, scale: float = 1.0):
    """A user's own."""

    def draw():
        figure = Figure()
        figure.subplots().set_title(r"$\notmath{$")
        return figure

    return run.each(
        lambda part: Result(
            ["Done."], {"means": pd.DataFrame({"mean": [scale * part.means.mean(), np.nan]})}, {"plot": draw}
        )
    )


def test_a_decorated_function_is_an_analysis_that_says_what_it_left_out(run):
    result = run.analyze("average", scale="2")
    assert result.findings == ["<b>twice</b>: Done.", "once is left out: it needs 2 or more repeats."]
    rows = json.loads(result.to_json())["tables"]["means"]
    assert rows == [{"condition": "<b>twice</b>", "instrument": "sim", "mean": mean} for mean in (10, None)]
    assert "<b>" not in result._repr_html_() and "<img" in result._repr_html_() and "10" in str(result)
    with pytest.raises(NotApplicable, match="average needs 2 or more repeats"):
        run.analyze("average", condition="once")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("averag", {}, "did you mean 'average'"),
        ("average", {"scael": 2}, "average: unknown key 'scael'; did you mean 'scale'"),
        ("average", {"scale": "big"}, "scale: should be a valid number"),
        ("average", {"condition": "onec"}, "did you mean 'once'"),
        ("average", {"basis": "expected"}, "stores no probabilities"),
        ("pci", {"keep": 2}, "keep: should be less than or equal to 1"),
        ("pci", {}, "pci needs personas with profiles"),
    ],
)
def test_names_and_options_are_checked(run, name, options, message):
    with pytest.raises(InputError, match=message):
        run.analyze(name, **options)


def test_a_built_in_name_cannot_be_taken():
    with pytest.raises(InputError, match="already an analysis named 'pci'"):
        analysis(name="pci")(average)


@pytest.mark.parametrize("decorator", ["", "@analysis"])
def test_a_package_cannot_replace_a_built_in_analysis(run, tmp_path, decorator):
    info = tmp_path / "site/agentsim_own-1.0.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: agentsim-own\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[agentsim.analyses]\nprofile = agentsim_own:profile\nown = agentsim_own\n"
    )
    program = f"from agentsim.analysis import *\n{decorator}\ndef profile(run): return Result(['Taken.'])"
    (tmp_path / "site/agentsim_own.py").write_text(program)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    result = cli("report", run.path, "-o", tmp_path / "page.html", env=environment)
    assert "'profile' is a built-in analysis" in result.stderr
    page = (tmp_path / "page.html").read_text()
    assert "Taken." not in page and "highest mean score" in page


@pytest.mark.parametrize(("kind", "start"), [("svg", b"<?xml"), ("pdf", b"%PDF"), ("png", b"\x89PNG")])
def test_a_result_is_saved(run, tmp_path, kind, start):
    table, findings, figure = run.analyze("average").save(tmp_path / "out", figures=kind)
    assert pd.read_csv(table)["mean"][0] == 5 and "Done." in findings.read_text()
    assert figure.parent == tmp_path / "out" and figure.read_bytes().startswith(start)


def test_an_installed_package_adds_an_analysis_and_a_broken_one_harms_no_other(run, tmp_path):
    shutil.copytree(ROOT / "examples/plugin", tmp_path / "source")
    install = [
        "pip",
        "install",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--target",
        tmp_path / "site",
        tmp_path / "source",
    ]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    result = cli(
        "analyze",
        run.path,
        "extremes",
        "--set",
        "width=2",
        "--set",
        "condition=once",
        "--json",
        env=environment,
    )
    assert json.loads(result.stdout)["findings"] == ["100% of answers are extreme, against 80% at random."]
    assert "either end of the scale" in cli("list", env=environment).stdout
    (tmp_path / "site/agentsim_extremes.py").write_text("import nothing_of_the_kind")
    listed = cli("list", env=environment)
    assert "pci" in listed.stdout and "agentsim_extremes cannot be loaded" in listed.stderr
