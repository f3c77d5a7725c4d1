"""Noticing early that a condition's replies are of no use, before a whole study of them is bought."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from agentsim.asking.reading.thoughts import has_reasoning
from agentsim.asking.task import Ask, Step
from agentsim.model.answers import Missing
from agentsim.model.calls import Reply
from agentsim.model.records import Gathering, Reading

_LEAST_SHARE = 0.05
# How many personas, or requests where there are few personas, must have failed in spite of a reminder.
_PERSONAS, _REQUESTS = 5, 40
# A condition that has worked may just have come to a run of awkward personas.
_TIMES_MORE_ONCE_PROVEN = 10
_REQUESTS_THAT_PROVE = 20
_CHARACTERS_SHOWN = 300

_THINKING = (
    "the model spends its token limit on thinking; raise or remove max_tokens, or lower reasoning_effort"
)
_CAUSES: dict[str, str] = {
    Missing.CUT_OFF: "the replies meet the token limit; raise or remove max_tokens",
    Missing.EMPTY: "the model says nothing; check its chat template, or set json_schema = false",
    Missing.REFUSAL: "the model declines; try another asking.prompt or another model",
    Missing.FILTERED: "the provider filters the requests; reword them, or use another provider",
    Missing.TOO_LONG: "the prompts do not fit; shorten the profiles, or enlarge the server's context window",
    Missing.MISCOUNTED: "the model numbers the options in its own way; try items_per_request = 1",
    Missing.LOW_MASS: 'the model would not begin with an option; set method = "choice"',
    "too_short": "the profiles are too short; lower personas.min_words, or use another writer",
}
_OTHER_CAUSE = "the model does not keep to the format; try a smaller items_per_request or a larger model"


@dataclass
class _Spell:
    """A condition's replies since they were last found to be of use."""

    asked: int = 0
    usable: int = 0
    requests: int = 0
    personas: set[str] = field(default_factory=set)
    # The problems of what was asked for the last time or after a reminder, and the latest reply with each.
    problems: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Reply] = field(default_factory=dict)


class Readability:
    def __init__(self, has_answers: Callable[[str], bool]) -> None:
        self._has_answers = has_answers
        self._spells: dict[str, _Spell] = {}
        self._useful_requests: dict[str, int] = {}
        self.suspects: set[str] = set()

    def is_proven(self, condition: str) -> bool:
        """Whether it has given answers: enough of them now, or any before this run was started."""
        if condition not in self._useful_requests:
            self._useful_requests[condition] = _REQUESTS_THAT_PROVE if self._has_answers(condition) else 0
        return self._useful_requests[condition] >= _REQUESTS_THAT_PROVE

    def see(self, persona: str, ask: Ask, reply: Reply, step: Step) -> None:
        """Take note of what a task made of the first sample of a reply."""
        condition, (asked, problems) = ask.task.condition, _outcome(step)
        if not self.is_proven(condition) and len(problems) < asked:
            self._useful_requests[condition] += 1
        if not problems and condition not in self._spells:
            return
        spell = self._spells.setdefault(condition, _Spell())
        spell.asked += asked
        spell.usable += asked - len(problems)
        if spell.usable >= _LEAST_SHARE * spell.asked:
            del self._spells[condition]
            self.suspects.discard(condition)
            return
        is_asked_again = any(other.attempt > ask.attempt for other in step.asks)
        if problems and (ask.attempt == 2 or (ask.attempt == 1 and not is_asked_again)):
            spell.requests += 1
            spell.personas.add(persona)
            spell.problems.update(problems)
            spell.examples |= dict.fromkeys(problems, reply)
            if self._is_long(condition, spell):
                self.suspects.add(condition)

    def _is_long(self, condition: str, spell: _Spell) -> bool:
        length = max(len(spell.personas) / _PERSONAS, spell.requests / _REQUESTS)
        return length >= (_TIMES_MORE_ONCE_PROVEN if self.is_proven(condition) else 1)

    def fruitless(self) -> list[str]:
        """The conditions that got replies, and nothing of use from them."""
        return [
            name for name, spell in self._spells.items() if spell.problems and not self._useful_requests[name]
        ]

    def account_of(self, condition: str) -> str:
        spell = self._spells[condition]
        ((problem, _),) = spell.problems.most_common(1)
        reply = spell.examples[problem]
        text = reply.samples[0].text
        cause = _CAUSES.get(problem, _OTHER_CAUSE)
        thinks = reply.has_reasoned or has_reasoning(text) or not text.strip()
        if problem == Missing.CUT_OFF and thinks:
            cause = _THINKING
        shown = text if len(text) <= _CHARACTERS_SHOWN else f"{text[:_CHARACTERS_SHOWN]}…"
        return (
            f"in condition {condition!r}, next to nothing can be read: {spell.usable:,} of the last "
            f"{spell.asked:,} asked for ({problem}). One reply was {shown!r}. It seems that {cause}"
        )


def _outcome(step: Step) -> tuple[int, list[str]]:
    """How many answers, profiles or turns were asked for, and the problem with each that is of no use."""
    if not step.records:  # a profile or a turn that is asked for again
        return 1, [step.problem or Missing.UNREADABLE]
    record = step.records[0]
    if isinstance(record, Reading):
        return len(record.answers), [answer for answer in record.answers if type(answer) is Missing]
    assert not isinstance(record, Gathering)
    return 1, [record.problem] if record.problem and not record.text else []
