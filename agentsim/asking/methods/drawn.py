"""Methods that get each option's probability once, and draw every repeat from it."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from agentsim.asking.form import Form
from agentsim.asking.methods.base import Method, Received
from agentsim.asking.reading.distributions import Distribution
from agentsim.asking.reading.sample import failure_of
from agentsim.errors import InputError, listing
from agentsim.model.answers import Answer, Missing
from agentsim.model.calls import Sample
from agentsim.model.condition import Simulated
from agentsim.model.instrument import Instrument
from agentsim.model.records import Reading, Shown
from agentsim.util.seeds import digest, uniforms

# With less probability than this on the options, the model was about to say something else.
_LEAST_MASS = 0.1


class Drawn(Method):
    allows_memory = False

    @abstractmethod
    def distributions(self, form: Form, shown: Shown, sample: Sample) -> list[Distribution]:
        """For each item, the probabilities of its options as shown."""

    def temperature(self, condition: Simulated) -> float | None:
        """That of the draws."""
        return condition.model.settings.get("temperature")

    def check(self, form: Form) -> None:
        if obstacle := why_not_drawn(form.instrument):
            raise InputError(f'{form.instrument.name} has {obstacle}, which need method = "choice"')

    def read(self, form: Form, received: Received, repeats: Sequence[int]) -> list[Reading]:
        sheet, shown, attempt, sample_id, sample = received
        failure = failure_of(sample)
        distributions = [failure] * len(shown.items) if failure else self.distributions(form, shown, sample)
        rows = [own if isinstance(own, list) else [] for own in distributions]
        problems = [_problem(own) for own in distributions]
        codes = [form.display(shown.alone(place)).offer.codes for place in range(len(rows))]

        width = max(1, *map(len, rows))
        padded = np.array([row + [0.0] * (width - len(row)) for row in rows])
        cumulative = tempered(padded, self.temperature(form.condition)).cumsum(axis=1)
        # What was scored, or else the probabilities, keeps the draws of unlike conditions independent.
        source = sample.text if sample.text and not self.reads_text else rows
        whose = digest(
            form.condition.seed, form.persona.id, form.instrument.name, sheet, attempt, source
        ).hex()

        readings = []
        for repeat in repeats:
            numbers = uniforms(len(rows), "draw", whose, repeat)
            picks = (cumulative <= numbers[:, None] * cumulative[:, -1:]).sum(axis=1).tolist()
            answers: list[Answer] = [
                problem or own[pick] for problem, own, pick in zip(problems, codes, picks, strict=True)
            ]
            derived = rows if self.reads_text and repeat == repeats[0] else None
            readings.append(
                Reading(*form.names, sheet, repeat, attempt, sample_id, shown, answers, None, derived)
            )
        return readings


def why_not_drawn(instrument: Instrument) -> str | None:
    """What keeps an instrument's answers from being drawn from probabilities, if anything does."""
    kinds = {item.kind for item in instrument.items if item.is_question and not item.picks_one_option}
    if kinds:
        return f"items of the kind {listing(sorted(kinds))}"
    return "items that depend on earlier answers" if instrument.flow.follows_answers else None


def _problem(distribution: Distribution) -> Missing | None:
    if isinstance(distribution, Missing):
        return distribution
    return Missing.LOW_MASS if sum(distribution) < _LEAST_MASS else None


def tempered(probabilities: Any, temperature: float | None) -> Any:
    """Chances that sum to 1 over the options, which are on the last axis, at a temperature."""
    chances = probabilities / np.maximum(probabilities.max(axis=-1, keepdims=True), 1e-300)
    if temperature == 0:
        chances = np.eye(chances.shape[-1])[chances.argmax(axis=-1)]
    elif temperature is not None:
        chances **= 1 / temperature
    return chances / np.maximum(chances.sum(axis=-1, keepdims=True), 1e-300)
