"""Matching a persona to its person, and a cell to its level."""

import numpy as np
import pandas as pd
import pytest
from simulate import answers_from, factor_instrument, run_of, table_of

from agentsim import InputError, import_answers

OWN = factor_instrument()


@pytest.fixture(scope="module")
def answers():
    """Those of 30 people, and of their twins and 30 further personas."""
    rng = np.random.default_rng(0)
    traits = rng.normal(0, 0.8, (60, 3))
    return answers_from(traits[:30], OWN, rng), answers_from(traits, OWN, rng)


def test_rectify_refuses_ids_that_merely_coincide(tmp_path, answers):
    human = run_of(tmp_path / "human.db", OWN, table_of(answers[0], sex=["F"] * 30))
    run = run_of(tmp_path / "run.db", OWN, table_of(answers[1], sex=["F", "M"] * 30))
    with pytest.raises(InputError, match="15 of 30 have another sex or age"):
        run.analyze("rectify", human=human)


def test_rectify_finds_twins_whose_ids_became_codes(tmp_path, answers):
    emails = [f"person{n}@example.org" for n in range(60)]
    human = import_answers(
        table_of(answers[0], id=emails[:30]), OWN, tmp_path / "human.db", keep_identifying="id"
    )
    coded = run_of(tmp_path / "coded.db", OWN, table_of(answers[1], id=emails))
    assert set(human.personas().persona).isdisjoint(coded.personas().persona)
    plain = run_of(tmp_path / "plain.db", OWN, table_of(answers[1]))
    expected = plain.analyze("rectify", human=run_of(tmp_path / "people.db", OWN, table_of(answers[0])))
    pd.testing.assert_frame_equal(
        coded.analyze("rectify", human=human).tables["means"], expected.tables["means"]
    )


def test_a_gain_in_correlation_lies_inside_its_interval_even_above_1(tmp_path, answers):
    run = run_of(tmp_path / "run.db", OWN, table_of(answers[0]))
    gain = run.analyze("accuracy", human=run).tables["gains"].set_index("rival").loc["shuffled"]
    assert gain.r_gain_high > gain.r_gain > 1


@pytest.mark.parametrize(
    ("levels", "cell", "level"),
    [
        (["low", "high"], "LOW.", "low"),
        ({"a": "Help for the poor", "b": "Welfare"}, "help  for the poor", "a"),
        (["1.50", "2"], "1,5", "1.50"),
        (["0.5", "5"], ".5", "0.5"),
        (["5", "6"], ".5", None),
        (["10,000", "20,000"], "10", None),
    ],
)
def test_a_cell_is_one_level_or_none(db, levels, cell, level):
    instrument = factor_instrument(1, 1).model_copy(update={"factors": {"dose": levels}})
    table = table_of(np.ones((2, 1, 1)), dose=[cell, list(levels)[1]])
    if level is None:
        with pytest.raises(InputError, match="is no level of dose"):
            run_of(db, instrument, table)
    else:
        assert str(run_of(db, instrument, table).personas().dose[0]) == level
