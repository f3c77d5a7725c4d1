"""Twins against their own people."""

import json
import re
from itertools import count

import numpy as np
import pandas as pd
import pytest
from reported import QUICK, report_of, section, unexplained, words
from scipy.stats import norm
from simulate import FIVE, answers_from, table_of

from agentsim import InputError, Instrument, Study, import_answers
from agentsim.stats.ridge import CrossValidation

ITEMS = [f"i{n}" for n in range(1, 9)]
SURVEY = Instrument(
    name="sim", labels=FIVE, items=[{"text": f"Statement {n}.", "scale": f"f{n % 2}"} for n in range(8)]
)


@pytest.fixture
def run_of(tmp_path):
    numbers = count()
    return lambda table, instrument=SURVEY: import_answers(
        table, instrument, tmp_path / f"{next(numbers)}.db"
    )


def sample(n=300, seed=0):
    """A function that has one set of people, or strangers who are like them by `likeness`, answer."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(n, 2))

    def answers(likeness=1, noise=0.5, repeats=1, **attributes):
        own = likeness * traits + np.sqrt(1 - likeness**2) * rng.normal(size=traits.shape)
        return table_of(answers_from(own, SURVEY, rng, repeats, noise), **attributes)

    return answers


def summary(result):
    return result.tables["summary"].set_index("predictor")


def test_the_figures_are_those_of_pandas_with_gaps_and_rows_in_another_order(run_of):
    answers, rng = sample(), np.random.default_rng(1)
    people, twins, later = answers(sex=["F", "M"] * 150), answers(0.7), answers()
    for table in (people, twins, later):
        table[ITEMS] = table[ITEMS].mask(rng.random((300, 8)) < 0.1)
    twins["i8"] = 3
    result = run_of(twins[::-1]).analyze("accuracy", human=run_of(people), retest=run_of(later[:200]))

    truth, guess, again = people[ITEMS].where(twins[ITEMS].notna()), twins[ITEMS], later[ITEMS].copy()
    again[200:] = np.nan

    def exact(guesses, cells=truth):
        return (cells == guesses).astype(float).where(cells.notna()).mean().mean()

    own, twice = summary(result), truth.where(again.notna())
    assert own.exact.twins == pytest.approx(exact(guess))
    assert own.exact.commonest == pytest.approx(exact(people[ITEMS].mode().iloc[0]))
    assert own.r.twins == pytest.approx(truth[ITEMS[:7]].corrwith(guess).sum() / 8)
    assert own.closeness.twins == pytest.approx(1 - (truth - guess).abs().mean().mean() / 4)
    assert own.share_of_retest.twins == pytest.approx(exact(guess, twice) / exact(again, twice))
    shares = [table.apply(lambda c: c.value_counts(normalize=True)) for table in (truth, guess)]
    assert own.exact.shuffled == pytest.approx((shares[0] * shares[1]).sum().mean(), abs=0.005)
    assert abs(own.r.shuffled) < 0.015

    women = result.tables["subgroups"].set_index("group").exact.female
    assert women == pytest.approx(exact(guess[::2], truth[::2]))
    scores = [
        table.where(truth.notna())[ITEMS[::2]].dropna(thresh=3).mean(axis=1) for table in (truth, guess)
    ]
    scale = result.tables["scales"].set_index("scale").loc["f0"]
    assert (scale.r, scale.bias) == pytest.approx((scores[0].corr(scores[1]), (scores[1] - scores[0]).mean()))


def test_a_weight_counts_as_that_many_people(run_of):
    answers, weights = sample(60), np.arange(60) % 4
    people, twins = answers(wt=weights), answers(0.8)
    weighted = summary(run_of(twins).analyze("accuracy", human=run_of(people), weight="wt"))
    people, twins = (one.loc[one.index.repeat(weights)].assign(id=range(90)) for one in (people, twins))
    copied = summary(run_of(twins).analyze("accuracy", human=run_of(people)))
    rows, columns = ["twins", "commonest"], ["exact", "r", "closeness"]
    pd.testing.assert_frame_equal(weighted.loc[rows, columns], copied.loc[rows, columns])
    assert weighted.exact_high.twins > copied.exact_high.twins


@pytest.mark.parametrize(
    ("n", "likeness", "shown", "outcome", "answer"),
    [
        (300, 1, None, "pass", "clearly better than the commonest"),
        (300, 1, "i1", "pass", "better than a regression"),
        (900, 0, None, "fail", "no better than a stranger's"),
        (300, 0.2, None, "fail", "do not beat the commonest"),
        (300, 0.7, "i1,i2,i3,i4", "fail", "regression on what the profile showed predicts better"),
        (12, 0.5, None, "unclear", "too few"),
    ],
)
def test_verdicts(run_of, n, likeness, shown, outcome, answer):
    answers = sample(n)
    (verdict,) = (
        run_of(answers(likeness, 0.2)).analyze("accuracy", human=run_of(answers()), shown=shown).verdicts
    )
    assert verdict.outcome == outcome and answer in verdict.answer


def test_intervals_cover_and_strangers_never_pass(run_of):
    covered = 0
    for seed in range(20):
        answers = sample(40, seed)
        result = run_of(answers(0)).analyze("accuracy", human=run_of(answers()))
        covered += summary(result).r_low.twins < 0 < summary(result).r_high.twins
        assert result.verdicts[0].outcome != "pass"
    assert covered >= 17


def parrot(messages):
    """Repeats the shown answer to the first item of the same scale."""
    shown = re.findall(r'^- "Statement \d\." (\w+)', messages[0]["content"], re.M)
    asked = re.findall(r"^(\d+)\. Statement (\d)", messages[-1]["content"], re.M)
    return json.dumps({number: FIVE.index(shown[int(item) % 2]) + 1 for number, item in asked})


def test_made_twins_are_never_scored_on_what_they_were_shown(run_of, db):
    answers = sample(200)
    table = answers(age=np.arange(200) % 50 + 20, sex=["F", "M"] * 100)
    people = run_of(table)
    personas = {"source": "run", "path": people.path, "show": ["i1", "i2"], "n": 60}
    run = Study(instrument=SURVEY, backend=parrot, personas=personas).run(db)
    result = run.analyze("accuracy", human=people)
    assert result.tables["items"].item.tolist() == ITEMS[2:]
    assert result.tables["scales"]["items"].tolist() == [3, 3]
    own = table[table.id.isin(run.personas().persona)]
    assert result.tables["items"].exact[0] == pytest.approx((own.i1 == own.i3).mean())
    assert summary(result).r.regression == pytest.approx(summary(result).r.twins, abs=0.03)
    assert "learnt from all 200 people" in str(result) and result.verdicts[0].outcome != "pass"

    # In another wave the regression must get the answers that the twins saw, not that wave's own.
    strangers = answers(0)
    strangers["i1"], strangers["i2"] = strangers.i3, strangers.i4
    assert abs(summary(run.analyze("accuracy", human=run_of(strangers))).r.regression) < 0.25

    page = report_of(run, human=people, accuracy={"retest": run_of(answers())}, **QUICK)
    assert "Asked twice, the people give the same answer" in words(section(page, "analysis-accuracy"))
    assert not [name for part, name in unexplained(page) if part == "analysis-accuracy"]


def test_twins_made_elsewhere_are_told_apart_from_copies_by_the_option_shown(run_of):
    answers = sample()
    people, twins = answers(), answers(0)
    twins[ITEMS[::2]] = people[ITEMS[::2]]
    run, human = run_of(twins), run_of(people)
    assert "nearly always right on i1, i3, i5, i7" in " ".join(run.analyze("accuracy", human=human).findings)
    result = run.analyze("accuracy", human=human, shown="f0")
    assert result.tables["items"].item.tolist() == ITEMS[1::2] and result.verdicts[0].outcome == "fail"
    with pytest.raises(InputError, match="needs an item that no profile shows"):
        run.analyze("accuracy", human=human, shown="f0,f1")
    with pytest.raises(InputError, match="unknown item or scale in shown 'i11'"):
        run.analyze("accuracy", human=human, shown="i11")


def test_repeats_give_a_best_guess_and_peoples_repeats_a_second_wave(run_of):
    answers = sample(100)
    people, twins = answers(repeats=2), answers(noise=1, repeats=9)
    own = summary(run_of(twins).analyze("accuracy", human=run_of(people)))
    first, second = (people[ITEMS][start::2].to_numpy() for start in (0, 1))
    assert own.exact.retest == pytest.approx((first == second).mean())
    assert own.exact.one_sitting == pytest.approx((twins[ITEMS].to_numpy() == first.repeat(9, axis=0)).mean())
    assert own.exact.twins > own.exact.one_sitting + 0.05


def test_unordered_options_have_no_correlation_and_attributes_feed_the_regression(run_of):
    poll = Instrument(name="poll", items=[{"id": "vote", "kind": "choice", "labels": ["A", "B", "C"]}])
    people = pd.DataFrame({"town": ["x", "y", "z"] * 30, "vote": [2, 1, 3] * 30})
    result = run_of(people.assign(vote=[2, 1, 1] * 30), poll).analyze("accuracy", human=run_of(people, poll))
    assert summary(result).r.isna().all() and result.verdicts[0].outcome == "fail"
    assert summary(result).exact[["twins", "commonest", "regression"]].tolist() == pytest.approx(
        [2 / 3, 1 / 3, 1]
    )
    assert len(result.figures["summary"].axes) == 1


def test_ids_that_merely_coincide_are_refused(run_of):
    answers = sample(40)
    run = run_of(answers(sex=["F", "M"] * 20))
    with pytest.raises(InputError, match="20 of 40 have another sex or age"):
        run.analyze("accuracy", human=run_of(answers(sex=["F"] * 40)))
    with pytest.raises(InputError, match="who have the id of a person in .*, not 0"):
        run.analyze("accuracy", human=run_of(answers().assign(id=range(40))))


@pytest.mark.parametrize("is_ordered", [True, False])
def test_the_regression_never_sees_the_answer_that_it_predicts(is_ordered):
    rng = np.random.default_rng(0)
    fits = CrossValidation(rng.normal(size=(40, 200)), rng.uniform(0.5, 2, 40), 0)
    answers = rng.integers(1, 4, 40).astype(float)
    before = fits.predict(answers, is_ordered).guess
    for person in range(10):
        changed = answers.copy()
        changed[person] = answers[person] % 3 + 1
        assert fits.predict(changed, is_ordered).guess[person] == before[person]


def test_the_regression_is_nearly_as_good_as_the_true_model():
    rng = np.random.default_rng(0)
    features, cuts = rng.normal(size=(3000, 10)), [-np.inf, -0.8, -0.3, 0.3, 1.5, np.inf]
    truth = features[:, :4].sum(axis=1) / 2
    answers = np.digitize(truth + rng.normal(0, 0.7, 3000), cuts).astype(float)
    answers[::3] = np.nan
    guess, level = (own[1::3] for own in CrossValidation(features, np.ones(3000), 0).predict(answers, True))
    best = np.diff(norm.cdf(cuts, truth[1::3, None], 0.7)).argmax(axis=1) + 1
    assert (guess == best).mean() > 0.9 and np.corrcoef(level, truth[1::3])[0, 1] > 0.99


def test_twin_2k_500(reference, tmp_path):
    folder = reference / "data/twin2k"
    people, twins = (
        import_answers(folder / f"{name}.csv.gz", folder / "items.toml", tmp_path / f"{name}.db")
        for name in ("people", "gpt-4.1-full")
    )
    result = twins.analyze("accuracy", human=people)
    assert summary(result).exact[["twins", "commonest"]].tolist() == pytest.approx([0.551, 0.529], abs=0.001)
    assert summary(result).r.twins == pytest.approx(0.22, abs=0.005)
    assert result.verdicts[0].answer == "No, the twins hardly beat the commonest answer"


def test_a_twin_in_another_arm_is_not_scored(run_of):
    items = [{"id": "cut", "text": "Cut {{ factors.frame }}?"}]
    poll = Instrument(name="poll", labels=FIVE, factors={"frame": ["aid", "welfare"]}, items=items)
    people = pd.DataFrame({"frame": ["aid", "welfare"] * 20, "cut": [1, 5] * 20})
    twins = pd.DataFrame({"frame": ["aid", "welfare"] * 15 + ["welfare", "aid"] * 5})
    twins["cut"] = np.where(twins.frame == "aid", 1, 5)
    result = run_of(twins, poll).analyze("accuracy", human=run_of(people, poll))
    assert "Left out, as their people were in another arm: 10 twins." in result.findings
    assert summary(result).exact[["twins", "regression"]].tolist() == [1, 1]
    assert result.verdicts[0].outcome != "pass"


def test_twins_without_answers_are_not_counted(run_of):
    answers = sample(40)
    twins = answers(age=[30] * 40)
    twins.loc[30:, ITEMS] = np.nan
    findings = " ".join(run_of(twins).analyze("accuracy", human=run_of(answers())).findings)
    assert "rests on 30 people" in findings and "no answer to 80 of their people's 320" in findings
