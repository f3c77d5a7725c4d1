"""Twins: personas made from imported people."""

import json
import re

import pandas as pd
import pytest

from agentsim import InputError, Instrument, Study, import_answers
from agentsim.analysis.measures.comparison.shown import shown_items

AGREE = ["Disagree", "Unsure", "Agree"]
SURVEY = Instrument(
    name="life",
    labels=AGREE,
    items=[
        {"id": "cats", "text": "I like cats.", "scale": "pets"},
        {"id": "dogs", "text": "He hates dogs.", "text_female": "She hates dogs.", "scale": "pets"},
        {"id": "party", "text": "Your party?", "kind": "choice", "labels": ["Red", "Blue", "Green"]},
        {"id": "mood", "text": "Your mood?", "labels": ["Low", "", "", "High"], "codes": [0, 1, 2, 3]},
        {"id": "why", "text": "Why?", "kind": "text"},
        {"id": "tax", "text": "Taxes are too high."},
    ],
)
PEOPLE = pd.DataFrame(
    {
        "id": ["007", "b", "c", "d"],
        "age": [30, 41, 52, None],
        "sex": ["F", "M", "F", None],
        "region": [1, 2, 1, None],
        "wtssnr_2": [0.625, 1.375, 2.125, 0.875],
        "cats": [3, None, 1, None],
        "dogs": [1, 2, 2.5, None],
        "party": [2, 3, 1, None],
        "mood": [2, 0, 3, None],
        "why": ["Two\nlines", None, "No reason", None],
        "tax": [1, 2, 3, 1],
    }
)


@pytest.fixture
def people(tmp_path):
    return import_answers(PEOPLE, SURVEY, tmp_path / "people.db")


class Model:
    def __init__(self):
        self.prompts = []

    def answer(self, messages):
        self.prompts.append("\n".join(message["content"] for message in messages))
        if "character sketches" in self.prompts[-1]:
            return "You are " + "quite ordinary " * 30
        return json.dumps(dict.fromkeys(re.findall(r"^(\d+)\. ", messages[-1]["content"], re.M), 1))


def study(people, model=None, instrument=None, conditions=None, **keys):
    return Study(
        instrument=instrument or SURVEY.with_items([SURVEY.items[0], SURVEY.items[5]]),
        backend=(model or Model()).answer,
        personas={"source": "run", "path": people.path, **keys},
        **({"conditions": conditions} if conditions else {}),
    )


def twins(people, **keys):
    return study(people, **keys).population().set_index("persona")


def test_a_twin_has_its_persons_id_attributes_and_answers_in_words(people, caplog):
    made = twins(
        people, show=["why", "pets", "party", "mood"], codes={"region": {"1": "north", "2": "south"}}
    )
    assert made.profile["007"].splitlines() == [
        "You are 30 years old. You are female. Your region: north.",
        "",
        "These are answers that you gave earlier. You were asked: How well does each statement describe you?",
        '- "I like cats." Agree',
        '- "She hates dogs." Disagree',
        "These are other answers that you gave.",
        '- "Your party?" Blue',
        '- "Your mood?" 2, on a scale from 0 (Low) to 3 (High)',
        '- "Why?" "Two lines"',
    ]
    assert "cats" not in made.profile["b"] and "Why" not in made.profile["b"]
    assert '"He hates dogs." Unsure' in made.profile["b"] and '"Your mood?" Low' in made.profile["b"]
    assert "2.5, on a scale from 1 (Disagree) to 3 (Agree)" in made.profile["c"]
    assert made.wtssnr_2.to_dict() == {"007": 0.625, "b": 1.375, "c": 2.125}
    assert "1 of the people get no twin" in caplog.text


@pytest.mark.parametrize("write", [None, "skeleton", "minimal", "enriched"])
def test_every_recipe_passes_on_the_answers_and_none_the_weight_or_an_identity(tmp_path, write):
    table = PEOPLE.assign(email=[f"{n}@example.org" for n in "wxyz"])
    people, model = import_answers(table, SURVEY, tmp_path / "p.db", keep_identifying=True), Model()
    run = study(people, model, show="party", write=write).run()
    sent = "\n".join(model.prompts)
    assert '"Your party?" Green' in sent and "41" in sent
    assert ("region" in sent) == (write != "minimal")
    assert not re.search(r"wtss|\.[368][27]5|example|profile.(shows|withholds)", sent)
    assert "email" not in run.personas() and "wtssnr_2" in run.personas()


def test_weights_are_known_by_name_unless_the_study_names_them(tmp_path):
    names = ["weight", "pspwght", "finalwt", "wt_2", "weight_kg", "growth", "wtp", "w1"]
    people = import_answers(PEOPLE.assign(**dict.fromkeys(names, 1.5)), SURVEY, tmp_path / "p.db")

    def told(**keys):
        profile = twins(people, **keys).profile["b"]
        return [name for name in names if f"Your {name.replace('_', ' ')}:" in profile]

    assert told() == ["weight_kg", "growth", "wtp", "w1"]
    assert told(weight="w1") == names[:-1]
    assert told(weight=[]) == names


def test_where_n_and_columns_work_as_for_a_file(people):
    women = twins(people, where={"sex": "female", "age": "40+"}, columns=["age"])
    assert women.profile.to_dict() == {"c": "You are 52 years old."}
    assert set(twins(people, show="tax", n=2).index) < set(twins(people, show="tax", n=3).index)


def test_a_condition_a_sitting_and_a_given_profile(tmp_path):
    table = pd.DataFrame(
        {
            "id": "a",
            "condition": ["x", "x", "y"],
            "repeat": [1, 2, 1],
            "tax": [1, 3, 2],
            "profile": "You row.",
        }
    )
    people = import_answers(table, SURVEY, tmp_path / "p.db", partial=True)
    profile = twins(people, show="tax", condition="x", repeat=2).profile["a"]
    assert profile.startswith("You row.\n") and profile.endswith('too high." Agree')
    with pytest.raises(InputError, match="has the conditions x, y; choose one"):
        twins(people)
    with pytest.raises(InputError, match="1 sitting; lower repeat"):
        twins(people, condition="y", repeat=2)


def test_a_run_extends_without_paying_again_and_refuses_another_show(people, db):
    model = Model()
    study(people, model, show=["pets", "tax"], n=2).run(db)
    study(people, model, show=["tax", "pets"], n=4).run(db)
    assert len(model.prompts) == 4
    with pytest.raises(InputError, match=r"personas.show was \['pets', 'tax'\] and is now \['tax'\]"):
        study(people, model, show="tax").run(db)


def test_conditions_have_their_own_show_and_recipe(people):
    conditions = {"all": {}, "bare": {"personas": {"show": []}}, "short": {"personas": {"write": "minimal"}}}
    run = study(people, show="pets", conditions=conditions).run()
    profiles = run.personas().query("persona == 'c'").set_index("condition").profile
    assert (
        profiles["short"].startswith("You are a woman aged 52.\n\nThese") and "cats" not in profiles["bare"]
    )
    assert [shown_items(part) for part in run.snapshot().whole] == [{"cats"}, set(), {"cats"}]
    assert "**Own answers shown:** cats, dogs of life." in run.methods()
    assert "No person took part" not in run.methods()


def test_what_was_shown_survives_an_export(people, tmp_path):
    run = study(people, show="pets").run()
    run.export(tmp_path / "twins.csv", wide=True)
    again = import_answers(tmp_path / "twins.csv", run.snapshot().whole[0].instrument, tmp_path / "again.db")
    assert shown_items(again.snapshot().whole[0]) == {"cats"}


@pytest.mark.parametrize(
    ("name", "items", "shown"),
    [
        ("first", {"i1": "Reworded.", "i2": "Two."}, {"i1"}),
        ("other", {"i1": "Unrelated.", "i7": "one"}, {"i7"}),
        ("other", {"age": "How old are you?", "i2": "Two."}, {"age"}),
    ],
)
def test_a_shown_item_is_known_by_its_id_its_words_or_an_attribute(tmp_path, name, items, shown):
    first = Instrument(name="first", labels=AGREE, items=["One.", "Two."])
    people = import_answers(pd.DataFrame({"age": [30], "i1": [1], "i2": [2]}), first, tmp_path / "p.db")
    asked = Instrument(name=name, labels=AGREE, items=[{"id": k, "text": v} for k, v in items.items()])
    assert shown_items(study(people, instrument=asked, show="i1").run().snapshot().whole[0]) == shown


def test_bad_input_names_the_fix(people, tmp_path):
    with pytest.raises(InputError, match="unknown item or scale in show 'pet'; did you mean 'pets'"):
        twins(people, show="pet")
    with pytest.raises(InputError, match="nothing is known of these people"):
        twins(people, columns=[])
    with pytest.raises(InputError, match="holds no imported answers"):
        twins(study(people).run())
    wordless = Instrument(name="bare", labels=AGREE, items=[{"id": "tax"}])
    with pytest.raises(InputError, match="no text to show for tax"):
        twins(import_answers(PEOPLE[["tax"]], wordless, tmp_path / "bare.db"), show="tax")


def test_open_answers_that_identify_are_sent_only_on_request(tmp_path):
    people = import_answers(PEOPLE.assign(why="Write to ana@example.org"), SURVEY, tmp_path / "p.db")
    with pytest.raises(InputError, match="answers to 'why' identify people"):
        twins(people, show="why")
    assert "ana@example.org" in twins(people, show="why", keep_identifying="why").profile["b"]


def test_third_party_wording_is_fetched(reference, tmp_path):
    table = pd.read_csv(reference / "data/human/ipip120_with_age.csv", nrows=3)
    people = import_answers(table, "ipip-neo-120", tmp_path / "p.db", id="case")
    texts = json.loads((reference / "data/upstream/ipip-neo-120.en.json").read_text())["questions"]
    assert f'- "{texts[30]["text"]}" Moderately Inaccurate' in twins(people, show="anxiety").profile["1"]


def test_an_experiment_is_retold_as_the_person_saw_it_and_gives_nothing_else_away(tmp_path):
    poll = Instrument(
        name="poll",
        labels=AGREE,
        missing={"Don't know": 8},
        factors={"frame": {"a": "welfare", "b": "help for the poor"}},
        blocks={"news": {"stimulus": "The budget has grown."}},
        items=[
            {"id": "tax", "text": "Taxes are too high."},
            {"id": "cut", "text": "At {{ persona.age }}: cut {{ factors.frame }}?", "block": "news"},
            {
                "id": "sure",
                "text": "You said {{ answers.tax }} and {{ answers.cut }}. Sure?",
                "block": "news",
            },
            {"id": "job", "text": "Which job?", "kind": "conjoint", "attributes": {"pay": ["low", "high"]}},
        ],
    )
    row = {"age": 30, "frame": "b", "job_1_1_pay": "high", "job_1_2_pay": "low"}
    table = pd.DataFrame([row | {"tax": 1, "cut": 3, "sure": 8, "job_1": 2}])
    twin = twins(import_answers(table, poll, tmp_path / "p.db"), show="cut,sure,job").iloc[0]
    assert twin.profile.splitlines() == [
        "You are 30 years old.",
        "",
        "These are answers that you gave earlier. You were asked: The budget has grown.",
        '- "At 30: cut help for the poor?" Agree',
        '- "You said … and Agree. Sure?" Don\'t know',
        "These are other answers that you gave.",
        '- "Which job?" pay: low (rather than pay: high)',
    ]
    assert twin.frame == "b" and json.loads(twin.profile_shows)["answers"]["sure"][0] is None


def test_an_answer_in_several_columns_is_shown_by_its_questions_name(tmp_path):
    items = [
        {"id": "own", "kind": "multi", "text": "What do you own?", "labels": ["Car", "Boat"]},
        {"id": "aims", "kind": "rank", "text": "Rank these.", "labels": ["Pay", "Time"]},
    ]
    table = pd.DataFrame([{"own_1": 1, "own_2": 0, "aims_1": 2, "aims_2": 1}])
    people = import_answers(table, Instrument(name="wants", items=items), tmp_path / "p.db")
    assert twins(people, show="own,aims").profile.iloc[0].splitlines()[1:] == [
        '- "What do you own? [Car]" Chosen',
        '- "What do you own? [Boat]" Not chosen',
        '- "Rank these. [Pay]" number 2 of 2',
        '- "Rank these. [Time]" number 1 of 2',
    ]


def test_a_twin_is_asked_in_its_persons_arm(tmp_path):
    items = [
        {"id": "cut", "text": "Cut {{ factors.frame }}?"},
        {"id": "job", "text": "Which job?", "kind": "conjoint", "attributes": {"pay": ["a", "b", "c"]}},
    ]
    poll = Instrument(name="poll", labels=AGREE, factors={"frame": ["aid", "welfare"]}, items=items)
    table = pd.DataFrame({"age": range(30, 36), "frame": "welfare", "cut": 1, "job_1": 1})
    people = import_answers(table.assign(job_1_1_pay="c", job_1_2_pay="a"), poll, tmp_path / "p.db")
    model = Model()
    study(people, model, poll).run()
    sent = "\n".join(model.prompts)
    assert sent.count("Cut welfare?") == sent.count("1 = pay: c\n2 = pay: a") == 6 and "frame" not in sent


@pytest.mark.parametrize("factor", ["name", "gender"])
@pytest.mark.parametrize(
    "keys", [{}, {"columns": ["age"]}, {"traits": "big-five"}, {"traits": "big-five", "write": "enriched"}]
)
def test_a_twin_keeps_its_persons_arm_whatever_that_is_called(tmp_path, factor, keys):
    levels = {"Woman": "Lakisha", "Man": "Greg", "None": "somebody"}
    items = [{"id": "hire", "text": f"Hire {{{{ factors.{factor} }}}}?"}]
    poll = Instrument(name="poll", labels=AGREE, factors={factor: levels}, items=items)
    arms = ["Woman", "Woman", "Woman", "None", "Woman", "Man"]
    table = pd.DataFrame({"age": range(30, 36), factor: arms, "hire": 1})
    people, model = import_answers(table, poll, tmp_path / "p.db"), Model()
    made = study(people, model, poll, **keys).run().personas()
    assert made[factor].tolist() == arms and "sex" not in made
    sent = "\n".join(model.prompts)
    assert sent.count("Hire Lakisha?") == 4 and not re.search("Woman|female", sent)
    assert twins(people, where={factor: "Man"}, **keys).age.tolist() == [35]
