"""Answers that are plainly bad must not pass, and good ones must not fail."""

import numpy as np
import pandas as pd
import pytest
from helpers import WEAK_MODEL
from scipy.stats import binomtest
from simulate import FIVE, answers_from, factor_instrument, run_of, table_of

import agentsim
from agentsim import Instrument
from agentsim.analysis import NotApplicable
from benchmarks import nulls

OWN = factor_instrument()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def sample(rng, count=60, repeats=4, sd=0.8, noise=0.6):
    return answers_from(rng.normal(0, sd, (count, 3)), OWN, rng, repeats, noise)


def outcomes(result):
    return {verdict.condition: verdict.outcome for verdict in result.verdicts}


def test_a_quick_part_of_the_simulation_holds_its_rates():
    table = nulls.rates(
        {
            nulls.stability: (40, ("odd sittings",)),
            nulls.descriptions: (20, ("copied profiles",)),
            nulls.frequencies: (20, ("copied profiles",)),
            nulls.pci: (20, ("copied profiles",)),
            nulls.fidelity: (10, ("30% gaps",)),
            nulls.robustness: (20, ("copied repeats",)),
            nulls.curves: (10, ("plain",)),
            nulls.rectify: (15, ("plain",)),
        }
    )
    wrong = table.rate.where(table.kind == nulls.ERRORS, 1 - table.rate)
    assert wrong.notna().all() and wrong.max() <= 0.2 and wrong.mean() <= 0.08


def test_robustness_fails_each_broken_condition_by_what_broke(db, rng):
    traits = rng.normal(0, 0.8, (60, 3))
    base, again = (answers_from(traits, OWN, rng, 4) for _ in range(2))
    kinds = {"base": base, "again": again, "dealt": rng.permutation(again), "mirrored": 6 - again}
    kinds["flat"] = np.full_like(base, 3)
    result = run_of(db, OWN, *(table_of(own, name) for name, own in kinds.items())).analyze("robustness")
    assert outcomes(result) == {"again": "pass", "dealt": "fail", "mirrored": "fail", "flat": "fail"}
    assert result.verdicts[1].answer == "No, the rankings change" and "spreads" in result.verdicts[3].answer
    shifts = result.tables["shifts"].groupby("condition")
    assert shifts.spearman_of_a_rerun.mean()["dealt"] == pytest.approx(
        shifts.spearman.mean()["again"], abs=0.03
    )


def test_fidelity_fails_the_right_shares_with_no_structure(tmp_path, rng):
    human = run_of(tmp_path / "human.db", OWN, table_of(sample(rng, 300, 1)))
    others = sample(rng, 300, 1)
    tables = table_of(others, "others"), table_of(rng.permuted(others, axis=0), "shuffled")
    result = run_of(tmp_path / "run.db", OWN, *tables, table_of(others[:10], "ten")).analyze(
        "fidelity", human=human
    )
    assert outcomes(result) == {"others": "pass", "shuffled": "fail", "ten": "unclear"}
    assert result.verdicts[1].answer.startswith("No, the correlations") and "collapsed" not in str(result)


@pytest.mark.parametrize("sd", [0, 0.15])
def test_a_richer_rung_that_collapses_did_not_help(db, rng, sd):
    poor = table_of(sample(rng, 12, noise=1), "poor", profile=[f"{n}" for n in range(12)])
    rich = table_of(sample(rng, 12, sd=sd, noise=sd), "rich", profile=[f"{n} b c" for n in range(12)])
    assert outcomes(run_of(db, OWN, poor, rich).analyze("scaling")) == {"rich": "fail"}


def test_less_spread_than_a_caricatures_is_no_collapse(db, rng):
    poor = table_of(sample(rng, 20, sd=4), "poor", profile=[f"{n}" for n in range(20)])
    rich = table_of(sample(rng, 20), "rich", profile=[f"{n} b c" for n in range(20)])
    assert run_of(db, OWN, poor, rich).analyze("scaling").tables["steps"].verdict[0] != "collapsed"


def test_rectify_keeps_the_people_whose_personas_refuse(tmp_path, rng):
    traits = rng.normal(0, 0.8, (900, 3))
    real, twins = answers_from(traits, OWN, rng)[:200], answers_from(traits, OWN, rng)
    twins[traits[:, 0] > 0.3, :, ::3] = np.nan
    human = run_of(tmp_path / "human.db", OWN, table_of(real))
    result = run_of(tmp_path / "run.db", OWN, table_of(twins)).analyze("rectify", human=human)
    row = result.tables["means"].iloc[0]
    assert row.people == 200 and row.synthetic_only < row.low < 3 < row.high
    assert result.verdicts[0].outcome == "pass" and "For the scale means" in result.lead[0]


def test_sittings_dealt_at_random_owe_nothing_to_the_persona(db, rng):
    dealt = rng.permutation(sample(rng, 200).reshape(-1, 12)).reshape(200, 4, 12)
    split = run_of(db, OWN, table_of(dealt)).analyze("reliability").tables["variance"]
    assert split.persona.max() < 0.04 and split.noise.min() > 0.9


def test_reliability_fails_lockstep_and_names_a_miskeyed_item(db, rng):
    miskeyed = sample(rng)
    miskeyed[..., 0] = 6 - miskeyed[..., 0]
    tables = table_of(sample(rng, sd=3, noise=0.3), "lockstep"), table_of(miskeyed, "miskeyed")
    result = run_of(db, OWN, *tables).analyze("reliability")
    assert result.verdicts[0].outcome == "fail" and "too high" in result.verdicts[0].answer
    assert result.tables["items"].query("q_against <= 0.05")["item"].tolist() == ["i1"]


def test_pci_finds_an_attribute_that_the_embeddings_miss(db, rng):
    is_woman = np.arange(120) % 2
    values = answers_from(rng.normal(-0.5, 0.5, (120, 3)) + is_woman[:, None], OWN, rng)
    table = table_of(values, profile=list(map(str, range(120))), sex=np.where(is_woman, "F", "M"))
    run = run_of(db, OWN, table)
    result = run.analyze("pci", embedder=rng.normal(size=(120, 8)), permutations=99, sweep=False)
    scores = run.scores().pivot(index="persona", columns="scale", values="mean").loc[table.id]
    expected = np.mean([np.corrcoef(scores[name], is_woman)[0, 1] ** 2 for name in scores])
    assert result.tables["attributes"].explained[0] == pytest.approx(1 - (1 - expected) * 119 / 118)
    assert result.verdicts[0].outcome == "pass" and result.tables["grounding"].explained[0] < 0.05


def test_stability_lists_the_odd_sitting(db, rng):
    values = answers_from(np.tile([[1.5], [-1.5]], (10, 3)), OWN, rng, 6, 0.3)
    values[3, 4, ::3] = 6 - values[3, 4, ::3]
    odd = run_of(db, OWN, table_of(values)).analyze("stability").tables["odd_sittings"]
    assert odd[["persona", "repeat", "scale"]].to_numpy().tolist() == [["p3", 5, "f0"]]


def test_copied_repeats_identify_nobody_and_the_figure_has_real_ids(db, rng):
    table = table_of(
        rng.integers(1, 6, (5, 1, 12)).repeat(3, axis=1), id=[f"{n}{'x' * 50}" for n in range(5)]
    )
    result = run_of(db, OWN, table).analyze("identifiability")
    assert result.verdicts[0].outcome == "unclear" and "copy" in result.verdicts[0].answer
    figure = result.figures["components"]
    figure.draw_without_rendering()
    box = figure.legends[0].get_window_extent()
    assert 0 <= box.x0 < box.x1 <= figure.bbox.x1
    shown = {"".join(text.get_text().split()) for text in figure.legends[0].get_texts()}
    assert shown == set(table.id)


def test_cfa_of_one_item_says_what_it_needs(db, rng):
    one = Instrument(name="one", labels=FIVE, items=[{"scale": "s"}])
    with pytest.raises(NotApplicable, match="two or more items"):
        run_of(db, one, table_of(rng.integers(1, 6, (30, 1, 1)))).analyze("cfa")


def test_a_planned_model_that_fails_is_reported_and_the_other_is_a_check():
    run = agentsim.open(WEAK_MODEL)
    result = run.analyze("cfa", basis="expected")
    assert result.verdicts[0].outcome == "fail"
    assert [result.tables[name].converged[0] for name in ("fit", "check")] == [False, True]
    assert "could not be estimated" in " ".join(run.analyze("cfa").findings)


def test_an_unchosen_option_has_the_exact_interval(db):
    values = np.tile([1, 1, 2, 3], 5)[:, None, None].repeat(12, axis=2)
    table = run_of(db, OWN, table_of(values)).analyze("frequencies").tables["options"].head(5)
    exact = [binomtest(count, 20).proportion_ci() for count in (10, 5, 5, 0, 0)]
    np.testing.assert_allclose(table[["low", "high"]], exact, atol=1e-9)


@pytest.mark.parametrize("baseline", ["people", "bhps", "gsoep"])
def test_real_people_age_as_people_do(reference, db, baseline):
    people = pd.read_csv(reference / "data/human/ipip120_with_age.csv")
    result = agentsim.import_answers(people, "ipip-neo-120", db).analyze(
        "curves", baseline=baseline, draws=19
    )
    assert result.verdicts[0].outcome == "pass"
