"""CFA beside semopy and PCI beside esda, on one BLAS thread, at the PCI paper's size."""

import os
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import agentsim
from agentsim.stats import cfa, pci
from benchmarks.measure import measure

VALUES = agentsim.Instrument.load("open-values")
FACTORS = {name: [f"i{place + 1}" for place in places] for name, places in list(VALUES.key().items())[:19]}


def population(personas: int, repeats: int, seed: int = 7) -> tuple[Any, Any]:
    """Answers (personas, repeats, items) from 19 values on a circle, and vectors that partly explain them."""
    rng = np.random.default_rng(seed)
    angles, hidden = np.linspace(0, 2 * np.pi, 19, endpoint=False), rng.normal(size=(personas, 2))
    values = 0.6 * hidden @ [np.cos(angles), np.sin(angles)] + rng.normal(0, 0.55, (personas, 19))
    of_item = [list(FACTORS).index(item.scale) for item in VALUES.items]
    true = 3.7 + values[:, of_item] * rng.uniform(0.7, 1.2, 57) + rng.normal(0, 0.25, (personas, 1))
    true += rng.normal(0, 0.35, true.shape) + rng.normal(size=(personas, 10)) @ rng.normal(0, 0.06, (10, 57))
    answers = np.clip(np.round(true[:, None] + rng.normal(0, 0.5, (personas, repeats, 57))), 1, 6)
    return answers, hidden @ rng.normal(size=(2, 384)) + rng.normal(1, 2, (personas, 384))


def table_of(answers: Any) -> pd.DataFrame:
    personas, repeats, items = answers.shape
    table = pd.DataFrame(
        answers.reshape(-1, items).astype(int), columns=[f"i{n}" for n in range(1, items + 1)]
    )
    ids = np.repeat(np.arange(personas), repeats)
    return table.assign(
        id=ids, repeat=np.tile(np.arange(repeats), personas), profile=[f"Person {n}" for n in ids]
    )


def timed(work: Callable[[], Any], times: int = 1) -> tuple[float, Any]:
    """The median CPU time, and the result."""
    seconds = []
    for _ in range(times):
        started = time.process_time()
        result = work()
        seconds.append(time.process_time() - started)
    return statistics.median(seconds), result


def with_semopy(table: pd.DataFrame) -> float:
    import semopy

    lines = [f"{name} =~ {' + '.join(items)}" for name, items in FACTORS.items()]
    lines += ["g =~ " + " + ".join(f"1*{item}" for item in table), *(f"g ~~ 0*{name}" for name in FACTORS)]
    model = semopy.Model("\n".join(lines))
    model.fit(table)
    return float(semopy.calc_stats(model)["chi2"].iloc[0])


def with_esda(means: Any, vectors: Any, k: int) -> Any:
    import esda
    import libpysal
    from sklearn.neighbors import kneighbors_graph

    distances = kneighbors_graph(vectors, k, mode="distance", metric="cosine")
    distances.data = np.maximum(1 - distances.data, 0)
    weights = libpysal.weights.W.from_sparse(distances.minimum(distances.T))
    weights.transform = "r"
    local = np.column_stack([esda.Moran_Local(column, weights, permutations=0).Is for column in means.T])
    return np.maximum(local * len(means) / (len(means) - 1), 0).mean(axis=1)


def compare_cfa(title: str, means: pd.DataFrame) -> float:
    """Five subsets of 148, with every fit index. Gives semopy's mean time."""

    def our_fit(table: pd.DataFrame) -> float:
        fit = cfa(table, FACTORS, common_factor=True)
        return fit.rmsea_ci and fit.chi2

    subsets = [means.sample(148, random_state=seed) for seed in range(5)]
    theirs = [timed(partial(with_semopy, own)) for own in subsets]
    ours = [timed(partial(our_fit, own), 21) for own in subsets]
    slow, fast = (statistics.mean(seconds for seconds, _ in side) for side in (theirs, ours))
    gap = max(a[1] - b[1] for a, b in zip(ours, theirs, strict=True))
    print(
        f"CFA, 57 items, n = 148, data {title}: {1000 * fast:.2f} ms against {slow:.2f} s, "
        f"{slow / fast:.0f} times; our chi-squared exceeds semopy's by {gap:.3f} at most"
    )
    return slow


def main() -> None:
    import esda  # noqa: F401  # imports are not part of the timing
    import semopy  # noqa: F401

    warnings.simplefilter("ignore")
    answers, vectors = population(1_480, 10)
    means = pd.DataFrame(answers.mean(axis=1), columns=[item.id for item in VALUES.items])
    with threadpool_limits(1):
        slow = compare_cfa("simulated here", means)
        # semopy's time depends on the data, and ours hardly does.
        if (
            oracle := Path(os.environ.get("AGENTSIM_REFERENCE", "../shared")) / "oracles/pvq_n1480.csv"
        ).exists():
            compare_cfa("the lavaan oracle's", pd.read_csv(oracle).set_axis(means.columns, axis=1))

        esda_seconds, expected = timed(lambda: with_esda(means.to_numpy(), vectors, 740))
        seconds, scores = timed(lambda: pci(means, vectors, k=740).scores, 7)
        print(
            f"PCI, n = 1,480: {1000 * seconds:.0f} ms against {esda_seconds:.1f} s, "
            f"{esda_seconds / seconds:.0f} times; largest gap {np.abs(scores - expected).max():.0e}"
        )

        with tempfile.TemporaryDirectory() as folder:
            run = agentsim.import_answers(table_of(answers), VALUES, Path(folder) / "run.db")
            seconds, result = timed(lambda: run.analyze("recovery", embedder=vectors))
        fits = result.tables["cohorts"].fits.sum() + result.tables["shares"].query("keep > 0.1").fits.sum()
        print(
            f"recovery, {fits:,} fits: {seconds:.1f} s, the time of {seconds / slow:.1f} semopy fits",
            flush=True,
        )
    program = (
        "import numpy as np; from agentsim.stats import pci; rng = np.random.default_rng(0); "
        "pci(rng.normal(size=(50_000, 57)), rng.normal(size=(50_000, 384))).scores"
    )
    print(f"PCI, n = 50,000, 384 dimensions: {measure(sys.executable, '-c', program)}")
