"""Options keep their own numbers, and no prompt offers two readings of one."""

import json
import re

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from helpers import people
from hypothesis import given
from hypothesis import strategies as st
from simulate import FIVE, table_of

import agentsim
from agentsim import InputError, Instrument, Study
from agentsim.asking.reading import read_reply
from agentsim.model.options import numbers_beside

SPEND = ["Too little", "About right", "Too much"]


def options_in(messages):
    """Each option's label, by the number that the prompt shows."""
    lines = re.findall(r"^(-?\d+)(?: = (.*))?$", messages[-1]["content"], re.M)
    return {int(number): label for number, label in lines}


def choosing(label):
    return lambda messages: str(next(n for n, own in options_in(messages).items() if own == label))


def asked(item, backend, **asking):
    own = Instrument(name="poll", items=[{"text": "How many?", **item}])
    return Study(instrument=own, personas=people(2), backend=backend, asking=asking).run()


def shown(item, **asking):
    own = Instrument(name="poll", items=[{"text": "How many?", **item}])
    return options_in(
        Study(instrument=own, personas=people(1), backend="vllm", asking=asking).plan().stages[0].sample
    )


@pytest.mark.parametrize("order", ["fixed", "reversed", "shuffled"])
@pytest.mark.parametrize("place", range(3))
def test_codes_are_shown_and_stored_in_any_order(order, place):
    item = {"labels": SPEND, "codes": [-1, 0, 1], "kind": "choice"}
    assert shown(item, option_order=order) == dict(zip([-1, 0, 1], SPEND, strict=True))
    run = asked(item, choosing(SPEND[place]), option_order=order)
    assert run.answers()[["value", "label"]].to_numpy().tolist() == [[place - 1, SPEND[place]]] * 2
    assert run.analyze("frequencies").tables["options"].query("share == 1").option.tolist() == [place - 1]


@pytest.mark.parametrize(
    "item",
    [
        {"labels": list(range(11))},
        {"codes": range(11)},
        {"labels": ["No", *range(1, 10), "Yes"], "codes": range(11)},
    ],
)
@pytest.mark.parametrize("rating", [0, 7, 10])
def test_a_scale_from_0_to_10(item, rating):
    assert list(shown(item)) == list(range(11))
    assert asked(item, lambda messages: f"My rating is {rating}.").answers().value.tolist() == [rating] * 2


@pytest.mark.parametrize("order", ["fixed", "reversed"])
def test_a_label_with_a_number_is_shown_beside_that_number(order):
    item = {"labels": [f"{n} points" for n in range(11)], "kind": "choice"}
    assert shown(item, option_order=order)[7] == "7 points"
    assert set(asked(item, lambda messages: "7", option_order=order).answers().label) == {"7 points"}


@pytest.mark.parametrize(
    ("labels", "numbers"),
    [
        (["No children", "1 child", "2 children", "3 or more"], [0, 1, 2, 3]),
        (["None", "One", "Two", "Three or more"], [0, 1, 2, 3]),
        (["1 day", "3 days", "7 days"], [1, 3, 7]),
        (["-1 against", "0 neutral", "+1 for"], [-1, 0, 1]),
        (["Never", "1-2 times a week", "3 - 4 times", "Daily"], [101, 102, 103, 104]),
        (["Nobody", "1 to 249 staff", "250 or more"], [1001, 1002, 1003]),
        (["18-29", "30-44", "45 or over"], [1, 2, 3]),
        (["Under $1,000", "$1,000 to $2,500", "More"], [1, 2, 3]),
        (["Never", "Once in a while", "Often"], [1, 2, 3]),
        (FIVE, [1, 2, 3, 4, 5]),
    ],
)
def test_no_number_can_be_read_in_two_ways(labels, numbers):
    item = {"labels": labels, "kind": "choice"}
    assert shown(item) == dict(zip(numbers, labels, strict=True))
    answers = asked(item, choosing(labels[1])).answers()
    assert set(answers.label) == {labels[1]} and set(answers.value) == {2}


def test_a_count_in_place_of_an_option_is_asked_again_and_a_label_is_read():
    item = {"labels": ["Never", "1-2 times a week", "3-4 times a week"], "codes": [1, 2, 3]}
    assert set(asked(item, lambda messages: "3").answers().missing_reason) == {"out_of_range"}
    assert set(asked(item, lambda messages: "3-4 times a week").answers().value) == {3}


@given(st.lists(st.lists(st.integers(0, 120), max_size=2), min_size=2, max_size=12))
def test_a_shown_number_never_stands_in_another_label(counts):
    labels = tuple(f"{' to '.join(map(str, own))} of {chr(97 + n)}" for n, own in enumerate(counts))
    numbers = numbers_beside(labels, tuple(range(1, len(labels) + 1)))
    assert len(set(numbers)) == len(labels)
    for place, number in enumerate(numbers):
        assert not any(own and min(own) <= number <= max(own) for own in counts[:place] + counts[place + 1 :])


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("-1", -1),
        ("0", 0),
        ("+1", 1),
        ("−1", -1),
        ("Answer: -1", -1),
        ("Too little (-1)", -1),
        ("-1 = Too little", -1),
        ('{"answer": 0}', 0),
        ("About right.", 0),
        ("1 = Too little", "contradictory"),
        ("- 1", "ambiguous"),
        ("Answer -1", "unreadable"),
        ("-1 or 1", "ambiguous"),
        ("2", "out_of_range"),
    ],
)
def test_signs_and_zero_are_read(reply, expected):
    assert read_reply(reply, ["Spending?"], tuple(SPEND), False, (-1, 0, 1)).answers == [expected]


@pytest.mark.parametrize(
    "reply", ['{"1": -1, "2": 0}', "1. -1\n2. 0", "1: -1, 2: 0", "-1, 0", '{"1": "-1", "2": "0",}']
)
def test_signs_and_zero_are_read_on_a_sheet(reply):
    assert read_reply(reply, ["A?", "B?"], tuple(SPEND), False, (-1, 0, 1)).answers == [-1, 0]


def test_stated_probabilities_and_their_expected_values_use_the_codes():
    chances = json.dumps({"1": {"1": 0.5, "-1": 0.1, "0": 0.4}})
    run = asked(
        {"labels": SPEND, "codes": [-1, 0, 1]},
        lambda messages: chances,
        method="stated",
        option_order="reversed",
    )
    assert run.probabilities().groupby("option").probability.mean().to_dict() == {-1: 0.1, 0: 0.4, 1: 0.5}
    assert run.snapshot().parts[0].expected().values.ravel() == pytest.approx([0.4, 0.4])


def test_show_if_takes_codes():
    items = [
        {"id": "a", "text": "A?"},
        {"text": "B?", "show_if": {"a": 0}},
        {"text": "C?", "show_if": {"a": 1}},
    ]
    own = Instrument(name="x", labels=["No", "Yes"], codes=[0, 1], items=items)
    run = Study(
        instrument=own, personas=people(1), backend=lambda messages: "0", asking={"memory": True}
    ).run()
    assert run.answers().missing_reason.tolist()[2] == "not_shown" and run.answers().value.count() == 2


def coded(first, tmp_path):
    """The same people, with their five options counted from `first`."""
    rng = np.random.default_rng(0)
    places = np.clip(np.round(rng.normal(2, 0.8, (60, 1, 1)) + rng.normal(0, 0.8, (60, 2, 6))), 0, 4)
    places[..., ::3] = 4 - places[..., ::3]
    items = [{"scale": f"s{n % 2}", "reverse": n % 3 == 0} for n in range(6)]
    own = Instrument(name="x", labels=FIVE, codes=range(first, first + 5), items=items)
    return agentsim.import_answers(table_of(places + first), own, tmp_path / f"{first}.db")


def test_scores_and_analyses_move_with_the_codes_and_with_nothing_else(tmp_path):
    usual, centred = coded(1, tmp_path), coded(-2, tmp_path)
    np.testing.assert_allclose(centred.scores()["mean"], usual.scores()["mean"] - 3)
    tables = {
        "reliability": ["scales", "styles"],
        "stability": ["conditions"],
        "cfa": ["fit"],
        "fidelity": ["items"],
    }
    for name, own in tables.items():
        one, other = (
            run.analyze(name, **({"human": run} if name == "fidelity" else {})) for run in (usual, centred)
        )
        for table in own:
            pd.testing.assert_frame_equal(one.tables[table], other.tables[table])
    centred.export(tmp_path / "wide.sav", wide=True)
    assert pyreadstat.read_sav(str(tmp_path / "wide.sav"))[1].variable_value_labels["i1"][-2] == "Never"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"labels": SPEND, "codes": [1, 2]}, "3 labels and 2 codes"),
        ({"labels": SPEND, "codes": [1, 1, 2]}, "code 1 appears 2 times"),
        ({"labels": SPEND, "codes": [0.5, 1, 2]}, "valid integer"),
        ({"labels": ["None", "1", "2"]}, "codes = "),
        ({"labels": SPEND, "codes": [0, 1, 5], "reverse": True, "scale": "s"}, "evenly spaced"),
        ({"kind": "text", "codes": [0, 1]}, "has no options"),
    ],
)
def test_codes_that_cannot_be_meant_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Instrument(name="x", items=[{"text": "A?", **keys}])


def test_a_table_of_items_may_have_codes_and_an_import_checks_them(tmp_path):
    table = pd.DataFrame({"text": ["A?"], "labels": ["No|Some|All"], "codes": ["0|5|10"]})
    own = Instrument.from_table(table, name="x", labels=[])
    run = agentsim.import_answers(pd.DataFrame({"i1": ["0", "Some", "10 = All"]}), own, tmp_path / "a.db")
    assert run.answers().value.tolist() == [0, 5, 10]
    with pytest.raises(InputError, match="none of the codes 0, 5, 10"):
        agentsim.import_answers(pd.DataFrame({"i1": [2]}), own, tmp_path / "b.db")
