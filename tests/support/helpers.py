"""Small studies, and the check that every stored answer is the server's own."""

import json
import subprocess
import sys
from pathlib import Path

from server import LABELS, truth

from agentsim import Instrument, Persona, Study

ROOT = Path(__file__).parents[2]
AGENTSIM = [sys.executable, "-m", "agentsim"]
WEAK_MODEL = ROOT / "tests/fixtures/weak-model.db"  # 400 personas of SmolLM2-1.7B, whose answers are noise


def item_text(item):
    return f"Statement {item} is about something that matters."


def instrument(size=7, **more):
    items = [{"text": item_text(f"i{n}"), "scale": "all"} for n in range(1, size + 1)]
    return Instrument(**{"name": "test", "labels": LABELS, "items": items} | more)


def people(count, characters=0):
    return [Persona(f"p{n}", f"You are [p{n}]. ".ljust(characters, "x"), age=20 + n) for n in range(count)]


def study(server, count=3, size=7, kind="openai-compatible", backend=None, **more):
    settings = {"instrument": instrument(size), "personas": people(count)}
    return Study(**settings | {"backend": server.backend(kind, **backend or {})} | more)


def assert_none_wrong(answers):
    given = answers.dropna(subset="value")
    expected = [
        truth(persona, item_text(item)) for persona, item in zip(given.persona, given.item, strict=True)
    ]
    assert given.value.tolist() == expected
    assert (answers.value.isna() == answers.missing_reason.notna()).all()


def assert_all_right(run, count):
    answers = run.answers()
    assert_none_wrong(answers)
    assert answers.value.count() == len(answers) == count


def write_study(folder, server, count=3, size=7, top="", backend="", kind="openai-compatible"):
    """The same small study as files."""
    (folder / "people.csv").write_text(
        "id,profile\n" + "".join(f"p{n},You are [p{n}].\n" for n in range(count))
    )
    items = "".join(f'[[items]]\ntext = "{item.text}"\nscale = "all"\n' for item in instrument(size).items)
    (folder / "test.toml").write_text(f'name = "test"\nlabels = {json.dumps(LABELS)}\n{items}')
    table = "".join(f'{key} = "{value}"\n' for key, value in server.backend(kind).items())
    path = folder / "study.toml"
    path.write_text(
        f'instrument = "test.toml"\n{top}\n[personas]\nsource = "file"\npath = "people.csv"\n[backend]\n{table}{backend}\n'
    )
    return path


def cli(*arguments, **options):
    command = [*AGENTSIM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def population(**personas):
    return Study(instrument=instrument(), backend="vllm", personas=personas).population()
