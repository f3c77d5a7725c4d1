"""Surveys, experiments, twins and the rest, as commands and from Python, at a usual size and ten times it.

The file of format 1 is made only if `BASELINE_PYTHON` names a Python that has version 0.1.0.
For some of the jobs alone: python -m benchmarks.features qualtrics experiments
"""

import os
import shutil
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tomlkit
from threadpoolctl import threadpool_limits

import agentsim
from agentsim.model.qualtrics.convert import convert
from benchmarks.collection import free_port, serving
from benchmarks.commands import IPIP, ladder
from benchmarks.measure import measure
from benchmarks.poll_items import AGREE
from benchmarks.surveys import CONJOINT, POLL, VIGNETTE, write_qsf, write_responses
from benchmarks.timer import Timer


def census(personas: int, **keys: Any) -> dict[str, Any]:
    return {"source": "census", "n": personas, **keys}


def traits(timer: Timer, times: int) -> None:
    personas = census(200 * times, traits="big-five")
    timer.run("traits", instrument="open-big-five", personas=personas, repeats=3)
    timer.analyze("traits", "verdict")
    timer.analyze("traits", "adherence")


def kinds(timer: Timer, times: int) -> None:
    timer.run("poll", instrument=POLL, personas=census(100 * times))
    timer.analyze("poll", "frequencies", by="sex")


def qualtrics(timer: Timer, times: int) -> None:
    write_qsf(Path("long.qsf"), 20 * times)
    timer.time(
        "convert",
        ["convert", "long.qsf", "-o", "long-1.toml"],
        lambda: convert(Path("long.qsf"), Path("long-2.toml"), False),
    )
    timer.run("long survey", instrument="long.qsf", personas=census(4))
    timer.plan("long survey")
    write_qsf(Path("short.qsf"), 5)
    timer.run("routed survey", instrument="short.qsf", personas=census(50 * times))
    write_qsf(Path("usual.qsf"), 20)
    write_responses(Path("export.csv"), 20, 1_000 * times)
    timer.import_answers("export", "usual.qsf")


def experiments(timer: Timer, times: int) -> None:
    timer.run("vignette", instrument=VIGNETTE, personas=census(300 * times))
    timer.analyze("vignette", "effects", by="sex")
    timer.run("conjoint", instrument=CONJOINT, personas=census(200 * times))
    timer.analyze("conjoint", "effects", by="sex")
    timer.report("conjoint")


def big_five(people: int, seed: int) -> pd.DataFrame:
    """Answers to the IPIP-NEO-120 that follow its facets, with 2% gaps, attributes and survey weights."""
    rng = np.random.default_rng(seed)
    domains = rng.normal(0, 0.5, (people, 5))
    facets = np.tile(domains, 6) + rng.normal(0, 0.5, (people, 30))
    keyed = np.tile(facets, 4) + rng.normal(0, 0.8, (people, 120)) + np.linspace(-0.6, 0.6, 120)
    answers = np.clip(np.round(3 + keyed * [-1 if item.reverse else 1 for item in IPIP.items]), 1, 5)
    answers[rng.random(answers.shape) < 0.02] = np.nan
    return pd.DataFrame(answers, columns=[item.id for item in IPIP.items]).assign(
        age=rng.integers(18, 80, people),
        sex=rng.choice(["female", "male"], people),
        region=rng.choice(["north", "east", "south", "west"], people),
        weight=rng.lognormal(0, 0.4, people),
    )


def beside_people(timer: Timer, times: int) -> None:
    people = big_five(1_000 * times, seed=1)
    agentsim.import_answers(people, IPIP, "people.db")
    agentsim.import_answers(big_five(1_000 * times, seed=2), IPIP, "panel.db")
    timer.analyze("people", "frequencies", weight="weight", by="region")
    margins = {"sex": {"female": 0.55, "male": 0.45}, "age": {"18-39": 0.4, "40+": 0.6}}
    timer.analyze("panel", "frequencies", margins=margins)
    timer.analyze("panel", "verdict", human="people.db")
    timer.analyze("panel", "invariance", human="people.db")
    known = people.iloc[:, :80].melt(var_name="item", value_name="option").dropna().astype({"option": int})
    known.value_counts().to_csv("known.csv")
    timer.analyze("panel", "calibrate", known="known.csv")
    timer.report("panel", human="people.db")

    twins = {"source": "run", "path": "people.db", "show": [item.id for item in IPIP.items[:60]]}
    asked = {"name": IPIP.name, "only": [item.id for item in IPIP.items[60:80]]}
    timer.run("twins", instrument=asked, personas=twins | {"n": 200 * times})
    timer.analyze("twins", "accuracy", human="people.db")


def discussions(timer: Timer, times: int) -> None:
    talk = {"topic": "Should the town close its centre to cars?", "size": 6, "rounds": 3}
    timer.run(
        "discussion",
        instrument={"name": "town", "labels": AGREE, "items": [f"View {n}." for n in range(5)]},
        personas=census(60 * times),
        conditions={"before": {}, "after": {"discussion": talk}},
    )
    timer.analyze("discussion", "deliberation")


def scaling(timer: Timer, times: int) -> None:
    agentsim.import_answers(ladder(100 * times, 3, 3), IPIP, "ladder.db")
    timer.analyze("ladder", "scaling")


def migration(timer: Timer, times: int) -> None:
    if not (baseline := os.environ.get("BASELINE_PYTHON")):
        return
    keys = {"instrument": "open-big-five", "personas": census(200 * times), "repeats": 3}
    Path("old.toml").write_text(tomlkit.dumps(keys | {"backend": timer.backend}))
    measure(baseline, "-m", "agentsim", "run", "old.toml", "-o", "old.db")
    shutil.copy("old.db", "old-2.db")
    timer.time("status, format 1", ["status", "old.db"], lambda: agentsim.open("old-2.db").status())
    timer.time(
        "run again, format 1",
        ["run", "old.toml", "-o", "old.db"],
        lambda: agentsim.Study.load("old.toml").run("old-2.db", progress=False),
    )


JOBS = {
    job.__name__: job
    for job in (traits, kinds, qualtrics, experiments, beside_people, discussions, scaling, migration)
}


def main(*names: str) -> None:
    agentsim.analyses()  # imports are not part of the timing from Python
    port, tables = free_port(), {}
    with serving(port, "-m", "benchmarks.respondent", port), threadpool_limits(1):
        for times in (1, 10):
            timer = Timer(f"http://127.0.0.1:{port}/v1")
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                for name in names or JOBS:
                    JOBS[name](timer, times)
            tables[f"x {times}"] = pd.DataFrame(timer.rows).T
    print(pd.concat(tables, axis=1).round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
