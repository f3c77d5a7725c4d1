"""Those who talked together are not independent, in any analysis."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy import stats

from agentsim import Persona, Study
from agentsim.analysis import Analysis, Finding, Needs, Result
from agentsim.analysis.registry import find
from agentsim.stats.survey import Survey

GROUPS, SIZE = 12, 5


def talk_of(path, profiles):
    """The run's snapshot with answers that each group shares in part, and a table of those after the talk."""
    items = [{"text": f"Q{n} {{{{ factors.frame }}}}?", "scale": "view"} for n in range(4)]
    run = Study(
        instrument={
            "name": "poll",
            "labels": list("abcde"),
            "factors": {"frame": ["x", "y"]},
            "items": items,
        },
        personas=[Persona(f"p{n}", f"You are {n % profiles}.", w=1 + n % 3) for n in range(GROUPS * SIZE)],
        backend=lambda messages: "3",
        asking={"items_per_request": 1},
        conditions={
            "before": {},
            "after": {"discussion": {"topic": "?", "size": SIZE, "rounds": 1, "alike": "frame"}},
        },
    ).run(path)
    snapshot, rng = run.snapshot(), np.random.default_rng(0)
    table = pd.DataFrame([persona.attributes | {"id": persona.id} for persona in snapshot.parts[1].personas])
    table["group"] = pd.factorize(table.id.map(run.turns().set_index("persona").group))[0]
    own = rng.normal(0, 0.6, (len(table), 1, 1))
    parts = [
        replace(part, values=np.clip(np.round(3 + views + rng.normal(0, 0.5, part.values.shape)), 1, 5))
        for part, views in zip(
            snapshot.parts, (own, own + rng.normal(size=(GROUPS, 1, 1))[table.group]), strict=True
        )
    ]
    table["first"], table["view"] = parts[1].values[:, 0, 0], parts[1].values.mean(axis=(1, 2))
    return replace(snapshot, whole=parts, parts=parts), table


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return talk_of(tmp_path_factory.mktemp("talk") / "run.db", GROUPS * SIZE)


def after(talk, name, **options):
    return find(name).apply(talk[0], {"condition": "after"} | options)


def clustered(formula, table, weights=1):
    return smf.wls(formula, table, weights=weights).fit(cov_type="cluster", cov_kwds={"groups": table.group})


def test_an_effect_is_clustered_by_group(talk):
    result = after(talk, "effects")
    row, fit = result.tables["effects"].iloc[0], clustered("view ~ frame", talk[1])
    assert (row.estimate, row.se, row.n) == pytest.approx((fit.params.iloc[1], fit.bse.iloc[1], GROUPS / 2))
    assert "count their groups" in " ".join(result.findings)


def test_groups_that_all_hold_the_same_few_profiles_stay_the_clusters(db):
    few = talk_of(db, 3)
    result = after(few, "effects")
    assert result.tables["effects"].se[0] == pytest.approx(clustered("view ~ frame", few[1]).bse.iloc[1])
    assert "too few different profiles" in " ".join(result.findings)


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_share_is_clustered_by_group(talk, weight):
    table = talk[1].assign(chose=(talk[1]["first"] == 3) * 1.0)
    row = (
        after(talk, "frequencies", weight=weight)
        .tables["options"]
        .query("item == 'i1' and option == 3")
        .iloc[0]
    )
    fit = clustered("chose ~ 1", table, table.w if weight else 1)
    assert (row.share, row.se, row.personas) == pytest.approx(
        (fit.params.iloc[0], fit.bse.iloc[0], len(table))
    )


@pytest.mark.parametrize("pull", [0, 1, 3])
def test_the_interval_of_a_clustered_share_covers(pull):
    rng, groups, ones = np.random.default_rng(pull), np.repeat(np.arange(10), 6), np.ones(60)
    views = pull * rng.normal(size=(10, 2000))[groups] + rng.normal(size=(60, 2000))
    chose = views < stats.norm.ppf(0.3) * np.hypot(1, pull)
    low, high = Survey(ones, ones, clusters=groups).means(chose * 1.0).share_interval()
    assert np.mean((low <= 0.3) & (high >= 0.3)) >= 0.94


def test_a_mean_score_has_the_interval_of_the_groups_means(talk):
    row = after(talk, "profile").tables["scores"].iloc[0]
    test = stats.ttest_1samp(talk[1].groupby("group").view.mean(), 0)
    assert [row.low, row.high] == pytest.approx(list(test.confidence_interval()))


def test_a_shift_and_an_alpha_count_each_group_once(talk):
    row = find("robustness").apply(talk[0], {"reference": "before"}).tables["shifts"].iloc[0]
    changes = talk[1].view - talk[0].parts[0].values.mean(axis=(1, 2))
    margin = stats.t.ppf(0.975, GROUPS - 1) * changes.std() / np.sqrt(GROUPS)
    assert row.high - row["shift"] == pytest.approx(margin)
    row = after(talk, "reliability").tables["scales"].iloc[0]
    assert row.low == pytest.approx(1 - (1 - row.alpha) * stats.f.ppf(0.975, GROUPS - 1, 3 * (GROUPS - 1)))


def test_any_other_analysis_says_that_it_cannot_tell(talk):
    def sure(run):
        return run.each(lambda part: Result([Finding("pass", "Yes")]))

    for analysis in (find("cfa"), Analysis("sure", sure, Needs(), None)):
        alone, talked = analysis.apply(talk[0], {}).verdicts
        assert (alone.outcome, talked.outcome) == ("pass", "unclear")
        assert "talked in groups" in talked.evidence and "talked" not in alone.evidence
