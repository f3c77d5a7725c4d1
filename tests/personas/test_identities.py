"""What identifies people is neither sent nor stored, and a changed file does not buy answers again."""

import pandas as pd
import pytest
from helpers import instrument, population, study

from agentsim import InputError, Persona, Study, import_answers

PEOPLE = (
    "id,Name,E-mail,contact,age\na,Ana Ruiz,ana@example.org,+1 202 555 0101,30\nb,Bo Li,,(202) 555-0102,40\n"
)
SECRETS = ("Ruiz", "example.org", "555 01", "555-01")


@pytest.fixture
def asked():
    return []


@pytest.fixture
def survey(tmp_path, asked):
    def respond(messages):
        asked.append(str(messages))
        return "3"

    def make(text, asking=None, **keys):
        (tmp_path / "people.csv").write_text(text)
        personas = {"path": tmp_path / "people.csv", **keys}
        return Study(instrument=instrument(1), personas=personas, backend=respond, asking=asking)

    return make


def leaks(*texts):
    return [secret for secret in SECRETS for text in texts if secret in text]


def stored(run):
    return run.path.read_bytes().decode("latin-1")


@pytest.mark.parametrize("keys", [{}, {"source": "census", "n": 4}, {"write": "enriched", "min_words": 1}])
def test_by_default_they_are_left_out_and_the_run_says_so(survey, asked, db, caplog, keys):
    run = survey(PEOPLE, **keys).run(db)
    assert asked and not leaks(stored(run), *asked) and set(run.personas().age) <= {30, 40}
    assert "Left out what identifies people: contact, e-mail, name" in caplog.text


@pytest.mark.parametrize("form", ["frame", "records", "objects"])
def test_nor_are_they_stored_from_python(server, db, form):
    records = [{"id": "p0", "profile": "You are [p0].", "Name": "Ana Ruiz", "mail": "ana@example.org"}]
    forms = {"frame": pd.DataFrame(records), "records": records, "objects": [Persona(**records[0])]}
    assert not leaks(stored(study(server, personas=forms[form]).run(db)))


@pytest.mark.parametrize(
    ("name", "cells", "identifies"),
    [
        ("First Name", ["Ana", "Bo"], True),
        ("Please enter your full name:", ["Ana Ruiz", "Bo Li"], True),
        ("Nachname", ["Ruiz", "Li"], True),
        ("home_address", ["1 High St", "2 Low Rd"], True),
        ("Mobile no.", ["2025550101", ""], True),
        ("Date of birth", ["1990-01-02", "1980-03-04"], True),
        ("q4", ["+12025550101", "+12025550102"], True),
        ("q5", ["020 7946 0001", "07700 900002"], True),
        ("q6", ["192.0.2.1", "2001:db8::8a2e:370:7334"], True),
        ("comments", ["fine", "write to ana@example.org"], True),
        ("PROLIFIC_PID", ["5f1a2b", "5f1a2c"], True),
        ("phone", ["iPhone 12", "none"], False),
        ("email", ["1", "2"], False),
        ("email_hours", ["12.5", "3"], False),
        ("address", ["U", "R"], False),
        ("country_name", ["Peru", "Chad"], False),
        ("income", ["2025550101", "1 200 000"], False),
        ("browser_version", ["103.0.0.0", "116.0.0.0"], False),
        ("seen", ["01-02-2024", "2024-03-01 10:00:00+01:00"], False),
        ("zip", ["02134-1234", "10001"], False),
    ],
)
def test_what_identifies_by_its_name_or_its_values(db, name, cells, identifies):
    table = pd.DataFrame({"age": [30, 40], name: cells})
    imported = import_answers(table.assign(i1=1), instrument(1), db).personas()
    for personas in (population(source=table), imported):
        assert len(personas.columns[6:]) == (1 if identifies else 2)


def test_a_fictional_name_is_easy_to_use(survey, asked, tmp_path):
    (tmp_path / "named.j2").write_text('I am {{ persona.name }}. {% include "_questions.j2" %}')
    for keys in (
        {"keep_identifying": "name"},
        {"columns": ["name", "age"]},
        {"asking": {"prompt": str(tmp_path / "named.j2")}},
    ):
        asked.clear()
        survey(PEOPLE, **keys).run()
        assert leaks(*asked) == ["Ruiz"]
    assert population(source=[Persona("e", name="Emma")]).profile[0] == "Your name is Emma."
    with pytest.raises(InputError, match='nothing but its name.*keep_identifying = "name"'):
        survey("name\nEmma\n").plan()


def test_an_address_as_id_becomes_one_code_in_every_run(survey, db, tmp_path):
    run = survey("id,age\nana@example.org,30\n").run(db)
    people = import_answers(
        pd.DataFrame({"mail": ["Ana@example.org"], "i1": [1]}), instrument(1), tmp_path / "b.db", id="mail"
    )
    assert run.personas().persona.tolist() == people.personas().persona.tolist()
    assert not leaks(stored(run), stored(people))


@pytest.mark.parametrize("keys", [{}, {"write": "enriched", "min_words": 1}, {"id": "e-mail"}])
def test_a_run_that_holds_them_resumes_and_takes_no_more(survey, asked, db, caplog, keys):
    first = PEOPLE.replace("Li,,", "Li,bo@example.org,")
    before = survey(first, keep_identifying=True, **keys).run(db).personas()
    asked.clear()
    assert survey(first, **keys).plan(db).requests == 0 and "already holds" in caplog.text
    after = survey(first + "c,Cy Ruiz,cy@example.org,,50\n", **keys).run(db).personas()
    assert after.profile[:2].tolist() == before.profile.tolist() and len(after) == 3
    assert asked and not leaks(*asked) and b"Cy Ruiz" not in db.read_bytes()


@pytest.mark.parametrize("spell", ["{}", "{}.0"])
def test_resaved_ids_buy_nothing_again(survey, asked, db, spell):
    def table(ids):
        return "id,profile\n" + "".join(f"{name},Sings {n}.\n" for n, name in enumerate(ids))

    survey(table(["001", "002", "100"]), traits="big-five").run(db)
    again = survey(table(map(spell.format, [1, 2, 100])), traits="big-five")
    assert again.plan(db).requests == 0
    assert again.run(db).personas().persona.tolist() == ["001", "002", "100"] and len(asked) == 3


def test_ids_that_cannot_be_restored_stop_the_resume(survey, asked, db, tmp_path):
    survey("id,profile\n1234567890123456,Sings.\n").run(db)
    with pytest.raises(InputError, match=r"is now called '1.23457E\+15', and would be asked again"):
        survey("id,profile\n1.23457E+15,Sings.\n").run(db)
    survey("id,age\n" + "".join(f"{n:03},{20 + n}\n" for n in range(50)), n=1).run(tmp_path / "b.db")
    with pytest.raises(InputError, match="n would draw other rows"):
        survey("id,age\n" + "".join(f"{n},{20 + n}\n" for n in range(50)), n=1).run(tmp_path / "b.db")
    assert len(asked) == 2


def test_a_column_that_the_model_never_sees_may_come_and_go(survey, asked, db):
    survey("id,profile,note\na,Sings.,x\n").run(db)
    personas = survey("id,profile,region\na,Sings.,north\n").run(db).personas()
    assert personas.region.tolist() == ["north"] and "note" not in personas and len(asked) == 1


@pytest.mark.parametrize("how", ["skeleton", "writer", "template"])
def test_a_new_column_that_the_model_sees_is_refused(survey, db, tmp_path, how):
    (tmp_path / "all.j2").write_text('{{ profile }} {{ persona }} {% include "_questions.j2" %}')
    keys = {
        "skeleton": {"write": "skeleton"},
        "writer": {"write": "enriched", "min_words": 1},
        "template": {"asking": {"prompt": str(tmp_path / "all.j2")}},
    }[how]
    survey("id,profile,age\na,Sings.,30\n", **keys).run(db)
    with pytest.raises(InputError, match="the region of persona 'a' differs"):
        survey("id,profile,age,region\na,Sings.,30,north\n", **keys).run(db)


def test_a_year_of_birth_is_no_personas_age(survey):
    table = "id,age,sex\na,1994,f\nb,300,m\n"
    with pytest.raises(InputError, match="line 2 has the age 1994"):
        survey(table, where={"age": "60+"}).population()
    assert survey(table, where={"age": "60+"}, codes={"age": {"1994": ""}}).population().age.tolist() == [300]
