"""Every place where a text may be naming an option, whether or not it states it as the answer."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from agentsim.asking.reading.short import NUMBER_OF_WORD

RETRACTION = re.compile(
    r"(?:^|(?<=[.!,;(-]) ?)(?:(?:oh|no|but|hmm),? )?(?:wait(?! for)|hold on|oops|correction|scratch that"
    r"|actually(?:,? no|[^.\n]{0,30} (?:higher|lower))"
    r"|on second thoughts?|i meant|i take (?:that|it) back|my mistake|i misread)\b",
    re.M,
)

_NUMBER = (
    r"(?<![0-9a-z/])(?<!\d[.,:])(?<! \.)(?<!^\.)(?:(?<![0-9a-z)])-)?\d{1,9}(?:[.,]\d+)?(?![0-9a-z]|:\d| ?%)"
)
_SPELLED = rf"\b(?:{'|'.join(word for word, n in NUMBER_OF_WORD.items() if n > 1)}|(?<=\ba )one)(?=[.!]|$)"
# What follows a number that counts things: "3 cars", "2 close friends". A verb may end in s too.
_NOT_A_NOUN = (
    r"(?:is|was|has|does|as|its|this|thus|less|yes|perhaps|seems|sounds|feels|looks|fits|suits|works|makes"
    r"|means|matches|describes|captures|reflects|applies|stars|points|plus|mais|pues|instead|because|since|for"
    r"|and|or|but|so|if|on|in|to|of|would|actually|really|then)\b"
)
_COUNTS = re.compile(
    rf"(?: (?!{_NOT_A_NOUN})[a-z]+)?[ -](?!{_NOT_A_NOUN})(?:[a-z]{{2,}}s|children|people|men|women"
    r"|thing|year|month|week|day|hour|time|child|kid|[ap]\.?m|o'clock)\b"
)
_HAS, _A_NOUN = re.compile(r"\b(?:have|had|own) $"), re.compile(rf" (?!{_NOT_A_NOUN})[a-z]{{3}}")
_NAMES_AN_OPTION = re.compile(r"(?:\b(?:an?|option|say|meant?|choose|pick|it)|#) ?$")
_NEGATED = re.compile(r"(?:\bnot|n't|\bnever)(?: \w+)? [\"']?$")
# A label that is a verb goes on to its object: "while I agree that". It then speaks of something else.
_GOES_ON = re.compile(r" (?:that|with|on|about|to|in|when|as|and|or)\b")
_OF_THE_ITEM = re.compile(
    r" with (?:th(?:e|is|at) (?:statement|proposition|item|claim)|(?:th(?:is|at)|it)\b[.,!])"
)
_OWN_VIEW = re.compile(
    r"(?:^|[.!] |\b(?:therefore|so|overall|however|but|actually),? )i(?:'d| would)? $", re.M
)


class Mention(NamedTuple):
    value: float
    start: int
    end: int
    is_label: bool = False


class Mentions:
    """Finds them for one list of options. `label` matches any of their labels."""

    def __init__(self, numbers: tuple[int, ...], by_label: Mapping[str, int], label: re.Pattern[str]) -> None:
        self._low, self._high = low, high = min(numbers), max(numbers)
        self._by_label = by_label
        gloss = r"(?: \([^()\n]{1,40}\))?"
        scale = (
            rf"(?<![\w-]){low}{gloss} ?(?:-|to|through|bis|a|à|al|до|到) ?\+?{high}\b{gloss}"
            rf"|(?:(?<=\d) ?/ ?|\b(?:out of|von|de|sur|su|из) ){high}\b"
        )
        self._any = re.compile(
            rf"(?P<label>{label.pattern})|(?P<scale>{scale})|(?P<number>{_NUMBER})|(?P<word>{_SPELLED})", re.M
        )

    def all(self, text: str) -> Iterator[Mention]:
        """Each label and number, except in "out of 5" and "from 1 to 5"."""
        for found in self._any.finditer(text):
            if found["label"]:
                yield Mention(self._by_label[found["label"]], *found.span(), is_label=True)
            elif found["number"]:
                yield Mention(float(found["number"].replace(",", ".")), *found.span())
            elif found["word"]:
                yield Mention(NUMBER_OF_WORD[found["word"]], *found.span())

    def candidates(self, text: str) -> Iterator[Mention]:
        """Those that could be meant as an answer."""
        for mention in self.all(text):
            before = _before(text, mention)
            if _NEGATED.search(before):
                continue
            if mention.is_label:
                is_own = _OF_THE_ITEM.match(text, mention.end) or _OWN_VIEW.search(before)
                if is_own or not _GOES_ON.match(text, mention.end):
                    yield mention
            elif self._low - 1 <= mention.value <= self._high + 1 and not is_a_count(text, mention):
                yield mention

    def denies(self, text: str, option: int) -> bool:
        """As in "I do not agree with the statement"."""
        return any(
            _OF_THE_ITEM.match(text, mention.end) and _NEGATED.search(_before(text, mention))
            for mention in self.all(text)
            if mention.is_label and mention.value == option
        )

    def without_scale(self, text: str) -> str:
        return self._any.sub(lambda found: " " if found["scale"] else found[0], text)


def is_a_count(text: str, mention: Mention) -> bool:
    before = _before(text, mention)
    if _HAS.search(before) and _A_NOUN.match(text, mention.end):
        return True
    return bool(_COUNTS.match(text, mention.end)) and not _NAMES_AN_OPTION.search(before)


def _before(text: str, mention: Mention) -> str:
    return text[max(0, mention.start - 30) : mention.start]
