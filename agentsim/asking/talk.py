"""One group's talk in one repeat: each turn is asked for once the one before it is settled."""

from collections.abc import Sequence

from agentsim.asking.reading.speech import read_speech
from agentsim.asking.task import Ask, Question, Step, Task
from agentsim.asking.transcript import Transcript
from agentsim.asking.writing import TOKENS_PER_WORD
from agentsim.model.calls import Chat, Sample
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.model.records import Gathering, Record, Turn
from agentsim.model.sameness import replies_digest


class Talk(Task):
    """`dealt` names all who were dealt into the group, and `speakers` are those who came."""

    def __init__(
        self,
        condition: Simulated,
        group: int,
        dealt: Sequence[str],
        speakers: Sequence[Persona],
        transcript: Transcript,
    ) -> None:
        assert condition.discussion
        self.condition = condition.name
        self._condition, self._words = condition, condition.discussion.words
        self._group, self._dealt, self._transcript = group, dealt, transcript
        self._speakers = {persona.id: persona for persona in speakers}

    def begin(self) -> Step:
        return Step(self._next(), settled=len(self._transcript.said))

    def foreseen(self) -> list[Ask]:
        asks = []
        while self._transcript.turns_left:
            asks += self._next()
            self._transcript.add_stand_in()
        return asks

    def take(self, ask: Ask, sample_id: int, sample: Sample) -> Step:
        transcript, speaker = self._transcript, self._transcript.speaker
        assert isinstance(ask.question.request, Chat)
        introduction = ask.question.request.messages[0]["content"]
        text, problem = read_speech(sample, transcript.letter(speaker), introduction)
        # A turn that was cut off has one more chance, after which its whole sentences will do.
        is_wanting = not text or (problem is not None and ask.attempt == 1)
        if is_wanting and not sample.failed and ask.attempt < self._condition.asking.attempts:
            return Step([self._ask(ask.attempt + 1)], problem=problem)

        place = len(transcript.said)
        where = self.condition, transcript.repeat, self._group, transcript.round, place
        records: list[Record] = [Turn(*where, speaker, text, problem, sample_id)]
        if not place:
            records.append(Gathering(self.condition, transcript.order))
        transcript.said.append(text)
        return Step(self._next(), records, 1)

    def _next(self) -> list[Ask]:
        return [self._ask(1)] if self._transcript.turns_left else []

    def _ask(self, attempt: int) -> Ask:
        transcript, condition = self._transcript, self._condition
        messages, prefill = transcript.prompt(self._speakers[transcript.speaker], attempt > 1)
        asked = transcript.speaker, self._dealt, transcript.round, messages, prefill
        question = Question(
            "turn",
            Chat(messages, round(self._words * TOKENS_PER_WORD), None, prefill),
            replies_digest("turn", asked, condition.model, condition.seed),
            transcript.speaker,
        )
        return Ask(self, question, transcript.repeat, attempt)
