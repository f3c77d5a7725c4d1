"""Reading one number, in whatever way it is written, and with a unit if that is the question's."""

import re
from dataclasses import dataclass

from agentsim.asking.reading.framing import MARK, Frame, labels_of, place_of, unread
from agentsim.asking.reading.short import NUMBER_OF_WORD
from agentsim.model.answers import LARGEST_NUMBER, Answer, Missing, Value
from agentsim.model.options import Offer

Bounds = tuple[float, float] | None

_FIGURE = r"(?:(?<![\w)%-])[-+][$£€]?)?(?:\d+(?:[.,]\d+)*|(?<![\w.])\.\d+)(?:e[-+]?\d{1,3}\b)?"
_SPELLED = "|".join(word for word in NUMBER_OF_WORD if word not in ("one", "un", "uno") and len(word) > 1)
_VALUE = re.compile(rf"{_FIGURE}|{MARK}|\b(?:{_SPELLED})\b")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?")
_DECIMAL = re.compile(r"(?:\d+|\d*[.,]\d+)(?:e[-+]?\d+)?")
_SCALE = re.compile(
    rf"(?:on (?:an?|the) )?(?:scale )?(?:of |from )?"
    rf"(?P<low>{_FIGURE}) ?(?:-|to) ?(?P<high>{_FIGURE})(?: scale)?"
    rf"|(?:/ ?|\b(?:out of|von|de|sur) )(?P<top>{_FIGURE})"
)
_MOST_DIGITS = 40
# Units that can stand for each other, each in the languages of the built-in prompts.
_MEASURES = (
    (
        "seconds?|secs?|sekunden?|segundos?|secondes?|秒",
        "minutes?|mins|minuten|minutos?|分钟",
        "hours?|hrs?|h|stunden?|horas?|heures?|小时",
        "days?|nights?|daily|tage?n?|nacht|d[ií]as?|noches?|noites?|jours?|nuits?|天|晚",
        "weeks?|weekly|wochen?|semanas?|semaines?|周|星期",
        "months?|monthly|monate?n?|mes|mês|meses|mois|个?月",
        "years?|yearly|annual(?:ly)?|jahre?n?|años?|anos?|ans|années?|年|岁",
    ),
    (r"\$|dollars?|usd", "€|euros?|eur", "£|pounds?|gbp", "cents?|pence"),
    ("km|kilomet(?:er|re)s?", "miles?", "cm|centimet(?:er|re)s?", "inch(?:es)?", "f(?:ee|oo)?t"),
    ("kg|kilos?|kilograms?", "lbs?|pounds?"),
)
_UNITS = [[re.compile(rf"(?<![a-zà-ÿ])(?:{unit})(?![a-zà-ÿ])") for unit in units] for units in _MEASURES]
_HOW_MANY = re.compile(r"\b(?:how many|number of|wie viele|cuánt[oa]s|quant[oa]s) (\w+)")
_PERCENT = re.compile(r"%|\bper ?cent(?:age)?\b|\bprozent\b")


def figure(text: str, bounds: Bounds = None, is_bare: bool = True) -> float | Missing:
    """1,5 has a decimal comma and 1,500 has none. 1.500 is one or the other, by the writer's language."""
    sign, digits = -1 if text.startswith("-") else 1, text.lstrip("-+$£€")
    low, high = bounds or (-LARGEST_NUMBER, LARGEST_NUMBER)
    if len(digits) > _MOST_DIGITS:
        return Missing.OUT_OF_RANGE
    grouped = _GROUPED.fullmatch(digits)
    if not _DECIMAL.fullmatch(digits):
        return sign * _ungrouped(grouped) if grouped else Missing.UNREADABLE
    decimal = sign * float(digits.replace(",", "."))
    if not grouped:
        return decimal
    thousands = sign * _ungrouped(grouped)
    # Nobody ends a third decimal place in a zero.
    is_round = digits.endswith("0")
    if grouped[1] == ",":
        could_be_decimal = not is_round and low <= decimal <= high
        return Missing.AMBIGUOUS if could_be_decimal else thousands
    could_be_thousands = (is_round or not is_bare) and low <= thousands <= high
    return Missing.AMBIGUOUS if could_be_thousands else decimal


def _ungrouped(grouped: re.Match[str]) -> float:
    return float(grouped[0].replace(grouped[1], "").replace(",", "."))


@dataclass(frozen=True)
class OneNumber:
    """`offer` holds the missing options, which are chosen by their labels."""

    offer: Offer
    bounds: Bounds

    def stated(self, text: str, question: str, cut_off: bool) -> tuple[Answer, str]:
        if (spelled := NUMBER_OF_WORD.get(text.strip('".! '))) is not None and not cut_off:
            return spelled, ""
        if alone := re.fullmatch(r"\[([^\[\]]*)\]", text):
            text = alone[1]
        text = self._without_scale(labels_of(self.offer.labels).marked(text))
        found = _VALUE.search(text)
        if found is None:
            return unread(cut_off), ""
        frame = Frame.around(text, *found.span())
        if cut_off and not frame.opens_the_reply:
            return Missing.CUT_OFF, ""
        if _VALUE.search(frame.tail):
            return Missing.AMBIGUOUS, ""
        if frame.lead.endswith("-") or not self._has_the_right_units(frame, question):
            return Missing.AMBIGUOUS, ""
        bare = frame._replace(lead=self._without_units(frame.lead), tail=self._without_units(frame.tail))
        if not bare.is_own(re.sub(r"\bage\b", "age old", question)):
            return Missing.UNREADABLE, ""
        # With a dollar or a pound, the English way of writing is certain.
        if re.search(r"[$£] ?$", frame.lead) and re.fullmatch(r"[1-9]\d{0,2},\d{3}", found[0]):
            return float(found[0].replace(",", "")), frame.remarks
        return self._value(found[0], not frame.lead.strip() and not frame.tail.strip()), frame.remarks

    def _value(self, text: str, is_bare: bool = True) -> Answer:
        if re.fullmatch(MARK, text):
            return self.offer.codes[place_of(text)]
        if text in NUMBER_OF_WORD:
            return NUMBER_OF_WORD[text]
        number = figure(text, self.bounds, is_bare)
        return Missing.OUT_OF_RANGE if isinstance(number, float) and abs(number) > LARGEST_NUMBER else number

    def _without_scale(self, text: str) -> str:
        """Without "out of 10" and "from 0 to 10", where those are the question's own ends."""

        def rest(found: re.Match[str]) -> str:
            assert self.bounds
            if found["top"]:
                is_the_scale = (
                    figure(found["top"]) == self.bounds[1] and text[: found.start()].strip()[-1:].isdigit()
                )
            else:
                is_the_scale = (figure(found["low"]), figure(found["high"])) == self.bounds
            return " " if is_the_scale else found[0]

        return _SCALE.sub(rest, text) if self.bounds else text

    def _has_the_right_units(self, frame: Frame, question: str) -> bool:
        """ "30 minutes" does not answer a question in hours, nor "8 hours a day" one about a week."""
        sentence = f"{frame.lead} {frame.tail} {frame.fragment}"
        if not sentence.strip():
            return True
        if _PERCENT.search(sentence) and self.bounds != (0, 100):
            is_a_share = self.bounds is not None and self.bounds[1] <= 1
            if is_a_share or not _PERCENT.search(question):
                return False
        counted = _HOW_MANY.search(question)
        following = frame.tail.lstrip()
        for units in _UNITS:
            given, asked = ([unit for unit in units if unit.search(text)] for text in (sentence, question))
            if not given or not asked:
                continue
            # Unless the question says, its smallest unit is what is counted: hours, in "hours a week".
            wanted = next((unit for unit in asked if counted and unit.match(counted[1])), asked[0])
            if not set(given) <= set(asked) or any(unit.match(following) for unit in given if unit != wanted):
                return False
            if len(asked) > 2 and set(given) not in ({wanted}, set(asked)):
                return False
        # "2 children" does not say how many hours are spent with them.
        noun = re.match(r"(?:[a-z]{3,}s|children|people)\b", following)
        is_in_a_unit = counted and not self._without_units(counted[1]).strip()
        return not (is_in_a_unit and noun and self._without_units(noun[0]).strip())

    @staticmethod
    def _without_units(text: str) -> str:
        if text.strip():
            for unit in (_PERCENT, *(unit for units in _UNITS for unit in units)):
                text = unit.sub(" ", text)
        return text

    def has_a_rival(self, remarks: str, question: str, answer: Value) -> bool:
        text = self._without_scale(labels_of(self.offer.labels).marked(remarks))
        return any(self._value(found[0]) != answer for found in _VALUE.finditer(text))

    def may_be_signed(self) -> bool:
        return self.bounds is None or self.bounds[0] < 0
