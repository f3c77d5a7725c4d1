import json

import numpy as np
import pandas as pd
import pytest
from helpers import WEAK_MODEL, study
from simulate import FIVE, answers_from, bfi44, factor_instrument, run_of, table_of

import agentsim
from agentsim import Instrument, import_answers
from agentsim.analysis.measures.quality.people import people_for

OWN = factor_instrument(3, 6)
BIG_FIVE = Instrument(
    name="five", labels=FIVE, items=[{"scale": "NEOAC"[n % 5], "reverse": n % 2 == 1} for n in range(40)]
)
PEOPLES_MEANS = np.array([-0.2, 0.4, 0.5, 0.7, 0.7])


def words(run, **options):
    table = run.analyze("verdict", **options).tables["verdict"]
    return dict(zip(table.condition, table.verdict, strict=True))


def answers(sd, noise, instrument=OWN, n=150, repeats=3, centre=0.0, seed=0):
    rng = np.random.default_rng(seed)
    traits = centre + rng.normal(0, sd, (n, len(instrument.key())))
    return answers_from(traits, instrument, rng, repeats, noise)


@pytest.mark.parametrize("repeats", [1, 3])
def test_each_kind_of_answers_gets_its_word(db, repeats):
    rng = np.random.default_rng(0)
    kinds = {
        "random": ("noise", rng.integers(1, 6, (150, repeats, 18))),
        "cached": ("noise", rng.integers(1, 6, (150, 1, 18)).repeat(repeats, axis=1)),
        "extreme": ("caricature", answers(4, 0.5, repeats=repeats)),
        "one trait": ("caricature", answers(1, 0.6, factor_instrument(1, 18), repeats=repeats)),
        "alike": ("collapsed", answers(0.25, 0.4, repeats=repeats)),
        "constant": ("collapsed", np.full((150, repeats, 18), 3)),
        "fine": ("plausible", answers(0.8, 0.9, repeats=repeats)),
        "few": ("untested", answers(0.8, 0.9, n=4, repeats=repeats)),
        "one": ("untested", answers(0.8, 0.9, n=1, repeats=repeats)),
    }
    run = run_of(db, OWN, *(table_of(values, name) for name, (_, values) in kinds.items()))
    assert words(run) == {name: word for name, (word, _) in kinds.items()}
    result = run.analyze("verdict")
    assert [one["outcome"] for one in json.loads(result.to_json())["verdicts"]] == [
        *["fail"] * 6,
        "pass",
        *["unclear"] * 2,
    ]
    assert all(one.answer.lower().startswith(kinds[one.condition][0]) for one in result.verdicts)
    assert result.verdicts[6].evidence.endswith("This shows no match to any real population.")
    assert "nan" not in " ".join(result.findings)


def test_means_are_judged_only_beside_people(tmp_path):
    human = run_of(tmp_path / "human.db", OWN, table_of(answers(0.7, 0.9, repeats=1, seed=1)))
    run = run_of(tmp_path / "run.db", OWN, table_of(answers(0.7, 0.9, centre=0.8)))
    assert (words(run), words(run, human=human)) == ({"default": "plausible"}, {"default": "skewed"})


def test_the_big_five_have_peoples_figures_on_any_range(tmp_path):
    usual, ideal = (
        table_of(answers(0.7, 0.9, BIG_FIVE, centre=PEOPLES_MEANS + shift), name)
        for name, shift in (("usual", 0), ("ideal", np.array([-1, 0.8, 0.8, 0.8, 0.8])))
    )
    run = run_of(tmp_path / "a.db", BIG_FIVE, usual, ideal)
    assert words(run) == {"usual": "plausible", "ideal": "skewed"}
    wide = Instrument(name="wide", labels=list(range(0, 9)), items=BIG_FIVE.items)
    one, other = (
        people_for(own.snapshot().parts[0]) for own in (run, run_of(tmp_path / "b.db", wide, usual))
    )
    np.testing.assert_allclose([other.means, other.sds], [2 * (one.means - 1), 2 * one.sds])


def test_items_with_no_scale_need_repeats(db):
    bare = Instrument(name="poll", labels=FIVE, items=["a"] * 18)
    once, again = table_of(answers(0.8, 0.6, repeats=1), "once"), table_of(answers(0.8, 0.6), "again")
    assert words(run_of(db, bare, once, again)) == {"once": "untested", "again": "plausible"}


def test_each_verdict_stands_beside_its_cost(server, db):
    backend = {"price": {"input": 1, "output": 2}}
    run = study(server, 9, backend=backend, conditions={"a": {}, "b": {"asking": {"prompt": "antialign"}}})
    run = run.run(db)
    table = run.analyze("verdict").tables["verdict"]
    assert table.cost_usd.sum() == pytest.approx(run.status().spending.usd) and (table.cost_usd > 0).all()


def test_expected_values_do_not_hide_noise():
    run = agentsim.open(WEAK_MODEL)
    assert words(run, basis="expected") == {"default": "noise"}


def test_real_models(reference, tmp_path):
    lists, chat = (
        words(
            import_answers(
                reference / f"data/llm/{name}_bfi44.csv",
                bfi44(reference),
                tmp_path / f"{name}.db",
                condition="model",
            )
        )
        for name in ("personallm", "personachat")
    )
    assert (lists["gpt-4-0613"], chat["gpt-3.5-turbo-1106"]) == ("caricature", "collapsed")


@pytest.mark.parametrize(
    "name", ["ipip120_with_age", "scales/hsq", "scales/sd3", "scales/rse", "scales/gcbs"]
)
def test_real_people_are_plausible_and_few_of_them_seldom_fail(reference, db, name):
    path = reference / f"data/human/{name}.csv"
    people = pd.read_csv(path).filter(regex=r"^i\d").copy().assign(id=lambda table: table.index)
    parts = [people.assign(condition="all")]
    parts += [people.sample(12 + 2 * n, random_state=n).assign(condition=f"few {n}") for n in range(12)]
    found = words(run_of(db, path.with_suffix(".toml") if "/" in name else "ipip-neo-120", *parts))
    assert found["all"] == "plausible"
    assert sum(word not in ("plausible", "untested") for word in found.values()) <= 1
