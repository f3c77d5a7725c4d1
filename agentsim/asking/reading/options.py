"""Reading one option from plain text.

An option counts only where it is *stated*: at the start of a line or sentence, or after words such
as "my answer is". One that is merely mentioned never counts, and all statements must agree.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from agentsim.asking.reading.stated import Stated, agreed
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
_CORRECTION = r"\b(?:actually|wait|no|or|maybe|perhaps|rather|make (?:it|that)|i mean|thought)\b[,:]?"
_STARTS = re.compile(
    rf"(?P<line>^)|(?P<sentence>(?<=[^\d\s][.!?]) )|(?P<cue>{_CUE})|(?P<correction>{_CORRECTION})", re.M
)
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
    r"|, (?:i|as|but|although|though|which)\b|(?<=\))[ ,])",
    re.M,
)
_CLAUSE = re.compile(r"[^\n.!?;]{0,160}")
_NEGATION = r"(?:\bnot|n't|\bnever|\bno|\bnão|\bhardly)(?: \w+)? [\"']?"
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
        return number if number in self.labels else Missing.OUT_OF_RANGE

    def stated(self, text: str, cut_off: bool = False) -> Stated | None:
        """The option that plain `text` states, if it states any."""
        answer = agreed(self._statements(text))
        if answer is None and not cut_off and not text.endswith("?"):
            answer = agreed(self._numbers[verb[1]] for verb in self._as_verb.finditer(text))
        if answer is None and not self._label.match(text) and self._negated.match(text):
            return Missing.NEGATED
        if cut_off:
            # Only an answer that opens the reply, with more text after it, is known to be whole.
            opening = re.match(r"(.+?(?:\n|[^\d\s][.!] |: .{30}))\s*\S", text)
            if not opening or self.stated(opening[1].strip()) is None:
                return Missing.CUT_OFF
        return answer

    def after_statement(self, line: str) -> Stated | None:
        """The option on a line that first repeats the item, as in "Worry a lot. - 4"."""
        for separator in _SEPARATOR.finditer(line):
            if self.at(line, separator.end()) is not None:
                return self.stated(line[separator.end() :])
        return None

    def _statements(self, text: str) -> Iterator[Stated | None]:
        any_stated = False
        for start in _STARTS.finditer(text):
            answer = self.at(text, start.end())
            if start.lastgroup == "correction":
                # "Actually, 2" can spoil an earlier statement, but "maybe 2" is not one itself.
                before = text[max(0, start.start() - 3) : start.start()]
                if any_stated and re.search(r"(?:[.,!?(-] ?|\n)$", before):
                    yield answer
            elif answer is not None and not _is_about_others(text, start.start()):
                any_stated = True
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
            return Missing.NEGATED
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
        if value not in self.labels:
            return (Missing.OUT_OF_RANGE if stands_alone else None), end

        after = _joined(text, end)
        label = self._label.match(text, after)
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


def _joined(text: str, end: int) -> int:
    join = _JOIN.match(text, end)
    return join.end() if join else end


def _clause(text: str, start: int) -> str:
    clause = _CLAUSE.match(text, start)
    return clause[0] if clause else ""


def _is_about_others(text: str, start: int) -> bool:
    """Whether the words before a cue make it an example, a denial or some other figure."""
    before = re.split(r"[\n.!?]", text[max(0, start - 60) : start + 1][:-1])[-1]
    return bool(
        re.search(
            r"\b(?:if|unless|whether|example|format|typical|average|common|ideal|wrong|highest"
            r"|lowest|confidence|(?:don't|not) think)\b[^,]*$",
            before,
        )
    )


options_of = lru_cache(maxsize=256)(Options)
