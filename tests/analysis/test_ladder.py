"""`scaling` on steps that change more than the profile."""

import json
import random

import numpy as np
import pytest
from ladders import RUNGS, ladder, novelist
from simulate import answers_from, factor_instrument, run_of, table_of

OWN = factor_instrument()


def rung(name, words, traits, rng, ids="p", repeats=4, noise=0.6, **attributes):
    about = {"id": [f"{ids}{n}" for n in range(len(traits))], "profile": ["word " * words] * len(traits)}
    return table_of(answers_from(traits, OWN, rng, repeats, noise), name, **about, **attributes)


def test_the_papers_ladder_is_measured_and_a_better_prompt_is_not_taken_for_detail(server, db):
    def behave(seen):
        rng = random.Random(seen.body.get("seed"))
        if story := novelist(seen):
            return story
        if "protagonist" in seen.prompt or "character" in seen.prompt:
            own = random.Random(seen.prompt).randint(2, 4)
            return [
                json.dumps({key: own + (rng.random() < 0.1) for key in seen.items}) for _ in range(seen.n)
            ]
        return [json.dumps({key: rng.randint(1, 5) for key in seen.items}) for _ in range(seen.n)]

    server.behave = behave
    conditions = {name: RUNGS[name] | {"repeats": 3} for name in ("standard", "antialign", "narrative")}
    conditions["narrative"]["personas"] = {"write": "narrative", "words": 300}
    result = ladder(server, conditions, n=10).run(db).analyze("scaling")
    steps = result.tables["steps"].set_index(["poorer", "richer"])
    shares = result.tables["rungs"].set_index("condition").persona_share
    assert steps.adds_detail.to_dict() == {
        ("standard", "antialign"): False,
        ("standard", "narrative"): True,
        ("antialign", "narrative"): True,
    }
    assert set(steps.also_differs) == {"the prompt"} and set(steps.verdict) == {"not comparable"}
    assert steps.persona_share.tolist() == pytest.approx([shares[b] - shares[a] for a, b in steps.index])
    (verdict,) = result.verdicts
    assert (verdict.outcome, verdict.condition) == ("unclear", "narrative")
    assert "from antialign to narrative" in verdict.answer and "Personas stood out more" in verdict.evidence
    assert result.findings[1].startswith("From standard to antialign, the profiles are about as long")


def test_no_ratio_of_sds_has_a_negative_bound(db):
    rng = np.random.default_rng(0)
    alike, one_apart = rng.normal(0, 0.3, (5, 3)), np.vstack([np.zeros((4, 3)), np.full(3, 2.0)])
    run = run_of(db, OWN, rung("short", 10, alike, rng), rung("long", 100, one_apart, rng))
    step = run.analyze("scaling").tables["steps"].iloc[0]
    assert step.spread_ratio_low == step.sd_ratio_low == 0 and step.sd_ratio > 1


def test_another_population_is_compared_at_the_same_size_and_earns_no_credit(db):
    rng = np.random.default_rng(0)
    traits = rng.normal(0, 0.7, (40, 3))
    tables = [
        rung("short", 5, traits, rng, noise=1.5),
        rung("long", 50, traits, rng),
        rung("strangers", 500, rng.normal(0, 0.7, (25, 3)), rng, "s", noise=0.3),
    ]
    result = run_of(db, OWN, *tables).analyze("scaling")
    step = result.tables["steps"].set_index(["poorer", "richer"]).loc["short", "strangers"]
    assert (step.personas, step.observed, step.verdict) == (25, "better", "not comparable")
    assert [(one.condition, one.outcome) for one in result.verdicts] == [
        ("long", "pass"),
        ("strangers", "unclear"),
    ]
    assert "from long to strangers" in result.lead[1] and "(the population)" in result.lead[1]


def test_the_interval_between_two_populations_is_that_of_independent_samples(db):
    rng = np.random.default_rng(0)
    tables = [rung(f"c{n}", 10**n, rng.normal(0, 0.5, (200, 3)), rng, f"c{n}-", repeats=2) for n in range(2)]
    run = run_of(db, OWN, *tables)
    sds = run.scores().groupby(["condition", "persona", "scale"])["mean"].var()
    sds = (sds.groupby(["condition", "persona"]).mean() ** 0.5).groupby("condition")
    step = run.analyze("scaling").tables["steps"].iloc[0]
    assert step.trait_sd == pytest.approx(sds.mean().diff().iloc[1])
    assert step.trait_sd_high - step.trait_sd == pytest.approx(1.97 * np.hypot(*sds.sem()), rel=0.1)


def test_closer_curves_of_another_population_come_with_its_lost_spread(tmp_path):
    rng, ages = np.random.default_rng(0), np.arange(100) % 50 + 20
    people = rung("people", 0, rng.normal(0, 0.7, (100, 3)), rng, repeats=1, age=ages)
    tables = [
        rung("census", 5, rng.normal(0.8, 0.7, (100, 3)), rng, repeats=1, age=ages),
        rung("literary", 50, np.zeros((100, 3)), rng, "s", repeats=1, age=ages),
        rung("far", 500, rng.normal(1.5, 0.7, (100, 3)), rng, "f", repeats=1, age=ages),
    ]
    run, human = run_of(tmp_path / "run.db", OWN, *tables), run_of(tmp_path / "human.db", OWN, people)
    result = run.analyze("scaling", baseline=human.path, draws=39)
    step = result.tables["steps"].iloc[0]
    variances = run.scores().groupby(["condition", "scale"])["mean"].var().groupby("condition").mean()
    assert step.distance == pytest.approx(result.tables["rungs"].distance.diff().iloc[1])
    assert step.sd_ratio == pytest.approx((variances.literary / variances.census) ** 0.5)
    assert "The curves came closer" in result.lead[0] and f"is {step.sd_ratio:.2f} times" in result.lead[0]
    assert [verdict.outcome for verdict in result.verdicts] == ["unclear", "unclear"]
    assert result.tables["steps"].observed.tolist() == ["curve only", "curve worse", "curve worse"]


def test_one_persona_on_each_rung_gives_no_verdict(db):
    rng = np.random.default_rng(0)
    tables = [rung(name, words, np.zeros((1, 3)), rng) for name, words in (("short", 5), ("long", 50))]
    result = run_of(db, OWN, *tables).analyze("scaling")
    assert result.verdicts[0].outcome == "unclear" and "nan" not in " ".join(result.findings)
