"""Reading one option from plain text.

There are two rules. An option must be *stated*: at the start of a line or sentence, after words such as
"my answer is", or in a sentence that says nothing else. And the text must name no other option that could
be meant as an answer, however it is worded: so corrections and other people's answers need no rules.
"""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from agentsim.asking.reading.mentions import RETRACTION, Mention, Mentions
from agentsim.asking.reading.short import NUMBER_OF_WORD, leads_up, only_answers
from agentsim.asking.reading.stated import Stated, agreed, why_no_option
from agentsim.asking.reading.text import is_refusal, normalised, plain
from agentsim.model.answers import Missing

ANSWER_WORDS = "answer|rating|response|choice|option|score|selection|verdict|respuesta|resposta|opción|opção"
_CUE = (
    rf"\b(?:{ANSWER_WORDS})(?: number)?\"?(?: ?[:=]| -(?!\d)| (?:is|would be|will be)\b:?)"
    r"|\bmy (?:view|perspective|opinion|position|stance|vote|pick) (?:is|would be)\b:?"
    r"|\bi(?:'d|'ll| would| will)? (?:have to )?(?:say|choose|chose|pick|select|go with"
    r"|(?:answer|respond|reply)(?: with(?: the (?:label|option|number))?)?"
    r"|(?:rate|give|label) (?:myself|it|this|that)(?: statement| one)?(?: as)?)\b:?"
)
_STARTS = re.compile(rf"^|(?<=[^\d\s][.!?]) |{_CUE}", re.M)
_SENTENCE = re.compile(r"(?:^1\. |[^\n.!?]|\.(?=\d))+[.!?]*", re.M)
_SEPARATOR = re.compile(r" -+ |: | ?(?:=>|->|=) ?|[.?!]\"? ")
_LEAD = re.compile(r"[\s\"'(\[<]{0,8}(?:(?:an? )(?=[\"'\d]))?[\"']?(?:option (?:number )?)?#?")
_NUMBER = re.compile(r"([-+]?\d{1,30})(?!\d)([.,]\d+| \d/\d| and a half)?")
_OUT_OF = re.compile(r" ?(?:/|out of) ?(\d{1,9})\b")
_JOIN = re.compile(r"[ \"'.,:=()\[\]-]{0,8}")
_ALTERNATIVE = re.compile(
    r"[ \"'()\[\].,]{0,6}(?:(?:or|to|and|but|maybe|perhaps|possibly|probably|sometimes|also|even"
    r"|leaning|towards?|o|ou|a)\b,? ?|[/~&|-] ?){0,4}[\"'(]?(?:option )?"
)
_END = re.compile(
    r"[\"')\]>]{0,3}(?: ?$| ?[.!;:](?![.\d])| -+ | ?\(|,? (?:because|since|as i)\b"
    r"|, (?:i|as|but|although|though|which)\b|(?<=\))[ ,]| ?[\U0001f300-\U0001faff])",
    re.M,
)
_CLAUSE = re.compile(r"[^\n.!?;]{0,160}")
_NEGATION = r"(?:\bnot|n't|\bnever|\bno|\bnão|\bhardly)(?: \w+)? [\"']?"
_SUPPOSING = re.compile(
    r"\b(?:if(?! i(?: had to| have to| must|'m (?:being )?honest))"
    r"|unless|whether|example|format|ago|used to)\b"
)
_REPORTED = re.compile(r"\b(?:you|he|she|they|people|not|never|thinks|says|expects?|assumes?)\b|n't")
_DENIALS = ("no", "never", "not at all")
_TAKEN_BACK = re.compile(r"[ \"').:,-]{0,5}(?:no[,.!]|not really|not at all|just kidding|nope)")


class Options:
    """The options of a sheet, in the order shown."""

    def __init__(self, labels: tuple[str, ...], numbers: tuple[int, ...]) -> None:
        self.numbers = numbers
        self.labels = {
            number: plain(normalised(label)).rstrip(".")
            for number, label in zip(numbers, labels, strict=True)
        }
        self._numbers = {label: number for number, label in self.labels.items() if label}
        longest_first = sorted(self._numbers, key=len, reverse=True)
        any_label = "(" + ("|".join(map(re.escape, longest_first)) or "(?!)") + r")(?!'?\w)"
        self._label = re.compile(rf"(?<!\w){any_label}")
        self._negated = re.compile(_NEGATION + any_label)
        self.mentions = Mentions(numbers, self._numbers, self._label)
        self._stronger = {
            number: _added_words(label, self._numbers) for label, number in self._numbers.items()
        }
        self._as_verb = re.compile(
            rf"(?:^|(?<=[.!] )|(?<=therefore, ))i(?:'d| would)? {any_label}"
            r"(?=[.!]|$| with (?:th(?:e|is|at) (?:statement|proposition)|th(?:is|at)[.!]))",
            re.M,
        )
        # A copy of the whole list of options states nothing.
        entries = [
            rf"(?:\(?{number}[ .):=-]+)?{re.escape(label)}(?: \(\w+\))?"
            for number, label in self.labels.items()
            if label
        ]
        self._legend = re.compile(r"[\s,;.]{1,4}".join(entries) if entries[1:] else "(?!)")

    def without_legend(self, text: str) -> str:
        return self._legend.sub("", text)

    def number_of(self, label: str) -> int | None:
        return self._numbers.get(label)

    def in_range(self, number: int) -> Stated:
        """The number, or why it is no option."""
        return number if number in self.labels else why_no_option(number, self.numbers)

    def stated(self, text: str, cut_off: bool = False) -> Stated | None:
        """The option that plain `text` states, if it states any."""
        if cut_off and not self._opens_with_an_answer(text):
            return Missing.CUT_OFF
        answer = agreed(self._statements(text))
        if answer is None and not text.endswith("?"):
            answer = agreed(self._numbers[verb[1]] for verb in self._as_verb.finditer(text))
        if answer is None and not self._label.match(text) and self._negated.match(text):
            return Missing.NEGATED
        if answer is None:
            answer = self._in_a_short_sentence(text)
        if isinstance(answer, int) and self.has_a_rival(text, answer):
            return Missing.AMBIGUOUS
        return answer

    def _opens_with_an_answer(self, text: str) -> bool:
        """With more text after it, so that it is whole. Any other opening may be a thought's."""
        opening = re.match(rf"(?:(?:my )?(?:{ANSWER_WORDS}): )?(.+?(?:\n|[^\d\s][.!] |: .{{30}}))\s*\S", text)
        return opening is not None and self.at(opening[1].strip(), 0) is not None

    def _in_a_short_sentence(self, text: str) -> Stated | None:
        if (spelled := NUMBER_OF_WORD.get(text.strip('".! '))) in self.labels:
            return spelled
        for sentence in _SENTENCE.findall(self.mentions.without_scale(text)):
            mentions = list(self.mentions.all(sentence))
            if len({mention.value for mention in mentions}) != 1 or mentions[0].value not in self.labels:
                continue
            answer, first = int(mentions[0].value), mentions[0]
            if answer < 0 and re.fullmatch(r"\w+ ", sentence[: first.start]):
                continue  # in "Answer -1" the sign may be a dash
            has_number = not all(mention.is_label for mention in mentions)
            around = _without(sentence, mentions)
            if only_answers(around, allows_emphasis=has_number or not self._stronger[answer]):
                return answer
            before, after = sentence[: first.start], around[first.start :]
            is_led_up_to = leads_up(before) and (has_number or before.endswith(": "))
            if sentence == text and is_led_up_to and only_answers(after, allows_emphasis=False):
                return answer
        return None

    def has_a_rival(self, text: str, answer: int) -> bool:
        """Whether the text could also mean another option."""
        mentions = list(self.mentions.candidates(text))
        if any(mention.value != answer for mention in mentions) or self.mentions.denies(text, answer):
            return True
        if RETRACTION.search(text, mentions[-1].end if mentions else 0):
            return True
        return len(mentions) == 1 and mentions[0].is_label and self._is_qualified(text, mentions[0])

    def _is_qualified(self, text: str, label: Mention) -> bool:
        """Whether a label that is part of another has an intensifier apart from it: "Agree - strongly!"."""
        added = self._stronger[int(label.value)]
        if not added:
            return False
        line = text[label.end :].partition("\n")[0]
        following = _SENTENCE.findall(text[label.end :].lstrip(" \n\"').,!:;-("))[:1]
        words = re.findall(r"[\w']+", "".join(following))
        is_a_fragment = 0 < len(words) <= 3 and ":" not in following[0] and not {"i", "i'm"} & set(words)
        nearby = re.findall(r"\w+", text[: label.start])[-2:] + (words[:4] if line.strip(".! ") else [])
        return is_a_fragment or any(f" {own} " in f" {' '.join(nearby)} " for own in added)

    def after_statement(self, line: str) -> Stated | None:
        """The option on a line that first repeats the item, as in "Worry a lot. - 4"."""
        for separator in _SEPARATOR.finditer(line):
            if self.at(line, separator.end()) is not None:
                return self.stated(line[separator.end() :])
        return None

    def _statements(self, text: str) -> Iterator[Stated | None]:
        for start in _STARTS.finditer(text):
            answer = self.at(text, start.end())
            if answer is not None and (not start[0].strip() or _is_own(text, start.start())):
                yield answer

    def at(self, text: str, start: int) -> Stated | None:
        """The option that stands at `start`, if that is a whole statement and not just words."""
        lead = _LEAD.match(text, start)
        assert lead
        label = self._label.match(text, lead.end())
        number = _NUMBER.match(text, lead.end())
        if label and not (number and number.end() > label.end()):
            answer, end = self._label_first(text, label)
        elif number:
            answer, end = self._number_first(text, number)
        else:
            return None
        if answer is None or isinstance(answer, Missing):
            return answer
        if self._another_follows(text, end, answer) or text.startswith("?", end):
            return Missing.AMBIGUOUS
        if _TAKEN_BACK.match(text, end) and not self._label.match(text, _joined(text, end)):
            return answer if self.labels[answer] in _DENIALS else Missing.NEGATED
        if not _END.match(text, end):
            return None
        clause = _clause(text, _joined(text, end))
        if label and text.startswith(",", end) and is_refusal(clause):
            return Missing.REFUSAL
        return answer

    def _label_first(self, text: str, label: re.Match[str]) -> tuple[Stated | None, int]:
        answer = self._numbers[label[1]]
        echo = re.compile(r"\"? ?[(\[:=-] ?(?:option )?([-+]?\d{1,9})(?:[)\]]|\.?$)", re.M)
        if number := echo.match(text, label.end()):
            return (answer if int(number[1]) == answer else Missing.CONTRADICTORY), number.end()
        return answer, label.end()

    def _number_first(self, text: str, number: re.Match[str]) -> tuple[Stated | None, int]:
        value, end = int(number[1]), number.end()
        if out_of := _OUT_OF.match(text, end):
            if int(out_of[1]) != max(self.numbers):
                return Missing.AMBIGUOUS, end
            end = out_of.end()
        stands_alone = bool(_END.match(text, end))
        if number[2] and not re.fullmatch(r"\.0+", number[2]):
            return (Missing.FRACTIONAL if stands_alone else None), end
        after = _joined(text, end)
        label = self._label.match(text, after)
        if value not in self.labels:
            return (self.in_range(value) if stands_alone or label else None), end
        if label and (self._numbers[label[1]] == value or _END.match(text, label.end())):
            same = self._numbers[label[1]] == value
            return (value if same else Missing.CONTRADICTORY), label.end()
        clause = _clause(text, after)
        if not clause or not stands_alone:
            return value, end
        # Words follow the number. They must not point to another option, or away from this one.
        mentioned = {self._numbers[label[1]] for label in self._label.finditer(clause)}
        if mentioned - {value}:
            return Missing.CONTRADICTORY, end
        if mentioned and self._negated.search(clause) and not self._label.match(clause):
            return Missing.NEGATED, end
        if is_refusal(clause) and not mentioned:
            return Missing.REFUSAL, end
        opens_a_list = value == 1 and text[end] in ".):" and not mentioned
        return (None if opens_a_list else value), end

    def _another_follows(self, text: str, end: int, answer: int) -> bool:
        link = _ALTERNATIVE.match(text, end)
        assert link
        if label := self._label.match(text, link.end()):
            return self._numbers[label[1]] != answer and bool(_END.match(text, label.end()))
        number = _NUMBER.match(text, _joined(text, link.end()))
        if not number or number[1] == str(answer):
            return False
        return "or" in link[0] or not re.match(r" ?%| [a-z]{3}", text[number.end() : number.end() + 4])


def _added_words(label: str, labels: Iterable[str]) -> set[str]:
    """What other labels add to this one, as "strongly" to "agree"."""
    whole = re.compile(rf"(?<![a-z]){re.escape(label)}(?![a-z])")
    longer = [other for other in labels if other != label and whole.search(other)]
    return {part.strip(" ,") for other in longer for part in whole.split(other)} - {""}


def _without(text: str, mentions: list[Mention]) -> str:
    for mention in reversed(mentions):
        text = f"{text[: mention.start]} {text[mention.end :]}"
    return text


def _joined(text: str, end: int) -> int:
    join = _JOIN.match(text, end)
    return join.end() if join else end


def _clause(text: str, start: int) -> str:
    clause = _CLAUSE.match(text, start)
    return clause[0] if clause else ""


def _is_own(text: str, cue: int) -> bool:
    """Whether a cue gives the speaker's present answer. Other words before it may make it anyone's."""
    sentence = re.split(r"[\n.!?]", text[max(0, cue - 100) : cue])[-1]
    clause = re.split(r"[,;:(]| - |\b(?:so|but|and)\b", sentence)[-1]
    if _SUPPOSING.search(sentence):
        return False
    if text.startswith(("i", "my "), cue):
        return not _REPORTED.search(clause)
    return clause.endswith((" my ", " the ")) or only_answers(clause, allows_emphasis=True)


options_of = lru_cache(maxsize=256)(Options)
