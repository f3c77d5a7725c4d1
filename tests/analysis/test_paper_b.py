import json

import numpy as np
import pandas as pd
import pytest
from ladders import ladder, novelist
from scipy.spatial.distance import mahalanobis
from scipy.stats import iqr, kstest, kurtosis, variation, wasserstein_distance
from simulate import FIVE, answers_from, bfi44, factor_instrument, run_of, table_of
from sklearn.metrics import adjusted_rand_score

from agentsim import Instrument, import_answers
from agentsim.analysis import NotApplicable
from agentsim.stats import curve_distance
from agentsim.stats import reliability as kernel
from agentsim.stats.clustering import adjusted_rand

IPIP = Instrument.load("ipip-neo-120")
FINE = Instrument(name="fine", labels=[f"level {n}x" for n in range(1, 42)], items=factor_instrument().items)


def repeated(centres, noise, condition, seed=0, repeats=200, **attributes):
    return table_of(
        answers_from(centres, FINE, np.random.default_rng(seed), repeats, noise), condition, **attributes
    )


CENTRES = np.random.default_rng(5).normal(0, 2.5, (5, 3))


def test_stability_recovers_noise_twice_as_large_where_the_papers_cv_does_not(db):
    result = run_of(db, FINE, repeated(CENTRES, 2, "quiet"), repeated(CENTRES, 4, "noisy", 1)).analyze(
        "stability", precision=0.5
    )
    quiet, noisy = result.tables["conditions"].itertuples()
    assert noisy.trait_sd / quiet.trait_sd == pytest.approx(2, abs=0.1) and noisy.low < 2 < noisy.high
    assert noisy.cv == pytest.approx(quiet.cv, abs=0.05)
    assert noisy.repeats_needed == pytest.approx((1.96 * 2 / 0.5) ** 2, rel=0.1)
    assert quiet.between_personas_sd == pytest.approx(np.sqrt(CENTRES.var(axis=0, ddof=1).mean()), rel=0.05)
    assert len(dict(result.figures)) == 2


def test_each_personas_interval_covers_at_its_rate_with_few_repeats(db):
    table = (
        run_of(db, FINE, repeated(np.zeros((600, 3)), 4, "a", repeats=3))
        .analyze("stability")
        .tables["personas"]
    )
    assert 0.92 < ((table.low < 2.005) & (table.high > 2.005)).mean() < 0.98 and table.cv.isna().all()


def test_mahalanobis_statistics_are_the_papers(db):
    rng = np.random.default_rng(0)
    tables = [
        table_of(answers_from(rng.normal(0, 0.2, (1, 5)), IPIP, rng, 60, 1), name, age=[30], sex=["F"])
        for name in "ab"
    ]
    run = run_of(db, IPIP, *tables)
    wide = (
        run.scores()
        .query("level == 'domain'")
        .pivot(index=["condition", "repeat"], columns="scale", values="percentile")
    )
    inverse = np.linalg.inv(wide.cov() + 1e-6 * np.eye(5))
    own = np.array([mahalanobis(row, wide.mean(), inverse) for row in wide.loc["b"].to_numpy()])
    low, high = np.percentile(own, [25, 75])
    own = own[(own >= low - 1.5 * iqr(own)) & (own <= high + 1.5 * iqr(own))]
    ours = run.analyze("stability").tables["personas"].iloc[1]
    assert [ours.cv, ours["kurtosis"], ours["count"]] == pytest.approx(
        [variation(own), kurtosis(own), len(own)]
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["stability", "identifiability", "reliability", "profile", "curves"])
def test_identical_answers_break_nothing_and_earn_no_praise(db, name):
    run = run_of(db, IPIP, table_of(np.full((30, 12, 120), 4), age=np.arange(20, 80, 2), sex=["M", "F"] * 15))
    result = run.analyze(name)
    expected = {
        "stability": "not a stable persona",
        "identifiability": "cannot be told apart",
        "reliability": "100.0% of sittings",
        "profile": "highest",
        "curves": "vary 0.00 times",
    }
    assert expected[name] in " ".join(result.findings) and "nan" not in " ".join(result.findings)
    assert len(dict(result.figures)) == len(result.figures)


def test_identifiability_tells_overlapping_personas_from_distinct_ones(db):
    close = CENTRES.copy()
    close[1] = close[0]
    tables = [
        repeated(close, 0.8, "minimal", repeats=30, profile=["Short."] * 5),
        repeated(CENTRES, 0.8, "rich", repeats=30, profile=["Rather longer."] * 5),
    ]
    result = run_of(
        db, FINE, *tables, repeated(np.zeros((5, 3)), 2, "same", repeats=30, profile=["Short."] * 5)
    ).analyze("identifiability")
    minimal, rich, same = result.tables["group"].itertuples()
    assert rich.ari > 0.97 and 0.6 < minimal.ari < 0.85 and abs(same.ari) < 0.03 and same.p > 0.01 > minimal.p
    best = result.tables["marginal_utility"].sort_values("gain").iloc[-1]
    assert {best.persona, best.other} == {"p0", "p1"} and best.gain > 0.9 and best.score_distance_before < 0.3
    assert len(dict(result.figures)) == 4


@pytest.mark.parametrize("seed", range(5))
def test_the_rand_index_agrees_with_scikit_learn(seed):
    one, other = np.random.default_rng(seed).integers(4, size=(2, 50))
    assert adjusted_rand(one, np.minimum(one, other)) == pytest.approx(
        adjusted_rand_score(one, np.minimum(one, other))
    )


def aging(
    seed, n, slope, condition="default", youngest=18, oldest=75, instrument=IPIP, spread=0.5, **attributes
):
    rng = np.random.default_rng(seed)
    ages = rng.integers(youngest, oldest + 1, n)
    traits = rng.normal(0, spread, (n, 5))
    traits[:, 4] += slope * (ages - 45)
    return table_of(
        answers_from(traits, instrument, rng, noise=0.5),
        condition,
        age=ages,
        sex=rng.choice(["M", "F"], n),
        **attributes,
    )


def test_curves_recover_a_planted_age_trend_and_sit_at_the_floor_without_one(tmp_path):
    human = run_of(tmp_path / "human.db", IPIP, aging(0, 3000, 0))
    run = run_of(
        tmp_path / "run.db",
        IPIP,
        aging(1, 1500, 0.02, "trend"),
        aging(2, 400, 0, "flat"),
        aging(3, 400, 0, "young", oldest=45, spread=0.25),
    )
    result = run.analyze("curves", baseline=human.path)
    table = result.tables["distances"].set_index(["condition", "trait"])
    planted = table.loc["trend", "conscientiousness"]
    assert planted.low < 0.02 * 15 < planted.high and table.distance["trend", "openness"] < 0.06
    assert (
        table.distance["flat", "overall"]
        < table.floor_95["flat", "overall"]
        < table.distance["trend", "overall"]
    )
    assert table.spread_ratio[:, "overall"].tolist() == pytest.approx([1, 1, 0.52], abs=0.06)
    assert (
        table.ages["young", "overall"] == "20, 30, 40"
        and result.tables["curves"].query("condition == 'young'").age.max() == 45
    )
    assert "cover different ages" in result.findings[-1] and dict(result.figures)


def test_built_in_baselines_use_their_own_units(reference, db):
    run = run_of(db, IPIP, aging(1, 600, 0.01))
    scores = run.scores().query("level == 'domain'").merge(run.personas()[["persona", "age"]])
    paper = pd.read_csv(reference / "data/curves/scaling_law_curves.csv").query("condition == 'human'")
    expected = curve_distance(
        scores.pivot(index=["persona", "age"], columns="scale", values="percentile").reset_index(), paper
    )
    overall = run.analyze("curves", baseline="paper").tables["distances"].iloc[-1]
    assert (
        overall.distance == pytest.approx(expected.overall, abs=0.01)
        and 3 < overall.floor < 13
        and 12 < overall.identical < 30
    )

    people = (
        pd.read_csv(reference / "data/human/ipip120_age_band_means.csv")
        .query("domain == 'N'")["mean"]
        .to_numpy()
        / 24
    )
    own = scores.query("scale == 'neuroticism'")
    gap = np.abs(own.groupby(np.digitize(own.age, [25, 35, 45, 55]))["mean"].mean() - people).mean()
    assert run.analyze("curves").tables["distances"].distance[0] == pytest.approx(gap)


def test_shapes_ignore_level_and_other_units_are_refused(db):
    five = Instrument.load("open-big-five")
    table = aging(1, 500, 0.01, instrument=five, spread=0.3)
    # One point more on every forward item, and one fewer on every reversed one.
    raised = table.assign(
        condition="raised", **{i.id: (table[i.id] * 0.5 + (0.5 if i.reverse else 2.5)) for i in five.items}
    )
    run = run_of(db, five, table, raised)
    for baseline in ("bhps", "gsoep"):
        first, second = (
            run.analyze("curves", baseline=baseline).tables["distances"].query("trait == 'overall'").distance
        )
        assert first == pytest.approx(second)
    with pytest.raises(NotApplicable, match="units no other instrument shares"):
        run.analyze("curves", baseline="people")


def test_scaling_credits_detail_only_where_it_alone_changed(db):
    centres = np.random.default_rng(1).normal(0, 2, (12, 3))
    words = {
        name: ["word " * count] * 12
        for name, count in (("minimal", 5), ("rich", 100), ("padded", 900), ("strangers", 2000))
    }
    tables = [
        repeated(centres, 4 if name == "minimal" else 1.5, name, seed, 20, profile=own)
        for seed, (name, own) in enumerate(words.items())
    ]
    tables[3]["id"] += "x"
    result = run_of(db, FINE, *tables).analyze("scaling")
    verdicts = result.tables["steps"].set_index(["poorer", "richer"]).verdict
    assert (verdicts["minimal", "rich"], verdicts["rich", "padded"], verdicts["rich", "strangers"]) == (
        "helped",
        "not shown",
        "not comparable",
    )
    assert result.tables["rungs"].words.tolist() == [5, 100, 900, 2000] and dict(result.figures)


def test_curve_distance_alone_earns_no_credit(tmp_path):
    human = run_of(tmp_path / "human.db", IPIP, aging(0, 2000, 0))
    tables = [
        aging(1, 300, 0.03, "minimal", profile=["a"] * 300),
        aging(1, 300, 0, "rich", spread=0.01, profile=["a b c"] * 300),
    ]
    result = run_of(tmp_path / "run.db", IPIP, *tables).analyze("scaling", baseline=human.path)
    assert result.lead[0].endswith("Steadiness and distinctness need repeats.")
    assert "the 2,000 people in human.db, in scale points: minimal" in result.findings[1]
    assert result.tables["steps"].verdict.tolist() == ["curve only"] and "progressive curves" in dict(
        result.figures
    )


def test_scaling_of_a_collected_ladder_names_confounds_the_writer_and_the_baseline(server, db):
    server.behave = lambda seen: (
        novelist(seen) or json.dumps(dict.fromkeys(seen.items, 5 if "Story" in seen.prompt else 2))
    )
    conditions = {
        "none": {"personas": {"source": "none"}},
        "minimal": {"personas": {"write": "minimal"}},
        "narrative": {"personas": {"write": "narrative"}, "asking": {"prompt": "character"}},
    }
    result = ladder(server, conditions).run(db).analyze("scaling")
    findings = " ".join(result.findings)
    assert (
        findings.startswith("It cannot be told")
        and "(the prompt)" in findings
        and "answered in narrative" in findings
    )
    assert result.tables["rungs"].from_no_persona.tolist() == pytest.approx([np.nan, 0, 3], nan_ok=True)


def test_profiles_of_a_group_a_persona_and_values(tmp_path):
    run = run_of(tmp_path / "a.db", IPIP, aging(1, 40, 0))
    scores = run.scores().merge(run.personas()[["persona", "sex"]]).query("scale == 'trust'")
    by_sex = run.analyze("profile", by="sex")
    assert by_sex.tables["scores"].query("scale == 'trust'")["mean"].tolist() == pytest.approx(
        scores.groupby("sex")["mean"].mean().tolist()
    )
    assert (
        run.analyze("profile", persona="p3").tables["scores"].query("scale == 'trust'").percentile.item()
        == scores.percentile.iloc[3]
    )
    values = run_of(
        tmp_path / "b.db", "pvq-rr", table_of(np.random.default_rng(0).integers(1, 7, (9, 1, 57)))
    ).analyze("profile")
    assert (
        list(dict(by_sex.figures)) == ["domain", "facet"]
        and values.figures["value19"].axes[0].name == "polar"
    )


def test_alpha_and_omega_agree_with_psych(reference, tmp_path):
    for name, scales in json.loads((reference / "oracles/reliability.json").read_text()).items():
        table = pd.read_csv(reference / f"oracles/{name}.csv")
        for expected in scales.values():
            values = table[expected["items"]] * [
                -1 if item.endswith("r") else 1 for item in expected["items"]
            ]
            covariance, correlations = kernel.pairwise_covariance(values.to_numpy(dtype=float))
            assert kernel.alpha(covariance) == pytest.approx(expected["raw_alpha"], abs=1e-9)
            assert kernel.omega(correlations) == pytest.approx(expected["omega_total"], abs=1e-4)


def test_reliability_recovers_planted_variances_and_styles(db):
    rng = np.random.default_rng(0)
    items = [{"scale": "s", "reverse": n % 2 == 1} for n in range(12)]
    own = Instrument(name="fine", labels=FINE.labels, items=items)
    true = rng.normal(0, 2, (500, 1, 1)) + rng.normal(0, 1, (500, 1, 12)) + rng.normal(0, 2, (500, 4, 12))
    values = np.round(21 + 3 + true * np.tile([1, -1], 6))
    values[:5] = 24
    group = np.repeat(["late", "early"], 250)
    values[250:, :, 0] = np.nan
    tables = run_of(db, own, table_of(values, group=group)).analyze("reliability").tables
    # Acquiescence moves forward and reversed items apart once they are keyed, which counts as item variance.
    split = tables["variance"].iloc[0]
    assert [split.persona / split.noise, split.persona_by_item / split.noise] == pytest.approx(
        [0.98, 0.245], rel=0.15
    )
    scale, style = tables["scales"].iloc[0], tables["styles"].iloc[0]
    assert [scale.alpha, scale.omega] == pytest.approx(
        [4 / (4 + 5.08 / 12)] * 2, abs=0.02
    ) and scale.chance_95 < 0.12
    assert (
        scale.repeat_icc == pytest.approx(0.9, abs=0.04)
        and tables["items"].item_total.between(0.55, 0.7).all()
    )
    assert (style.straight_lining, style.acquiescence) == pytest.approx((0.01, 3), rel=0.03)
    assert style.same_in_repeats > style.same_across_personas
    assert tables["missing_by_item"][["item", "share"]].values.tolist() == [["i1", 0.5]]
    assert tables["missing_by_group"].set_index("group").share.to_dict() == {"early": 1 / 12, "late": 0}


def test_fidelity_measures_are_scipys_and_see_collapse(tmp_path):
    rng, own = np.random.default_rng(0), factor_instrument()
    people, narrow = (answers_from(rng.normal(0, sd, (400, 3)), own, rng, noise=0.6 * sd) for sd in (1, 0.4))
    human = run_of(tmp_path / "human.db", own, table_of(people, sex=["M", "F"] * 200))
    result = run_of(tmp_path / "run.db", own, table_of(narrow, sex=["M", "F"] * 200)).analyze(
        "fidelity", human=human.path
    )
    first, ours, theirs = result.tables["items"].iloc[0], narrow[:, 0, 0], people[:, 0, 0]
    tvd = sum(abs((ours == n).mean() - (theirs == n).mean()) for n in range(1, 6)) / 2
    assert [first.tvd, first.wasserstein, first.sd_ratio] == pytest.approx(
        [tvd, wasserstein_distance(ours, theirs) / 4, ours.std() / theirs.std()]
    )
    assert first.wasserstein_uniform == pytest.approx(wasserstein_distance(range(1, 6), theirs) / 4)
    assert (
        "collapsed on 12 of 12 items" in " ".join(result.findings)
        and len(result.tables["subgroups"]) == 2
        and dict(result.figures)
    )
    with pytest.raises(NotApplicable, match="same key"):
        run_of(
            tmp_path / "other.db", Instrument(name="x", labels=FIVE, items=["a"] * 12), table_of(narrow)
        ).analyze("fidelity", human=human.path)


def test_one_half_of_real_people_is_at_the_floor_of_the_other(reference, tmp_path):
    people = pd.read_csv(reference / "data/human/ipip120_with_age.csv").sample(frac=1, random_state=0)
    one, other = (import_answers(people[n::2], IPIP, tmp_path / f"{n}.db") for n in range(2))
    row = one.analyze("fidelity", human=other.path).tables["overall"].iloc[0]
    for name in ("tvd", "wasserstein", "sd_ratio", "correlation_gap"):
        assert row[name] == pytest.approx(row[f"{name}_floor"], rel=0.15)
    for baseline in (other.path, "people"):
        overall = one.analyze("curves", baseline=baseline).tables["distances"].iloc[-1]
        assert overall.distance < overall.floor_95 < overall.random and 0.9 < overall.spread_ratio < 1.15
    everyone = import_answers(people, IPIP, tmp_path / "all.db").analyze("reliability")
    assert everyone.tables["scales"].alpha[:5].round(2).tolist() == [0.90, 0.89, 0.81, 0.85, 0.90]


def test_real_gpt_repeats(reference, db):
    run = import_answers(reference / "data/llm/personallm_bfi44.csv", bfi44(reference), db, condition="model")
    steady, distinct = (
        run.analyze("stability").tables["conditions"],
        run.analyze("identifiability").tables["group"],
    )
    expected = (
        run.scores().groupby(["condition", "persona", "scale"])["mean"].var().groupby("condition").mean()
        ** 0.5
    )
    assert (
        steady.trait_sd.tolist() == pytest.approx(expected[steady.condition].tolist())
        and (distinct.p < 0.01).all()
    )


@pytest.mark.parametrize("is_one_tendency", [True, False])
def test_a_high_alpha_from_one_general_tendency_is_called_that(db, is_one_tendency):
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(200, 1 if is_one_tendency else 3))
    values = np.clip(np.round(3 + np.tile(traits, 12)[:, :12] + rng.normal(0, 0.5, (200, 12))), 1, 5)
    run = run_of(db, factor_instrument(), table_of(values[:, None]))
    assert ("hardly distinct" in run.analyze("cfa").lead[0]) == is_one_tendency
    (lead,) = run.analyze("reliability").lead
    assert lead.startswith("They do") and ("one general tendency" in lead) == is_one_tendency


def test_an_analysis_that_cannot_run_names_what_the_personas_lack_and_not_the_baseline(db):
    rng = np.random.default_rng(0)
    baseline = table_of(answers_from(np.zeros((1, 5)), IPIP, rng), "baseline")
    few = table_of(answers_from(np.zeros((5, 5)), IPIP, rng), "few", age=range(20, 70, 10))
    with pytest.raises(NotApplicable, match="10 or more personas with answers, not 5"):
        run_of(db, IPIP, baseline, few).analyze("curves")


def test_the_repeats_needed_to_rank_personas_make_two_runs_agree(db):
    centres = np.random.default_rng(0).normal(0, 0.4, (400, 3))
    pilot = run_of(db, FINE, repeated(centres, 3, "pilot", repeats=30)).analyze("stability", precision=1)
    needed = int(pilot.tables["conditions"].repeats_to_rank[0])
    assert "personas differ by less than that, and ranking them takes roughly" in pilot.findings[1]
    reruns = [answers_from(centres, FINE, np.random.default_rng(seed), needed, 3) for seed in (1, 2)]
    means = [answers.reshape(400, -1, 3).mean(axis=1).ravel() for answers in reruns]
    assert np.corrcoef(means)[0, 1] == pytest.approx(0.8, abs=0.04)


def agreeing(pull, extraversion, condition):
    """Respondents who lean toward agreeing by `pull`, and whose only trait is extraversion."""
    rng = np.random.default_rng(len(condition))
    traits = np.tile([0, extraversion, 0, 0, 0], (30, 1))
    return table_of(
        np.clip(answers_from(traits, IPIP, rng) + (rng.random((30, 1, 120)) < pull), 1, 5), condition
    )


def test_a_personality_that_is_only_acquiescence_is_called_that(db):
    run = run_of(
        db, IPIP, agreeing(0, 0, "plain"), agreeing(0.7, 0, "yea-saying"), agreeing(0, 0.5, "outgoing")
    )
    result = run.analyze("profile")
    table = result.tables["scores"].query("condition == 'yea-saying' and level == 'domain'")
    assert table.from_acquiescence.tolist() == pytest.approx((table["mean"] - 3).tolist(), abs=0.09)
    assert ["may be no trait" in finding for finding in result.findings[1:]] == [True, False]
    shifts = run.analyze("robustness").lead
    assert ["pull toward agreeing" in finding for finding in shifts] == [True, False]


def test_real_peoples_profile_is_not_put_down_to_acquiescence(reference, db):
    people = import_answers(reference / "data/human/ipip120_with_age.csv", IPIP, db)
    assert "no trait" not in people.analyze("profile").findings[0]


def test_robustness_judges_only_conditions_that_keep_their_profiles(db):
    centres = np.random.default_rng(1).normal(0, 2, (12, 3))
    short, rich = ["Short."] * 12, ["Rather longer."] * 12
    run = run_of(
        db,
        FINE,
        repeated(centres + 5, 2, "minimal", 0, 5, profile=short),
        repeated(centres, 2, "rich", 1, 5, profile=rich),
        repeated(centres, 2, "reworded", 2, 5, profile=rich),
    )
    result = run.analyze("robustness")
    minimal, reworded = result.verdicts
    assert minimal.answer.startswith("Not tested") and "3 of 3 scales" in minimal.evidence
    assert reworded.outcome != "fail" and reworded.evidence.startswith("Against rich")
    assert all("Not tested" in lead for lead in run.analyze("robustness", reference="minimal").lead)


def test_the_age_trend_is_told_apart_from_the_height_of_the_curves(tmp_path):
    human = run_of(tmp_path / "human.db", IPIP, aging(0, 3000, 0.02))
    half = aging(1, 1000, 0.01, "half", spread=0.2)
    higher = half.assign(
        condition="higher", **{i.id: half[i.id] * 0.5 + (0.5 if i.reverse else 2.5) for i in IPIP.items}
    )
    run = run_of(tmp_path / "run.db", IPIP, half, higher, aging(2, 1000, 0, "flat", spread=0.2))
    table = run.analyze("curves", baseline=human.path).tables["distances"].query("trait == 'overall'")
    assert table.trend.tolist() == pytest.approx([0.5, 0.25, 0], abs=0.07)
    assert (table.trend_low > 0).tolist() == [True, True, False]
    assert run.analyze("curves", baseline="paper").tables["distances"].trend.isna().all()


def test_curves_say_when_spread_is_noise_and_when_the_profiles_hide_the_age(db):
    rng, ages = np.random.default_rng(0), np.arange(18, 78)
    guesses = table_of(
        rng.integers(1, 6, (60, 5, 120)), "guesses", age=ages, profile=[f"Aged {a}." for a in ages]
    )
    traits = answers_from(rng.normal(0, 0.6, (60, 5)), IPIP, rng, 5)
    hidden = table_of(traits, "hidden", age=ages, profile=[f"Born in 19{age}." for age in ages])
    result = run_of(db, IPIP, guesses, hidden).analyze("curves")
    shares = result.tables["distances"].query("trait == 'overall'").noise_share
    assert shares.tolist() == pytest.approx([1, 0.05], abs=0.04)
    assert "little or none of people's change" in result.lead[0]
    remarks = [finding for finding in result.findings if "give the age" in finding]
    assert [remark[:32] for remark in remarks] == ["In hidden, only 0 of 60 profiles"]


def test_scaling_names_the_measure_that_got_worse(db):
    centres = np.random.default_rng(1).normal(0, 8, (12, 3))
    tables = [
        repeated(centres, 0.6, "a", 0, 20, profile=["a"] * 12),
        repeated(centres, 3, "b", 1, 20, profile=["a b"] * 12),
    ]
    result = run_of(db, FINE, *tables).analyze("scaling")
    assert "did not help. Personas stood out less" in result.lead[0]
    assert str(result).startswith("Does more detail in the profile help?") and "distance" not in str(result)
    assert result.tables["rungs"].distance.isna().all()


def test_personas_that_do_not_differ_are_seldom_said_to(db):
    tables = [repeated(np.zeros((12, 3)), 3, f"c{seed}", seed, 4) for seed in range(100)]
    result = run_of(db, FINE, *tables).analyze("stability")
    table = result.tables["conditions"]
    assert kstest(table.between_personas_p, "uniform").pvalue > 0.05
    assert table.repeats_to_rank.count() == (table.between_personas_p <= 0.05).sum() < 12
    assert [
        "no more than chance allows" in lead for lead in result.lead
    ] == table.repeats_to_rank.isna().tolist()


def test_too_few_repeats_are_no_evidence_that_personas_are_alike(db):
    result = run_of(db, FINE, repeated(CENTRES[:2], 0.5, "a", repeats=2)).analyze("identifiability")
    assert result.lead[0].startswith("There are too few repeats")


def test_averaging_repeats_does_not_make_random_answers_beat_random_answers(tmp_path):
    human, rng = run_of(tmp_path / "human.db", IPIP, aging(0, 3000, 0, spread=0.1)), np.random.default_rng(0)
    tables = [table_of(rng.integers(1, 6, (30, 16, 120)), f"c{n}", age=range(18, 78, 2)) for n in range(12)]
    result = run_of(tmp_path / "run.db", IPIP, *tables).analyze("curves", baseline=human.path, draws=19)
    overall = result.tables["distances"].query("trait == 'overall'")
    assert overall.distance.mean() == pytest.approx(overall.random.mean(), rel=0.15)


def test_robustness_counts_only_the_personas_that_answered(db):
    tables = [repeated(np.zeros((12, 3)), 2, name, seed, 2) for seed, name in enumerate("ab")]
    tables[1].loc[:7, [item.id for item in FINE.items]] = np.nan
    assert set(run_of(db, FINE, *tables).analyze("robustness").tables["shifts"].personas) == {8}
