"""calibrate, on made-up polls whose truth is known, and on Pew's where the reference data is here."""

import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from helpers import study
from polls import Poll, coverage, distance, shares_around
from reported import report_of, section, unexplained, words

import agentsim
from agentsim import Instrument, Study
from agentsim.analysis import NotApplicable
from agentsim.cli import app
from agentsim.errors import InputError
from agentsim.util.downloads import Download


@pytest.fixture(scope="module")
def poll():
    return Poll()


@pytest.fixture(scope="module")
def run(poll, tmp_path_factory):
    return poll.run(tmp_path_factory.mktemp("calibrate") / "run.db")


@pytest.fixture(scope="module")
def result(poll, run):
    return run.analyze("calibrate", known=poll.counts(30))


def errors_of(result):
    return result.tables["errors"].set_index("predictor").distance


def test_new_items_are_predicted_about_as_well_as_it_says(poll, result):
    shares = poll.with_truth(result.tables["shares"])
    new, errors = shares[shares.source == "predicted"], errors_of(result)
    assert new["item"].nunique() == 30 and new.known.isna().all()
    assert distance(new, "calibrated") < distance(new, "raw") / 3
    assert distance(new, "calibrated") == pytest.approx(errors.calibrated, abs=0.025)
    assert coverage(new) >= 0.88 and (new.high - new.low).mean() < 0.3
    assert np.allclose(shares.groupby("item").calibrated.sum(), 1)
    assert [verdict.outcome for verdict in result.verdicts] == ["pass"]


def test_the_errors_are_those_of_the_table_of_shares(poll, result):
    known = result.tables["shares"].dropna(subset="known").assign(uniform=0.25)
    for predictor in ("raw", "calibrated", "uniform"):
        assert errors_of(result)[predictor] == pytest.approx(distance(known, predictor, "known"))
    assert known.raw.iloc[0] == pytest.approx((poll.answers.q1 == 1).mean())


def test_no_item_or_battery_sees_its_own_people(poll, run):
    counts = poll.counts(30).assign(wave=lambda table: table.index // 20)
    changed = counts.assign(count=counts["count"].where(counts.wave > 0, counts["count"].to_numpy()[::-1]))
    one, other = (run.analyze("calibrate", known=own, battery="wave") for own in (counts, changed))
    moved = (one.tables["shares"].calibrated - other.tables["shares"].calibrated).abs()
    assert moved[:20].max() < 1e-9 and moved[20:].max() > 0.01
    assert "held out in 6 batteries" in one.findings[0]


def test_twin_items_flatter_the_error_unless_they_are_held_out_together(db):
    poll = Poll([4] * 40)
    for number in range(1, 41):
        stem = (number - 1) // 5
        poll.truth[f"q{number}"] = np.random.default_rng(stem).dirichlet([2] * 4)
    items = [
        {
            "id": f"b{n // 5}_{n}",
            "text": "?",
            "scale": f"s{n // 5}",
            "labels": [f"{c}{n // 5}" for c in "abcd"],
        }
        for n in range(40)
    ]
    ids = {f"q{n}": item["id"] for n, item in enumerate(items, 1)}
    run = agentsim.import_answers(poll.answers.rename(columns=ids), Instrument(name="x", items=items), db)
    known = poll.counts().replace({"item": ids})
    alone, by_scale, by_pattern = (
        errors_of(run.analyze("calibrate", known=known, battery=battery))
        for battery in (None, "scale", r"b\d")
    )
    assert by_scale.calibrated == by_pattern.calibrated > 1.5 * alone.calibrated


def test_the_worth_is_the_size_of_a_sample_that_errs_as_much(result):
    known = result.tables["shares"].dropna(subset="known")
    size = round(result.tables["errors"].set_index("predictor").worth.calibrated)
    samples = np.random.default_rng(0).binomial(size, known.known, (200, len(known))) / size
    theirs, ours = (
        ((samples - known.known.to_numpy()) ** 2).mean(),
        ((known.calibrated - known.known) ** 2).mean(),
    )
    assert theirs == pytest.approx(ours, rel=0.12)
    # The textbook 384 people give 5 points on a share of a half.
    assert result.tables["items"].people_needed.max() == pytest.approx(384 - size, abs=2)


def test_a_few_people_and_the_prediction_beat_either_alone(poll, run):
    rng, known = np.random.default_rng(1), poll.counts()
    known.loc[120:, "count"] = np.concatenate(
        [rng.multinomial(19, own) for own in list(poll.truth.values())[30:]]
    )
    result = run.analyze("calibrate", known=known)
    few = poll.with_truth(result.tables["shares"]).query("source == 'combined'")
    assert few["item"].nunique() == 30 and result.tables["summary"].known_items[0] == 30
    assert distance(few, "calibrated") < min(distance(few, "known"), distance(few, "predicted"))
    assert coverage(few) >= 0.9


@pytest.mark.parametrize("known", [10, 40])
def test_random_answers_earn_no_gain(tmp_path, known):
    for seed in range(3):
        poll = Poll([2, 5] * 20, seed)
        noise = pd.DataFrame(
            {name: poll.rng.integers(len(own), size=40) + 1 for name, own in poll.truth.items()}
        )
        result = poll.run(tmp_path / f"{seed}.db", noise).analyze("calibrate", known=poll.counts(known))
        assert result.verdicts[0].outcome != "pass"
    assert "adds nothing" in result.findings[0]


def test_personas_that_are_already_right_are_not_spoilt(poll, db):
    right = pd.DataFrame({name: poll.drawn(own, 600) for name, own in poll.truth.items()})
    shares = poll.with_truth(poll.run(db, right).analyze("calibrate", known=poll.counts(10)).tables["shares"])
    assert distance(shares, "calibrated") < distance(shares, "raw") + 0.005


def test_ten_known_items_beat_plain_shrinkage(poll, run):
    shares = poll.with_truth(run.analyze("calibrate", known=poll.counts(10)).tables["shares"])
    shares["shrunk"] = 0.35 * shares.raw + 0.65 * shares.groupby("option").known.transform("mean")
    assert distance(shares[40:], "calibrated") < distance(shares[40:], "shrunk")


@pytest.mark.parametrize("kind", ["rating", "choice"])
def test_items_of_a_new_shape_are_predicted_and_named(db, kind):
    poll = Poll([4] * 20 + [2, 3, 5, 7] * 4)
    result = poll.run(db, kind=kind).analyze("calibrate", known=poll.counts(20))
    new = poll.with_truth(result.tables["shares"]).query("source == 'predicted'")
    assert distance(new, "calibrated") < 0.7 * distance(new, "raw") and coverage(new) >= 0.9
    assert result.tables["items"].unlike.tolist() == [False] * 20 + [True] * 16
    assert any("16 items (q21" in finding for finding in result.findings)


@pytest.mark.parametrize("last", ["Refused", "Option e"])
def test_a_rare_last_option_is_learnt_whatever_it_is_called(db, last):
    poll = Poll([4] * 24)
    poll.truth = {name: np.append(0.99 * own, 0.01) for name, own in poll.truth.items()}
    poll.answers.iloc[:12] = 5
    run = poll.run(db, labels=[*"abcd", last])
    lasts = run.analyze("calibrate", known=poll.counts(12)).tables["shares"].query("option == 5")
    assert np.allclose(lasts.raw, 0.2) and lasts.calibrated.between(0.005, 0.02).all()
    assert lasts.high.max() < 0.05


def test_a_run_of_people_gives_what_its_weighted_toplines_give(poll, run, db):
    people = pd.DataFrame({name: poll.drawn(own, 300) for name, own in list(poll.truth.items())[:12]})
    weights = poll.rng.uniform(0.5, 2, 300)
    agentsim.import_answers(people.assign(w=weights), poll.instrument(), db, partial=True)
    table = people.assign(w=weights / weights.sum()).melt("w", var_name="item", value_name="option")
    table = table.groupby(["item", "option"]).w.sum().rename("share").reset_index()
    table["n"] = round(weights.sum() ** 2 / (weights**2).sum())
    from_run = run.analyze("calibrate", known=agentsim.open(db), weight="w").tables["shares"]
    pd.testing.assert_frame_equal(from_run, run.analyze("calibrate", known=table).tables["shares"])


def test_answers_that_the_profiles_show_are_left_out(poll, run):
    result = run.analyze("calibrate", known=poll.counts(8), shown="q1,q2")
    assert result.tables["summary"].known_items[0] == 6 and "q1" not in set(result.tables["shares"]["item"])


def test_each_condition_is_calibrated_alone_and_the_command_gives_json(poll, db, capsys):
    both = pd.concat(
        [poll.answers.assign(condition="good"), poll.answers.clip(upper=1).assign(condition="flat")]
    )
    poll.run(db, both)
    poll.counts(20).to_csv(db.with_suffix(".csv"), index=False)
    app(
        ["analyze", str(db), "calibrate", "--set", f"known={db.with_suffix('.csv')}", "--json"],
        standalone_mode=False,
    )
    printed = json.loads(capsys.readouterr().out)
    assert {one["condition"]: one["outcome"] for one in printed["verdicts"]} == {
        "good": "pass",
        "flat": "fail",
    }
    assert {"condition", "item", "option", "raw", "calibrated", "low", "high"} <= printed["tables"]["shares"][
        0
    ].keys()


def test_what_it_cannot_do_is_named(poll, run):
    with pytest.raises(NotApplicable, match="option known, or the instrument pew-anchors"):
        run.analyze("calibrate")
    with pytest.raises(NotApplicable, match="5 or more items.*not 4"):
        run.analyze("calibrate", known=poll.counts(4))
    with pytest.raises(NotApplicable, match="3 or more batteries, not 1"):
        run.analyze("calibrate", known=poll.counts(8), battery="q")
    for options, message in [
        ({"battery": "wave"}, "groups no known items"),
        ({"battery": "("}, "is no pattern"),
        ({"weight": "w"}, "weight is for a run of people"),
        ({"shown": "q99"}, "unknown item or scale"),
    ]:
        with pytest.raises(InputError, match=message):
            run.analyze("calibrate", known=poll.counts(8), **options)


@pytest.fixture
def centre_of(tmp_path, monkeypatch):
    """Made-up questions stand in for Pew's. A text fixes where its answers lie."""

    def centre_of(text):
        return zlib.crc32(text.encode()) % 160 / 100 - 0.8

    questions = {}
    for item in Instrument.load("pew-anchors").items:
        text, labels = f"How about {item.id}?", ["Much", "Some", "Little", "None", "Refused"]
        counts = [*(1000 * shares_around(centre_of(text), 4, 0.7)).round().astype(int).tolist(), 7]
        questions[item.id] = {
            "question": f"{text} {labels}",
            "choices": labels,
            "choice_counts": dict(zip("12345", counts, strict=True)),
        }
    (tmp_path / "pew.json").write_text(json.dumps(questions))
    monkeypatch.setattr(Download, "fetch", lambda self: tmp_path / "pew.json")
    return centre_of


def anchored(centre_of, path, anchors="pew-anchors"):
    def answer(messages):
        sheet = re.findall(r"^(\d+)\. (.*)$", messages[-1]["content"], re.M)
        return json.dumps(
            {number: int(shares_around(centre_of(text), 4, 1).argmax()) + 1 for number, text in sheet}
        )

    own = {"name": "own", "labels": ["Much", "Some", "Little", "None"], "items": ["Tea?", "Coffee?"]}
    return Study(instrument=[anchors, own], personas=["You row."], backend=answer).run(path)


def test_the_anchors_are_enough_and_the_report_explains_it(centre_of, db):
    run = anchored(centre_of, db)
    shares = run.analyze("calibrate").tables["shares"]
    assert shares.groupby("instrument").size().to_dict() == {"own": 8, "pew-anchors": 250}
    assert shares.label[:5].tolist() == ["Much", "Some", "Little", "None", "Refused"]
    tea = shares[shares["item"] == "i1"].assign(truth=shares_around(centre_of("Tea?"), 4, 0.7))
    assert distance(tea, "calibrated") < 0.15 < 0.4 < distance(tea, "raw")

    page = report_of(run)
    own = section(page, "analysis-calibrate")
    assert "2017 to 2021" in words(own) and own.count("<figcaption>") == 2
    assert "terms of use apply" in words(page) and not unexplained(page)


def test_a_small_pilot_joins_the_anchors_and_a_reworded_anchor_is_dropped(centre_of, db):
    run = anchored(
        centre_of, db, Instrument.load("pew-anchors").reworded({"SAFECRIME_W26": "Something else?"})
    )
    result = run.analyze("calibrate", known=pd.DataFrame({"item": "i1", "option": [1, 2], "count": [4, 6]}))
    sources = result.tables["items"].set_index("item").source
    assert sources[["SAFECRIME_W26", "i1", "i2"]].tolist() == ["predicted", "combined", "predicted"]
    assert result.tables["summary"].known_items[0] == 49
    assert result.tables["shares"].label[0] == "Much"
    assert any("reworded" in finding for finding in result.findings)


def test_the_anchors_are_whole_samples_with_no_doubtful_count(reference):
    published = json.loads((reference / "data/upstream/opinionqa.json").read_text())
    sizes = pd.Series({name: sum(own["choice_counts"].values()) for name, own in published.items()})
    largest = sizes.groupby(lambda name: name.rpartition("_")[2]).transform("max")
    anchors = Instrument.load("pew-anchors").worded()
    assert len(anchors.items) == 50
    for item in anchors.items:
        assert sizes[item.id] == largest[item.id] and 0 not in published[item.id]["choice_counts"].values()
        assert list(anchors.offered(item).labels) == published[item.id]["choices"]


def test_pews_waves_are_predicted_from_each_other(reference, db):
    published = json.loads((reference / "data/upstream/opinionqa.json").read_text())
    answers = pd.read_csv(reference / "data/opinionqa/personas.csv.gz", nrows=300).drop(columns="id")
    items = [{"id": name, "text": name, "labels": published[name]["choices"]} for name in answers]
    rows = [(name, *row) for name in answers for row in published[name]["choice_counts"].items()]
    run = agentsim.import_answers(answers, Instrument(name="pew", items=items), db)
    known = pd.DataFrame(rows, columns=["item", "option", "count"])
    errors = errors_of(run.analyze("calibrate", known=known, battery=r"W\d+$"))
    assert errors.calibrated <= 0.16 and errors.raw > 0.3 and errors.no_model > 0.2


def test_a_run_with_other_kinds_of_item_is_calibrated_on_those_with_options(poll, db):
    others = [
        {"id": "pets", "kind": "multi", "text": "Which?", "labels": ["Cat", "Dog"]},
        {"id": "why", "kind": "text", "text": "Why?"},
    ]
    instrument = Instrument(name="poll", items=[*poll.instrument().items[:6], *others])
    answers = poll.answers.iloc[:, :6].assign(pets_1=1, pets_2=[0, 1] * 30, why="So.")
    result = agentsim.import_answers(answers, instrument, db).analyze("calibrate", known=poll.counts(6))
    assert result.tables["items"]["item"].tolist()[6:] == ["pets_1", "pets_2"]


def test_stored_probabilities_are_used_in_place_of_draws(poll, server, db):
    chances = [0.5, 0.2, 0.1, 0.05, 0.15]
    top = [{"token": str(code), "logprob": np.log(chance)} for code, chance in enumerate(chances, 1)]
    server.behave = lambda seen: "1"
    server.tokens = lambda seen, reply: [{"token": "1", "logprob": -1.0, "top_logprobs": top}]
    instrument = Instrument(name="poll", items=poll.instrument(labels=[*"abcd", "Refused"]).items[:6])
    run = study(
        server, instrument=instrument, asking={"method": "probabilities"}, backend={"temperature": 1}
    ).run(db)
    result = run.analyze("calibrate", known=poll.counts(6))
    assert result.tables["shares"].raw.tolist() == pytest.approx(chances * 6)
    assert result.tables["shares"].query("option == 5").known.isna().all()
