"""One question of a user's conversation with an agent."""

import logging
from collections.abc import Sequence

from agentsim.asking.reading.thoughts import without_reasoning
from agentsim.asking.task import Ask, Question, Step, Task
from agentsim.errors import InputError
from agentsim.model.answers import Missing
from agentsim.model.calls import Chat, Messages, Sample
from agentsim.model.condition import Interlocutor
from agentsim.model.records import Turn
from agentsim.model.sameness import replies_digest

log = logging.getLogger(__name__)

REPLY_TOKENS = 250
_ATTEMPTS = 3


def reply_in(sample: Sample) -> str:
    """The answer to a free question."""
    if sample.failed:
        raise InputError(f"the question got no answer ({sample.text}); shorten or reword it")
    if sample.finish in ("length", "content_filter"):
        log.warning("The reply was cut off; if it met the token limit, raise max_tokens.")
    return without_reasoning(sample.text).strip()


class Exchange(Task):
    """`said` has the questions and the replies so far, in turn."""

    def __init__(self, name: str, agent: Interlocutor, said: Sequence[str], question: str) -> None:
        self.condition = name
        self._agent, self._said, self._question = agent, said, question

    def begin(self) -> Step:
        agent, history = self._agent, []
        for question, reply in zip(self._said[::2], self._said[1::2], strict=True):
            history += [self._rendered(question)[-1], {"role": "assistant", "content": reply}]
        *opening, last = self._rendered(self._question)
        chat = Chat([*opening, *history, last], REPLY_TOKENS)
        alike = replies_digest("conversation", (agent.persona, chat.messages), agent.model, agent.seed)
        return Step([Ask(self, Question("conversation", chat, alike), 1, 1)])

    def _rendered(self, question: str) -> Messages:
        return self._agent.template.render(profile=self._agent.profile, question=question).messages

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        reply = reply_in(sample)
        if not reply and ask.attempt < _ATTEMPTS:
            return Step([ask._replace(attempt=ask.attempt + 1, is_stored=False)], problem=Missing.EMPTY)
        if not reply:
            raise InputError(
                f"the agent said nothing {_ATTEMPTS} times; reword the question, or raise max_tokens"
            )
        place = len(self._said)
        where = self.condition, 1, 1, place // 2 + 1
        problem = Missing.CUT_OFF if sample.finish == "length" else None
        asked = Turn(*where, place, None, self._question)
        return Step((), [asked, Turn(*where, place + 1, self._agent.persona, reply, problem, sample_id)], 1)
