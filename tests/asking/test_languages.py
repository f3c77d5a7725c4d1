import json
import re
import sqlite3
from contextlib import closing

import pytest
from fielding import Respondents
from helpers import ROOT

from agentsim import InputError, Instrument, Persona, Study
from agentsim.model.languages import phrases_in

LANGUAGES = ["de", "es", "fr", "pt", "zh"]
LABELS = ["α", "β", "γ"]
ITEMS = [
    {"text": "δ", "scale": "s"},
    {"text": "δ", "scale": "s"},
    {"text": "δ", "kind": "choice"},
    {"text": "δ", "kind": "text"},
    *({"text": "δ", "kind": "number", **keys} for keys in ({"range": [0, 9]}, {"range": [0, 9], "decimals": 1}, {"decimals": 0})),
    *({"text": "δ", "kind": "multi", "labels": LABELS, **keys} for keys in ({}, {"least": 1}, {"least": 0, "most": 2}, {"least": 1, "most": 2}, {"least": 2, "most": 2})),
    {"text": "δ", "kind": "rank", "labels": LABELS},
    {"text": "δ", "kind": "rank", "labels": LABELS, "top": 2},
    {"text": "δ", "kind": "allocate", "labels": LABELS, "total": 10},
]  # fmt: skip


def prompts_in(language, items, **asking):
    """Every reply is useless, so that the prompts which ask again are seen too."""
    seen = []
    instrument = {"name": "poll", "labels": LABELS, "missing": ["ω"], "language": language, "items": items}
    study = Study(
        instrument=instrument,
        personas=[Persona("p", "ψ")],
        backend=lambda messages: seen.extend(message["content"] for message in messages) or "?",
        asking={"attempts": 2, **asking},
    )
    study.run()
    return " ".join(seen)


@pytest.mark.parametrize("language", LANGUAGES)
def test_no_english_is_left_in_a_built_in_prompt(language):
    text = prompts_in(language, ITEMS, prompt="antialign")
    text += prompts_in(language, ITEMS[1:3], prompt="character", reason=True)
    text += prompts_in(language, ITEMS[:2], method="stated")
    assert not re.findall(
        r"(?i)\b(?:the|with|of|you|your\w*|that|and|one|each|is|number|choose|whole)\b", text
    )
    assert "1 = α" in text and "1. δ" in text and '{"1": ' in text


def test_every_phrase_is_in_use_and_keeps_its_values():
    files = [*(ROOT / "prompts").glob("*.j2"), *(ROOT / "agentsim/model").rglob("*.py")]
    source = "".join(file.read_text() for file in files)
    for language in LANGUAGES:
        for english, own in phrases_in(language).items():
            assert english in source
            assert sorted(re.findall("{{.*?}}", english)) == sorted(re.findall("{{.*?}}", own))


def test_the_users_own_words_stay_and_the_run_says_who_translated(db, tmp_path):
    (tmp_path / "own.j2").write_text(
        '{% set system = profile %}Options: mine.\n{% include "_questions.j2" %}'
    )
    instrument = {"language": "German", "labels": ["Ja", "Nein"], "items": ["Answer for yourself."]}
    asked = Respondents()
    run = asked.study(instrument, 1, asking={"prompt": tmp_path / "own.j2"}).run(db)
    (prompt,) = asked.prompts("p0")
    assert prompt.startswith("Options: mine.") and "Antwortmöglichkeiten:" in prompt
    assert prompt.endswith("1. Answer for yourself.") and "German, model-translated" in run.methods()
    assert "not yet called" not in run.methods()
    with pytest.raises(InputError, match="the language of poll differs"):
        asked.study(instrument | {"language": "fr"}, 1, asking={"prompt": tmp_path / "own.j2"}).run(db)
    with pytest.raises(InputError, match="no built-in prompts in 'Klingon'"):
        Instrument(name="a", **instrument | {"language": "Klingon"})


def test_a_run_that_began_before_the_translations_goes_on_in_english(db):
    instrument, asked = {"labels": ["Sí", "No"], "items": ["¿Bien?"]}, Respondents()
    asked.study(instrument, 1).run(db)
    with closing(sqlite3.connect(db)) as file, file:
        definition = json.loads(file.execute("SELECT definition FROM conditions").fetchone()[0])
        del definition["template"]["phrases"], definition["instruments"][0]["language"]
        file.execute("UPDATE conditions SET definition = ?", [json.dumps(definition)])
    for count in (2, 3):
        asked.study(instrument | {"language": "es"}, count).run(db)
    assert asked.prompts("p0") == asked.prompts("p2") and "Options:" in asked.prompts("p2")[0]


def test_the_translated_ipip_has_its_language():
    assert [Instrument.load(f"ipip-neo-120{end}").language for end in ("", "-es", "-pt")] == [
        "en",
        "es",
        "pt",
    ]
