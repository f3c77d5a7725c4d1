"""One group's talk in one repeat, and the messages in which each speaker is shown it."""

import json
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import Any

from agentsim.asking.form import for_a_template
from agentsim.errors import InputError
from agentsim.model.calls import Messages
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.model.templates import Rendered
from agentsim.util.seeds import shuffled

_CHARACTERS_PER_WORD = 6


def letter_of(seat: int) -> str:
    """A speaker's name, which says only when it speaks: A to Z, and then AA."""
    return (letter_of(seat // 26 - 1) if seat >= 26 else "") + ascii_uppercase[seat % 26]


class Transcript:
    """`said` has each turn's words in order, with None for silence. Every round goes in one order."""

    def __init__(
        self, condition: Simulated, speakers: Iterable[str], repeat: int, said: Sequence[str | None] = ()
    ) -> None:
        assert condition.discussion
        self._condition, self._discussion = condition, condition.discussion
        self.repeat, self.said = repeat, list(said)
        ids = sorted(speakers)
        self.order = shuffled(ids, "speaking", condition.seed, ids, repeat)

    @property
    def turns_left(self) -> int:
        return len(self.order) * self._discussion.rounds - len(self.said)

    @property
    def round(self) -> int:
        return len(self.said) // len(self.order) + 1

    @property
    def speaker(self) -> str:
        """Whose turn it is."""
        return self.order[len(self.said) % len(self.order)]

    def letter(self, persona: str) -> str:
        return letter_of(self.order.index(persona))

    def add_stand_in(self) -> None:
        """For a plan: a turn of the expected length, which no other repeat has."""
        words = self._discussion.words
        self.said.append(
            f"[repeat {self.repeat}: about {words} words]".ljust(_CHARACTERS_PER_WORD * words, ".")
        )

    def prompt(self, persona: Persona, again: bool = False) -> Rendered:
        """For the next turn. It is the speaker's last prompt and reply, and then what has been said since."""
        now, history, start = len(self.said), [], 0
        for place in range(now % len(self.order), now, len(self.order)):
            if own := self.said[place]:
                history += [self._cue(persona, start, place).messages[-1], _reply(own)]
                start = place + 1
        (*opening, last), prefill = self._cue(persona, start, now, again)
        return Rendered([*opening, *history, last], prefill)

    def recap(self, persona: str) -> Messages:
        """The whole talk as one exchange, which goes before a questionnaire."""
        lines = self._lines(0, len(self.said))
        messages, reply = self._discussion.recap.render(you=self.letter(persona), lines=lines)
        return [messages[-1], _reply(reply)]

    def _cue(self, persona: Persona, start: int, place: int, again: bool = False) -> Rendered:
        return self._discussion.template.render(
            profile=persona.profile or "",
            persona=for_a_template(persona, self._condition),
            you=self.letter(persona.id),
            size=len(self.order),
            words=self._discussion.words,
            lines=self._lines(start, place) + self._moderator(place),
            again=again,
        )

    def _lines(self, start: int, stop: int) -> list[dict[str, Any]]:
        lines = []
        for place in range(start, stop):
            lines += [*self._moderator(place), _line(letter_of(place % len(self.order)), self.said[place])]
        return lines

    def _moderator(self, place: int) -> list[dict[str, Any]]:
        """What the moderator says just before a turn."""
        rounds, seat = divmod(place, len(self.order))
        return [] if seat else [_line(None, text) for text in self._discussion.moderator_says(rounds + 1)]


def _line(speaker: str | None, text: str | None) -> dict[str, Any]:
    return {"speaker": speaker, "text": text and json.dumps(" ".join(text.split()), ensure_ascii=False)}


def _reply(text: str) -> dict[str, str]:
    return {"role": "assistant", "content": text}


def example_talk(condition: Simulated, persona: Persona) -> tuple[Messages, Messages]:
    """A last turn's prompt and a recap, with placeholders, once it is known that they show the talk."""
    discussion = condition.discussion
    assert discussion
    others = [f"{persona.id} {number}" for number in range(1, discussion.size)]
    transcript = Transcript(condition, [persona.id, *others], 1)
    while transcript.round < discussion.rounds or transcript.speaker != persona.id:
        transcript.said.append(f"[TURN {len(transcript.said) + 1}]")
    prompt = transcript.prompt(persona).messages
    text = "\n".join(message["content"] for message in prompt)
    name = discussion.template.name
    if persona.profile and persona.profile not in text and "persona" not in discussion.template.source:
        raise InputError(f"the discussion's prompt {name!r} leaves out the persona; add {{{{ profile }}}}")
    opening = _line(None, discussion.moderator_says(1)[0])["text"]
    if not all(said and said in text for said in (opening, *transcript.said)):
        raise InputError(
            f"the discussion's prompt {name!r} leaves out what was said; loop over `lines`, "
            'or add {% include "_lines.j2" %}'
        )
    while transcript.turns_left:
        transcript.said.append(f"[TURN {len(transcript.said) + 1}]")
    return prompt, transcript.recap(persona.id)
