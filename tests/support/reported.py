"""A run with markup wherever a user or a model can put text, and its report."""

import json
import random

from helpers import instrument, study
from server import Server

from agentsim import Persona

MARKUP = '</script><img src=x onerror="document.title=1"><b>$x^$</b> <!--'


def embedder(texts):
    return [[len(text), sum(map(ord, text)) % 17, 3] for text in texts]


QUICK = {
    "pci": {"embedder": embedder, "permutations": 19},
    "recovery": {"embedder": embedder, "subsets": 19, "permutations": 19, "sweep_subsets": 0},
}


def personas():
    ordinary = [
        Persona(
            f"p{n}",
            f"You are [p{n}], {'Zoë' if n == 4 else 'Sam'}.",
            age=20 + n,
            sex="female" if n % 2 else "male",
            work="nurse" if n % 3 else "technician",
        )
        for n in range(30)
    ]
    return [*ordinary, Persona(MARKUP, f"[p30] {MARKUP}", **{MARKUP: MARKUP})]


def collect(path):
    def behave(seen):
        rng = random.Random(seen.body["seed"])
        if seen.persona == "p30":
            return MARKUP
        return [
            json.dumps({k: v if rng.random() < 0.7 else rng.randint(1, 6) for k, v in seen.answers().items()})
            for _ in range(seen.n)
        ]

    server = Server()
    server.behave = behave
    items = [
        {"text": f"Item {n} {MARKUP}", "scale": MARKUP if n % 2 else "plain", "reverse": n == 2}
        for n in range(6)
    ]
    try:
        return study(
            server,
            personas=personas(),
            instrument=instrument(items=items),
            repeats=3,
            backend={"temperature": 0.7},
            conditions={"standard": {}, MARKUP: {"asking": {"option_order": "reversed"}}},
        ).run(path)
    finally:
        server.close()
