"""cfa, recovery and invariance on answers with gaps, beside people, and between groups."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import cli
from reported import QUICK, report_of, section, unexplained, words
from simulate import answers_from, factor_instrument, run_of, table_of

from agentsim import Instrument, import_answers
from agentsim.analysis import NotApplicable
from agentsim.stats import cfa

OWN = factor_instrument()
FACTORS = {name: [f"i{place + 1}" for place in places] for name, places in OWN.key().items()}


def sample(seed, n=300, gaps=0.0, repeats=1, shift=0.0):
    rng = np.random.default_rng(seed)
    values = answers_from(rng.normal(shift, 0.7, (n, 3)), OWN, rng, repeats)
    values[rng.random(values.shape) < gaps] = np.nan
    return values


def outcomes(result):
    return {verdict.condition: verdict.outcome for verdict in result.verdicts}


@pytest.fixture(scope="module")
def human(tmp_path_factory):
    return run_of(tmp_path_factory.mktemp("human") / "people.db", OWN, table_of(sample(99, 600, 0.02))).path


def test_cfa_keeps_respondents_with_gaps_and_leaves_out_an_item_that_nearly_all_refuse(db):
    values = sample(0, 100, 0.08)
    refused = values.copy()
    refused[5:, :, 3] = np.nan
    run = run_of(db, OWN, table_of(values, "gaps"), table_of(refused, "refused"))
    result = run.analyze("cfa")
    fits, text = result.tables["fit"], " ".join(result.findings)
    assert (fits.n.tolist(), fits.df.tolist()) == ([100, 100], [51, 41])
    assert fits.chi2[0] == pytest.approx(cfa(table_of(values), FACTORS).chi2)
    assert outcomes(result) == {"gaps": "pass", "refused": "pass"}
    assert "(FIML)" in text and "too few answered them: i4" in text
    listwise = run.analyze("cfa", condition="gaps", missing="listwise").tables["fit"]
    assert listwise.n[0] == (~np.isnan(values)).all(axis=(1, 2)).sum()


def test_cfa_shows_peoples_fit_at_the_same_size(db, human):
    crossed = sample(1, 150)
    crossed[..., :6] = np.round((crossed[..., :6] + sample(2, 150)[..., :1].repeat(6, axis=2)) / 2)
    run = run_of(db, OWN, table_of(sample(0, 900), "many"), table_of(crossed, "crossed"))
    result = run.analyze("cfa", human=human)
    table = result.tables["people"]
    assert table[["respondents", "n", "samples"]].to_numpy().tolist() == [
        ["this run", 600, 20],
        ["people", 600, 1],
        ["this run", 150, 1],
        ["people", 150, 20],
    ]
    assert table.cfi[2] == pytest.approx(result.tables["fit"].cfi[1]) and table.srmr[3] > table.srmr[1]
    assert result.verdicts[1].answer == "No, the fit is worse than people's"
    own = run.analyze("cfa", condition="crossed", human=human, model="f =~ i1 + i4 + i7 + i10")
    assert own.tables["people"][["n", "items"]].to_numpy().tolist() == [[150, 4], [150, 4]]


def test_cfa_stands_where_the_people_cannot_be_fitted(tmp_path):
    few = run_of(tmp_path / "few.db", OWN, table_of(sample(1, 10))).path
    result = run_of(tmp_path / "run.db", OWN, table_of(sample(0))).analyze("cfa", human=few)
    assert result.verdicts[0].outcome == "pass" and "People's fit is not shown" in result.findings[1]


def test_recovery_keeps_personas_with_gaps(db, monkeypatch):
    table = table_of(sample(0, 200, 0.08), profile=[f"Person {n}" for n in range(200)])
    run = run_of(db, OWN, table)
    exact = run.analyze("recovery", keep=0.5, **QUICK["recovery"])
    monkeypatch.setattr("agentsim.analysis.measures.structure.cohorts._AFFORDABLE", 0)
    short = run.analyze("recovery", keep=0.5, **QUICK["recovery"])
    assert ["one round of FIML" in " ".join(own.findings) for own in (exact, short)] == [False, True]
    exact, short = (own.tables["cohorts"].set_index("cohort").loc["random"] for own in (exact, short))
    assert (exact.n, exact.failed, short.failed) == (100, 0, 0)
    assert 0 < abs(short.cfi - exact.cfi) < 0.02 and exact.variance_ratio == pytest.approx(1, abs=0.1)


def test_invariance_tells_each_way_of_differing_from_people(db, human):
    rng = np.random.default_rng(0)
    kinds = {name: sample(seed, gaps=0.02) for seed, name in enumerate(["shifted", "turned", "constant"])}
    kinds["shifted"][..., :3] = np.minimum(5, kinds["shifted"][..., :3] + (rng.random((300, 1, 3)) < 0.6))
    kinds["turned"][..., 4] = 6 - kinds["turned"][..., 4]
    kinds["constant"][..., 7] = 3
    kinds |= {"alike": sample(3, repeats=2, shift=0.3), "noise": rng.permuted(sample(4), axis=0)}
    kinds |= {"few": sample(5, 50), "too few": sample(6, 12)}
    result = run_of(db, OWN, *(table_of(own, name) for name, own in kinds.items())).analyze(
        "invariance", human=human
    )
    failing = dict.fromkeys(["shifted", "turned", "constant", "noise"], "fail")
    assert outcomes(result) == failing | {"alike": "pass", "few": "unclear"}
    items = result.tables["items"].sort_values("item")
    assert items[["condition", "item", "parameter", "highest"]].to_numpy().tolist() == [
        *(["shifted", item, "intercept", "this run"] for item in ("i1", "i2", "i3")),
        ["turned", "i5", "loading", "people"],
    ]
    means = result.tables["means"].groupby("condition").difference.mean()
    assert (means["alike"], means["shifted"]) == pytest.approx((0.3 / 0.7, 0), abs=0.12)
    answers = {verdict.condition: str(verdict) for verdict in result.verdicts}
    assert "i8" in answers["constant"] and "weakly related in: this run" in answers["noise"]
    assert "more respondents in the group this run (12) than items (12)" in result.findings[-1]


def test_groups_of_random_answers_neither_pass_nor_differ(db):
    values = np.random.default_rng(0).integers(1, 6, (400, 1, 12))
    result = run_of(db, OWN, table_of(values, sex=["F", "M"] * 200)).analyze("invariance", by="sex")
    assert result.verdicts[0].outcome == "unclear" and result.tables["steps"].chi2[1:].isna().all()


def test_invariance_by_an_attribute_through_the_command(db):
    regions = np.repeat(["north", "south", "west", "isle", None], [150, 150, 150, 8, 2])
    values = sample(0, 460, 0.02)
    values[regions == "west", :, 1] = np.maximum(1, values[regions == "west", :, 1] - 1)
    run = run_of(db, OWN, table_of(values, region=regions, kind=["one"] * 460))
    result = json.loads(cli("analyze", db, "invariance", "--set", "by=region", "--json").stdout)
    steps = [(row["step"], row["df"]) for row in result["tables"]["steps"]]
    assert steps == [("configural", 153), ("metric", 171), ("scalar", 189)]
    assert [(row["item"], row["lowest"]) for row in result["tables"]["items"]] == [("i2", "west")]
    text = " ".join(result["findings"])
    assert "left out: isle (8)" in text and "no value of region are left out: 2" in text
    with pytest.raises(NotApplicable, match=r"two or more groups of kind .* one \(460\)"):
        run.analyze("invariance", by="kind")
    with pytest.raises(NotApplicable, match="groups to compare"):
        run.analyze("invariance")


def test_comparisons_rest_on_the_items_that_both_runs_have(tmp_path):
    short = Instrument(name="sim", labels=OWN.labels, items=[{"scale": f"f{n % 3}"} for n in range(9)])
    people = run_of(tmp_path / "people.db", short, table_of(sample(1)[..., :9])).path
    run = run_of(tmp_path / "run.db", OWN, table_of(sample(0)))
    assert run.analyze("invariance", human=people).tables["steps"].df.tolist() == [48, 54, 60]
    result = run.analyze("cfa", human=people)
    assert (result.tables["fit"].df[0], result.tables["people"]["items"].tolist()) == (51, [9, 9])


def test_the_report_explains_invariance_and_peoples_fit(db, human):
    values = sample(0, 150, 0.02)
    values[..., 0] = np.minimum(5, values[..., 0] + 1)
    text = report_of(run_of(db, OWN, table_of(values)), human=human)
    assert unexplained(text) == []
    assert "i1 (highest in this run" in words(section(text, "analysis-invariance"))
    assert "lowest cfi" in words(section(text, "analysis-cfa")).lower().replace("_", " ")


def test_halves_of_real_people_are_invariant_until_three_intercepts_shift(reference, tmp_path):
    rng, shifted = np.random.default_rng(0), ["i1", "i15", "i7"]
    people = pd.read_csv(reference / "data/human/ipip120_with_age.csv").filter(regex=r"^i\d").copy()
    people = people.mask(rng.random(people.shape) < 0.02).sample(frac=1, random_state=0)
    one, other = people[:500], people[500:].copy()
    planted = other.copy()
    planted[shifted] = (other[shifted] + (rng.random((500, 3)) < 0.6)).clip(1, 5)
    both = pd.concat([other, planted], keys=["half", "planted"], names=["condition", "id"]).copy()
    human = import_answers(one, "ipip-neo-120", tmp_path / "one.db").path
    run = import_answers(both.reset_index(), "ipip-neo-120", tmp_path / "other.db")
    result = run.analyze("invariance", human=human)
    assert outcomes(result) == {"half": "pass", "planted": "fail"}
    assert sorted(result.tables["items"]["item"]) == shifted
