import json

import numpy as np
import pandas as pd
import pytest
from fielding import Respondents, wide
from helpers import people

from agentsim import InputError, Instrument, Study, import_answers
from agentsim.analysis import Result, analysis

THREE = ["Too little", "About right", "Too much"]
ITEMS = [{"id": "a", "text": "A?", "scale": "s"}, {"id": "b", "text": "B?", "scale": "s", "reverse": True}]


def declining(persona, text, labels):
    return "Don't know" if persona == "p0" else "Too little"


@pytest.mark.parametrize(
    "keys",
    [
        {"labels": [*THREE, "Don't know"]},
        {"labels": THREE, "missing": ["Don't know"]},
        {"labels": [*THREE, "Don't know"], "missing": "don’t know"},
        {"labels": THREE, "missing": {"Don't know": 98, "Refused": 99}},
    ],
)
@pytest.mark.parametrize("order", ["fixed", "reversed", "shuffled"])
def test_a_missing_option_is_offered_last_asked_once_and_never_scored(keys, order):
    asked = Respondents(declining)
    run = asked.study({**keys, "items": ITEMS}, 6, asking={"option_order": order}).run()

    assert all(
        len(asked.prompts(f"p{n}")) == 1 and "4 = Don't know" in asked.prompts(f"p{n}")[0] for n in range(6)
    )
    assert wide(run, "missing_reason").loc["p0"].tolist() == ["declined"] * 2
    assert wide(run, "label").loc["p0"].tolist() == ["Don't know"] * 2
    assert wide(run).loc["p1"].tolist() == [1, 1]
    assert run.scores()["mean"].fillna(0).tolist() == [0, 2, 2, 2, 2, 2]
    assert "retry" not in str(run.status())


@pytest.mark.parametrize(
    ("labels", "missing"),
    [
        (["No", "Yes", "Refused"], ["Refused"]),
        (["Nein", "Ja", "Weiß nicht", "Keine Angabe"], ["Weiß nicht", "Keine Angabe"]),
        (["Poco", "Mucho", "NS/NC"], ["NS/NC"]),
        (["Non", "Oui", "Je ne sais pas"], ["Je ne sais pas"]),
        (["No", "Yes", "DON’T KNOW / no opinion (VOL.)"], ["DON’T KNOW / no opinion (VOL.)"]),
        (["No", "Yes", "N/A"], ["N/A"]),
        (["Very sure", "Fairly sure", "Not sure"], []),
        (["Know well", "Know a little", "Don't know"], []),
        (["Applies fully", "Applies partly", "Does not apply"], []),
        (["No", "Not sure", "Yes"], []),
        (["Yes", "Don't know"], []),
        (["Would accept", "Would haggle", "Would refuse"], []),
    ],
)
def test_only_a_last_label_that_plainly_is_no_answer_is_taken_for_one(labels, missing):
    own = Instrument(name="a", labels=labels, items=["Well?"])
    assert list(own.missing_of(own.items[0])) == missing
    assert own.model_copy(update={"title": "Again"}).offered(own.items[0]).labels == tuple(labels)
    kept = Instrument(name="a", labels=labels, items=["Well?"], missing=[])
    assert kept.labels_of(kept.items[0]) == tuple(labels)


def test_a_missing_option_may_not_share_a_code():
    with pytest.raises(InputError, match="the code 3 appears 2 times"):
        Instrument(name="a", labels=THREE, missing={"Refused": 3}, items=["Well?"])


@pytest.mark.parametrize("cells", [[4, 1, 3], ["Don't know", "Too little", "Too much"]])
@pytest.mark.parametrize("recoded", [False, True])
def test_imported_people_may_decline(db, cells, recoded):
    own = Instrument(name="a", labels=[*THREE, "Don't know"], items=ITEMS)
    run = import_answers(pd.DataFrame({"a": cells, "b": cells}), own, db, recoded=recoded)
    assert wide(run, "missing_reason").iloc[0].tolist() == ["declined"] * 2
    assert wide(run).b.tolist()[1:] == ([3, 1] if recoded else [1, 3])


def test_a_file_that_counts_the_missing_option_from_zero_is_not_misread(db):
    own = Instrument(name="a", labels=[*THREE, "Don't know"], items=["Well?"])
    table = pd.DataFrame({"i1": [0, 1, 2, 3]})
    with pytest.raises(InputError, match='coded = "0-3"'):
        import_answers(table, own, db, missing="0")
    answers = import_answers(table, own, db, coded="0-3").answers()
    assert answers.value.tolist()[:3] == [1, 2, 3] and answers.missing_reason.iloc[3] == "declined"


def test_probabilities_of_declining_stay_out_of_expected_values():
    def stating(messages):
        return json.dumps({"1": [0.1, 0.1, 0.1, 0.7] if "[p0]" in str(messages) else [0.2, 0, 0.6, 0.2]})

    own = Instrument(name="a", labels=[*THREE, "Refused"], items=["Well?"])
    run = Study(
        instrument=own, personas=people(2), backend=stating, asking={"method": "stated"}, repeats=400
    ).run()
    parts = []
    analysis(lambda snapshot: parts.append(snapshot.parts[0]) or Result([]), name="looks_at_declining")
    run.analyze("looks_at_declining")
    drawn, expected = parts[0], parts[0].expected()

    assert run.probabilities().option.tolist() == [1, 2, 3, 4] * 2
    np.testing.assert_allclose(expected.values.ravel(), [np.nan, 2.5])
    np.testing.assert_allclose(expected.offered_shares[:, 0], [[0.1, 0.1, 0.1, 0.7], [0.2, 0, 0.6, 0.2]])
    np.testing.assert_allclose(drawn.offered_shares, expected.offered_shares, atol=0.07)
    np.testing.assert_allclose(drawn.shares[1, 0], [0.25, 0, 0.75], atol=0.07)


@pytest.mark.parametrize(
    ("kind", "answer", "values"),
    [
        ("multi", "[1, 3]", [1, 0, 1]),
        ("rank", "[3, 1, 2]", [2, 3, 1]),
        ("allocate", "[70, 30, 0]", [70, 30, 0]),
    ],
)
@pytest.mark.parametrize(
    ("shared", "own"),
    [(["Refused"], None), (["Don't know", "Refused"], None), (None, ["Refused"]), (["Other"], ["Refused"])],
)
def test_a_plain_last_label_joins_the_missing_options_that_are_named(kind, answer, values, shared, own):
    def reply(messages):
        assert "4 = Don't know\n5 = Refused" in messages[-1]["content"]
        return next((f"[{n}]" for n in (4, 5) if f"[p{n - 4}]" in str(messages)), answer)

    item = {"kind": kind, "text": "So?", "labels": ["A", "B", "C", "Don't know"], "missing": own}
    poll = {"name": "x", "missing": shared, "items": [item]}
    run = Study(instrument=poll, personas=people(3), backend=reply).run()
    assert wide(run, "label").loc[["p0", "p1"]].values.tolist() == [["Don't know"] * 3, ["Refused"] * 3]
    assert wide(run).loc["p2"].tolist() == values


@pytest.mark.parametrize(
    ("shared", "keys", "missing"),
    [
        ({"Don't know": 8, "Refused": 9}, {}, {"Don't know": 8, "Refused": 9}),
        ([], {}, {}),
        (["Refused"], {"missing": []}, {}),
        (None, {"exclusive": "No pet"}, {"Don't know": 4}),
        (["Refused"], {"exclusive": ["No pet", "Don't know"]}, {"Refused": 5}),
        (["Cat"], {}, {"Cat": 2, "Don't know": 4}),
    ],
)
def test_a_select_all_has_a_column_for_just_the_options_that_are_not_missing(shared, keys, missing):
    labels = ["Dog", "Cat", "No pet", "Don't know"]
    own = Instrument(name="x", missing=shared, items=[{"kind": "multi", "labels": labels, **keys}])
    assert own.missing_of(own.items[0]) == missing
    real = [f"i1_{code}" for code, label in enumerate(labels, 1) if label not in missing]
    assert [column.id for column in own.in_columns().items] == real
    assert own.model_copy(update={"title": "Again"}).items == own.items


def test_a_limit_counts_only_the_options_that_are_not_missing():
    with pytest.raises(InputError, match="only 3 options to rank"):
        Instrument(name="x", items=[{"kind": "rank", "labels": ["A", "B", "C", "Don't know"], "top": 4}])


@pytest.mark.parametrize(
    ("kind", "reply", "test"),
    [("allocate", "[50, 50]", {"q_2": 50}), ("multi", "[1]", {"q_2": {"below": 1}})],
)
def test_a_condition_tests_a_columns_own_value_beside_missing_options(kind, reply, test):
    first = {"id": "q", "kind": kind, "text": "So?", "labels": ["A", "B"]}
    items = [first, {"id": "why", "kind": "text", "text": "Why?", "show_if": test}]
    run = Study(
        instrument={"name": "x", "missing": {"Don't know": 0}, "items": items},
        personas=people(1),
        backend=lambda messages: "Because." if "Why?" in str(messages) else reply,
    ).run()
    assert wide(run, "text").why.tolist() == ["Because."]
