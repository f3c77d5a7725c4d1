"""Survey weights."""

import numpy as np
import pandas as pd
import pytest
from reported import report_of, unexplained
from simulate import answers_from, factor_instrument, run_of, table_of

from agentsim import InputError
from agentsim.analysis.measures.weights import weights_of
from benchmarks import nulls

OWN = factor_instrument()


def weighted_part(db, weights):
    table = pd.DataFrame({"id": ["a", "b", "c"], "i1": [1, 2, 3], "Post Weight": weights})
    return run_of(db, factor_instrument(1, 1), table).snapshot().parts[0]


def test_weights_come_from_an_attribute_as_its_column_was_named(db):
    part = weighted_part(db, [0, 1.25, 3])
    assert weights_of(part, "Post Weight").tolist() == [0, 1.25, 3]
    assert weights_of(part, None).tolist() == [1, 1, 1]
    with pytest.raises(InputError, match="did you mean 'post_weight'"):
        weights_of(part, "postweight")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, None, 2], "blank for b"),
        ([1, 2, -1], "of c is negative"),
        ([1, "heavy", 2], "of b is 'heavy', which is no number"),
        ([1, "inf", 2], "no number"),
        ([0, 0, 0], "0 for everyone"),
    ],
)
def test_a_weight_that_cannot_be_one_is_refused(db, weights, message):
    with pytest.raises(InputError, match=message):
        weights_of(weighted_part(db, weights), "post_weight")


def sample(rng, count, women, bias=0.0):
    """Women are higher on every trait. The weights are for a population of which they are half."""
    is_woman = np.arange(count) % 10 < 10 * women
    traits = rng.normal(0, 0.6, (count, 3)) + np.where(is_woman, 0.6, -0.6)[:, None]
    attributes = {"sex": np.where(is_woman, "F", "M"), "wt": np.where(is_woman, 1 / women, 1 / (1 - women))}
    return [table_of(answers_from(traits + own, OWN, rng), **attributes) for own in (0, bias)]


@pytest.fixture(scope="module")
def panel(tmp_path_factory):
    """200 people, mostly women, and a biased model's answers for them and for 400 more of the kind."""
    folder, (people, twins) = (
        tmp_path_factory.mktemp("panel"),
        sample(np.random.default_rng(0), 600, 0.8, 0.5),
    )
    return (
        run_of(folder / "people.db", OWN, people[:200]),
        run_of(folder / "twins.db", OWN, twins),
        people,
        twins,
    )


def test_personas_like_the_population_match_a_lopsided_sample_only_when_it_is_weighted(panel, db):
    run = run_of(db, OWN, sample(np.random.default_rng(1), 200, 0.5)[0].drop(columns="wt"))
    plain, weighted = (run.analyze("fidelity", human=panel[0], weight=own, splits=39) for own in (None, "wt"))
    assert (plain.verdicts[0].outcome, weighted.verdicts[0].outcome) == ("fail", "pass")
    assert "personas have no wt" in weighted.findings[-1] and "count as 128" in weighted.findings[-1]
    floors = [result.tables["overall"].tvd_floor[0] for result in (plain, weighted)]
    assert floors[1] / floors[0] == pytest.approx(np.sqrt((1 / 200 + 1 / 128) / (2 / 200)), rel=0.08)
    with pytest.raises(InputError, match="did you mean 'wt'"):
        run.analyze("fidelity", human=panel[0], weight="wgt")


def test_whole_weights_give_the_distances_of_as_many_copies(panel, tmp_path):
    people = panel[2][:60].assign(wt=np.arange(60) % 4)
    people.loc[::7, "i1"] = np.nan
    copies = people.loc[people.index.repeat(people.wt)].drop(columns="id")
    runs = [
        run_of(tmp_path / f"{n}.db", OWN, own)
        for n, own in enumerate([people, copies, panel[3][:50].drop(columns="wt")])
    ]
    weighted, copied = (
        runs[2].analyze("fidelity", human=human, weight=weight, splits=39).tables["overall"]
        for human, weight in ((runs[0], "wt"), (runs[1], None))
    )
    distances = ["tvd", "wasserstein", "sd_ratio", "correlation_gap"]
    np.testing.assert_allclose(weighted[distances], copied[distances])
    assert weighted.people[0] == 45 and weighted.tvd_floor[0] > copied.tvd_floor[0]


def test_rectify_estimates_the_population_when_it_is_weighted(panel):
    plain, weighted = (panel[1].analyze("rectify", human=panel[0], weight=own) for own in (None, "wt"))
    assert (plain.tables["means"].low[:3] > 3).all()
    means = weighted.tables["means"]
    assert ((means.low < 3) & (means.high > 3) & (means.high < means.synthetic_only))[:3].all()
    assert means.human_only[3] == pytest.approx(np.average(panel[2].i1[:200], weights=panel[2].wt[:200]))
    assert means.effective_people[0] == pytest.approx(128) and weighted.verdicts[0].outcome == "pass"


def test_a_group_is_rectified_as_if_it_were_alone_and_people_may_take_their_twins_attributes(panel, tmp_path):
    people, twins = panel[2][:200], panel[3]
    bare = run_of(tmp_path / "bare.db", OWN, people.drop(columns=["sex", "wt"]))
    table = panel[1].analyze("rectify", human=bare, by="Sex", weight="wt").tables["group_means"]
    men = [run_of(tmp_path / f"{n}.db", OWN, own[own.sex == "M"]) for n, own in enumerate([people, twins])]
    alone = men[1].analyze("rectify", human=men[0]).tables["means"]
    columns = ["estimate", "low", "high", "people"]
    np.testing.assert_allclose(table[table.group == "male"][columns], alone[columns])
    few = panel[1].analyze("rectify", human=run_of(tmp_path / "few.db", OWN, people[:50]), by="sex")
    assert "no estimate for sex = male" in few.findings[-1]


@pytest.mark.parametrize(
    ("name", "table", "column"), [("fidelity", "items", "item"), ("rectify", "means", "name")]
)
def test_what_the_profiles_show_is_not_compared(panel, name, table, column):
    result = panel[1].analyze(name, human=panel[0], shown="f0,i2")
    assert set(result.tables[table][column]) - {"f1", "f2"} == {f"i{n}" for n in (3, 5, 6, 8, 9, 11, 12)}
    assert "own answers to 5 items" in " ".join(result.findings)


def test_the_report_explains_weights_and_groups(panel, tmp_path):
    poll = factor_instrument(1, 2).with_items([one.unchecked(scale=None) for one in OWN.items[:2]])
    people, twins = (own[["id", "i1", "i2", "sex", "wt"]] for own in panel[2:])
    options = {"by": "sex", "weight": "wt"}
    text = report_of(
        run_of(tmp_path / "run.db", poll, twins[:200]),
        human=run_of(tmp_path / "people.db", poll, people[:100]),
        fidelity=options,
        rectify=options,
        frequencies=options | {"margins": {"sex": {"F": 0.5, "M": 0.5}}},
    )
    assert "Table: group means" in text and "Table: crosstab" in text and not unexplained(text)


def test_weighted_intervals_cover():
    counts = {nulls.rectify: 5, nulls.frequencies: 20}
    table = nulls.rates({check: (count, ("weighted",)) for check, count in counts.items()})
    assert table.rate.min() >= 0.8 and table.rate.mean() >= 0.92
