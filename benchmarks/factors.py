"""FIML and measurement invariance on real people, beside lavaan. It needs R, and AGENTSIM_REFERENCE."""

import os
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import agentsim
from agentsim.stats import cfa, invariance
from benchmarks.kernels import timed

FOLDER = Path(os.environ.get("AGENTSIM_REFERENCE", "../shared")) / "data/human"
Factors = dict[str, list[str]]


def factors_of(instrument: str | Path) -> Factors:
    factors: Factors = {}
    for item in agentsim.Instrument.load(instrument).items:
        factors.setdefault(str(item.scale), []).append(item.id)
    return factors


def with_gaps(people: pd.DataFrame, factors: Factors, share: float) -> pd.DataFrame:
    table = people[[item for own in factors.values() for item in own]]
    return table.mask(np.random.default_rng(0).random(table.shape) < share)


def questionnaires() -> Iterator[tuple[str, pd.DataFrame, Factors]]:
    """Each with the gaps that its respondents left."""
    for path in sorted((FOLDER / "scales").glob("*.csv")):
        yield path.stem, pd.read_csv(path).drop(columns="id"), factors_of(path.with_suffix(".toml"))


def with_lavaan(table: pd.DataFrame, factors: Factors) -> Any:
    """A row of chi-squared, df, CFI and seconds for each model."""
    with tempfile.TemporaryDirectory() as folder:
        model, data = Path(folder, "model.txt"), Path(folder, "data.csv")
        model.write_text("".join(f"f{n} =~ {' + '.join(own)}\n" for n, own in enumerate(factors.values())))
        table.to_csv(data, index=False)
        command = ["Rscript", Path(__file__).with_suffix(".R"), model, data]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return np.loadtxt(output.splitlines(), ndmin=2)


def compare(title: str, table: pd.DataFrame, factors: Factors) -> None:
    if "group" in table:
        seconds, result = timed(partial(invariance, table, factors, "group"), 3)
        ours = result.steps[["chi2", "df", "cfi"]].to_numpy()
    else:
        seconds, fit = timed(partial(cfa, table, factors), 5)
        ours = np.array([[fit.chi2, fit.df, fit.cfi]])
    theirs = with_lavaan(table, factors)
    chi2, df, cfi = np.abs(ours - theirs[:, :3]).max(axis=0)
    slow = theirs[:, 3].sum()
    print(
        f"{title}: {1000 * seconds:.0f} ms against {slow:.1f} s, {slow / seconds:.0f} times; "
        f"chi-squared {ours[-1, 0]:.2f}; largest gaps: chi-squared {chi2:.0e}, df {df:.0f}, CFI {cfi:.0e}",
        flush=True,
    )


def count_errors(title: str, table: pd.DataFrame, factors: Factors, splits: int = 40) -> None:
    """On random halves, as they are and with half an SD added to one item of each of three factors."""
    rng, alarms, found = np.random.default_rng(0), 0, 0
    for _ in range(splits):
        halves = table.assign(group=rng.permutation(len(table)) % 2)
        result = invariance(halves, factors, "group")
        steps = result.steps
        alarms += result.items.breaks.any() or ((steps.delta_cfi < -0.01) & (steps.p <= 0.05)).any()
        turns = np.resize(rng.permutation(list(factors)), 3)
        shifted: list[str] = []
        for factor in turns:
            shifted.append(rng.choice([item for item in factors[factor] if item not in shifted]))
        halves[shifted] += 0.5 * np.outer(halves.group, table[shifted].std())
        items = invariance(halves, factors, "group").items
        found += set(items["item"][items.breaks]) == set(shifted)
    print(
        f"{title}, {splits} splits: {alarms} false alarms; just the three shifts named in {found}", flush=True
    )


def main() -> None:
    if not FOLDER.exists():
        raise SystemExit(f"{FOLDER} does not exist; set AGENTSIM_REFERENCE")
    warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
    people, facets = pd.read_csv(FOLDER / "ipip120_with_age.csv"), factors_of("ipip-neo-120")
    for name, table, factors in questionnaires():
        compare(f"FIML, {name}", table, factors)
        if table.shape[1] < 30:
            compare(f"Invariance, {name} in halves", table.assign(group=table.index % 2), factors)
    for count in (5, 10):
        some = dict(list(facets.items())[:count])
        compare(f"FIML, {4 * count} IPIP items, 2% gaps", with_gaps(people, some, 0.02), some)
    some = dict(list(facets.items())[:5])
    compare("Invariance, 20 IPIP items by sex", with_gaps(people, some, 0.02).assign(group=people.sex), some)

    table = with_gaps(people, facets, 0.02)
    print(f"FIML, 120 items, 2% gaps: {timed(partial(cfa, table, facets), 3)[0]:.2f} s")
    by_sex = partial(invariance, table.assign(group=people.sex), facets, "group")
    print(f"Invariance, the same by sex: {timed(by_sex)[0]:.2f} s")
    for name, table, factors in [*questionnaires(), ("IPIP", with_gaps(people, facets, 0), facets)]:
        count_errors(f"Halves of {name}", table, factors)
