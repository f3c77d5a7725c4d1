"""Each command at the papers' sizes and at ten times those, in seconds of wall time."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import agentsim
from benchmarks.kernels import population, table_of
from benchmarks.measure import AGENTSIM, measure

IPIP = agentsim.Instrument.load("ipip-neo-120")


def ladder(personas: int, repeats: int, rungs: int) -> pd.DataFrame:
    """IPIP-NEO-120 answers under conditions whose profiles grow, and whose noise falls."""
    rng = np.random.default_rng(11)
    ages, sexes = rng.integers(18, 80, personas), rng.choice(["M", "F"], personas)
    traits = rng.normal(0.2, 0.45, (personas, 5)) + np.outer(ages - 45, [-0.008, -0.003, 0, 0.006, 0.008])
    true = 3 + traits[:, np.arange(120) % 5] * [-1 if item.reverse else 1 for item in IPIP.items]
    tables = []
    for rung in range(rungs):
        noise = (
            rng.normal(0, 0.8, (personas, repeats, 120))
            + rng.normal(0, 0.4 / (1 + rung), (personas, repeats, 5))[..., np.arange(120) % 5]
        )
        table = table_of(np.clip(np.round(true[:, None] + noise), 1, 5))
        about: dict[str, Any] = {"age": np.repeat(ages, repeats), "sex": np.repeat(sexes, repeats)}
        tables.append(
            table.assign(condition=f"rung{rung}", profile=table.profile + " more" * 20 * rung, **about)
        )
    return pd.concat(tables)


def timings(folder: Path, times: int) -> dict[str, str]:
    results = {}

    def command(title: str, *arguments: object) -> None:
        cost = measure(*AGENTSIM, *arguments, folder=folder)
        results[title] = f"{cost.wall:.1f} s, {cost.megabytes:.0f} MB"
        print(f"x {times}, {title}: {results[title]}", file=sys.stderr, flush=True)

    answers, vectors = population(1_480 * times, 10)
    np.save(folder / "vectors.npy", vectors)
    tables = {
        "a": table_of(answers),
        "population": ladder(600 * times, 1, 4),
        "individuals": ladder(5 * times, 300, 2),
        "people": ladder(1_000 * times, 1, 1),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
        instrument = "open-values" if name == "a" else IPIP.name
        command(f"import {name}", "import", f"{name}.csv", "--instrument", instrument, "-o", f"{name}.db")
    (folder / "census.toml").write_text(
        f'instrument = "open-values"\nbackend = "vllm"\n[personas]\nsource = "census"\nn = {10_000 * times}'
    )
    command("personas, 10,000 from the census", "personas", "census.toml", "-o", "census.csv")
    command("plan of those", "plan", "census.toml")
    command("status a", "status", "a.db")
    for suffix in ("csv", "parquet", "jsonl"):
        command(f"export a, .{suffix}", "export", "a.db", f"out.{suffix}")
    for suffix in ("sav", "dta", *["xlsx"] * (times == 1)):
        command(f"export a --wide, .{suffix}", "export", "a.db", f"out.{suffix}", "--wide")
    command("export a, scores", "export", "a.db", "out.csv", "--table", "scores")
    embedder, human = ("--set", "embedder=vectors.npy"), ("--set", "human=people.db")
    for name, run, *options in [
        *((name, "a", *embedder) for name in ("pci", "recovery")),
        *(
            (name, "a")
            for name in ("cfa", "reliability", "profile", "frequencies", "stability", "identifiability")
        ),
        *((name, "individuals") for name in ("stability", "identifiability")),
        *((name, "population") for name in ("curves", "robustness")),
        ("fidelity", "population", *human),
    ]:
        command(f"analyze {run} {name}", "analyze", f"{run}.db", name, *options)
    return results


def main() -> None:
    columns = {}
    for times in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            columns[f"x {times}"] = timings(Path(folder), times)
    print(pd.DataFrame(columns).fillna("").to_string())
