"""The analysis `effects`, on planted truths and against independent fits."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from experiments import FACTORS, SEVEN, VIGNETTE, estimates, fielded, imported, own
from fielding import Respondents, wide
from helpers import ROOT, people
from reported import MARKUP, report_of, section, unexplained, words

from agentsim import InputError, Persona, Study
from agentsim.analysis.measures.experiment.agreement import Agreement
from agentsim.stats import amce
from agentsim.util.settings import read_toml
from benchmarks import effects as simulated

FIGURES = ["estimate", "se"]


def deserving(persona, text, labels):
    """Being fired costs 1, never searching costs 1, and both together cost one more."""
    fired, never = "fired" in text, "never" in text
    return 5 + own(persona) - fired - never - (fired and never)


@pytest.fixture(scope="module")
def vignette():
    personas = [
        Persona(f"p{n}", f"[p{n}]", town="Ayr" if n % 5 < 2 else "Rye", w=1 + n % 4) for n in range(120)
    ]
    return fielded(VIGNETTE, deserving, personas, repeats=2)


def table_of(run):
    return run.personas().set_index("persona").join(wide(run)).astype({"fair": float})


@pytest.mark.parametrize("weight", [None, "w"])
def test_a_factorial_agrees_with_a_regression_on_one_row_for_each_persona(vignette, weight):
    result, table = vignette.analyze("effects", weight=weight), table_of(vignette)
    weights = table.w if weight else 1
    fit = smf.wls("fair ~ cause + search", table, weights=weights).fit(cov_type="HC1")
    names = ["cause[T.fired]", "search[T.rarely]", "search[T.never]"]
    effects = result.tables["effects"]
    np.testing.assert_allclose(effects[FIGURES], np.c_[fit.params[names], fit.bse[names]], atol=1e-9)
    assert effects.reference.tolist() == ["closed", "daily", "daily"]
    assert (effects.low < [-4 / 3, 0, -1.5]).all() and (effects.high > [-4 / 3, 0, -1.5]).all()

    fit = smf.wls("fair ~ cause * search", table, weights=weights).fit(cov_type="HC1")
    both = result.tables["interactions"].set_index("other_level").loc["never"]
    name = "cause[T.fired]:search[T.never]"
    assert (both.estimate, both.se) == pytest.approx((fit.params[name], fit.bse[name]))
    fired = table.query("cause == 'fired'")
    mean = np.average(fired.fair, weights=fired.w if weight else None)
    assert estimates(result, "means")["cause", "fired"] == pytest.approx(mean)
    assert result.verdicts[0].outcome == "pass" and "not about people" in result.findings[0]


def test_the_user_names_the_reference_and_the_factors(vignette):
    usual = estimates(vignette.analyze("effects"))
    result = vignette.analyze("effects", outcome="fair", factor="Search", reference={"search": "never"})
    assert estimates(result).keys() == {("search", "daily"), ("search", "rarely")}
    assert estimates(result)["search", "daily"] == -usual["search", "never"]


def test_subgroups_have_their_own_effects_and_a_gap(vignette):
    table, result = table_of(vignette), vignette.analyze("effects", by="town")
    found = result.tables["subgroups"].query("level == 'fired'").set_index("group")
    for town, rows in table.groupby("town"):
        fit = smf.ols("fair ~ cause + search", rows).fit()
        assert found.estimate[town] == pytest.approx(fit.params["cause[T.fired]"])
    assert found.gap["Rye"] == pytest.approx(found.estimate["Rye"] - found.estimate["Ayr"])
    assert found.gap_low["Rye"] < 0 < found.gap_high["Rye"] and np.isnan(found.gap["Ayr"])
    assert len(result.tables["subgroup_means"]) == 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"outcome": "fare"}, "did you mean 'fair'"),
        ({"factor": "serch"}, "did you mean 'search'"),
        ({"reference": {"search": "nevr"}}, "did you mean 'never'"),
        ({"reference": {"town": "Ayr"}}, "'town' is no factor"),
        ({"same": {"x": ["fair", "other"]}}, "unknown item, scale or outcome 'other'"),
        ({"by": "twn"}, "did you mean 'town'"),
        ({"weight": "heft"}, "heft"),
    ],
)
def test_a_wrong_name_is_refused(vignette, options, message):
    with pytest.raises(InputError, match=message):
        vignette.analyze("effects", **options)


def test_a_scale_that_is_repeated_within_personas_is_scored_at_each_level():
    instrument = {
        "factors": {"job": ["cook", "judge"]},
        "labels": SEVEN,
        "blocks": {"story": {"within": "job"}},
        "items": [
            {"id": "a", "text": "good {{ factors.job }}", "block": "story", "scale": "trust"},
            {"id": "b", "text": "bad {{ factors.job }}", "block": "story", "scale": "trust", "reverse": True},
        ],
    }

    def rule(persona, text, labels):
        trust = 3 + own(persona) + ("judge" in text) * (1 + int(persona[1:]) % 2)
        return trust if "good" in text else 8 - trust

    run = fielded(instrument, rule, 12)
    (effect,) = run.analyze("effects").tables["effects"].itertuples()
    assert (effect.outcome, effect.estimate, effect.n) == ("trust", pytest.approx(1.5), 12)
    assert effect.se == pytest.approx(0.5 / np.sqrt(11), rel=0.03)  # that of paired differences
    assert estimates(run.analyze("effects", outcome="b")) == {("job", "judge"): -1.5}


def test_arms_that_ask_under_other_ids_are_one_outcome_if_the_user_says_so():
    items = [
        {"id": "q1", "text": "in", "kind": "choice", "labels": ["Give", "Keep"], "show_if": {"arm": "in"}},
        {"id": "q2", "text": "out", "kind": "choice", "labels": ["Keep", "Give"], "show_if": {"arm": "out"}},
        {"id": "r1", "text": "in", "labels": SEVEN, "show_if": {"arm": "in"}},
        {"id": "r2", "text": "out", "labels": SEVEN[::-1], "show_if": {"arm": "out"}},
    ]

    def rule(persona, text, labels):
        return {"in": "Keep", "out": "Give"}[text] if "Give" in labels else SEVEN[text == "out"]

    run = fielded({"factors": {"arm": ["in", "out"]}, "items": items}, rule, 12)
    with pytest.raises(InputError, match="Only one arm of arm answered q1, q2, r1, r2.*same.NAME"):
        run.analyze("effects")
    result = run.analyze("effects", same={"gives": "q1,q2", "r": ["r1", "r2"]})
    effects = result.tables["effects"]
    assert effects.option[:2].tolist() == ["Give", "Keep"]
    assert effects.estimate.tolist() == pytest.approx([1, -1, 1]) and "2 of 2 effects" in result.findings[0]
    assert (effects.high - effects.low > 0.6).all()  # though within an arm all answered alike
    with pytest.raises(InputError, match="of different kinds"):
        run.analyze("effects", same={"x": "q1,r2"}, outcome="x")


def test_a_factor_counts_only_where_and_for_whom_it_can_have_mattered():
    instrument = {
        "factors": {"told": ["no", "yes"], "tone": ["soft", "loud"], "idle": ["a", "b"]},
        "memory": True,
        "blocks": {"news": {"show_if": {"told": "yes"}}},
        "items": [
            {"id": "before", "text": "before", "labels": ["Yes", "No"]},
            {"id": "heard", "text": "{{ factors.tone }}", "labels": ["Yes", "No"], "block": "news"},
            {"id": "after", "text": "after", "labels": SEVEN},
            {"id": "why", "text": "Why?", "kind": "text"},
        ],
    }
    heard = {}

    def rule(persona, text, labels):
        if text in ("soft", "loud"):
            heard[persona] = text
        if text == "after":
            return {None: 1, "soft": 2, "loud": 6}[heard.get(persona)]
        return "Yes"

    run = fielded(instrument, rule, 24)
    result = run.analyze("effects")
    found = estimates(result, keys=["outcome", "factor"])
    assert found == {("heard", "tone"): 0, ("after", "told"): 3, ("after", "tone"): 4}
    assert "names idle" in str(result.findings) and "one arm of told answered heard" in str(result.findings)
    assert set(run.analyze("effects", outcome="before").tables["effects"].estimate) == {0}
    with pytest.raises(InputError, match="answered in words"):
        run.analyze("effects", outcome="why")


def test_numbers_ticks_and_ranks_are_outcomes(tmp_path):
    items = [
        {"id": "hours", "kind": "number", "text": "{{ factors.arm }}"},
        {"id": "pets", "kind": "multi", "text": "{{ factors.arm }}", "labels": ["Cat", "Dog"]},
        {"id": "best", "kind": "rank", "text": "{{ factors.arm }}", "labels": ["Tea", "Rum", "Gin"]},
    ]

    def reply(messages):
        prompt = messages[-1]["content"]
        is_b = prompt.endswith("b")
        if "Cat" in prompt:
            return "[1, 2]" if is_b else "[2]"
        if "Tea" in prompt:
            return "[2, 3, 1]" if is_b else "[1, 2, 3]"
        return "7"

    instrument = {"name": "poll", "factors": {"arm": ["a", "b"]}, "items": items}
    run = Study(instrument=instrument, personas=people(8), backend=reply).run()
    effects = run.analyze("effects").tables["effects"].set_index("outcome")
    expected = {"hours": 0, "pets_1": 1, "pets_2": 0, "best_1": 2, "best_2": -1, "best_3": -1}
    assert effects.estimate.to_dict() == pytest.approx(expected)
    assert effects.low.isna().tolist() == [True] + [False] * 5  # nothing bounds the hours
    assert set(run.analyze("effects", outcome="pets").tables["effects"].outcome) == {"pets_1", "pets_2"}


def test_tiny_arms_get_no_interval_and_uneven_declining_is_named():
    result = fielded(VIGNETTE, deserving, 4).analyze("effects")
    assert result.tables["effects"].low.isna().all() and result.verdicts[0].outcome == "unclear"
    assert result.figures["effects"].axes

    def shy(persona, text, labels):
        return "Refused" if "fired" in text and own(persona) < 1 else 4 + own(persona)

    result = fielded(VIGNETTE | {"missing": ["Refused"]}, shy, 36).analyze("effects")
    assert any("answered fair at one level than" in finding for finding in result.findings)


def test_copies_of_a_profile_are_no_new_respondents():
    copies = [Persona(f"c{n}", f"[p{n % 6}]") for n in range(60)]
    result = fielded(VIGNETTE, deserving, copies).analyze("effects")
    assert result.tables["effects"].n.max() == 6 and "Copies count as one" in str(result.findings)


def test_stored_probabilities_give_expected_values():
    def stating(messages):
        return json.dumps({"1": [0.2, 0.8] if "fired" in messages[-1]["content"] else [0.7, 0.3]})

    instrument = VIGNETTE | {"name": "poll", "labels": ["No", "Yes"]}
    run = Study(
        instrument=instrument, personas=people(12), backend=stating, asking={"method": "stated"}
    ).run()
    assert list(estimates(run.analyze("effects")).values()) == [0.5, 0, 0]


CONJOINT = {
    "id": "hire",
    "kind": "conjoint",
    "text": "Whom, {{ factors.times }}?",
    "tasks": 3,
    "attributes": {"School": ["none", "college"], "Job": ["cook", "doctor"], "Years": ["few", "many"]},
    "forbid": [{"School": "none", "Job": "doctor"}],
}


def test_a_conjoint_compares_levels_only_where_both_are_allowed():
    def rule(persona, text, labels):
        wanted = "many" if "good" in text else "few"
        return max(labels, key=lambda label: (wanted in label, "doctor" in label))

    run = fielded({"factors": {"times": ["good", "bad"]}, "items": [CONJOINT]}, rule, 40)
    personas, chosen = run.personas().set_index("persona"), wide(run)
    profiles = pd.concat(
        pd.DataFrame({name: personas[f"hire_{task}_{n}_{name}"] for name in ("school", "job", "years")})
        .assign(won=(chosen[f"hire_{task}"] == n).astype(float))
        .reset_index()
        for task in (1, 2, 3)
        for n in (1, 2)
    )
    fit = smf.ols("won ~ I(school == 'college') + job + years", profiles)
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": pd.factorize(profiles.persona)[0]})
    result = run.analyze("effects")
    np.testing.assert_allclose(result.tables["effects"][FIGURES], np.c_[fit.params, fit.bse][1:], atol=1e-9)
    assert (
        result.tables["interactions"].query("factor == 'Years' and other_factor == 'times'").high.item() < 0
    )


def test_the_immigration_conjoint_agrees_with_amce_and_with_a_formula(reference, tmp_path):
    table = pd.read_csv(reference / "data/experiments/immigration.csv.gz", keep_default_na=False)
    names = list(table.loc[:, "Education":"LanguageSkills"])
    item = {"id": "admit", "kind": "conjoint", "text": "Which?", "tasks": 5}
    item["attributes"] = {name: sorted(set(table[name])) for name in names}
    shown = table.pivot(index="CaseID", columns=["contest_no", "profile"], values=names)
    columns = {f"admit_{task}_{n:.0f}_{name}": cells.tolist() for (name, task, n), cells in shown.items()}
    chosen = table.query("ChosenImmigrant == 1").pivot(index="CaseID", columns="contest_no", values="profile")
    columns |= {f"admit_{task}": cells.tolist() for task, cells in chosen.items()}
    effects = (
        imported(tmp_path / "people.db", {"items": [item]}, **columns).analyze("effects").tables["effects"]
    )

    np.testing.assert_allclose(effects[FIGURES], amce(table, "ChosenImmigrant", names, "CaseID")[FIGURES])
    fit = smf.ols(f"ChosenImmigrant ~ {' + '.join(names)}", table)
    fit = fit.fit(cov_type="cluster", cov_kwds={"groups": table.CaseID})
    terms = effects.factor + "[T." + effects.level + "]"
    np.testing.assert_allclose(effects[FIGURES], np.c_[fit.params[terms], fit.bse[terms]], atol=1e-9)


def test_imported_people_need_only_a_column_that_holds_the_arm(tmp_path):
    instrument = {"labels": SEVEN, "items": [{"id": "fair", "text": "Fair?"}]}
    arms = [10, 2, 10, 2, 10, 2, None]
    run = imported(tmp_path / "people.db", instrument, Arm=arms, fair=[5, 1, 6, 2, 7, 3, 7])
    with pytest.raises(InputError, match="the option factor"):
        run.analyze("effects")
    result = run.analyze("effects", factor="Arm")
    assert estimates(result) == {("arm", "10"): 4} and "not about people" not in str(result)


def people_who(path, strength, count=1200):
    rng = np.random.default_rng(0)
    cause, search = (rng.choice(levels, count) for levels in FACTORS.values())
    harsh = (cause == "fired") * 4 / 3 + (search == "never") * 1.5
    fair = np.clip(np.round(4 + strength * (1.2 - harsh) + rng.normal(0, 0.8, count)), 1, 7)
    return imported(path, VIGNETTE, cause=np.char.upper(cause), search=search, fair=fair).path


@pytest.mark.parametrize(
    ("strength", "outcome", "answer"),
    [(1, "pass", "close to"), (0.3, "fail", "larger"), (-1, "fail", "reversed"), (0, "fail", "larger")],
)
def test_the_personas_are_set_beside_people(vignette, tmp_path, strength, outcome, answer):
    result = vignette.analyze("effects", human=people_who(tmp_path / "people.db", strength))
    (verdict,) = result.verdicts
    assert verdict.outcome == outcome and answer in verdict.answer
    agreement = result.tables["agreement"].set_index("measure")
    assert agreement.value["wrong signs"] == (2 if strength < 0 else 0)
    if strength:
        assert agreement.low["exaggeration"] < 1 / abs(strength) < agreement.high["exaggeration"]
    assert result.tables["people"].people_estimate[0] == pytest.approx(-4 / 3 * strength, abs=0.15)


def test_the_correlation_is_that_of_the_effects_in_the_peoples_sds():
    _, *batteries = list(simulated.comparisons())[2]
    rng = np.random.default_rng(0)
    ours, theirs = (simulated.estimated(battery.study(rng)).effects for battery in batteries)
    found = Agreement.of(ours, theirs, seed=0)
    assert found.observed_r == pytest.approx((ours.estimate / theirs.sd).corr(theirs.estimate / theirs.sd))
    assert (
        found.r.low < np.corrcoef([battery.sizes.ravel() for battery in batteries])[0, 1] < found.r.high < 1
    )


def test_the_report_explains_it_all_and_records_the_design(tmp_path):
    instrument = {
        "factors": {"times": {"good": "good", MARKUP: "bad"}, "job": ["cook", "judge"]},
        "blocks": {"story": {"stimulus": "THE STORY of a {{ factors.job }}", "within": "job"}},
        "items": [CONJOINT, {"id": "fair", "text": "Fair?", "labels": SEVEN, "block": "story"}],
    }
    asked = Respondents(lambda persona, text, labels: labels[own(persona)])
    personas = [Persona(f"p{n}", f"[p{n}]", town="AB"[n % 2]) for n in range(16)]
    run = asked.study(instrument, personas).run(tmp_path / "run.db")
    other = asked.study(instrument, personas, seed=2).run(tmp_path / "other.db")
    page = report_of(run, effects={"by": "town", "human": other.path})
    assert section(page, "analysis-effects").count("<figure") == 4
    assert not unexplained(page) and "<img src=x" not in page
    for fact in (
        "Within respondents. Levels: cook; judge.",
        "dealt one level of each factor",
        "3 choices between 2 profiles. School: none; college.",
        "Never in one profile: School none with Job doctor.",
        "repeated at each level of job",
        "THE STORY of a {{ factors.job }}",
    ):
        assert words(page).count(fact) == 1, fact


@pytest.mark.parametrize(("name", "effects"), [("vignette", 3), ("conjoint", 5)])
def test_the_examples_run_against_any_backend(name, effects):
    keys = read_toml(ROOT / f"examples/{name}.toml") | {"personas": people(12), "repeats": 1}
    run = Study(**keys | {"backend": Respondents().reply}).run()
    assert run.analyze("effects").tables["effects"].low.count() == effects
