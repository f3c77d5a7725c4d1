"""Scales whose items are numbers, such as feeling thermometers."""

import numpy as np
import pandas as pd
import pytest
from simulate import FIVE, run_of, table_of

from agentsim import Instrument
from agentsim.analysis import NotApplicable
from agentsim.stats import cfa

NUMBER = {"kind": "number", "range": [0, 100], "scale": "warmth"}


def thermometers(path, seed, ratings=0):
    """Four numbers, of which the last is reversed, and then ratings of another scale."""
    rng = np.random.default_rng(seed)
    views = rng.normal(size=(150, 1, 1)) + rng.normal(0, 0.7, (150, 1, 4 + ratings))
    keyed = np.round(np.dstack([(50 + 12 * views[..., :4]).clip(0, 100), (3 + views[..., 4:]).clip(1, 5)]))
    values = keyed.copy()
    values[..., 3] = 100 - keyed[..., 3]
    items = [
        NUMBER,
        NUMBER,
        NUMBER,
        NUMBER | {"reverse": True},
        *[{"scale": "trust", "labels": FIVE}] * ratings,
    ]
    return run_of(path, Instrument(name="warm", items=items), table_of(values)), keyed[:, 0]


@pytest.mark.parametrize("ratings", [0, 2])
def test_alpha_and_the_factor_model_use_every_item(db, ratings):
    run, keyed = thermometers(db, 0, ratings)
    alpha = 4 / 3 * (1 - keyed[:, :4].var(axis=0).sum() / keyed[:, :4].sum(axis=1).var())
    assert run.analyze("reliability").tables["scales"].alpha[0] == pytest.approx(alpha)
    table = pd.DataFrame(keyed).rename(columns=str)
    factors = {"warmth": list("0123"), "trust": list("45")} if ratings else {"warmth": list("0123")}
    assert run.analyze("cfa").tables["fit"].chi2[0] == pytest.approx(cfa(table, factors).chi2, abs=1e-4)


def test_people_are_compared_on_the_numbers_too(tmp_path):
    run, human = (thermometers(tmp_path / f"{seed}.db", seed)[0] for seed in (0, 1))
    assert run.analyze("cfa", human=human.path).tables["people"]["items"].tolist() == [4, 4]
    assert run.analyze("invariance", human=human.path).verdicts[0].outcome == "pass"


def test_an_analysis_of_ratings_says_what_it_leaves_out(tmp_path):
    mixed = thermometers(tmp_path / "mixed.db", 0, 2)[0]
    assert "scales of numbers are left out: warmth" in mixed.analyze("profile").findings[-1]
    with pytest.raises(NotApplicable, match=r"not of number items \(warmth\)"):
        thermometers(tmp_path / "numbers.db", 0)[0].analyze("profile")
