"""Planted traits, and the analysis of how well scores follow them."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from helpers import population, study
from ladders import novelist
from scipy.stats import pearsonr

import agentsim
from agentsim import InputError, Instrument, Persona, Study

SCALES = ["neuroticism", "extraversion", "openness", "agreeableness", "conscientiousness"]
TARGETS = [f"target_{scale}" for scale in SCALES]


@pytest.fixture(scope="module")
def planted():
    return population(source="census", n=4000, traits="big-five")


def trait_words(profiles):
    phrases = "; ".join(profile.rpartition("you are ")[2] for profile in profiles)
    return set(re.findall(r"(\w+) and (\w+)", phrases))


def test_levels_have_the_means_spreads_and_correlations_of_people(planted, reference):
    answers = pd.read_csv(reference / "data/human/ipip120_no_age.csv.gz").filter(regex=r"^i\d").dropna()
    items = Instrument.load("ipip-neo-120")
    keyed = np.where([item.reverse for item in items.items], 6 - answers, answers)
    people = np.column_stack([keyed[:, items.key()[scale]].mean(axis=1) for scale in SCALES])
    np.testing.assert_allclose(planted[TARGETS].mean(), people.mean(axis=0), atol=0.03)
    np.testing.assert_allclose(planted[TARGETS].std(), people.std(axis=0), atol=0.03)
    np.testing.assert_allclose(planted[TARGETS].corr(), np.corrcoef(people.T), atol=0.05)


def test_the_words_follow_the_levels_and_the_numbers_stay_out(planted):
    assert planted[TARGETS].stack().between(1, 5).all()
    assert not planted.profile.str.contains("target").any()
    degrees = ["extremely reserved", "very reserved", "fairly reserved", "slightly reserved"]
    degrees += ["slightly outgoing", "fairly outgoing", "very outgoing", "extremely outgoing"]
    levels = [planted.target_extraversion[planted.profile.str.contains(words)] for words in degrees]
    assert sum(map(len, levels)) == len(planted)
    assert all(low.max() < high.min() for low, high in pairwise(levels))


@pytest.mark.parametrize("name", ["open-big-five", "open-values", "ipip-neo-120", "ipip-neo-300", "pvq-rr"])
def test_no_item_has_a_traits_words(planted, name, request):
    if not name.startswith("open"):
        request.getfixturevalue("reference")
    words = {word for pair in trait_words(planted.profile) for word in pair}
    wording = " ".join(item.text for item in Instrument.load(name).worded().items).lower()
    assert len(words) == 20 and not words & set(re.findall(r"\w+", wording))


def test_a_larger_study_keeps_the_levels_and_a_condition_without_traits_has_the_same_people(planted, server):
    conditions = {"facts": {"personas": {"traits": "none"}}, "characters": {}}
    own = study(server, personas={"source": "census", "n": 5, "traits": "big-five"}, conditions=conditions)
    facts, characters = (table for _, table in own.population().groupby("condition", sort=False))
    assert characters[TARGETS].to_numpy().tolist() == planted[TARGETS][:5].to_numpy().tolist()
    assert facts[TARGETS].isna().all(axis=None)
    assert [profile.partition("\n")[0] for profile in characters.profile] == facts.profile.tolist()


def test_a_writer_is_told_the_traits_and_its_profile_keeps_them(server, db):
    server.behave = novelist
    run = study(server, personas={"source": "census", "n": 2, "traits": "big-five", "write": "enriched"}).run(
        db
    )
    writing = [seen.prompt for seen in server.seen if not seen.labels]
    assert len(writing) == 2 and not any("target" in prompt for prompt in writing)
    for profile in run.personas().profile:
        assert any(profile.rpartition("you are ")[2].rstrip(".") in prompt for prompt in writing)
    assert "planted traits" in run.methods() and "not yet called" not in run.methods()


def test_traits_cannot_be_added_to_answers_or_planted_twice(server, db):
    study(server, personas={"source": "census", "n": 2}).run(db)
    with pytest.raises(InputError, match="personas.traits was unset and is now 'big-five'"):
        study(server, personas={"source": "census", "n": 2, "traits": "big-five"}).run(db)
    with pytest.raises(InputError, match="has target_openness already"):
        population(source=[Persona("a", "You row.", target_openness=2)], traits="big-five")
    with pytest.raises(InputError, match="nobody to give traits to"):
        Study(instrument="open-big-five", backend="vllm", personas={"source": "none", "traits": "big-five"})


def answers_following(strength, folder, seed=0, count=40):
    rng, items = np.random.default_rng(seed), Instrument.load("open-big-five").items
    table = pd.DataFrame(rng.normal(3, 0.7, (count, 5)).round(2), columns=TARGETS)
    for item in items:
        pull = (table[f"target_{item.scale}"] - 3) * (-strength if item.reverse else strength)
        table[item.id] = (3 + pull + rng.normal(0, 0.7, count)).round().clip(1, 5)
    table.loc[0, "target_openness"] = np.nan
    return agentsim.import_answers(table, "open-big-five", folder / f"{seed}.db")


def test_adherence_is_the_correlation_of_scores_with_targets(tmp_path):
    run = answers_following(1, tmp_path)
    result, scores = run.analyze("adherence"), run.scores().merge(run.personas(), on="persona")
    assert result.tables["scales"].scale.tolist() == SCALES
    for row in result.tables["scales"].itertuples():
        own = scores[scores.scale == row.scale].dropna(subset=f"target_{row.scale}")
        expected = pearsonr(own[f"target_{row.scale}"], own["mean"])
        assert (row.r, row.low, row.high) == pytest.approx((expected[0], *expected.confidence_interval()))
    assert result.findings[0].startswith("Yes, closely")
    assert result.figures["targets"].axes


@pytest.mark.parametrize("name", ["adherence", "reliability", "cfa", "profile"])
def test_findings_say_that_planted_traits_are_no_discovery(tmp_path, name):
    assert any(
        "no finding about people" in one for one in answers_following(1, tmp_path).analyze(name).findings
    )


def test_answers_that_ignore_or_oppose_the_targets_do_not_pass(tmp_path):
    leads = [
        answers_following(0, tmp_path, seed, 12).analyze("adherence", permutations=99).lead
        for seed in range(20)
    ]
    assert sum(not lead[0].startswith("There is no sign") for lead in leads) <= 3
    assert answers_following(-1, tmp_path, 99).analyze("adherence").lead[0].startswith("There is no sign")


def test_without_targets_adherence_says_how_to_get_them(server):
    with pytest.raises(InputError, match='traits = "big-five"'):
        study(server, count=6).run().analyze("adherence")
