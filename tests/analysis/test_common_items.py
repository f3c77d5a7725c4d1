"""Comparisons with people rest on the items that both runs have."""

import numpy as np
import pandas as pd
import pytest
from simulate import FIVE, answers_from, factor_instrument, run_of, table_of

from agentsim import Instrument
from agentsim.analysis import NotApplicable
from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.report.picture import picture_of

OWN = factor_instrument()


def some(table, numbers):
    """The instrument and the table with just these items."""
    names = [f"i{n}" for n in numbers]
    items = {item.id: item for item in OWN.items}
    instrument = Instrument(name="sim", labels=FIVE, items=[items[name] for name in names])
    return instrument, table.drop(columns=list(items.keys() - set(names)))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Personas and people with some items each, and both with just the common ones."""
    folder, rng = tmp_path_factory.mktemp("common"), np.random.default_rng(0)
    traits, ages = rng.normal(0, 0.8, (80, 3)), rng.integers(18, 80, 80)
    personas = table_of(answers_from(traits, OWN, rng), age=ages)
    people = table_of(answers_from(traits[:40], OWN, rng), age=ages[:40])
    return [
        run_of(folder / f"{place}.db", *some(table, numbers))
        for place, (table, numbers) in enumerate(
            [
                (personas, range(1, 10)),
                (people, [11, 10, 8, 7, 5, 4, 2]),
                (personas, [2, 4, 5, 7, 8]),
                (people, [2, 4, 5, 7, 8]),
            ]
        )
    ]


@pytest.mark.parametrize("name", ["verdict", "fidelity", "rectify", "curves"])
def test_the_result_is_that_of_runs_with_just_the_common_items(runs, name):
    option, more = ("baseline", {"draws": 19}) if name == "curves" else ("human", {})
    partly, wholly = (runs[n].analyze(name, **{option: runs[n + 1].path}, **more) for n in (0, 2))
    for title, table in wholly.tables.items():
        pd.testing.assert_frame_equal(partly.tables[title], table)
    said = " ".join(partly.findings)
    assert "4 items that only the personas have (i1, i3, i6, i9) and 2 items that only the people" in said
    assert "both runs have" not in " ".join(wholly.findings)


def test_fidelity_names_the_items_that_are_no_ratings(runs, tmp_path):
    items = [
        {"id": "trust", "text": "Trust?", "labels": FIVE},
        {"id": "vote", "kind": "choice", "text": "Vote?", "labels": ["Red", "Blue"]},
        {"id": "order", "kind": "rank", "text": "Order?", "labels": ["Roads", "Parks"]},
        {"id": "why", "kind": "text", "text": "Why?"},
    ]
    table = pd.DataFrame({"trust": [1, 2, 3, 4, 5] * 6, "vote": 1, "order_1": 1, "order_2": 2, "why": "So."})
    run = run_of(tmp_path / "poll.db", Instrument(name="poll", items=items), table)
    assert "leaves out vote, order." in " ".join(run.analyze("fidelity", human=run).findings)
    assert "leaves out" not in " ".join(runs[2].analyze("fidelity", human=runs[3]).findings)


def test_the_reports_picture_is_of_the_common_items(runs):
    figure, caption = picture_of(runs[0].snapshot(), [], runs[1].path)
    assert "the 40 people" in caption and "the 5 items that the people answered too" in caption
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()] == ["f1", "f0"]


def poll(name, *texts, labels=FIVE, **keys):
    items = [text if isinstance(text, dict) else {"text": text, **keys} for text in texts]
    return Instrument(name=name, labels=labels, items=items)


def compared(folder, ours, theirs):
    runs = [
        run_of(folder / f"{n}.db", own, pd.DataFrame({item.id: [1, 2, 3] for item in own.items}))
        for n, own in enumerate([ours, theirs])
    ]
    return beside_people(runs[1].path, runs[0].snapshot().parts[0])


@pytest.mark.parametrize(
    ("theirs", "reason"),
    [
        (poll("pets", "Cats?", labels=FIVE[:4]), "i1 has other codes"),
        (poll("pets", "Cats?", labels=FIVE[::-1]), "options in another order"),
        (poll("pets", "Cats?", reverse=True), "keyed the other way"),
        (poll("pets", "Fish?", "Cats?", "Dogs?"), "wording of item i1 is that of i2"),
        (poll("taxes", "Higher?", "Lower?", "Flat?"), "share only its ids"),
        (poll("taxes", "Higher?", "Lower?"), "share only its ids"),
        (poll("pets", {"id": "cats", "text": "Cats?"}), "none of its items"),
    ],
)
def test_items_that_share_only_an_id_are_refused(tmp_path, theirs, reason):
    with pytest.raises(NotApplicable, match=reason):
        compared(tmp_path, poll("pets", "Cats?", "Dogs?"), theirs)


@pytest.mark.parametrize(
    ("ours", "theirs", "is_reworded"),
    [
        (poll("pets", "Cats?", "Dogs?"), poll("short", "cats"), False),
        (poll("pets", "Cats?", "Dogs?"), poll("pets", "Katzen?"), True),
        (poll("pets", "Cats?", "Dogs?", scale="pets"), poll("tiere", "Katzen?", scale="pets"), True),
        (poll("pets", {"id": "cats", "text": "Cats?"}), poll("gss", {"id": "cats"}, "Tax?"), False),
    ],
)
def test_short_forms_and_translations_are_matched(tmp_path, ours, theirs, is_reworded):
    both = compared(tmp_path, ours, theirs)
    assert both.part.values.shape == both.people.values.shape == (3, 1, 1)
    assert any("wording differs" in remark for remark in both.remarks) == is_reworded
