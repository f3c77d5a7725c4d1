"""Having a model write one persona's profile, again if need be."""

import re

from agentsim.asking.reading.prose import read_prose
from agentsim.asking.task import Ask, Question, Step, Task
from agentsim.model.answers import Missing
from agentsim.model.calls import Chat, Sample
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.model.records import WrittenProfile
from agentsim.model.sameness import replies_digest
from agentsim.model.traits import trait_words, with_trait_words, without_traits

TOKENS_PER_WORD = 1.6


class Writing(Task):
    def __init__(self, condition: Simulated, persona: Persona, retry: bool = False) -> None:
        self.condition = condition.name
        self._condition = condition
        self._persona = persona
        self._retry = retry

    def begin(self) -> Step:
        """Always from the first attempt: those already made come back from the run file."""
        return Step([self._ask(1, self._condition.asking.attempts)])

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        condition = self._condition
        assert condition.writer and condition.population.write
        text, problem = profile_of(sample, condition.population.least_words)
        last_attempt = ask.context
        if ask.is_stored and self._retry:
            last_attempt = ask.attempt + condition.asking.attempts
        elif sample.failed:  # the same request would fail the same way
            last_attempt = ask.attempt
        if problem and ask.attempt < last_attempt:
            return Step([self._ask(ask.attempt + 1, last_attempt)], problem=problem)
        if condition.population.traits:  # a writer may drop or blur them
            text = with_trait_words(text, self._persona)
        names = condition.name, self._persona.id, condition.population.write, condition.writer.name
        return Step((), [WrittenProfile(*names, sample_id, None if problem else text, problem)], 1)

    def _ask(self, attempt: int, last_attempt: int) -> Ask:
        return Ask(self, self.question(attempt > 1), 1, attempt, last_attempt)

    def question(self, again: bool = False) -> Question:
        condition = self._condition
        persona = self._persona.without([*condition.assigned_names, *self._persona.withheld])
        assert condition.writer
        words = condition.population.words
        attributes = persona.described()
        if condition.population.traits:
            attributes = without_traits(persona).described() | {"by_nature": trait_words(persona)}
        messages, prefill = condition.profile_template.render(
            attributes=attributes, notes=persona.profile or "", words=words, again=again
        )
        chat = Chat(messages, round(words * TOKENS_PER_WORD), None, prefill)
        alike = replies_digest("profile", (persona.id, messages, prefill), condition.writer, condition.seed)
        return Question("profile", chat, alike)


def profile_of(sample: Sample, least_words: int) -> tuple[str, str | None]:
    text, problem = read_prose(sample)
    # Chinese and Japanese have no spaces, so two of their characters count as a word.
    words = len(text.split()) + len(re.findall("[\u3040-\u9fff]", text)) // 2
    if problem in (None, Missing.EMPTY) and words < least_words:
        return text, "too_short"
    return text, problem
