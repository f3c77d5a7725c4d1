"""How often each test errs under its null, and each interval covers: python -m benchmarks nulls"""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from agentsim import Study
from agentsim.analysis import Responses, Result, Snapshot
from agentsim.analysis.registry import find
from agentsim.stats.inference import mean, variance
from benchmarks.null_designs import DESIGNS, INSTRUMENT, SCALES, TRAIT_SD, Design, Floats, run_of, snapshot

ERRORS, COVERAGE = "False positives", "Coverage"
Rates = Iterator[tuple[str, str, Any]]
_YEARLY_CHANGE = 0.015


@dataclass
class Trials:
    """`count` simulated studies of one design."""

    design: Design
    count: int
    folder: Path
    rng: np.random.Generator

    def study(self, number: int, sd: float) -> Responses:
        """Personas whose attributes and targets have nothing to do with their answers."""
        design, rng = self.design, self.rng
        attributes = {"sex": rng.choice(["F", "M"], design.personas).take(self.firsts)}
        attributes["target_openness"] = rng.normal(size=design.personas).take(self.firsts)
        traits = design.traits(rng, sd)
        return design.study(design.answers(traits, rng), number, **attributes, **design.weights(traits, rng))

    @property
    def firsts(self) -> Any:
        """For each persona, the first with its profile."""
        copies = self.design.copies_of_a_profile
        return np.arange(self.design.personas) // copies * copies

    @cached_property
    def like_people(self) -> Snapshot:
        return snapshot(*(self.study(number, TRAIT_SD) for number in range(self.count)))

    @cached_property
    def noise(self) -> Snapshot:
        return snapshot(*(self.study(number, 0) for number in range(self.count)))

    @cached_property
    def everyone(self) -> Floats:
        """Answers enough to stand for the population, with no gaps."""
        whole = replace(self.design, personas=30_000, repeats=4, gaps=0, skipped=0, tilt=0)
        return whole.answers(whole.traits(self.rng), self.rng)

    def people(self, count: int, gaps: float = 0, traits: Floats | None = None, **attributes: Any) -> Path:
        design = Design(count, 1, gaps, flipped=self.design.flipped, tilt=self.design.tilt)
        traits = design.traits(self.rng) if traits is None else traits
        values, attributes = design.answers(traits, self.rng), attributes | design.weights(traits, self.rng)
        return run_of(values[:, 0], self.folder / f"{self.rng.integers(2**62)}.db", **attributes).path


def analysed(name: str, run: Snapshot, **options: Any) -> Result:
    return find(name).apply(run, options)


def in_fives(name: str, run: Snapshot) -> Result:
    """For an analysis that sets each condition beside every other, at the square of the cost."""
    starts = range(0, len(run.parts), 5)
    return Result.merged([analysed(name, snapshot(*run.parts[start : start + 5])) for start in starts])


def outcomes(*results: Result) -> Any:
    return np.array([verdict.outcome for result in results for verdict in result.verdicts])


def covers(table: pd.DataFrame, truth: Any, prefix: str = "") -> Any:
    given = table[f"{prefix}low"].notna()
    return ((table[f"{prefix}low"] <= truth) & (truth <= table[f"{prefix}high"]))[given]


def verdict(trials: Trials) -> Rates:
    yield ERRORS, "`verdict` fails people", outcomes(analysed("verdict", trials.like_people)) == "fail"
    yield ERRORS, "`verdict` passes noise", outcomes(analysed("verdict", trials.noise)) == "pass"


def reliability(trials: Trials) -> Rates:
    items = analysed("reliability", trials.noise).tables["items"]
    yield ERRORS, "`reliability` names an item", items.groupby("condition").q_against.min() <= 0.05
    covariance = np.cov(trials.everyone[:, 0, :4].T)
    alpha = 4 / 3 * (1 - covariance.trace() / covariance.sum())
    yield (
        COVERAGE,
        "`reliability`: alpha",
        covers(analysed("reliability", trials.like_people).tables["scales"], alpha),
    )


def stability(trials: Trials) -> Rates:
    yield (
        ERRORS,
        "`stability`: personas differ",
        in_fives("stability", trials.noise).tables["conditions"].between_personas_p <= 0.05,
    )
    # Gaps make a score noisier, and that is part of what is estimated.
    answers = np.where(trials.rng.random(trials.everyone.shape) < trials.design.gaps, np.nan, trials.everyone)
    is_scored = np.isnan(answers[..., :4]).sum(axis=2) < 2
    truth = np.sqrt(mean(variance(np.where(is_scored, mean(answers[..., :4], axis=2), np.nan), axis=1)))
    yield (
        COVERAGE,
        "`stability`: trait SD",
        covers(in_fives("stability", trials.like_people).tables["conditions"], truth),
    )


def identifiability(trials: Trials) -> Rates:
    result = analysed("identifiability", trials.noise, pairs=1, personas=10)
    if trials.design.has_copied_repeats:
        yield ERRORS, "`identifiability`", outcomes(result) == "pass"
        return
    yield ERRORS, "`identifiability`", result.tables["group"].p <= 0.05
    table = analysed("identifiability", trials.like_people, pairs=1, personas=10).tables["group"]
    yield COVERAGE, "`identifiability`: index", covers(table, table.ari.mean())


def descriptions(trials: Trials) -> Rates:
    yield COVERAGE, "`profile`: mean", covers(analysed("profile", trials.like_people).tables["scores"], 3)


def frequencies(trials: Trials) -> Rates:
    table = analysed("frequencies", trials.like_people, **trials.design.weighting).tables["options"]
    truth = table.option.map({option: (trials.everyone == option).mean() for option in range(1, 6)})
    yield COVERAGE, "`frequencies`: share", covers(table, truth)


def adherence(trials: Trials) -> Rates:
    tables = analysed("adherence", trials.like_people, permutations=39).tables
    yield ERRORS, "`adherence`", tables["overall"].p <= 0.05
    yield COVERAGE, "`adherence`: r", covers(tables["scales"], 0)


def _vectors(trials: Trials) -> Callable[[list[str]], Floats]:
    vectors = trials.rng.normal(0.3, 1, (trials.design.personas, 8))
    return lambda texts: vectors[[int(text.split()[0]) for text in texts]]


def pci(trials: Trials) -> Rates:
    result = analysed("pci", trials.like_people, embedder=_vectors(trials), permutations=39, sweep=False)
    yield ERRORS, "`pci`", outcomes(result) != "fail"


def recovery(trials: Trials) -> Rates:
    quick = {"subsets": 19, "sweep_subsets": 0, "permutations": 19}
    result = analysed("recovery", trials.like_people, embedder=_vectors(trials), **quick)
    yield ERRORS, "`recovery`", outcomes(result) == "pass"


def cfa(trials: Trials) -> Rates:
    yield ERRORS, "`cfa` passes noise", outcomes(analysed("cfa", trials.noise)) == "pass"


def fidelity(trials: Trials) -> Rates:
    results = [
        analysed(
            "fidelity",
            trials.like_people,
            condition=str(n),
            human=trials.people(100, trials.design.gaps),
            splits=39,
            **trials.design.weighting,
        )
        for n in range(trials.count)
    ]
    yield ERRORS, "`fidelity`", outcomes(*results) == "fail"
    overall = pd.concat(one.tables["overall"] for one in results)
    yield ERRORS, "`fidelity`: p of the shares", overall.tvd_p <= 0.05


def _reruns(trials: Trials, words: int) -> list[Snapshot]:
    """Pairs of conditions on the same personas, which differ by noise alone."""
    design, rng = trials.design, trials.rng

    def pair() -> Snapshot:
        traits = design.traits(rng)
        return snapshot(
            *(design.study(design.answers(traits, rng), name, own) for name, own in (("a", 1), ("b", words)))
        )

    return [pair() for _ in range(trials.count)]


def robustness(trials: Trials) -> Rates:
    results = [analysed("robustness", run) for run in _reruns(trials, 1)]
    yield ERRORS, "`robustness`", outcomes(*results) == "fail"
    yield COVERAGE, "`robustness`: shift", covers(pd.concat(one.tables["shifts"] for one in results), 0)


def positions(trials: Trials) -> Rates:
    size, rng = trials.design.personas, trials.rng
    run = Study(
        instrument={"name": "one", "labels": INSTRUMENT.labels, "items": ["A?", "B?", "C?"]},
        personas=[f"Person {number}" for number in range(size * trials.count)],
        backend=lambda messages: str({key: int(rng.integers(1, 6)) for key in "123"}),
        asking={"option_order": "shuffled"},
    ).run(trials.folder / "positions.db")
    (whole,) = run.snapshot().parts
    parts = [whole.take(rows) for rows in np.arange(size * trials.count).reshape(-1, size)]
    results = [analysed("robustness", snapshot(own)) for own in parts]
    yield ERRORS, "`robustness`: position bias", outcomes(*results) == "fail"


def scaling(trials: Trials) -> Rates:
    results = [analysed("scaling", run) for run in _reruns(trials, 9)]
    yield ERRORS, "`scaling` credits detail", outcomes(*results) == "pass"
    steps = pd.concat(one.tables["steps"] for one in results)
    yield COVERAGE, "`scaling`: change in share", covers(steps, 0, "persona_share_")


def curves(trials: Trials) -> Rates:
    design, rng = trials.design, trials.rng

    def aging(count: int, change: float) -> tuple[Floats, Any]:
        ages = rng.integers(18, 76, count)
        return rng.normal(0, TRAIT_SD, (count, len(SCALES))) + change * (ages[:, None] - 46), ages

    def study(name: str, change: float) -> Responses:
        traits, ages = aging(design.personas, change)
        return design.study(design.answers(traits, rng), name, age=ages)

    run = snapshot(
        *(
            study(f"{n} {kind}", change)
            for n in range(trials.count)
            for kind, change in (("flat", 0), ("true", _YEARLY_CHANGE))
        )
    )
    passed, rows = [], []
    for start in range(0, trials.count, 5):  # five studies share each sample of people
        traits, ages = aging(300, _YEARLY_CHANGE)
        names = [
            f"{n} {kind}" for n in range(start, min(start + 5, trials.count)) for kind in ("flat", "true")
        ]
        people = trials.people(300, traits=traits, age=ages)
        result = analysed("curves", run, condition=names, baseline=people, draws=59)
        passed += [one.outcome == "pass" for one in result.verdicts if "flat" in str(one.condition)]
        rows.append(result.tables["distances"].query("trait == 'overall'"))
    table = pd.concat(rows, ignore_index=True)
    is_true = table.condition.str.endswith("true")
    yield ERRORS, "`curves` passes no trend", passed
    yield COVERAGE, "`curves`: trend", covers(table, is_true.astype(float), "trend_")
    yield COVERAGE, "`curves`: a distance of 0", covers(table[is_true], 0)


def rectify(trials: Trials) -> Rates:
    """The model is biased, and refuses the personas that are highest on the first trait."""
    people = max(20, 2 * trials.design.personas)
    design, rng, tables = replace(trials.design, personas=people + 100, repeats=2), trials.rng, []
    for _ in range(trials.count):
        traits = design.traits(rng)
        values = design.answers(traits + 0.5, rng)
        values[traits[:, 0] > 0.5, :, :4] = np.nan
        run = snapshot(design.study(values, "twins", **design.weights(traits, rng)))
        human = trials.people(people, traits=traits[:people])
        tables.append(analysed("rectify", run, human=human, **design.weighting).tables)
    means, shares = (
        pd.concat([one[name] for one in tables], ignore_index=True) for name in ("means", "shares")
    )
    yield COVERAGE, "`rectify`: mean", covers(means[means.kind == "scale"], 3)
    truth = shares.option.map({option: (trials.everyone == option).mean() for option in range(1, 6)})
    yield COVERAGE, "`rectify`: share", covers(shares, truth)


_USUAL = ("plain", "10 personas", "30% gaps")
_COPIES = ("copied repeats", "copied profiles")
Checks = dict[Callable[[Trials], Rates], tuple[int, tuple[str, ...]]]
# Each check's number of studies, and the designs that could trouble it. Slow ones that seldom err get few.
CHECKS: Checks = {
    verdict: (30, (*_USUAL, *_COPIES, "odd sittings")),
    reliability: (100, (*_USUAL, "copied profiles")),
    stability: (200, (*_USUAL, "odd sittings", "unequal repeats")),
    identifiability: (150, ("10 personas", "copied repeats", "odd sittings")),
    descriptions: (100, (*_USUAL, *_COPIES)),
    frequencies: (100, (*_USUAL, *_COPIES, "weighted")),
    adherence: (400, (*_USUAL, "copied profiles")),
    pci: (200, ("10 personas", "30% gaps", *_COPIES)),
    cfa: (30, ("plain", "copied profiles")),
    recovery: (40, ("plain",)),
    fidelity: (100, ("10 personas", "30% gaps", *_COPIES, "weighted")),
    robustness: (100, (*_USUAL, *_COPIES, "odd sittings")),
    positions: (200, ("10 personas",)),
    scaling: (60, ("10 personas",)),
    curves: (50, ("plain", "30% gaps")),
    rectify: (100, ("plain", "10 personas", "weighted")),
}


def rates(checks: Checks) -> pd.DataFrame:
    rows = []
    for check, (count, designs) in checks.items():
        for name in designs:
            rng = np.random.default_rng(list(f"{check.__name__} {name}".encode()))
            with tempfile.TemporaryDirectory() as folder:
                for kind, title, hits in check(Trials(DESIGNS[name], count, Path(folder), rng)):
                    rows.append((kind, title, count, name, mean(np.asarray(hits, dtype=float))))
    return pd.DataFrame(rows, columns=["kind", "check", "studies", "design", "rate"])


def main() -> None:
    for kind, own in rates(CHECKS).groupby("kind", sort=False):
        print(f"\n| {kind}, % | Studies | {' | '.join(DESIGNS)} |\n{'|---' * (len(DESIGNS) + 2)}|")
        for (check, studies), rows in own.groupby(["check", "studies"], sort=False):
            cells = {row.design: f"{100 * row.rate:.1f}" for row in rows.itertuples()}
            print(f"| {check} | {studies} | {' | '.join(cells.get(name, '') for name in DESIGNS)} |")
