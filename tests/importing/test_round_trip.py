"""Every export of answers reads back to the same answers."""

import json

import pytest
from sheets import AGREE, plain

from agentsim import Instrument, Persona, Study, import_answers

WORDS = ["NA", "=1+1", "'=kept", '- a list,\n"quoted"; é', "3", "skipped", "\x1b[0m_x0041_", ""]
MIXED = Instrument(
    name="mixed-up",
    labels=AGREE,
    items=[
        {"id": "V1-V2", "text": "Same words.", "codes": [-2, -1, 0, 1, 2]},
        {"id": "in", "text": "Same words.", "kind": "choice", "labels": ["None", "2 cats", "Don't know"]},
        {"id": "repeat", "text": "Why?", "kind": "text"},
        {"id": "age", "text": "I feel old."},
    ],
)
OTHER = Instrument(name="other", labels=["No", "Yes"], items=["Rain?"])


def respond(messages):
    prompt = json.dumps(messages)
    number = int(prompt.split("[p")[1][0])
    return WORDS[number] if "Why?" in prompt else ["1", "2", "I cannot say."][number % 3]


@pytest.fixture(scope="module", params=[False, True], ids=["one instrument", "two"])
def run(request, tmp_path_factory):
    ids = ["007", "7", "NA", "Total", "-x", "a b", "=c", "d"]
    personas = [Persona(name, f"[p{n}]", {"id": f"x{n}"}, age=30 + n) for n, name in enumerate(ids)]
    conditions = {"a": {"instrument": [MIXED, OTHER]}, "b": {"instrument": OTHER}} if request.param else {}
    study = Study(
        instrument=MIXED,
        personas=personas,
        backend=respond,
        conditions=conditions,
        asking={"items_per_request": 1},
    )
    return study.run(tmp_path_factory.mktemp("run") / "run.db")


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("kind", ["csv", "tsv", "xlsx", "parquet", "jsonl", "sav", "dta"])
def test_choices_codes_and_open_answers_come_back(run, tmp_path, kind, wide):
    run.export(tmp_path / f"out.{kind}", wide=wide)
    again = import_answers(tmp_path / f"out.{kind}", MIXED, tmp_path / "again.db")
    columns = ["condition", "persona", "repeat", "item", "value", "label", "text"]
    if not wide:
        columns.append("missing_reason")
    expected = run.answers().query("instrument == 'mixed-up'")[columns]
    assert expected.text.count() > 5 and expected.value.count() > 10
    assert list(map(plain, again.answers()[columns].values)) == list(map(plain, expected.values))
    assert not any("other" in name for name in again.personas())
