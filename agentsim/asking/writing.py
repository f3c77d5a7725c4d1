"""Having a model write one persona's profile, again if need be."""

import re

from agentsim.asking.reading.prose import read_prose
from agentsim.asking.task import Ask, Question, Step
from agentsim.model.answers import Missing
from agentsim.model.calls import Chat, Sample
from agentsim.model.condition import Condition
from agentsim.model.persona import Persona
from agentsim.model.records import Written
from agentsim.personas.traits import trait_words, with_trait_words, without_traits
from agentsim.util.seeds import digest

_TOKENS_PER_WORD = 1.6


class Writing:
    def __init__(self, condition: Condition, persona: Persona, retry: bool = False) -> None:
        self.condition = condition.name
        self._settings = condition
        self._persona = persona
        self._retry = retry

    def begin(self) -> Step:
        """Always from the first attempt: those already made come back from the run file."""
        return Step([self._ask(1, self._settings.asking.attempts)])

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        condition = self._settings
        assert condition.writer and condition.personas.write
        text, problem = profile_of(sample, condition.personas.least_words)
        last_attempt = ask.context
        if ask.is_stored and self._retry:
            last_attempt = ask.attempt + condition.asking.attempts
        if problem and ask.attempt < last_attempt and (not sample.failed or (ask.is_stored and self._retry)):
            return Step([self._ask(ask.attempt + 1, last_attempt)])
        if condition.personas.traits:  # a writer may drop or blur them
            text = with_trait_words(text, self._persona)
        names = condition.name, self._persona.id, condition.personas.write, condition.writer.model
        return Step((), [Written(*names, None if problem else text, problem)], 1)

    def _ask(self, attempt: int, last_attempt: int) -> Ask:
        return Ask(self, self.question(attempt > 1), 1, attempt, last_attempt)

    def question(self, again: bool = False) -> Question:
        condition, persona = self._settings, self._persona
        assert condition.writer and condition.writing_prompt
        words = condition.personas.target_words
        attributes = persona.described()
        if condition.personas.traits:
            attributes = without_traits(persona).described() | {"by_nature": trait_words(persona)}
        messages, prefill = condition.writing_prompt.render(
            attributes=attributes, notes=persona.profile or "", words=words, again=again
        )
        alike = persona.id, messages, prefill, condition.writer.identity(), condition.seed
        chat = Chat(messages, round(words * _TOKENS_PER_WORD), None, prefill)
        return Question("profile", chat, digest("profile", *alike))


def profile_of(sample: Sample, least_words: int) -> tuple[str, str | None]:
    text, problem = read_prose(sample)
    # Chinese and Japanese have no spaces, so two of their characters count as a word.
    words = len(text.split()) + len(re.findall("[\u3040-\u9fff]", text)) // 2
    if problem in (None, Missing.EMPTY) and words < least_words:
        return text, "too_short"
    return text, problem
