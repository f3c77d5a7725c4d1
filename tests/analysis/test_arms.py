"""An arm's effect is the experiment's doing, and no sign that personas differ."""

import numpy as np
import pytest
from simulate import answers_from, factor_instrument, run_of, table_of


@pytest.mark.parametrize(("own", "word", "outcome"), [(0, "noise", "fail"), (0.6, "plausible", "pass")])
def test_only_what_is_the_personas_own_counts_as_signal(db, own, word, outcome):
    rng, instrument = np.random.default_rng(0), factor_instrument(factors=3)
    instrument = instrument.model_copy(update={"factors": {"frame": ["gain", "loss"]}})
    frames = np.tile(["gain", "loss"], 40)
    traits = rng.normal(0, own, (80, 3)) + np.where(frames == "gain", 0.7, -0.7)[:, None]
    run = run_of(db, instrument, table_of(answers_from(traits, instrument, rng, 4, 0.55), frame=frames))

    assert run.analyze("verdict").tables["verdict"].verdict.tolist() == [word]
    assert run.analyze("stability").verdicts[0].outcome == outcome
    assert (run.analyze("reliability").tables["scales"].alpha.mean() > 0.5) == bool(own)


def test_scaling_has_the_persona_share_of_stability(db):
    rng = np.random.default_rng(0)
    instrument = factor_instrument().model_copy(update={"factors": {"frame": ["gain", "loss"]}})
    frames = np.tile(["gain", "loss"], 10)
    values = answers_from(np.where(frames == "gain", 1, -1)[:, None] * np.ones(3), instrument, rng, 3)
    rungs = {"poor": "a", "rich": "a b c"}
    tables = (
        table_of(values, name, frame=frames, profile=[f"{text} {n}" for n in range(20)])
        for name, text in rungs.items()
    )
    run = run_of(db, instrument, *tables)
    shares = run.analyze("scaling").tables["rungs"].persona_share
    assert shares.max() < 0.2
    assert shares.tolist() == pytest.approx(
        run.analyze("stability").tables["conditions"].persona_share.tolist()
    )


def test_an_imported_arm_is_not_taken_for_a_fact_about_the_respondent(db):
    factors = {"gender": ["man", "woman"], "name": ["Ann Lee", "Jamal Jones"], "dose": ["01", "1.50"]}
    instrument = factor_instrument(1, 1).model_copy(update={"factors": factors})
    people = run_of(db, instrument, table_of(np.ones((2, 1, 1)), **factors)).personas()
    assert people[list(factors)].to_dict("list") == factors and "sex" not in people
