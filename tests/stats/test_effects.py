"""Effects of randomised attributes, against R on the data of scripts/build_survey_oracles.py."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT

from agentsim import InputError
from agentsim.stats import amce
from agentsim.stats.effects import interactions, main_effects, marginal_means

FOLDER = ROOT / "tests/fixtures/oracles"
PROFILES, IN_R = pd.read_csv(FOLDER / "conjoint.csv"), json.loads((FOLDER / "effects.json").read_text())
MODEL = "rating", ["job", "school", "sex"], "person"


@pytest.mark.parametrize(("case", "weights"), [("plain", None), ("weighted", "weight")])
def test_estimates_and_errors_agree_with_r(case, weights):
    ours = {
        "additive": amce(PROFILES, *MODEL, weights),
        "constrained": amce(PROFILES, *MODEL, weights, constraints=[("job", "school")]),
        "means": marginal_means(PROFILES, *MODEL, weights),
        "interactions": interactions(PROFILES, *MODEL, weights, pairs=[("job", "sex")]),
    }
    for name, table in ours.items():
        expected = pd.DataFrame(IN_R[case][name])
        assert (table.factor + table.level).tolist() == expected.name.str.removesuffix(":sexm").tolist()
        np.testing.assert_allclose(table[["estimate", "se"]], expected[["estimate", "se"]], atol=1e-8)
    assert list(ours["additive"]) == ["factor", "level", "reference", "estimate", "se"]


def test_the_reference_is_the_first_category_or_the_first_in_order():
    ordered = PROFILES.assign(job=pd.Categorical(PROFILES.job, ["pilot", "doctor", "cook", "clerk"]))
    usual, own = (amce(table, *MODEL).set_index("level") for table in (PROFILES, ordered))
    assert (usual.reference["cook"], own.reference["cook"]) == ("clerk", "doctor")
    assert own.estimate["clerk"] == pytest.approx(-usual.estimate["doctor"])
    numbered = PROFILES.assign(job=PROFILES.job.map({"clerk": 9, "cook": 10, "doctor": 100}))
    assert amce(numbered, "rating", "job", "person")[["level", "reference"]].values.tolist() == [
        [10, 9],
        [100, 9],
    ]


def test_blank_rows_and_weights_of_zero_count_for_nothing():
    idle = PROFILES.head(30).assign(person=999, job="pilot")
    padded = pd.concat([idle.assign(rating=np.nan), PROFILES, idle.assign(weight=0), idle.assign(sex=None)])
    with pytest.warns(UserWarning, match="30 rows have no level of sex"):
        pd.testing.assert_frame_equal(amce(padded, *MODEL, "weight"), amce(PROFILES, *MODEL, "weight"))


def test_what_the_data_cannot_show_is_blank_or_absent():
    twice = PROFILES.assign(gender=PROFILES.sex)
    effects = main_effects(twice, "rating", ["job", "sex", "gender"], "person")
    assert effects.estimate.isna().tolist() == [False, False, True, True]
    with pytest.raises(InputError, match="effects of sex, gender cannot be told"):
        amce(twice, "rating", ["job", "sex", "gender"], "person")
    pairs = interactions(PROFILES, "rating", ["job", "school"], "person")[["level", "other_level"]]
    assert pairs.values.tolist() == [["cook", "none"], ["cook", "phd"], ["doctor", "phd"]]
    lone = PROFILES.assign(is_first=PROFILES.person == 0)
    assert marginal_means(lone, "rating", ["is_first"], "person").se.isna().tolist() == [False, True]
    assert (main_effects(PROFILES.assign(rating=3), *MODEL).p == 1).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rating": "yes"}, "'rating' holds 'yes', which is no number"),
        ({"rating": np.nan}, "two or more clusters"),
        ({"weight": -1}, "negative"),
        ({"weight": np.nan}, "'weight' holds 'nan'"),
        ({"person": 1}, "two or more clusters"),
        ({"person": None}, "'person' is blank"),
        ({"job": range(300)}, "'job' has 300 levels"),
    ],
)
def test_bad_columns_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        amce(PROFILES.assign(**changes), *MODEL, "weight")


def test_a_misspelt_name_is_refused():
    with pytest.raises(InputError, match="did you mean 'school'"):
        amce(PROFILES, "rating", ["schol"], "person")
    with pytest.raises(InputError, match="did you mean 'school'"):
        amce(PROFILES, *MODEL, constraints=[("job", "schol")])


def test_intervals_cover_on_few_respondents_who_answer_often():
    rng, arm, person, hits = np.random.default_rng(0), np.arange(60) // 20, np.arange(60) // 5, []
    for _ in range(60):
        answers = arm + rng.normal(size=12)[person] + rng.normal(0, 0.3, 60)
        effects = main_effects(pd.DataFrame({"y": answers, "arm": arm, "id": person}), "y", ["arm"], "id")
        hits += ((effects.low < effects.level) & (effects.level < effects.high)).tolist()
    assert 0.92 <= np.mean(hits) < 1


def test_the_immigration_conjoint_gives_what_r_gives(reference):
    """R's svyglm, whose errors lack the correction for the number of coefficients."""
    table = pd.read_csv(reference / "data/experiments/immigration.csv.gz", keep_default_na=False)
    effects = amce(table, "ChosenImmigrant", list(table.loc[:, "Education":"LanguageSkills"]), "CaseID")
    iraq = effects.set_index("level").loc["Iraq"]
    assert (len(effects), iraq.reference) == (41, "China")
    assert (iraq.estimate, iraq.se * np.sqrt(13918 / 13959)) == pytest.approx((-0.089824, 0.018082), abs=1e-6)


def test_small_sample_degrees_of_freedom_are_those_of_the_full_matrices():
    table = PROFILES.head(60).reset_index(drop=True)
    design = pd.get_dummies(table[["job", "sex"]], drop_first=True).assign(one=1).to_numpy(float)
    solver = np.linalg.solve(design.T * table.weight.to_numpy() @ design, design.T * table.weight.to_numpy())
    pulls = pd.get_dummies(table.person).to_numpy(float).T * solver[0]
    by_person = pulls @ (np.eye(60) - design @ solver)
    covariance = by_person @ by_person.T
    first = main_effects(table, "rating", ["job", "sex"], "person", "weight").iloc[0]
    assert first.df == pytest.approx(np.trace(covariance) ** 2 / (covariance**2).sum())
    assert first.df < first.clusters - 1
    np.testing.assert_allclose(first.influence.parts, by_person @ table.rating, atol=1e-9)
