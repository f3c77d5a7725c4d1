"""The report's wall time, beside another version's if `BASELINE_PYTHON` names a Python that has it.

For some of the runs alone: python -m benchmarks.report paper grid
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import agentsim
from benchmarks.kernels import VALUES, population, table_of
from benchmarks.measure import measure

BIG_FIVE = agentsim.Instrument.load("open-big-five")
_WORDS_OF_A_PROFILE = 200


def with_profiles(table: pd.DataFrame) -> pd.DataFrame:
    """Ordinary words in no order, since the time to embed a text depends on its length alone."""
    rng = np.random.default_rng(3)
    words = " ".join(item.text or "" for item in VALUES.items).split()
    profiles = {one: " ".join(rng.choice(words, _WORDS_OF_A_PROFILE)) for one in table.id.unique()}
    return table.assign(profile=table.id.map(profiles))


def grid(conditions: int = 20, personas: int = 50, repeats: int = 3) -> pd.DataFrame:
    """The same personas under conditions that run from clear answers to nearly pure noise."""
    rng = np.random.default_rng(5)
    scales = list(dict.fromkeys(item.scale for item in BIG_FIVE.items))
    traits = rng.normal(0, 0.7, (personas, len(scales)))
    true = np.column_stack(
        [traits[:, scales.index(item.scale)] * (-1 if item.reverse else 1) for item in BIG_FIVE.items]
    )
    tables = []
    for number, signal in enumerate(np.linspace(1, 0.05, conditions), 1):
        answers = 3 + signal * true[:, None] + rng.normal(0, 0.8, (personas, repeats, true.shape[1]))
        tables.append(table_of(np.clip(np.round(answers), 1, 5)).assign(condition=f"cell {number}"))
    return pd.concat(tables)


def studies() -> dict[str, tuple[pd.DataFrame, str]]:
    noise = np.random.default_rng(9).integers(1, 7, (1_480, 10, 57))
    return {
        "paper": (with_profiles(table_of(population(1_480, 10)[0])), VALUES.name),
        "noise": (with_profiles(table_of(noise)), VALUES.name),
        "grid": (with_profiles(grid()), BIG_FIVE.name),
    }


def seconds(python: str, table: pd.DataFrame, instrument: str, reports: int) -> list[float]:
    """The first report embeds the profiles, and a later one finds them in the run."""
    with tempfile.TemporaryDirectory() as name:
        folder, command = Path(name), (python, "-m", "agentsim")
        table.to_csv(folder / "answers.csv", index=False)
        measure(*command, "import", "answers.csv", "--instrument", instrument, "-o", "run.db", folder=folder)
        return [
            measure(*command, "report", "run.db", "-o", f"{number}.html", folder=folder).wall
            for number in range(reports)
        ]


def main(*names: str) -> None:
    baseline = os.environ.get("BASELINE_PYTHON")
    known = studies()
    for name in names or known:
        table, instrument = known[name]
        reports = 2 if name == "paper" else 1
        ours = seconds(sys.executable, table, instrument, reports)
        theirs = seconds(baseline, table, instrument, reports) if baseline else []
        for number, own in enumerate(ours):
            line = f"{name}, report {number + 1}: {own:.1f} s"
            if theirs:
                line += f" against {theirs[number]:.1f} s, {theirs[number] / own:.1f} times"
            print(line, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
