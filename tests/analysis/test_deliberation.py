import re
import zlib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from deliberating import Poll
from helpers import instrument, people
from reported import MARKUP, QUICK, report_of, section, unexplained, words
from scipy import stats
from talking import TOPIC, is_a_turn, speak, talking

from agentsim import InputError, Persona
from agentsim.analysis.registry import find


@pytest.fixture(scope="module")
def poll(tmp_path_factory):
    return Poll(tmp_path_factory.mktemp("poll") / "run.db")


def analysed(snapshot, **options):
    return find("deliberation").apply(snapshot, {"permutations": 199} | options)


def test_a_pull_that_passes_through_the_talk_is_found_and_reported(server, db):
    def behave(seen):
        view = zlib.crc32(seen.persona.encode()) % 6 + 1
        if is_a_turn(seen):
            return f"My view is {view}. {MARKUP}"
        heard = list(map(int, re.findall(r"My view is (\d)", seen.prompt)))
        return str(round(np.mean(heard)) if heard else view)

    server.behave = behave
    run = talking(server, 24, {"size": 4, "rounds": 1}, instrument=instrument(1)).run(db)
    page = report_of(run, **QUICK)
    found = words(section(page, "analysis-deliberation"))
    assert "No, the groups collapse to one view" in found and "6 of 6 groups ended with one view" in found
    assert not unexplained(page)
    transcripts = section(page, "transcripts")
    assert (
        transcripts.count("My view is") == 24 and transcripts.count(TOPIC) == 6 and "<img" not in transcripts
    )
    assert "6 groups of 4, dealt at random" in run.methods() and "[TURN 1]" in run.methods()
    assert run.analyze("robustness").tables["shifts"].differs_in[0] == "the discussion"


@pytest.mark.parametrize(
    ("effect", "answer"),
    [
        (lambda views, means: (views + means) / 2, "No, the groups converge"),
        (lambda views, means: views / 3, "No, the groups converge"),
        (lambda views, means: views + 0.6, "No, the answers shift"),
        (lambda views, means: means + 2 * (views - means), "No, the groups polarise within"),
        (lambda views, means: views + 1.5 * np.sign(means - means.mean(axis=0)), "the groups move apart"),
    ],
)
def test_each_kind_of_change_is_named(poll, effect, answer):
    (verdict,) = analysed(poll.answers(1, effect)).verdicts
    assert (verdict.outcome, verdict.condition) == ("fail", "after") and verdict.answer.endswith(answer)


@pytest.mark.parametrize("dealing", [{}, {"alike": "party"}, {"mixed": "party"}])
def test_a_talk_that_does_nothing_is_cleared_however_the_groups_were_dealt(db, dealing):
    poll = Poll(db, items=1, **dealing)
    outcomes = [analysed(poll.answers(seed), permutations=99).verdicts[0].outcome for seed in range(20)]
    assert outcomes.count("pass") >= 19


@pytest.mark.parametrize("design", [{"groups": 8, "size": 4, "items": 1}, {"noise": 2}])
def test_a_strong_pull_is_not_cleared_for_lack_of_power(db, design):
    poll = Poll(db, **design)
    pulled = (poll.answers(seed, lambda views, means: (views + means) / 2) for seed in range(10))
    outcomes = [analysed(snapshot, permutations=99).verdicts[0].outcome for snapshot in pulled]
    assert "pass" not in outcomes and "unclear" in outcomes


def test_the_figures_are_those_of_groups_and_not_of_personas(poll):
    snapshot = poll.answers(2, lambda views, means: views + means)
    row = analysed(snapshot, permutations=999).tables["changes"].iloc[0]
    before, after = (pd.Series(part.values[:, 0, 0]) for part in snapshot.parts)
    test = stats.ttest_1samp((after - before).groupby(poll.groups).mean(), 0)
    assert [row.low, row.high] == pytest.approx(list(test.confidence_interval()))
    assert row.within == pytest.approx(after.groupby(poll.groups).var().mean() ** 0.5)
    assert row.within_control == pytest.approx(before.groupby(poll.groups).var().mean() ** 0.5)
    assert row.regrouped == pytest.approx(after.std(), rel=0.01)


def test_without_its_own_control_less_can_be_told(poll):
    pulled = poll.answers(3, lambda views, means: (views + 2 * means) / 3)
    assert analysed(pulled, condition="after").verdicts[0].answer == "No, the groups converge"
    assert analysed(poll.answers(3), condition="after").verdicts[0].outcome == "unclear"

    snapshot = poll.answers(3, lambda views, means: views + 1)
    before, after = snapshot.parts
    strangers = [replace(before, personas=[Persona(f"other {n}") for n in range(60)]), after]
    row = analysed(replace(snapshot, whole=strangers, parts=strangers)).tables["changes"].iloc[0]
    means = pd.Series(after.values[:, 0, 0]).groupby(poll.groups).mean()
    welch = stats.ttest_ind(means, before.values[:, 0, 0], equal_var=False).confidence_interval()
    assert [row.low, row.high] == pytest.approx(list(welch)) and row.change == "shifted"

    unmoved = [strangers[0], poll.answers(3).parts[1]]
    (verdict,) = analysed(replace(snapshot, whole=unmoved, parts=unmoved)).verdicts
    assert (verdict.outcome, verdict.answer) == (
        "unclear",
        "No change shows, but the control has other personas",
    )


@pytest.mark.parametrize("factor", [0.5, 2])
def test_the_test_that_views_are_kept_holds_its_level(poll, factor):
    def effect(views, means):
        return means + factor * (views - means)

    def p_values(seed):
        snapshot, rng = poll.answers(seed), np.random.default_rng(seed)
        views = rng.normal(size=snapshot.parts[0].values.shape)
        sides = zip(snapshot.parts, (views, effect(views, poll.group_means(views))), strict=True)
        parts = [replace(part, values=own + rng.normal(size=own.shape)) for part, own in sides]
        return analysed(replace(snapshot, whole=parts, parts=parts), permutations=19).tables["changes"].p_kept

    assert 0.3 < np.mean([p_values(seed) for seed in range(15)]) < 0.7  # as a p-value is under its null


def test_personas_that_were_added_later_are_regrouped_among_themselves(server, db):
    server.behave = lambda seen: (
        speak(seen) or str(int(seen.persona[1:]) % 2 + (5 if int(seen.persona[1:]) >= 12 else 1))
    )
    for count in (12, 24):
        run = talking(server, count, {"rounds": 1}, instrument=instrument(1)).run(db)
    assert run.analyze("deliberation").verdicts[0].outcome == "pass"


def test_few_groups_and_an_unlike_control_prove_nothing(server):
    server.behave = speak
    assert "too few" in talking(server, 6).run().analyze("deliberation").verdicts[0].answer
    conditions = {
        "before": {"asking": {"option_order": "reversed"}},
        "after": talking(server).conditions["after"],
    }
    run = talking(server, personas=people(12), conditions=conditions).run()
    (verdict,) = run.analyze("deliberation").verdicts
    assert verdict.outcome == "unclear" and "also differs in asking.option_order" in verdict.evidence
    with pytest.raises(InputError, match="needs a condition with a discussion"):
        run.analyze("deliberation", condition="before")
    with pytest.raises(InputError, match="unknown control 'after'"):
        run.analyze("deliberation", control="after")
