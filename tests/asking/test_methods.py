import json
import math
import random
import re

import numpy as np
import pytest
from helpers import assert_all_right, item_text, study, write_study
from ppi_py import ppi_mean_ci, ppi_mean_pointestimate
from server import LABELS, error, truth
from simulate import answers_from, factor_instrument, run_of, table_of

from agentsim import InputError, Instrument, Study
from agentsim.asking.reading.distributions import read_stated
from agentsim.model.options import Offer
from agentsim.stats.ppi import rectified_mean


def respondent(first_place=0.0, shift_if=None):
    """Answers by meaning with some noise, or takes the first option with a chance of `first_place`."""

    def reply(seen, rng):
        answers = {}
        for key, text in seen.items.items():
            meant = (truth(seen.persona, "trait") + truth(seen.persona, text) + 1) // 3 + rng.choice(
                [0, 0, 1]
            )
            meant += bool(shift_if and shift_if in seen.prompt)
            answers[key] = 1 if rng.random() < first_place else seen.labels.index(LABELS[meant - 1]) + 1
        return json.dumps(answers)

    return lambda seen: [reply(seen, random.Random(seen.body["seed"] + n)) for n in range(seen.n)]


@pytest.mark.parametrize("orders", [["fixed", "reversed"], ["shuffled"]])
@pytest.mark.parametrize("bias", [0, 0.15])
def test_position_bias_is_caught_and_its_absence_cleared(server, db, orders, bias):
    server.behave = respondent(bias)
    run = study(
        server, 60, 20, repeats=3, asking={"items_per_request": 5}, grid={"asking": {"option_order": orders}}
    ).run(db)
    result = run.analyze("robustness")
    assert ("There is position bias" in " ".join(result.lead)) == bool(bias)
    if bias:
        assert "place 1 of 6" in result.lead[-1] and result.tables["positions"].pull[0] == pytest.approx(
            -2.5 * bias, abs=0.1
        )
    assert dict(result.figures)


def test_a_shift_is_set_against_repeat_noise_and_a_rerun(server, db):
    server.behave = respondent(shift_if="unflattering")
    conditions = {
        "plain": {},
        "honest": {"asking": {"prompt": "antialign"}},
        "small": {"asking": {"items_per_request": 4}},
    }
    result = study(server, 40, 12, seed=2, repeats=4, conditions=conditions).run(db).analyze("robustness")
    honest, small = result.tables["shifts"].itertuples()
    assert (
        honest.shift == pytest.approx(1, abs=0.05)
        and honest.q < 0.001 < small.q
        and small.differs_in == "asking.items_per_request"
    )
    assert honest.repeat_sd == pytest.approx(math.sqrt(2 / 9 / 12), rel=0.15)
    assert honest.spearman == pytest.approx(honest.spearman_of_a_rerun, abs=0.02) and result.lead[
        0
    ].startswith("honest: No, the means change. Against plain")


def test_a_grid_in_a_study_file_crosses_conditions_and_the_order_is_recorded(server, tmp_path):
    grid = '[grid]\nbackend.model = ["m1", "m2"]\nasking.option_order = ["fixed", "shuffled"]\n[conditions.a]\n[conditions.b]\nasking.item_order = "shuffled"'
    run = Study.load(write_study(tmp_path, server, 1, backend=grid)).run(tmp_path / "run.db")
    assert_all_right(run, 8 * 7)
    sheets = run.sheets().set_index("condition")
    last = sheets.loc["b & model=m2 & option_order=shuffled"]
    texts = [item_text(item) for item in json.loads(last["items"])]
    labels = [LABELS[option - 1] for option in json.loads(last.options)[0]]
    sent = [(seen.body["model"], list(seen.items.values()), seen.labels) for seen in server.seen]
    assert len(sheets) == 8 and ("m2", texts, labels) in sent
    with pytest.raises(InputError, match="grid: asking.prompt needs a list"):
        study(server, grid={"asking.prompt": "standard"})


def test_other_wording_keeps_the_key(server, db, tmp_path):
    (tmp_path / "plain.csv").write_text("id,text\ni2,Put another way.\n")
    run = study(server, 5, 3, conditions={"a": {}, "b": {"asking": {"wording": tmp_path / "plain.csv"}}}).run(
        db
    )
    assert {seen.items["2"] for seen in server.seen} == {item_text("i2"), "Put another way."}
    assert run.analyze("robustness").tables["shifts"].differs_in.tolist() == ["the wording"]
    with pytest.raises(InputError, match="unknown item of test 'i9'"):
        study(server, asking={"wording": {"i9": "?"}})


CHANCES = [0.05, 0.5, 0.2, 0.1, 0.0, 0.05]


def tokens_of(seen, reply):
    """The answer's token has CHANCES, split over two spellings. Any other digit is nearly certain."""
    pieces, content = re.findall(r" ?\d|[^\d ]+| ", reply), []
    answer = (
        max(place for place, piece in enumerate(pieces) if piece.strip().isdigit())
        if "{" in reply
        else pieces.index(" 1" if " 1" in pieces else "1")
    )
    for place, piece in enumerate(pieces):
        others = [(f"{space}{n}", p / 2) for n, p in enumerate(CHANCES, 1) for space in ("", " ") if p] + [
            ("I", 0.1)
        ]
        top = [
            {"token": token, "logprob": math.log(p), "bytes": None}
            for token, p in (others if place == answer else [(piece, 0.99)])
        ]
        content.append({"token": piece, "logprob": -1.0, "bytes": None, "top_logprobs": top})
    return content


@pytest.mark.parametrize("reply", ["1", '{"1": 1}', "Answer: 1 (Not like me at all). I have 1 cat."])
def test_hosted_probabilities_are_read_at_the_answers_token(server, kind, db, tmp_path, reply):
    server.behave, server.tokens = lambda seen: reply, tokens_of
    run = study(
        server, 1, 2, kind, {"temperature": 0.5}, repeats=500, asking={"method": "probabilities"}
    ).run(db)
    assert (
        len(server.seen) == 2
        and server.seen[0].body["top_logprobs"] == 20
        and "temperature" not in server.seen[0].body
    )
    table = run.probabilities()
    np.testing.assert_allclose(table.probability * table.valid_mass, CHANCES * 2)
    assert "90.0% fell on valid options" in str(run.status())
    cooled = np.square(CHANCES) / np.square(CHANCES).sum()
    assert run.answers().value.mean() == pytest.approx(cooled @ range(1, 7), abs=0.08)
    expected = run.analyze("profile", basis="expected")
    assert (
        expected.tables["scores"]["mean"][0] == pytest.approx(cooled @ range(1, 7))
        and "expected values" in expected.findings[-1]
    )
    assert "seeded draws" in run.analyze("profile").findings[-1]
    assert run.replay(tmp_path / "new.db").answers().equals(run.answers())


def test_a_server_without_probabilities_is_an_error_that_names_the_fix(server, db):
    scored = study(server, asking={"method": "probabilities"})
    with pytest.raises(InputError, match='gave no token probabilities.*"stated"'):
        scored.run(db)
    server.behave = lambda seen: error(400, "logprobs are not supported")
    with pytest.raises(InputError, match='"stated"'):
        scored.run(db)
    with pytest.raises(InputError, match="gives no token probabilities"):
        study(
            server, kind="litellm", backend={"model": "ollama_chat/x"}, asking={"method": "probabilities"}
        ).run(db)


def test_stated_probabilities_are_asked_once_mended_and_mapped_back(server, db):
    def behave(seen):
        stated = {key: [float(n == answer) for n in range(1, 7)] for key, answer in seen.answers().items()}
        return json.dumps(stated | ({"2": [0.9] * 6} if len(stated) == 7 else {}))

    server.behave = behave
    for repeats in (2, 5):
        run = study(server, 2, repeats=repeats, asking={"method": "stated", "option_order": "reversed"}).run(
            db
        )
        assert_all_right(run, 14 * repeats)
    assert [len(seen.items) for seen in server.seen] == [7, 7, 1, 1]
    assert (
        run.probabilities().query("probability == 1").option.tolist()
        == run.answers().query("repeat == 1").value.tolist()
    )


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ('```json\n{"1": [0.2, 0.8]}\n```', [0.2, 0.8]),
        ('{"1": {"2": "80%", "1": "20%"}}', [0.2, 0.8]),
        ('{"Yes": 80, "No": 20}', [0.2, 0.8]),
        ("[.2, .75]", [0.2, 0.75]),
        ('{"1": [0.2, 0.2]}', "no_distribution"),
        ('{"1": [-0.2, 1.2]}', "no_distribution"),
        ('{"1": [0.2, 0.3, 0.5]}', "no_distribution"),
        ('{"1": 2}', "no_distribution"),
        ('{"1": [0.2, 0.8', "cut_off"),
        ('{"0": [0.2, 0.8]}', "wrong_keys"),
        ("I cannot say.", "refusal"),
    ],
)
def test_a_stated_distribution_must_be_one(reply, expected):
    assert read_stated(reply, 1, Offer((1, 2), ("No", "Yes"), (1, 2)), False) == [expected]


SURVEY = Instrument(
    name="pets",
    items=[
        {"id": "pet", "text": "Do you have a pet?", "kind": "choice", "labels": ["Yes", "No"]},
        {
            "id": "which",
            "text": "Which?",
            "kind": "choice",
            "labels": ["Cat", "Dog", "Fish"],
            "show_if": {"pet": "Yes"},
        },
        {"id": "why", "text": "Why a dog?", "kind": "text", "show_if": {"which": [2]}},
        {"id": "joy", "text": "How happy are you?", "labels": ["Not", "Very"], "scale": "joy"},
    ],
)


def owner(seen):
    choice = {
        "Do you have a pet?": "No" if seen.persona == "p0" else "Yes",
        "Which?": "Dog" if seen.persona == "p1" else "Cat",
    }
    return choice.get(seen.items["1"], "Very") if seen.labels else "I can't live without him.\n2 walks a day."


@pytest.mark.parametrize("memory", [False, True])
def test_an_ordinary_questionnaire_branches_and_resumes(server, db, tmp_path, memory):
    pretest = study(server, instrument=SURVEY, asking={"memory": memory, "option_order": "reversed"})
    server.behave = lambda seen: error(401) if len(server.seen) == 6 else owner(seen)
    with pytest.raises(Exception, match="API key"):
        pretest.run(db)
    run = pretest.run(db)
    answers = run.answers()
    assert answers.label.fillna(answers.text).fillna(answers.missing_reason).tolist() == [
        *("No", "not_shown", "not_shown", "Very"),
        *("Yes", "Dog", "I can't live without him.\n2 walks a day.", "Very"),
        *("Yes", "Cat", "not_shown", "Very"),
    ]
    assert (
        len(server.seen) == 9 + 1
        and run.status().complete
        and run.replay(tmp_path / "new.db").answers().equals(answers)
    )
    last = [seen for seen in server.seen if seen.persona == "p1"][-1]
    remembered = [message["content"] for message in last.body["messages"] if message["role"] == "assistant"]
    assert remembered == (["2", "2", "I can't live without him.\n2 walks a day."] if memory else [])
    shares = run.analyze("frequencies").tables["options"].query("item == 'which'")
    assert (shares.share.tolist(), set(shares.personas)) == ([0.5, 0.5, 0], {2})
    run.export(tmp_path / "wide.parquet", wide=True)


def test_each_repeat_remembers_only_its_own_answers(server, db):
    def behave(seen):
        earlier = [json.loads(m["content"]) for m in seen.body["messages"] if m["role"] == "assistant"]
        return [
            json.dumps(earlier[-1] if earlier else dict.fromkeys(seen.items, n + 1)) for n in range(seen.n)
        ]

    server.behave = behave
    answers = (
        study(server, 1, 6, repeats=3, asking={"memory": True, "items_per_request": 2}).run(db).answers()
    )
    assert (answers.value == answers["repeat"]).all() and [seen.n for seen in server.seen] == [3, *[1] * 6]


@pytest.mark.parametrize(
    ("show_if", "message"),
    [
        ({"joy": 1}, "no earlier item"),
        ({"pet": "Yess"}, "unknown option of pet"),
        ({"pet": 3}, "unknown option"),
    ],
)
def test_a_branch_that_leads_nowhere_is_refused(show_if, message):
    with pytest.raises(InputError, match=message):
        Instrument(
            name="x",
            items=[SURVEY.items[0], {"text": "?", "kind": "text", "show_if": show_if}, SURVEY.items[3]],
        )


def biased_twins(rng, size):
    people = rng.normal(3, 1, size)
    return people, 1.5 + 0.7 * people + rng.normal(0, 0.4, size)


def test_rectified_intervals_cover_with_a_biased_model_and_are_narrower():
    rng, results = np.random.default_rng(0), []
    for _ in range(2000):
        real, twins = biased_twins(rng, 1100)
        results.append(rectified_mean(real[:100], twins[:100], twins[100:]))
    assert 0.93 < np.mean([one.low < 3 < one.high for one in results]) < 0.965
    assert np.mean([(one.high - one.low) / (one.human_high - one.human_low) for one in results]) < 0.65


def test_rectify_agrees_with_ppi_python(tmp_path):
    rng, own = np.random.default_rng(1), factor_instrument()
    traits = rng.normal(0, 0.8, (500, 3))
    real, synthetic = (
        answers_from(traits, own, rng)[:80],
        answers_from(0.6 * traits + 0.7, own, rng, repeats=3),
    )
    human = run_of(tmp_path / "human.db", own, table_of(real).sample(frac=1, random_state=0))
    result = run_of(tmp_path / "run.db", own, table_of(synthetic)).analyze("rectify", human=human.path)
    cases = [
        (result.tables["means"].iloc[0], real[:, 0, ::3].mean(axis=1), synthetic[..., ::3].mean(axis=(1, 2))),
        (result.tables["shares"].iloc[3], (real[:, 0, 0] == 4) * 1.0, (synthetic[..., 0] == 4).mean(axis=1)),
    ]
    for row, answers, twins in cases:
        expected = [
            ppi_mean_pointestimate(answers, twins[:80], twins[80:]),
            *ppi_mean_ci(answers, twins[:80], twins[80:], alpha=0.05),
        ]
        assert [row.estimate, row.low, row.high] == pytest.approx(np.ravel(expected), abs=1e-9)
    assert dict(result.figures)


def test_fewer_alternatives_are_asked_for_where_a_server_allows_only_five(server, kind, db):
    refusal = "Invalid value for 'top_logprobs': must be less than or equal to 5."
    server.behave = lambda seen: error(400, refusal) if seen.body["top_logprobs"] > 5 else "1"
    server.tokens = tokens_of
    run = study(server, 1, 3, kind, {"concurrency": 1}, asking={"method": "probabilities"}).run(db)
    assert [seen.body["top_logprobs"] for seen in server.seen] == [20, 5, 5, 5]
    assert run.answers().value.count() == 3


@pytest.mark.parametrize(("reply", "hidden"), [("<think>Hmm, low.</think> 1", 0), ("1", 300)])
def test_repeats_are_not_drawn_from_the_probabilities_after_one_thought(server, kind, db, reply, hidden):
    server.behave, server.tokens, server.reasoning_tokens = lambda seen: reply, tokens_of, hidden
    scored = study(server, 1, 1, kind, repeats=5, asking={"method": "probabilities"})
    with pytest.raises(InputError, match='thinks before it answers.*method = "choice"'):
        scored.run(db)
    server.behave, server.reasoning_tokens = lambda seen: "<think>\n\n</think> 1", 0
    assert scored.run(db).answers().value.count() == 5
