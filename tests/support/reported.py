"""A run with markup wherever a user or a model can put text, and its report."""

import html
import json
import random
import re

from helpers import instrument, study
from server import Server

from agentsim import Persona
from agentsim.analysis.registry import BUILT_IN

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


def report_of(run, **options):
    run.report(run.path.with_suffix(".html"), **options)
    return run.path.with_suffix(".html").read_text()


def words(markup):
    visible = re.sub(r"(?s)<(script|style).*?</\1>|<[^>]*>", " ", markup)
    return " ".join(html.unescape(visible).split())


def section(text, name):
    return text.split(f'<section id="{name}">')[1].split("</section>")[0]


def unexplained(text):
    """The built-in analyses' columns with no key, and their tables and figures with no caption."""
    lacking = []
    for name in ("conditions", *(f"analysis-{name}" for name in BUILT_IN)):
        if f'<section id="{name}">' in text:
            own = section(text, name)
            lacking += [(name, one) for one in re.findall(r'class="\w*"><button>(.*?)<', own)]
            lacking += [(name, one) for one in re.findall(r"Table: ([\w ]+)</b> \([^)]*\)</summary>", own)]
            captions = re.findall(r"<figcaption>(?:<b>.*?</b>)?(.*)", own)
            lacking += [(name, caption) for caption in captions if len(caption.split()) < 8]
    return lacking
