"""The error and the time of `calibrate` on public data, which the folder AGENTSIM_REFERENCE must hold.

With a run of examples/calibration/study.toml, it scores that run: python -m benchmarks.calibration RUN
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import agentsim
from agentsim.model.wording import read_opinionqa
from benchmarks.measure import AGENTSIM, measure

DATA = Path(os.environ.get("AGENTSIM_REFERENCE", "../shared")) / "data"
TWINS = ("gpt-4.1-full", "gpt-4.1-mini-full", "gpt-4.1-mini-demographics")
KEYS = ["item", "option"]
PLAIN_SHRINKAGE = 0.35  # of the raw shares. The rest is the mean of known items with as many options


def pew() -> tuple[list[dict[str, Any]], pd.DataFrame]:
    """All of Pew's questions in the file of the anchors, and people's counts."""
    wording = agentsim.Instrument.load("pew-anchors").wording
    assert wording
    questions = read_opinionqa(wording.text)
    items = [{"id": name, "text": one.text, "labels": one.labels} for name, one in questions.items()]
    rows = [(name, *row) for name, one in questions.items() for row in enumerate(one.counts, 1)]
    return items, pd.DataFrame(rows, columns=[*KEYS, "count"])


def with_truth(shares: pd.DataFrame, counts: pd.DataFrame) -> pd.DataFrame:
    truth = counts[KEYS].assign(truth=counts["count"] / counts.groupby("item")["count"].transform("sum"))
    both = shares.merge(truth, on=KEYS)
    both["size"] = both.groupby("item").option.transform("size")
    usual = both.groupby(["size", "option"]).known.transform("mean").fillna(1 / both["size"])
    return both.assign(
        uniform=1 / both["size"],
        mean=usual,
        shrunk=PLAIN_SHRINKAGE * both.raw + (1 - PLAIN_SHRINKAGE) * usual,
    )


def scored(shares: pd.DataFrame) -> pd.Series:
    """Each predictor's mean distance from the truth, and how often the intervals cover it."""
    gaps = shares[["raw", "uniform", "mean", "shrunk", "calibrated"]].sub(shares.truth, axis=0).abs()
    covered = shares.truth.between(shares.low, shares.high).mean()
    figures = {"covered": covered, "width": (shares.high - shares.low).mean()}
    return pd.concat([gaps.groupby(shares["item"]).sum().mean() / 2, pd.Series(figures)])


def predicted(run: agentsim.Run, counts: pd.DataFrame, is_known: Any) -> pd.DataFrame:
    shares = with_truth(run.analyze("calibrate", known=counts[is_known]).tables["shares"], counts)
    return shares[shares.source == "predicted"]


def show(title: str, figures: pd.Series) -> None:
    print(f"{title}: {', '.join(f'{name} {value:.3f}' for name, value in figures.items())}", flush=True)


def by_wave(run: agentsim.Run, counts: pd.DataFrame) -> pd.Series:
    waves = counts["item"].str.rpartition("_")[2]
    return scored(pd.concat(predicted(run, counts, waves != wave) for wave in waves.unique()))


def at_random(run: agentsim.Run, counts: pd.DataFrame, known: int, draws: int) -> pd.Series:
    rng, items = np.random.default_rng(1), counts["item"].unique()
    chosen = (counts["item"].isin(rng.choice(items, known, replace=False)) for _ in range(draws))
    scores = pd.DataFrame([scored(predicted(run, counts, is_known)) for is_known in chosen])
    return scores.assign(beats_shrunk=scores.calibrated <= scores.shrunk).mean()


def with_few_people(run: agentsim.Run, counts: pd.DataFrame, people: int) -> pd.Series:
    """Every second wave keeps only a sample of its people."""
    rng, waves = np.random.default_rng(1), counts["item"].str.rpartition("_")[2]
    is_small = waves.isin(waves.unique()[::2])
    sampled = counts.groupby("item")["count"].transform(lambda own: rng.multinomial(people, own / own.sum()))
    known = counts.assign(count=sampled.where(is_small, counts["count"]))
    shares = with_truth(run.analyze("calibrate", known=known).tables["shares"], counts)
    shares = shares[shares.source == "combined"]
    alone = {
        name: scored(shares.assign(calibrated=shares[name])).calibrated for name in ("known", "predicted")
    }
    return pd.concat([pd.Series(alone), scored(shares)[["calibrated", "covered"]]])


def on_pew(folder: Path) -> None:
    answers = pd.read_csv(DATA / "opinionqa/personas.csv.gz")
    items, counts = pew()
    items, counts = [one for one in items if one["id"] in answers], counts[counts["item"].isin(answers)]

    def run_of(name: str, table: pd.DataFrame, own: list[dict[str, Any]]) -> agentsim.Run:
        return agentsim.import_answers(
            table, agentsim.Instrument(name="pew", items=own), folder / f"{name}.db"
        )

    run = run_of("pew", answers, items)
    print(run.analyze("calibrate", known=counts, battery=r"W\d+$").findings[0])
    show("Pew, by wave", by_wave(run, counts))
    blank = [{"id": one["id"], "text": "", "labels": list("abcde")} for one in items]
    show("Pew, by wave, meaningless labels", by_wave(run_of("blank", answers, blank), counts))
    few = run_of("few", answers.sample(24, random_state=1), items)
    show("Pew, by wave, 24 personas", by_wave(few, counts))
    for known in (10, 50):
        show(f"Pew, {known} known", at_random(run, counts, known, 20))
    for people in (10, 100):
        show(f"Pew, {people} people", with_few_people(run, counts, people))

    counts.to_csv(folder / "pew.csv", index=False)
    print(
        "297 items:",
        measure(*AGENTSIM, "analyze", run.path, "calibrate", "--set", "known=pew.csv", folder=folder),
    )
    wide = pd.concat([answers.drop(columns="id").add_suffix(f"_{n}") for n in range(10)], axis=1)
    copies = [one | {"id": f"{one['id']}_{n}"} for n in range(10) for one in items]
    pd.concat(counts.assign(item=counts["item"] + f"_{n}") for n in range(10)).to_csv(folder / "wide.csv")
    path = run_of("wide", wide, copies).path
    print(
        "2,970 items:",
        measure(*AGENTSIM, "analyze", path, "calibrate", "--set", "known=wide.csv", folder=folder),
    )


def on_twins(folder: Path) -> None:
    instrument = agentsim.Instrument.load(DATA / "twin2k/items.toml")
    people = pd.read_csv(DATA / "twin2k/people.csv.gz")
    rows = [
        (item.id, code, (people[item.id] == code).sum())
        for item in instrument.items
        for code in instrument.codes_of(item)
    ]
    counts = pd.DataFrame(rows, columns=[*KEYS, "count"])
    for name in TWINS:
        answers = pd.read_csv(DATA / f"twin2k/{name}.csv.gz")
        run = agentsim.import_answers(answers, instrument, folder / f"{name}.db")
        for known in (10, 54):
            show(f"{name}, {known} known", at_random(run, counts, known, 20))

    rng, outcomes = np.random.default_rng(1), []
    for draw in range(20):
        noise = pd.DataFrame(
            {item.id: rng.choice(instrument.codes_of(item), 50) for item in instrument.items}
        )
        run = agentsim.import_answers(noise, instrument, folder / f"noise{draw}.db")
        for known in (10, 54):
            some = counts[counts["item"].isin(rng.choice(noise.columns, known, replace=False))]
            outcomes.append((known, run.analyze("calibrate", known=some).verdicts[0].outcome))
    print("Random answers:", pd.Series(outcomes).value_counts().sort_index().to_dict())


def on_panel(folder: Path) -> None:
    """People's earlier answers stand in for personas that are already nearly right."""
    panel = pd.read_csv(DATA / "gss/panel.csv.gz", low_memory=False).select_dtypes("number")
    before, after = (
        panel.filter(regex=f"_{wave}$").rename(columns=lambda name: name.rpartition("_")[0])
        for wave in ("first", "2020")
    )
    codes = {
        name: sorted({int(code) for code in pd.concat([before[name], after[name]]).dropna()})
        for name in before.columns.intersection(after.columns)
        if min(before[name].count(), after[name].count()) > 200 and 2 <= after[name].nunique() <= 12
    }
    items = [{"id": name, "text": name, "kind": "choice", "codes": own} for name, own in codes.items()]
    instrument = agentsim.Instrument(name="gss", items=items)
    run = agentsim.import_answers(before[list(codes)], instrument, folder / "gss.db")
    rows = [(name, code, (after[name] == code).sum()) for name, own in codes.items() for code in own]
    counts = pd.DataFrame(rows, columns=[*KEYS, "count"])
    for known in (10, len(codes) // 2):
        show(f"GSS, {known} of {len(codes)} known", at_random(run, counts, known, 3))


def score_run(path: str) -> None:
    result = agentsim.open(path).analyze("calibrate")
    print(*result.findings, sep="\n")
    shares = with_truth(result.tables["shares"], pew()[1])
    print(f"Personas: {result.tables['items'].personas.min()}")
    show("The questions that are no anchors", scored(shares[shares.source == "predicted"]))


def main() -> None:
    if not DATA.is_dir():
        print(f"{DATA} is not here; set AGENTSIM_REFERENCE")
        return
    with tempfile.TemporaryDirectory() as folder:
        on_pew(Path(folder))
        on_twins(Path(folder))
        on_panel(Path(folder))


if __name__ == "__main__":
    if sys.argv[1:]:
        score_run(sys.argv[1])
    else:
        main()
