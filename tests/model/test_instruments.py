import csv
import hashlib
import json
import re

import numpy as np
import pandas as pd
import pytest
from aiohttp import web
from helpers import people, study
from hypothesis import given
from hypothesis import strategies as st
from ipipneo import IpipNeo

from agentsim import InputError, Instrument, Persona
from agentsim.model.instrument_keys import built_in_instruments
from agentsim.model.sameness import wording_differences
from agentsim.model.scoring import score

IPIP = Instrument.load("ipip-neo-120")


def five_factor_e(values, sex, age):
    answers = [{"id_question": n, "id_select": int(value)} for n, value in enumerate(values, 1)]
    result = IpipNeo(question=120).compute(sex=sex, age=int(age), answers={"answers": answers})
    percentiles = {}
    for entry in result["person"]["result"]["personalities"]:
        ((domain, content),) = entry.items()
        percentiles[domain] = content[domain[0].upper()]
        for facet in content["traits"]:
            (name,) = facet.keys() - {"trait", "score"}
            percentiles[name] = facet[name]
    return percentiles


def assert_agrees_with_five_factor_e(values, sexes, ages):
    groups = [({"M": "male", "F": "female"}[sex], age) for sex, age in zip(sexes, ages, strict=True)]
    scores = score(IPIP, values[:, None, :].astype(float), groups)
    expected = pd.DataFrame(map(five_factor_e, values, sexes, ages))
    np.testing.assert_allclose(scores.percentile[:, 0], expected[scores.scales], atol=1e-8)


def test_real_people_score_as_in_five_factor_e(reference):
    table = pd.read_csv(reference / "data/human/ipip120_with_age.csv")
    assert len(table) == 1000
    assert_agrees_with_five_factor_e(table.loc[:, "i1":"i120"].to_numpy(), table.sex, table.age)


def test_every_norm_group_scores_as_in_five_factor_e():
    ages = [10, 20, 21, 40, 41, 60, 61, 110] * 10
    values = np.random.default_rng(1).integers(1, 6, (len(ages), 120))
    assert_agrees_with_five_factor_e(values, ["M"] * 40 + ["F"] * 40, ages)


@pytest.mark.parametrize("group", [(None, 30), ("male", None), ("female", 999), ("male", -99)])
def test_norms_are_never_assumed(group):
    scores = score(IPIP, np.full((1, 1, 120), 3.0), [group])
    assert (scores.mean == 3).all()
    assert np.isnan(scores.t).all() and np.isnan(scores.percentile).all()


def test_a_scale_needs_two_thirds_of_its_items_and_is_prorated():
    values = np.full((1, 3, 120), 3.0)
    neuroticism = IPIP.key()["neuroticism"]
    values[0, 1, neuroticism[:8]] = values[0, 2, neuroticism[:9]] = np.nan
    scores = score(IPIP, values, [("male", 30)])
    assert scores.n_items[0, :, 0].tolist() == [24, 16, 15]
    np.testing.assert_allclose(scores.t[0, :, 0], [50 + 10 * (72 - 66.97) / 16.48] * 2 + [np.nan])


@given(st.lists(st.tuples(st.sampled_from([1, 2, 3, None]), st.booleans()), min_size=1, max_size=12))
def test_a_mean_is_that_of_the_keyed_answers(answers):
    items = [{"scale": "s", "reverse": reverse} for _, reverse in answers]
    own = Instrument(name="x", labels=["a", "b", "c"], items=items)
    (mean,) = score(own, np.array([[[v for v, _ in answers]]], dtype=float), [(None, None)]).mean.flat
    keyed = [4 - value if reverse else value for value, reverse in answers if value]
    enough = len(keyed) / len(answers) > 0.666
    assert mean == pytest.approx(sum(keyed) / len(keyed) if enough else np.nan, nan_ok=True)


def test_values_have_three_levels_and_are_centred():
    pvq = Instrument.load("pvq-rr")
    assert pd.Series(scale.level for scale in pvq.scales).value_counts().tolist() == [19, 10, 4]
    values = np.random.default_rng(2).integers(1, 7, 57).astype(float)
    scores = score(pvq, values[None, None], [(None, None)])
    centred = dict(zip(scores.scales, scores.centred.flat, strict=True))
    assert centred["tradition_10"] == pytest.approx(values[[17, 32, 39, 6, 37, 53]].mean() - values.mean())
    assert len(pvq.key()["conservation"]) == 15
    assert Instrument.load("open-values").key() == pvq.key()


def test_keys_agree_with_the_published_ones(reference):
    def rows(name):
        return list(csv.DictReader((reference / "data/keys" / name).read_text().splitlines()))

    def slug(name):
        return re.sub(r"\W", "_", name.lower())

    for size in (120, 300):
        ours = [(item.scale, item.reverse) for item in Instrument.load(f"ipip-neo-{size}").items]
        assert ours == [
            (slug(r["facet_name"]), r["reverse"] == "1") for r in rows(f"ipip_neo_{size}_key.csv")
        ]
    key, expected = Instrument.load("pvq-rr").key(), {}
    for row in rows("pvq_rr_values.csv"):
        for name in filter(
            None, (row["name"], row["value10"] and row["value10"] + "_10", row["higher_order"])
        ):
            expected.setdefault(slug(name), set()).update(int(n) - 1 for n in row["items"].split())
    assert {name: set(places) for name, places in key.items()} == expected


@pytest.mark.parametrize("name", built_in_instruments())
def test_built_in_wording_is_whole(reference, name):
    worded = Instrument.load(name).worded()
    if name != "pew-anchors":  # whose ids are Pew's
        assert [item.id for item in worded.items] == [f"i{n}" for n in range(1, len(worded.items) + 1)]
    assert len(set(worded.texts("female"))) >= 0.97 * len(worded.items)


def test_the_open_instruments_need_no_download_and_say_what_they_are():
    five, values = (Instrument.load(name).worded() for name in ("open-big-five", "open-values"))
    assert (len(five.items), len(values.items)) == (20, 57)
    assert all(sum(five.items[place].reverse for place in places) == 2 for places in five.key().values())
    assert all(
        "not validated on people" in one.terms and "model-written" in one.title for one in (five, values)
    )


def test_pvq_shows_its_terms_and_words_items_by_sex(reference, server, db, caplog):
    personas = [Persona("p0", "[p0]", sex="F"), Persona("p1", "[p1]", sex="man"), Persona("p2", "[p2]")]
    run = study(server, instrument="pvq-rr", personas=personas).run(db)
    pronouns = {seen.persona: re.search(r"to (him|her)\b", seen.items["1"])[1] for seen in server.seen}
    assert pronouns == {"p0": "her", "p1": "him", "p2": "him"}
    assert "commercial use needs a licence" in caplog.text and "commercial use" in str(run.status())
    assert "1 of 3 personas" in caplog.text


def test_own_wording_by_sex_and_the_rule_for_unknown_sex(server, db):
    own = Instrument(name="x", labels=["no", "yes"], items=[{"text": "He runs.", "text_female": "She runs."}])
    personas = [Persona("p0", "[p0]", sex="M"), Persona("p1", "[p1]", sex="non-binary")]
    study(server, instrument=own, personas=personas, asking={"unknown_sex": "female"}).run(db)
    assert {seen.persona: seen.items["1"] for seen in server.seen} == {"p0": "He runs.", "p1": "She runs."}


@pytest.fixture
def fetched(server, tmp_path, monkeypatch):
    """An instrument whose wording is on the loopback server."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    server.content = json.dumps({"questions": [{"id": 2, "text": "Second."}, {"id": 1, "text": "First."}]})

    async def serve(request):
        return web.Response(text=server.content)

    server.routes["/words.json"] = serve
    checksum = hashlib.sha256(server.content.encode()).hexdigest()
    source = {"file": "words.json", "url": f"{server.root}/words.json", "sha256": checksum}
    wording = {"format": "five-factor-e", "text": source}
    return Instrument(name="x", labels=["no", "yes"], items=[{}, {}], wording=wording)


def test_wording_is_fetched_once_and_announced(fetched, server, caplog):
    assert fetched.worded().texts("male") == ["First.", "Second."]
    assert "Downloading words.json" in caplog.text
    server.close()
    assert fetched.worded().texts("male") == ["First.", "Second."]


def test_a_changed_download_is_refused(fetched, server):
    server.content += " "
    with pytest.raises(InputError, match="checksum is wrong.*AGENTSIM_DATA"):
        fetched.worded()


def test_the_data_folder_replaces_the_download(fetched, server, tmp_path, monkeypatch):
    server.close()
    monkeypatch.setenv("AGENTSIM_DATA", str(tmp_path))
    with pytest.raises(InputError, match="words.json does not exist"):
        fetched.worded()
    (tmp_path / "words.json").write_text("{}")
    with pytest.raises(InputError, match="wrong checksum"):
        fetched.worded()
    (tmp_path / "words.json").write_text(server.content)
    assert fetched.worded().items[1].text == "Second."


def test_python_toml_and_tables_define_the_same_instrument(tmp_path):
    items = [
        {"id": "w1", "text": "I care.", "scale": "warmth"},
        {"id": "w2", "text": "I snap, often.", "scale": "warmth", "reverse": True},
    ]
    expected = Instrument(name="warmth", labels=["no", "yes"], items=items)
    head = 'name = "warmth"\nlabels = ["no", "yes"]\n'
    (tmp_path / "a.toml").write_text(
        "\ufeff" + head + '[[items]]\nid = "w1"\ntext = "I care."\nscale = "warmth"\nreverse = false\n'
        '[[items]]\nid = "w2"\ntext = "I snap, often."\nscale = "warmth"\nreverse = true\n'
    )
    (tmp_path / "b.toml").write_text(head + 'items = "items.csv"')
    (tmp_path / "items.csv").write_text(
        "My items\n\nID;Text;Scale;Reverse\nw1;I care.;warmth;\nw2;I snap, often.;warmth;R\n"
    )
    assert Instrument.load(tmp_path / "a.toml") == Instrument.load(tmp_path / "b.toml") == expected
    for table in (pd.DataFrame(items), tmp_path / "items.csv"):
        assert Instrument.from_table(table, name="warmth", labels=["no", "yes"]) == expected


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"text": ["a"], "reversed": [1]}, "'reversed' would be ignored; name it 'reverse'"),
        ({"text": ["a"], "keyed": ["-"]}, "'keyed' would be ignored"),
        ({"text": ["a"], "reverse": [-1]}, "line 1 has reverse = '-1'"),
        ({"question": ["a"]}, "no column 'text'"),
        ({"id": ["a", "b"], "text": ["a", None]}, "line 2 has no text"),
    ],
)
def test_a_table_that_would_be_scored_wrongly_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        Instrument.from_table(pd.DataFrame(columns), name="x", labels=["no", "yes"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"items": [{"text": "a", "reversed": True}]},
            "items 1: unknown key 'reversed'; did you mean 'reverse'",
        ),
        ({"items": [{"id": "a"}, {"id": "a"}]}, "item id 'a' appears 2 times"),
        ({"items": [{"scale": "Warm"}, {"scale": "warm"}]}, "would be two scales"),
        (
            {"items": [{"scale": "s"}, {"scale": "s", "labels": ["a", "b", "c"]}]},
            "differ in their number of options",
        ),
        ({"items": [{"scale": "s", "kind": "choice"}]}, "a choice item, which is not scored"),
        ({"scales": [{"name": "s"}]}, "'s' has no items"),
        ({"labels": ["0", "1", "Many"]}, "could mean two things"),
        ({"labels": ["Yes", "yes"]}, "label 'yes' appears 2 times"),
        ({"labels": ["Yes"]}, "give 2 to 101 options"),
    ],
)
def test_an_inconsistent_instrument_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        Instrument(**{"name": "x", "labels": ["no", "yes"], "items": ["a"]} | change)


def test_own_norms_give_normal_percentiles(server, db):
    norms = [{"sex": "male", "ages": [18, 99], "sums": {"s": [1, 1]}}]
    own = Instrument(name="x", labels=["no", "yes"], items=[{"text": "a", "scale": "s"}], norms=norms)
    server.behave = lambda seen: "2"
    scores = (
        study(server, instrument=own, personas=[Persona("m", age=30, sex="M"), *people(1)]).run(db).scores()
    )
    np.testing.assert_allclose(
        scores[["mean", "t", "percentile"]], [[2, 60, 84.1345], [2, np.nan, np.nan]], atol=1e-4
    )


def test_cutting_a_file_that_is_itself_cut_brings_nothing_back(tmp_path):
    def ids(file, **keys):
        return [item.id for item in Instrument(name=str(tmp_path / file), **keys).items]

    items = '[{scale = "a"}, {scale = "a"}, {scale = "a"}, {scale = "b"}]'
    (tmp_path / "whole.toml").write_text(
        f'name = "x"\nlabels = ["No", "Yes"]\nwithout = ["i1"]\nitems = {items}'
    )
    (tmp_path / "short.toml").write_text('name = "whole.toml"\nonly = ["i2", "i4"]')
    (tmp_path / "loop.toml").write_text('name = "loop.toml"\nonly = ["i1"]')
    assert ids("whole.toml", without=["i2"]) == ["i3", "i4"]
    assert ids("short.toml", only=["a"]) == ["i2"]
    with pytest.raises(InputError, match="names itself"):
        Instrument.load(tmp_path / "loop.toml")


def test_numbers_on_other_ranges_are_in_other_units():
    short, long = (Instrument(name="x", items=[{"kind": "number", "range": [0, top]}]) for top in (10, 100))
    assert short.structure() != long.structure()


def test_a_conjoint_with_its_attributes_in_another_order_is_worded_otherwise():
    def conjoint(names):
        attributes = {name: ["x", "y"] for name in names}
        return Instrument(name="x", items=[{"kind": "conjoint", "text": "Who?", "attributes": attributes}])

    assert wording_differences(conjoint("ab"), conjoint("ba"))
    assert not wording_differences(conjoint("ab"), conjoint("ab"))


def test_a_gap_in_a_data_frame_is_no_attribute():
    assert Persona("a", age=pd.NA, town="Oslo").attributes == {"town": "Oslo"}


def test_an_accent_that_is_stored_apart_makes_no_second_scale():
    with pytest.raises(InputError, match="would be two scales"):
        Instrument(name="x", labels=["No", "Yes"], items=[{"scale": "Wärme"}, {"scale": "Wa\u0308rme"}])
