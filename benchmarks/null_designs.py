"""Simulated studies whose truth is known, each with one of the troubles that real runs have."""

import tempfile
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim import Instrument, Persona, Run, import_answers
from agentsim.analysis import Responses, Snapshot
from agentsim.model.answers import Missing
from agentsim.results.responses import REASONS

Floats = NDArray[np.float64]

SCALES = ["neuroticism", "extraversion", "openness"]
INSTRUMENT = Instrument(
    name="simulated",
    labels=["Never", "Seldom", "Sometimes", "Often", "Always"],
    items=[{"scale": scale} for scale in SCALES for _ in range(4)],
)
TRAIT_SD, NOISE_SD = 0.7, 0.7
WEIGHT = "weight"


@dataclass(frozen=True)
class Design:
    """Shares: `gaps` of answers, `skipped` of personas that stop at two sittings, `flipped` of scores.

    With `tilt`, those high on the first trait are sampled too often, by that many SDs, and need weights.
    """

    personas: int = 40
    repeats: int = 4
    gaps: float = 0
    skipped: float = 0
    flipped: float = 0
    has_copied_repeats: bool = False
    copies_of_a_profile: int = 1
    tilt: float = 0

    def traits(self, rng: np.random.Generator, sd: float = TRAIT_SD) -> Floats:
        own = rng.normal(0, sd, (self.personas // self.copies_of_a_profile, len(SCALES)))
        own[:, 0] += self.tilt * sd
        return own.repeat(self.copies_of_a_profile, axis=0)

    def weights(self, traits: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        """The attribute that undoes the tilt, if there is one. Real weights vary for other reasons too."""
        if not self.tilt:
            return {}
        return {WEIGHT: np.exp(rng.normal(-self.tilt * traits[:, 0] / TRAIT_SD, 0.4))}

    @property
    def weighting(self) -> dict[str, str]:
        """The option that makes an analysis use the weights."""
        return {"weight": WEIGHT} if self.tilt else {}

    def answers(self, traits: Floats, rng: np.random.Generator) -> Floats:
        shape = len(traits), self.repeats, len(INSTRUMENT.items)
        # GPT-4 now and then answers a whole scale as the opposite character would.
        signs = np.where(rng.random((*shape[:2], len(SCALES))) < self.flipped, -1, 1)
        noisy = (signs * traits[:, None]).repeat(4, axis=2) + rng.normal(0, NOISE_SD, shape)
        values = np.clip(np.round(3 + noisy), 1, 5)
        if self.has_copied_repeats:
            values = values[:, :1].repeat(self.repeats, axis=1)
        values = values[:: self.copies_of_a_profile].repeat(self.copies_of_a_profile, axis=0)
        values[rng.random(shape) < self.gaps] = np.nan
        values[rng.random(len(traits)) < self.skipped, 2:] = np.nan
        return values

    def study(self, values: Floats, condition: object, words: int = 1, **attributes: Any) -> Responses:
        """The answers as an analysis is given them. Thousands of run files would take most of the time."""
        blank = _blank()
        personas = [
            Persona(
                row,
                f"{row // self.copies_of_a_profile} {'word ' * words}",
                **{name: own[row].item() for name, own in attributes.items()},
            )
            for row in range(len(values))
        ]
        missing, zeros = (
            np.isnan(values) * np.uint8(REASONS.index(Missing.SKIPPED)),
            np.zeros(values.shape, np.int16),
        )
        return replace(
            blank,
            condition=replace(blank.condition, name=str(condition)),
            personas=personas,
            values=values,
            missing=missing,
            attempt=zeros,
            sample=zeros.astype(np.int32),
        )


DESIGNS = {
    "plain": Design(),
    "10 personas": Design(personas=10),
    "30% gaps": Design(gaps=0.3),
    "copied repeats": Design(has_copied_repeats=True),
    "copied profiles": Design(personas=60, copies_of_a_profile=3),
    "odd sittings": Design(flipped=0.03),
    "unequal repeats": Design(repeats=10, skipped=0.5),
    "weighted": Design(personas=60, repeats=1, tilt=0.5),
}


def run_of(sitting: Floats, path: Path, **attributes: Any) -> Run:
    table = pd.DataFrame(sitting, columns=[item.id for item in INSTRUMENT.items])
    return import_answers(table.assign(id=table.index, **attributes), INSTRUMENT, path)


@cache
def _blank() -> Responses:
    with tempfile.TemporaryDirectory() as folder:
        return run_of(np.ones((1, len(INSTRUMENT.items))), Path(folder) / "blank.db").snapshot().parts[0]


def snapshot(*parts: Responses) -> Snapshot:
    return Snapshot(Path(), list(parts), list(parts))
