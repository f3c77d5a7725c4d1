"""How often the intervals of `effects` cover a planted truth: python -m benchmarks effects"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from agentsim import Instrument, Persona
from agentsim.analysis import Responses
from agentsim.analysis.measures.experiment import judging
from agentsim.analysis.measures.experiment.agreement import Agreement
from agentsim.analysis.measures.experiment.design import Design
from agentsim.analysis.measures.experiment.estimates import Estimates
from agentsim.analysis.measures.experiment.outcomes import Questions
from agentsim.analysis.measures.experiment.trials import Sample
from agentsim.model.condition import Imported
from agentsim.model.factors import dealt
from agentsim.results.responses import REASONS
from agentsim.stats.inference import Floats

STUDIES = 200
_POPULATION = 400_000
_FIVE = ["Never", "Seldom", "Sometimes", "Often", "Always"]
_TWO_BY_THREE = {"a": ["0", "1"], "b": ["0", "1", "2"]}

# From each respondent's lean and its levels of a and b, a latent answer.
Rule = Callable[[Floats, Any, Any], Floats]


def usual(lean: Floats, a: Any, b: Any) -> Floats:
    return np.asarray(2.8 + 0.7 * lean + (0.6 + 0.3 * lean) * a - 0.4 * (b == 2) + 0.5 * a * (b == 1))


def rare(lean: Floats, a: Any, b: Any) -> Floats:
    """The top answer from 1% at one level and 12% at the other, and the bottom one from the rest."""
    return np.where(lean > np.where(a, 1.17, 2.33), 5.0, 1.0)


def nearly_fixed(lean: Floats, a: Any, b: Any) -> Floats:
    return np.asarray(2.0 + 2 * a - a * (lean > 1.3))


def noisy_arm(lean: Floats, a: Any, b: Any) -> Floats:
    return np.asarray(3 + lean * np.where(a, 1.5, 0.3) + 0.3 * a)


def no_effect(lean: Floats, a: Any, b: Any) -> Floats:
    return np.asarray(3 + lean + 0 * (a + b))


def responses(instrument: Instrument, values: Floats, attributes: dict[str, Any]) -> Responses:
    """As an analysis is given them. Thousands of run files would take most of the time."""
    rows = pd.DataFrame(attributes).to_dict("records")
    personas = [Persona.as_stored(str(n), None, row) for n, row in enumerate(rows)]  # type: ignore[arg-type]
    missing, zeros = np.isnan(values) * np.uint8(REASONS.index("skipped")), np.zeros(values.shape, np.int16)
    condition = Imported("default", 1, values.shape[1], (instrument,), "")
    return Responses(
        condition, instrument, personas, values, missing, zeros, zeros.astype(np.int32), None, None, None
    )


def estimated(part: Responses) -> Estimates:
    sample = Sample(part, Design.of(part, None, {}), "weight")
    return Estimates.of(sample, Questions(part.instrument, {}), None)


@dataclass(frozen=True)
class Factorial:
    """A 2 x 3 design on five options. `weights` is the SD of their logarithm, which follows the lean."""

    personas: int
    rule: Rule = usual
    noise: float = 0.5
    repeats: int = 1
    gaps: float = 0
    weights: float = 0
    share_at_a: float | None = None  # by a coin, and not balanced
    idle_factors: int = 0
    b_is_within: bool = False

    @cached_property
    def instrument(self) -> Instrument:
        factors = _TWO_BY_THREE | {f"idle{n}": ["0", "1"] for n in range(self.idle_factors)}
        item = {"id": "y", "text": "How often?", "within": ["b"] if self.b_is_within else []}
        return Instrument(name="poll", labels=_FIVE, factors=factors, items=[item])

    def _answers(self, latent: Floats, rng: np.random.Generator) -> Floats:
        return np.asarray(np.clip(np.round(latent + rng.normal(0, self.noise, latent.shape)), 1, 5))

    def study(self, rng: np.random.Generator) -> Responses:
        factors = {name: list(levels) for name, levels in self.instrument.between().items()}
        ids = list(map(str, range(self.personas)))
        levels = pd.DataFrame(list(dealt(factors, ids, int(rng.integers(2**31)), {}).values())).astype(int)
        if self.share_at_a:
            levels["a"] = (rng.random(self.personas) < self.share_at_a).astype(int)
        lean = rng.normal(size=self.personas)
        b = np.arange(3) if self.b_is_within else levels[["b"]].to_numpy()
        latent = self.rule(lean[:, None], levels[["a"]].to_numpy(), b)
        values = self._answers(latent[:, None].repeat(self.repeats, axis=1), rng)
        values[rng.random(values.shape) < self.gaps] = np.nan
        return responses(self.instrument, values, {**levels, "weight": np.exp(self.weights * lean)})

    @cached_property
    def cells(self) -> Floats:
        """The weighted population's mean at each level of a and b."""
        rng = np.random.default_rng(0)
        lean = rng.normal(self.weights, 1, _POPULATION)
        return np.array(
            [[self._answers(self.rule(lean, a, b), rng).mean() for b in range(3)] for a in (0, 1)]
        )

    def truth(self, table: str, row: Any) -> float:
        cells, level = self.cells, int(row.level)
        if table == "interactions":
            return float(np.diff(cells[:, int(row.other_level)] - cells[:, 0])[0])
        share = self.share_at_a or 0.5
        at_b = (1 - share) * cells[0] + share * cells[1]
        means = {"a": cells.mean(axis=1), "b": at_b}.get(row.factor, np.full(2, at_b.mean()))
        return float(means[level] - (means[int(row.reference)] if table == "effects" else 0))


@dataclass(frozen=True)
class Choices:
    """A conjoint in which a profile's chance is linear in its levels, so that every effect is 0.1."""

    personas: int
    tasks: int
    jobs: int = 3
    schools: int = 2

    @cached_property
    def instrument(self) -> Instrument:
        sizes = {"job": self.jobs, "school": self.schools, "town": 2}
        item = {"id": "y", "kind": "conjoint", "text": "Which?", "tasks": self.tasks}
        attributes = {name: list(map(str, range(size))) for name, size in sizes.items()}
        forbid = [{"job": "2", "school": "0"}]
        return Instrument(name="poll", items=[item | {"attributes": attributes, "forbid": forbid}])

    def study(self, rng: np.random.Generator) -> Responses:
        allowed = np.array([one for one in np.ndindex(self.jobs, self.schools, 2) if one[:2] != (2, 0)])
        shown = allowed[rng.integers(len(allowed), size=(self.personas, self.tasks, 2))]
        taste = rng.choice([-0.1, 0.3], (self.personas, 1, 1))
        worth = 0.1 * (shown[..., 0] > 0) + 0.1 * (shown[..., 1] > 0) + taste * shown[..., 2]
        is_second = rng.random(worth.shape[:2]) < 0.5 + worth[..., 1] - worth[..., 0]
        attributes = {
            f"y_{task + 1}_{profile + 1}_{name}": shown[:, task, profile, place]
            for task, profile in np.ndindex(self.tasks, 2)
            for place, name in enumerate(["job", "school", "town"])
        }
        return responses(self.instrument, 1.0 + is_second[:, None], attributes)

    def truth(self, table: str, row: Any) -> float:
        return 0.1


DESIGNS: dict[str, Factorial | Choices] = {
    "2 x 3, 12 respondents": Factorial(12),
    "2 x 3, 36 respondents": Factorial(36),
    "2 x 3, 300 respondents": Factorial(300),
    "36, with 10 repeats and 30% declined": Factorial(36, repeats=10, gaps=0.3),
    "30, with very unequal weights": Factorial(30, weights=1),
    "60, of whom a noisy tenth are in one arm": Factorial(60, noisy_arm, share_at_a=0.1),
    "24, with a rare extreme answer": Factorial(24, rare, noise=0),
    "120, with a rare extreme answer": Factorial(120, rare, noise=0),
    "24, nearly all alike in each arm": Factorial(24, nearly_fixed, noise=0),
    "24, with 12 factors": Factorial(24, idle_factors=10),
    "12, with one factor within": Factorial(12, b_is_within=True),
    "conjoint, 12 respondents, 4 tasks": Choices(12, 4),
    "conjoint, 30 respondents, 47 allowed pairs": Choices(30, 4, jobs=8, schools=6),
}


def coverage(design: Factorial | Choices, studies: int, tables: tuple[str, ...]) -> dict[str, float]:
    """For each table, the share of its intervals that hold the truth."""
    rng, hits = np.random.default_rng(1), dict[str, list[bool]]()
    for _ in range(studies):
        own = estimated(design.study(rng))
        if own.effects.empty:
            continue
        found = {"effects": lambda: own.effects, "means": own.means}  # noqa: B023
        for name in tables:
            table = found[name]() if name in found else own.interactions(["a", "b"])
            for row in table.dropna(subset="low").itertuples() if len(table) else ():
                hits.setdefault(name, []).append(row.low <= design.truth(name, row) <= row.high)
    return {name: float(np.mean(own)) for name, own in hits.items()}


@dataclass(frozen=True)
class Battery:
    """Several outcomes of a three-armed experiment, which share their respondents' leans."""

    personas: int
    sizes: Floats  # (outcomes, 2): the effects of the second arm and the third

    def study(self, rng: np.random.Generator) -> Responses:
        items = [{"id": f"y{n}", "kind": "number", "text": "How much?"} for n in range(len(self.sizes))]
        instrument = Instrument(name="poll", factors={"arm": ["0", "1", "2"]}, items=items)
        arms = np.arange(self.personas) % 3
        noise = rng.normal(size=(self.personas, 1)) + rng.normal(size=(self.personas, len(items)))
        values = np.vstack([np.zeros(len(items)), self.sizes.T])[arms] + noise / np.sqrt(2)
        return responses(instrument, values[:, None], {"arm": arms})

    @property
    def sds(self) -> Floats:
        return np.asarray(
            np.sqrt(1 + np.c_[np.zeros(len(self.sizes)), self.sizes].var(axis=1, keepdims=True))
        )


def agreement(personas: Battery, people: Battery, studies: int) -> dict[str, float]:
    """How often each measure's interval holds the truth, and how often the verdict passes or fails."""
    x, y = (personas.sizes / people.sds).ravel(), (people.sizes / people.sds).ravel()
    truths = {
        "r": np.corrcoef(x, y)[0, 1],
        "exaggeration": np.linalg.norm(x) / np.linalg.norm(y),
        "error": np.linalg.norm(x - y) / np.linalg.norm(y),
    }
    rng, rows = np.random.default_rng(1), []
    for seed in range(studies):
        found = Agreement.of(
            estimated(personas.study(rng)).effects, estimated(people.study(rng)).effects, seed
        )
        assert found
        ends = {name: getattr(found, name)[1:] for name in truths}
        row = {name: ends[name][0] - 1e-9 <= truth <= ends[name][1] + 1e-9 for name, truth in truths.items()}
        outcome = judging.beside_people(found).outcome
        rows.append(row | {"passes": outcome == "pass", "fails": outcome == "fail"})
    return {str(name): share for name, share in pd.DataFrame(rows).mean().items()}


def comparisons() -> Iterator[tuple[str, Battery, Battery]]:
    people = Battery(600, np.array([[0.2, 0.5], [-0.3, 0.1], [0.0, -0.4]]))
    loose = 2 * people.sizes + np.array([[0.5, -0.4], [0.3, 0.5], [-0.5, 0.2]])
    yield "the same effects, 600 and 600", people, people
    yield "the same effects, 60 and 150", replace(people, personas=60), replace(people, personas=150)
    yield "twice as large and loosely related, 600 and 600", Battery(600, loose), people
    yield "twice as large and loosely related, 60 and 150", Battery(60, loose), replace(people, personas=150)


def false_passes(design: Factorial, studies: int) -> float:
    rng = np.random.default_rng(1)
    verdicts = [judging.by_itself(estimated(design.study(rng)).effects, "") for _ in range(studies)]
    return float(np.mean([verdict.outcome == "pass" for verdict in verdicts]))


def _print(title: str, rows: dict[str, dict[str, float]]) -> None:
    table = pd.DataFrame(rows).T
    print(
        f"\n| {title}, % of {STUDIES} studies | {' | '.join(table)} |\n{'|---' * (len(table.columns) + 1)}|"
    )
    for name, row in table.iterrows():
        print(f"| {name} | {' | '.join('' if np.isnan(x) else f'{100 * x:.1f}' for x in row)} |", flush=True)


def main() -> None:
    everything = "effects", "means", "interactions"
    rows = {
        name: coverage(design, STUDIES, everything if isinstance(design, Factorial) else everything[:1])
        for name, design in DESIGNS.items()
    }
    _print("Coverage", rows)
    _print("Personas and people", {name: agreement(*both, STUDIES) for name, *both in comparisons()})
    nulls = {f"{count} respondents": Factorial(count, no_effect, idle_factors=4) for count in (24, 300)}
    _print(
        "No effect of 6 factors",
        {name: {"passes": false_passes(own, STUDIES)} for name, own in nulls.items()},
    )
