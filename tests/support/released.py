"""The studies behind the fixtures of each run format, and the tables that their own release read from them.

Run once under a release, `python released.py FOLDER` writes them. They are never written again.
Format 1 has no poll, discussion or twins.
"""

import gzip
import json
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd
import polling
import talking
from helpers import instrument, people
from server import LABELS, Server, error
from tiny_models import save_tiny_model

import agentsim
from agentsim import Instrument, Study

TABLES = ("answers", "scores", "personas", "probabilities", "sheets", "replies")
INTERVIEW = Instrument(
    name="interview",
    labels=LABELS,
    instructions="Imagine that you have won a prize.",
    items=[
        {"id": "calm", "text": "I stay calm.", "scale": "calm"},
        {
            "id": "children",
            "text": "Your children?",
            "kind": "choice",
            "labels": ["None", "1 child", "2 children"],
        },
        {"id": "why", "text": "Why?", "kind": "text", "show_if": {"children": [1, 2]}},
    ],
)


def respondent(seen):
    if not seen.items:
        return f"Sure, here it is:\nYou are [{seen.persona}]." + " You keep bees." * 20
    if not seen.labels:
        return 'It is "nice", naïve [0] and\nquiet.'
    if '"reason"' in seen.question:
        return json.dumps({key: {"reason": "It fits.", "answer": n} for key, n in seen.answers().items()})


def collected(server, folder, count=3, repeats=2):
    conditions = {
        "skeleton": {"personas": {"source": "census", "n": count, "where": {"age": "30+"}}},
        "minimal": {"personas": {"source": "census", "n": count, "write": "minimal"}},
        "written": {"personas": {"write": "enriched"}, "asking": {"prompt": "antialign", "reason": True}},
        "interview": {"instrument": INTERVIEW, "asking": {"memory": True, "option_order": "reversed"}},
    }
    backend = server.backend(temperature=0.7, extra_body={"top_k": 5})
    return Study(
        instrument=instrument(3),
        personas=people(count),
        repeats=repeats,
        backend=backend,
        conditions=conditions,
    )


def scored(server, folder, count=3, repeats=2):
    if not (folder / "tiny").exists():
        save_tiny_model(folder / "tiny", likes_digits=True)
    backend = {"kind": "local", "model": "tiny", "dtype": "float32"}
    conditions = {
        "plain": {},
        "shuffled": {"asking": {"option_order": "shuffled"}, "backend": {"temperature": 0.5}},
    }
    keys = {"instrument": instrument(3), "personas": people(count), "repeats": repeats}
    return Study(**keys, backend=backend, conditions=conditions, folder=folder)


def half(server, folder, count=3, repeats=2):
    backend = server.backend(concurrency=1, max_n=1)
    keys = {"instrument": instrument(4), "personas": people(count), "repeats": repeats}
    return Study(**keys, backend=backend, asking={"items_per_request": 2})


def polled(server, folder, count=3, repeats=2):
    """Every kind of item, with a factor, piping and declined answers."""
    server.behave = lambda seen: polling.respond(seen.body["messages"])
    return Study(instrument=polling.POLL, personas=people(count), repeats=repeats, backend=server.backend())


def talked(server, folder, count=3, repeats=2):
    server.behave = talking.speak
    return talking.talking(server, count, repeats=repeats)


def twinned(server, folder, count=2, repeats=2):
    """Twins of the imported people, beside personas with planted traits."""
    server.behave = respondent
    conditions = {
        "twins": {"personas": {"source": "run", "path": "imported.db", "show": ["i3"]}},
        "planted": {"personas": {"source": "census", "n": count, "traits": "big-five"}},
    }
    keys = {"instrument": instrument(3), "repeats": repeats, "conditions": conditions}
    return Study(**keys, backend=server.backend(), folder=folder)


def tables_of(run, names=TABLES):
    return {
        name: json.loads(getattr(run, name)().to_json(orient="split", double_precision=15)) for name in names
    }


def write(target):
    server = Server()
    with tempfile.TemporaryDirectory() as folder:
        server.behave = respondent
        for study in (collected, scored):
            study(server, Path(folder)).run(target / f"{study.__name__}.db")
        server.seen.clear()
        server.behave = lambda seen: error(401) if len(server.seen) > 5 else None
        with suppress(agentsim.RunStopped):
            half(server, Path(folder)).run(target / "half.db")
    answers = {"id": ["a", "b"], "age": [30, 41.5], "i1": [1, None], "i2": [2.5, 6], "i3": [LABELS[2], 4]}
    agentsim.import_answers(pd.DataFrame(answers), instrument(3), target / "imported.db")
    for study in (polled, talked, twinned):
        study(server, target).run(target / f"{study.__name__}.db")
    tables = {path.stem: tables_of(agentsim.open(path), [*TABLES, "turns"]) for path in target.glob("*.db")}
    (target / "tables.json.gz").write_bytes(gzip.compress(json.dumps(tables).encode()))
    server.close()


if __name__ == "__main__":
    write(Path(sys.argv[1]).resolve())
