"""The words around a number or a list, and whether they leave it as the speaker's own answer.

Its own sentence may hold only words that give an answer, or that the question has. The other sentences are
remarks. They give no answer, but they can put one in doubt.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from agentsim.asking.reading.mentions import RETRACTION
from agentsim.asking.reading.short import only_answers
from agentsim.asking.reading.text import normalised, plain
from agentsim.model.answers import Missing

# In a text that is `marked`, one character of Unicode's private use area stands for each label.
MARK = "[\ue000-\ue1ff]"
_FIRST_MARK = 0xE000

_HARMLESS = re.compile(
    r"\b(?:about|around|roughly|approximately|approx|exactly|just|usually|typically|normally|on average"
    r"|i'm|i've|am|are|have|get|got|here's|of|per|each|in|on|total|altogether|them|these|following|follows"
    r"|options|numbers|choices|answers|selected|selections?|chosen|ranking|rank|order|ranked|list|json"
    r"|allocation|allocate|amounts?|split|divide|value|result|degrees|both|only"
    r"|etwa|ungefähr|circa|ca|pro|rund|unos|unas|aproximadamente|cerca|por|al|environ|par|de)\b"
    r"|(?:from )?(?:most|best|highest|first) to (?:least|worst|lowest|last)(?: important| preferred)?"
    r"|~(?=\s*$)|大约|大概|左右|约|每"
)
_NOT_OWN = re.compile(
    r"\b(?:not|no|never|nor|except|without|if|unless|whether|example|e\.g|format|used to|ago|should|ideal\w*"
    r"|wish|he|she|they|his|her|their|people|others|wife|husband|partner|mother|father|friends?"
    r"|nicht|keine?|außer|não|nunca|pas|sauf)\b|n't|[不没]"
)
_INEXACT = re.compile(
    r"\b(?:or|more|less|fewer|than|over|under|above|below|at least|at most|up to|almost|nearly|between|plus"
    r"|minus|negative|half|quarter|third|double|twice|dozen|grand|k|m|max\w*|min|minimum|\w+ty"
    r"|(?:hundred|thousand|million|billion|trillion)s?|tausend|millionen|mil|millones|mille|milhões"
    r"|oder|mehr|weniger|über|unter|bis|más|menos|mais|moins|ou)\b|[万千百亿半]"
)
_CHANGED = re.compile(
    r"\b(?:should (?:be|have)|instead|revis\w+|correct(?:ed|ion)|make (?:it|that)|on reflection|swap\w*"
    r"|(?:let me|i'd|i'll|please) change|ignore th\w+|kidding|(?:just|only) an example|made (?:that|it) up)\b"
)
_SENTENCE_END = re.compile(r"[.!?](?=\s)|(?<!:)(?<!:\n)(?<!:\n\n)\n")
_OWN_CLAUSE = re.compile(r",(?= (?:i|my)\b)")
_REMARK_START = re.compile(r"[.!;](?!\S)|[\n(]| - |,? (?=because\b|since\b|as i\b)|,(?= (?:i|as|which)\b)")
_WORD = re.compile(r"[^\W\d_]+")
_LONGEST_SENTENCE = 400
_WORDS_IN_A_FRAGMENT = 3


class Frame(NamedTuple):
    """`lead` and `tail` are the rest of a value's sentence. `before` and `after` are remarks."""

    before: str
    lead: str
    tail: str
    after: str

    @classmethod
    def around(cls, text: str, start: int, end: int) -> "Frame":
        ends = [found.end() for found in _SENTENCE_END.finditer(text, 0, start)]
        opening = ends[-1] if ends else 0
        # In "As a nurse, I'd say 7", the answer has a clause of its own.
        clause = _OWN_CLAUSE.search(text, opening, start)
        if clause and not _NOT_OWN.search(text, opening, clause.start()):
            opening = clause.end()
        remark = _REMARK_START.search(text, end)
        closing = remark.start() if remark else len(text)
        return cls(text[:opening], text[opening:start], text[end:closing], text[closing:])

    @property
    def remarks(self) -> str:
        return f"{self.before}\n{self.after}"

    @property
    def fragment(self) -> str:
        """A few words straight after the sentence, which may still be part of it: "7 (or more)"."""
        first = re.split(r"[.!)\n]", self.after.lstrip(" \n.!;(-"), maxsplit=1)[0]
        return first if len(first.split()) <= _WORDS_IN_A_FRAGMENT else ""

    @property
    def opens_the_reply(self) -> bool:
        """With more after it, so that it is whole in a reply that was cut off, and is no draft."""
        return not self.before.strip() and len(self.lead.split()) <= 2 and bool(self.after.strip(" \n.!;"))

    def is_own(self, question: str, is_as_asked: bool = False) -> bool:
        """A value in the very form that was asked for may follow any heading that does not disown it."""
        lead = self.lead
        if len(lead) + len(self.tail) > _LONGEST_SENTENCE or _NOT_OWN.search(f"{lead} {self.tail}"):
            return False
        if _NOT_OWN.search(self.fragment) or _INEXACT.search(self.fragment):
            return False
        if is_as_asked and lead.rstrip().endswith(":"):
            lead = ""
        sentence = _HARMLESS.sub(" ", f"{_HARMLESS.sub(' ', lead)} {self.tail}")
        if _INEXACT.search(sentence) or re.search(r"[\[\]{}^]", sentence):
            return False
        asked = stems(question)
        rest = _WORD.sub(lambda word: " " if word[0].rstrip("s") in asked else word[0], _unjoined(sentence))
        return only_answers(rest, allows_emphasis=True)


def _unjoined(sentence: str) -> str:
    """So that the "i" of "i'd" is not taken for one of the question's words, and the rest left behind."""
    return re.sub(r"\b(?:i'd|i'll|it's|that's)\b", " ", sentence)


def stems(text: str) -> set[str]:
    return {word.rstrip("s") for word in _WORD.findall(text)}


def takes_back(remarks: str) -> bool:
    return bool(RETRACTION.search(remarks) or _CHANGED.search(remarks))


def denies(remarks: str) -> bool:
    return bool(_NOT_OWN.search(remarks))


def straightened(text: str) -> str:
    """Normalised, but so that 2² and 2*3 will not become 22 and 23."""
    return normalised(re.sub(r"(?<=\d)(?=[²³¹⁰-⁹])|(?<=\d)\*+(?=\d)", "^", text))


def simplified(text: str) -> str:
    """Plain text, in which nothing that bears on a number has been lost with the markup."""
    text = re.sub(r"^[ \t]*> *(?=\d)", "over ", straightened(text), flags=re.M)
    return plain(re.sub(MARK, " ", text))


@lru_cache(maxsize=4096)
def wording(text: str) -> str:
    """An item's text or a label, as it would stand in a simplified reply."""
    return simplified(text).rstrip(".?!")


class Labels:
    """Finds options by their labels."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.texts = list(map(wording, labels))
        self._marks = {
            text: chr(_FIRST_MARK + place)
            for place, text in enumerate(self.texts)
            if self.texts.count(text) == 1 and re.search(r"[^\d\s.,-]", text)
        }
        longest_first = "|".join(map(re.escape, sorted(self._marks, key=len, reverse=True)))
        self._any = re.compile(rf"(?<!\w)(?:{longest_first or '(?!)'})(?!'?\w)")

    def marked(self, text: str) -> str:
        return self._any.sub(lambda label: self._marks[label[0]], text)


labels_of = lru_cache(maxsize=1024)(Labels)


def place_of(mark: str) -> int:
    """Among the options as shown, from 0."""
    return ord(mark) - _FIRST_MARK


def places_in(marked: str) -> list[int]:
    return list(dict.fromkeys(map(place_of, re.findall(MARK, marked))))


def unread(cut_off: bool) -> Missing:
    return Missing.CUT_OFF if cut_off else Missing.UNREADABLE
