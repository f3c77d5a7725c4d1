"""What was said in each group, for the page."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, zip_longest
from typing import NamedTuple

from agentsim.asking.transcript import letter_of
from agentsim.model.condition import Simulated
from agentsim.model.discussion import Discussion
from agentsim.model.records import Turn
from agentsim.report.tables import Link
from agentsim.store.reader import Reader

# So that the page stays small enough to open at once, and to print.
_MOST_TALKS, _MOST_CHARACTERS = 200, 1_500_000


class Line(NamedTuple):
    """With no `persona`, it is the moderator's or the user's."""

    speaker: str
    text: str
    persona: str | None = None
    address: str | None = None
    note: str = ""


class Talk(NamedTuple):
    title: str
    rounds: list[list[Line]]


@dataclass
class Talks:
    """Those of one condition that the page has room for."""

    condition: str
    talks: list[Talk] = field(default_factory=list)
    has_more: bool = False


def transcripts_of(store: Reader, link: Link) -> list[Talks]:
    """Conditions take turns, so that each is represented if there is not room for everything."""
    held: dict[str, Discussion | None] = {
        one.name: one.discussion
        for one in store.conditions()
        if isinstance(one, Simulated) and one.discussion
    }
    held |= dict.fromkeys(store.conversations())
    shown = [Talks(name) for name in held]
    talks = (_talks(store, name, discussion, link) for name, discussion in held.items())
    room, places = _MOST_CHARACTERS, _MOST_TALKS
    for row in zip_longest(*talks):
        is_full = room < 0 or places <= 0
        for own, talk in zip(shown, row, strict=True):
            if talk and is_full:
                own.has_more = True
            elif talk:
                own.talks.append(talk)
                room -= sum(len(line.text) for lines in talk.rounds for line in lines)
                places -= 1
        if is_full:
            break
    return [own for own in shown if own.talks]


def _talks(store: Reader, name: str, discussion: Discussion | None, link: Link) -> Iterator[Talk]:
    for (group, repeat), turns in groupby(store.turns(name), lambda turn: (turn.group, turn.repeat)):
        rounds = []
        for number, own in groupby(turns, lambda turn: turn.round):
            if discussion:
                moderator = [Line("Moderator", text) for text in discussion.moderator_says(number)]
                spoken = [_line(f"Speaker {letter_of(seat)}", turn, link) for seat, turn in enumerate(own)]
                rounds.append(moderator + spoken)
            else:
                rounds.append([_line("Agent" if turn.persona else "User", turn, link) for turn in own])
        yield Talk(f"Group {group}, repeat {repeat}" if discussion else "Conversation", rounds)


def _line(speaker: str, turn: Turn, link: Link) -> Line:
    note = ""
    if not turn.text:
        note = f"says nothing ({turn.problem})"
    elif turn.problem:
        note = "cut short by the token limit"
    address = link(turn.condition, None, turn.persona) if turn.persona else None
    return Line(speaker, turn.text or "", turn.persona, address, note)
