"""A survey weight stays with a persona, and is not told to the model as a fact about it."""

import sqlite3
from contextlib import closing

import pytest
from helpers import instrument

from agentsim import InputError, Persona, Study

TABLE = "id,age,wtssnr,weight_kg,w1\na,30,0.625,71,1.875\nb,40,1.375,82,2.125\n"
WRITTEN = {"write": "enriched", "min_words": 1}


class Survey:
    def __init__(self, folder):
        self.path, self.sent = folder / "people.csv", []

    def reply(self, messages):
        self.sent.append(str(messages))
        return "3"

    def study(self, table=TABLE, backend=None, **keys):
        self.path.write_text(table)
        personas = {"path": self.path, **keys}
        return Study(instrument=instrument(1), personas=personas, backend=backend or self.reply)

    def told(self):
        return [name for name in ("wtssnr", "weight kg", "w1") if name in "".join(self.sent)]


@pytest.fixture
def survey(tmp_path):
    return Survey(tmp_path)


@pytest.mark.parametrize("keys", [{}, WRITTEN, {"source": "census", "n": 20}])
def test_it_is_kept_but_not_told(survey, caplog, keys):
    assert set(survey.study(**keys).run().personas().wtssnr) == {0.625, 1.375}
    assert survey.told() == ["weight kg", "w1"] and "left out of the profiles: wtssnr." in caplog.text


@pytest.mark.parametrize(
    ("named", "told"), [("W1", ["wtssnr", "weight kg"]), ([], ["wtssnr", "weight kg", "w1"])]
)
def test_the_study_may_name_the_weights(survey, db, named, told):
    survey.study(weight=named, **WRITTEN).run(db)
    assert survey.told() == told
    with pytest.raises(InputError, match="personas.weight was"):
        survey.study(**WRITTEN).run(db)


def test_a_characters_weight_is_its_own():
    study = Study(instrument=instrument(1), personas=[Persona("ana", weight=70)], backend="vllm")
    assert study.population().profile.tolist() == ["Your weight: 70."]


def test_a_frequency_table_tells_neither_its_count_nor_its_percent(survey):
    study = survey.study("age,count,percent\n30,5,100\n", source="census", n=1, path=None, tables=survey.path)
    assert study.population().profile.tolist() == ["You are 30 years old."]


@pytest.mark.parametrize("keys", [{}, WRITTEN])
def test_a_weight_may_be_added_to_a_finished_run(survey, db, keys):
    survey.study("id,age\na,30\n", **keys).run(db)
    survey.sent.clear()
    assert survey.study("id,age,wt\na,30,1.5\n", **keys).run(db).personas().wt.tolist() == [1.5]
    assert not survey.sent


@pytest.mark.parametrize("keys", [{}, WRITTEN])
def test_a_run_of_the_earlier_release_goes_on_telling_it(survey, db, caplog, keys):
    survey.study(weight=[], **keys).run(db)
    with closing(sqlite3.connect(db)) as file, file:
        earlier = "json_remove(json_set(definition, '$.rules', 1), '$.population.identity.weight')"
        file.execute(f"UPDATE conditions SET definition = {earlier}")
    survey.sent.clear()
    assert survey.study(**keys).run(db).answers().value.count() == 2 and not survey.sent
    assert "which put wtssnr into the profiles" in caplog.text
    assert survey.study(backend={"kind": "replay", "path": db}, **keys).run().answers().value.count() == 2
