"""The intervals of `effects` hold planted truths, and untidy designs give no false ones."""

import numpy as np
import pytest
from experiments import SEVEN, fielded

from agentsim.analysis import NotApplicable
from benchmarks import effects as simulated


def test_intervals_cover_through_a_backend_that_damages_replies():
    """Each item has noise of its own, so it is a small study of its own."""
    items = [{"id": f"y{n}", "text": f"{n} {{{{ factors.dose }}}}"} for n in range(40)]
    instrument = {"factors": {"dose": [0, 1, 2]}, "labels": SEVEN, "items": items}
    damage = np.random.default_rng(0)

    def rule(persona, text, labels):
        item, dose = map(int, text.split())
        lean = np.random.default_rng([item, int(persona[1:])]).integers(-2, 3)
        return "Hm" if damage.random() < 0.2 else 3 + dose + lean

    run = fielded(instrument, rule, 18, repeats=2, asking={"attempts": 1})
    effects = run.analyze("effects").tables["effects"]
    truth = effects.level.astype(int)
    assert len(effects) == 80 and ((effects.low < truth) & (truth < effects.high)).mean() >= 0.9
    assert (effects.high - effects.low).median() < 5  # the t interval of two groups of six is about 4 wide


@pytest.mark.parametrize("design", ["30, with very unequal weights", "24, with a rare extreme answer"])
def test_intervals_cover_on_small_and_hard_designs(design):
    assert simulated.coverage(simulated.DESIGNS[design], 30, ("effects",))["effects"] >= 0.9


def untidy(rng):
    factors = {f"f{n}": list("abc"[: rng.integers(2, 4)]) for n in range(rng.integers(1, 6))}

    def condition():
        named = {str(name): "a" for name in rng.choice(list(factors), 2)}
        return [named, {"not": named}, {"any": [{name: "b"} for name in named]}][rng.integers(3)]

    items = [
        {
            "id": f"q{n}",
            "text": f"On {{{{ factors.{rng.choice(list(factors))} }}}}",
            "kind": str(rng.choice(["rating", "choice"])),
            "show_if": condition() if rng.random() < 0.6 else None,
            "outcome": "both" if n > 1 else None,
        }
        for n in range(4)
    ]
    return {"factors": factors, "labels": ["Yes", "Maybe", "No"], "missing": ["Refused"], "items": items}


@pytest.mark.parametrize("seed", range(4))
def test_untidy_designs_give_an_interval_of_some_width_or_none(seed):
    rng = np.random.default_rng(seed)
    chances = rng.dirichlet([0.3] * 4)
    run = fielded(untidy(rng), lambda *_: 1 + rng.choice(4, p=chances), int(rng.choice([3, 8, 20])))
    try:
        result = run.analyze("effects", by="age", human=run.path)
    except NotApplicable as error:
        assert "two or more levels" in str(error) or "personas with answers" in str(error)
        return
    for name in {"effects", "means", "interactions", "subgroups"} & result.tables.keys():
        table = result.tables[name].dropna(subset="low")
        assert (table.n >= 3).all() and (table.high - table.low > 0.5 / table.n).all()
    assert result.verdicts[0].outcome != "fail" and " nan" not in " ".join(result.findings)
