"""Reading a list: the options that are chosen, their order, or an amount for each."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentsim.asking.reading.framing import MARK, Frame, denies, labels_of, place_of, places_in, stems, unread
from agentsim.asking.reading.numbers import figure
from agentsim.asking.reading.stated import why_no_option
from agentsim.model.answers import Answer, Missing, Value
from agentsim.model.missing_options import is_plainly_none
from agentsim.model.options import Offer

_AND = r"\b(?:and|then|und|y|et|e)\b"
_FILLER = r"\b(?:options?|an?|the|for|to|on|points|dollars|euros|hours|percent)\b"
_NUMBER = rf"(?:(?<![\w)%-])(?<!{MARK})-)?\d+(?:[.,]\d+)*+"
_TOKEN = re.compile(rf"{MARK}|{_NUMBER}")
_GAP = rf"(?:[ \n,;&>/=:.()\"'#%$€£-]|{_AND}|{_FILLER}){{1,20}}?"
_RUN = re.compile(rf"(?:{_TOKEN.pattern})(?:{_GAP}(?:{_TOKEN.pattern})){{0,400}}(?:%|\))?")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]")
_EDGES = re.compile(rf"(?:[\s\"',#%$€£.]|{_FILLER})*")
_SEPARATOR = re.compile(rf"(?:(?<!\d),|,(?!\d)|->|[;\n&>/]|{_AND})")
_LONGEST_NONE = 60
_FROM_ZERO = re.compile(r"\b(?:zero|0)[- ](?:based|index)|\bfrom (?:zero|0)\b|\bindices\b|\bindexe[sd]\b")
_BY_PLACE = re.compile(
    r"\b(?:ranks|places|positions|scores|ratings|revers\w+|ascending|increasing"
    r"|alphabetical\w*|no particular)\b"
    r"|\b(?:least|worst|lowest|last|bottom)\b[^.\n]{0,25}\b(?:to|first)\b"
    r"|\b(?:rank|place|position) (?:of|for)\b"
)


class Entry(NamedTuple):
    """One element of a list. `form` has N for a number and L for a label: "3. Roads" is NL."""

    form: str
    numbers: list[str]
    place: int  # of the label's option as shown, or -1
    text: str


def _entries(run: str, commas_separate: bool = True) -> list[Entry]:
    if commas_separate:
        run = run.replace(",", ";")
    if re.fullmatch(r"[-\d., ]+", run) and not _SEPARATOR.search(run) and not re.search(r"[-.] ", run):
        run = run.replace(" ", ";")
    entries = []
    for part in _SEPARATOR.split(run):
        if tokens := _TOKEN.findall(part):
            marks = [token for token in tokens if re.fullmatch(MARK, token)]
            form = "".join("L" if token in marks else "N" for token in tokens)
            numbers = [token for token in tokens if token not in marks]
            entries.append(Entry(form, numbers, place_of(marks[0]) if marks else -1, part))
    return entries


@dataclass(frozen=True)
class _List(ABC):
    offer: Offer

    def stated(self, text: str, question: str, cut_off: bool) -> tuple[Answer, str]:
        text = labels_of(self.offer.labels).marked(text)
        bracketed = _BRACKETED.search(text)
        found = bracketed or _RUN.search(text)
        if found is None:
            return unread(cut_off), ""
        frame = Frame.around(text, *found.span())
        if cut_off and not (bracketed and not frame.before.strip() and len(frame.lead.split()) <= 2):
            return Missing.CUT_OFF, ""
        if _FROM_ZERO.search(f"{frame.lead} {frame.remarks}"):
            return Missing.MISCOUNTED, ""
        run = self._inside(bracketed[1]) if bracketed else found[0]
        bare = frame._replace(lead=frame.lead.rstrip("$€£"))
        if run is None or _TOKEN.search(frame.tail) or not bare.is_own(question, bool(bracketed)):
            return Missing.UNREADABLE, ""
        if not bracketed and not self._is_whole(frame):
            return Missing.AMBIGUOUS, ""
        return self.of_run(run, bool(bracketed)), f"{frame.before}\n{frame.lead}\n{frame.after}"

    @staticmethod
    def _inside(content: str) -> str | None:
        run = _RUN.search(content)
        edges = content[: run.start()] + content[run.end() :] if run else content
        if not _EDGES.fullmatch(edges) or ".." in content or re.search(r"(?<![\w)])\.\d", content):
            return None
        return run[0] if run else ""

    @staticmethod
    def _is_whole(frame: Frame) -> bool:
        """With no bracket to end a list, a line that is no sentence may be more of it."""
        lines = [line for line in frame.remarks.split("\n") if line.strip(" .!)")]
        are_sentences = all(line.rstrip(" )").endswith((".", "!", ":")) or line[0] == "(" for line in lines)
        return are_sentences and not denies(frame.after) and not frame.lead.endswith(("-", "."))

    @abstractmethod
    def of_run(self, run: str, is_bracketed: bool) -> Answer: ...

    def has_a_rival(self, remarks: str, question: str, answer: Value) -> bool:
        text = labels_of(self.offer.labels).marked(remarks)
        if _FROM_ZERO.search(text):
            return True
        for other in _BRACKETED.findall(text):
            if (run := self._inside(other)) is None or self.of_run(run, True) != answer:
                return True
        return self.is_contradicted(_BRACKETED.sub(" ", text), question, answer)

    @abstractmethod
    def is_contradicted(self, remarks: str, question: str, answer: Value) -> bool: ...

    def may_be_signed(self) -> bool:
        return min(self.offer.numbers) < 0

    def _place_of_number(self, text: str) -> int | Missing:
        if not re.fullmatch(r"-?\d{1,9}(?:\.0+)?", text):
            return Missing.FRACTIONAL if "." in text else Missing.OUT_OF_RANGE
        number, numbers = int(float(text)), self.offer.numbers
        return numbers.index(number) if number in numbers else why_no_option(number, numbers)

    def _place(self, entry: Entry) -> int | Missing:
        """Of the option that an entry names by its number, by its label, or by both."""
        if entry.form == "L":
            return entry.place
        if entry.form == "N":
            return self._place_of_number(entry.numbers[0])
        if entry.form not in ("NL", "LN"):
            return Missing.AMBIGUOUS
        agree = self._place_of_number(entry.numbers[0]) == entry.place
        return entry.place if agree else Missing.CONTRADICTORY

    def _codes(self, places: Sequence[int | Missing]) -> Answer:
        if faults := [place for place in places if isinstance(place, Missing)]:
            return Missing.MISCOUNTED if Missing.MISCOUNTED in faults else faults[0]
        return tuple(self.offer.codes[int(place)] for place in places)

    def _is_the_legend(self, entries: Sequence[Entry]) -> bool:
        """A copy of the list of options states nothing."""
        is_all = [self._place(entry) for entry in entries] == list(range(len(self.offer.codes)))
        return is_all and all(entry.form == "NL" for entry in entries)

    def _named_in(self, remarks: str) -> list[float]:
        """The codes of the options that remarks mention, by label or by number, in that order."""
        places = [
            place_of(token) if re.fullmatch(MARK, token) else self._place_of_number(token)
            for token in _TOKEN.findall(remarks.replace(",", " "))
        ]
        return [self.offer.codes[place] for place in dict.fromkeys(places) if not isinstance(place, Missing)]


class Selection(_List):
    def stated(self, text: str, question: str, cut_off: bool) -> tuple[Answer, str]:
        labels = labels_of(self.offer.labels)
        if (
            len(text) < _LONGEST_NONE
            and text[:1] != "["
            and not cut_off
            and text.strip('".') not in labels.texts
            and is_plainly_none(text)
        ):
            nones = [place for place, label in enumerate(labels.texts) if is_plainly_none(label)]
            if len(nones) < 2 and not re.search(r"[\d(]", text):
                return self._codes(nones), ""
        return super().stated(text, question, cut_off)

    def of_run(self, run: str, is_bracketed: bool) -> Answer:
        entries = _entries(run)
        if "/" in run or ">" in run or self._is_the_legend(entries):
            return Missing.AMBIGUOUS
        return self._codes([self._place(entry) for entry in entries])

    def is_contradicted(self, remarks: str, question: str, answer: Value) -> bool:
        assert isinstance(answer, tuple)
        if set(self._named_in(remarks)) - set(answer):
            return True
        if any(denies(own) for own in re.findall(r"\b(?:these|those|they)\b[^.\n]{0,80}", remarks)):
            return True
        # "And cats too" names an option in other words than its label's.
        labels = list(zip(self.offer.codes, labels_of(self.offer.labels).texts, strict=True))
        others = stems(" ".join(label for code, label in labels if code not in answer))
        shared = stems(" ".join([question, "and the for with none of these above other i a my to in"]))
        shared |= stems(" ".join(label for code, label in labels if code in answer))
        return bool(stems(remarks) & (others - shared))


@dataclass(frozen=True)
class Ranking(_List):
    count: int

    def of_run(self, run: str, is_bracketed: bool) -> Answer:
        entries = _entries(run)
        forms = {entry.form for entry in entries}
        if "/" in run or (self._is_the_legend(entries) and "=" in run):
            return Missing.AMBIGUOUS
        if forms in ({"NL"}, {"LN"}) and len(entries) > 1:
            return self._of_labels_and_numbers(entries)
        if forms in ({"NLN"}, {"NNL"}) and _count_up(entries):  # as in "1. Roads (3)"
            return self._codes([self._place(Entry("LN", own.numbers[1:], own.place, "")) for own in entries])
        if forms == {"NN"} and len(entries) == self.count and _count_up(entries):
            return self._of_pairs([self._place_of_number(entry.numbers[1]) for entry in entries])
        return self._codes([self._place(entry) for entry in entries])

    def _of_labels_and_numbers(self, entries: Sequence[Entry]) -> Answer:
        """The numbers may count the list, be the options' own, or be their places."""
        listed = [entry.place for entry in entries]
        are_own = all(self._place(entry) == entry.place for entry in entries)
        if _count_up(entries) or (are_own and not any(":" in entry.text for entry in entries)):
            return self._codes(listed)
        by_place = sorted(entries, key=lambda entry: (len(entry.numbers[0]), entry.numbers[0]))
        if not are_own and entries[0].form == "LN" and listed == sorted(listed) and _count_up(by_place):
            return self._codes([entry.place for entry in by_place])
        return Missing.AMBIGUOUS

    def _of_pairs(self, places: Sequence[int | Missing]) -> Answer:
        """ "1: 3" may give option 3 the first place, or option 1 the third. Some rankings are both."""
        codes = self._codes(places)
        if isinstance(codes, Missing):
            return codes
        is_counted = self.offer.numbers[: self.count] == tuple(range(1, self.count + 1))
        turned = [places.index(place) if place in places else -1 for place in range(self.count)]
        return codes if is_counted and turned == list(places) else Missing.AMBIGUOUS

    def is_contradicted(self, remarks: str, question: str, answer: Value) -> bool:
        """Words about the options, in another order, may show that the numbers were meant as places."""
        assert isinstance(answer, tuple)
        named = tuple(self._named_in(re.sub(r"^\d+[.)] ", "", remarks, flags=re.M)))
        return bool(_BY_PLACE.search(remarks)) or named != answer[: len(named)]


def _count_up(entries: Sequence[Entry]) -> bool:
    return all(entry.numbers[0] == str(number) for number, entry in enumerate(entries, 1))


@dataclass(frozen=True)
class Amounts(_List):
    """The first `count` options get amounts. Any after them are missing options."""

    count: int
    total: float

    def of_run(self, run: str, is_bracketed: bool) -> Answer:
        # The commas in "1,500, 2,500" are of two sorts, and those in "50,30,20" of one.
        entries = _entries(run, commas_separate=not _SEPARATOR.search(run) and " " not in run)
        if len(entries) < self.count and {entry.form for entry in entries} == {"N"}:
            entries = _entries(run)
        if len(entries) == 1 and isinstance(place := self._place(entries[0]), int) and place >= self.count:
            is_an_amount = entries[0].form == "N" and (not is_bracketed or place + 1 == self.total)
            return Missing.AMBIGUOUS if is_an_amount else self.offer.codes[place]
        given = self._by_place(entries)
        if isinstance(given, Missing):
            return given
        amounts = []
        for place in range(len(self.offer.codes)):
            amount = figure(given.get(place, "0"), (0, self.total))
            if isinstance(amount, Missing):
                return amount
            amounts.append(amount)
        if not any(amounts[self.count :]):
            return tuple(amounts[: self.count])
        is_one_missing_option = sum(map(bool, amounts)) == 1 and self.total in amounts
        return self.offer.codes[amounts.index(self.total)] if is_one_missing_option else Missing.CONTRADICTORY

    def _by_place(self, entries: Sequence[Entry]) -> dict[int, str] | Missing:
        """Where amounts are given by option, one that is left out gets nothing."""
        forms = {entry.form for entry in entries}
        places: list[int | Missing] = [entry.place for entry in entries]
        if forms <= {"N"}:
            if len(entries) not in (self.count, len(self.offer.codes)):
                return Missing.WRONG_COUNT
            places = list(range(len(entries)))
        elif forms == {"NN"} and all(re.search(r"[:=)]|\. ", entry.text) for entry in entries):
            places = [self._place_of_number(entry.numbers[0]) for entry in entries]
        elif forms in ({"NLN"}, {"NNL"}):
            places = [self._place(entry._replace(form="NL")) for entry in entries]
        elif forms not in ({"NL"}, {"LN"}) or self._is_the_legend(entries):
            return Missing.AMBIGUOUS
        if isinstance(fault := self._codes(places), Missing):
            return fault
        if len(set(places)) < len(places):
            return Missing.CONTRADICTORY
        return {int(place): entry.numbers[-1] for place, entry in zip(places, entries, strict=True)}

    def is_contradicted(self, remarks: str, question: str, answer: Value) -> bool:
        if not isinstance(answer, tuple):
            return bool(_TOKEN.search(remarks))
        for clause in re.split(r"[\n;]|[.,] |\band\b", re.sub(r"^\d+[.)] ", "", remarks, flags=re.M)):
            places = [place for place in places_in(clause) if place < self.count]
            allowed = [answer[places[0]]] if len(places) == 1 else answer
            figures = (figure(text, (0, self.total)) for text in re.findall(_NUMBER, clause))
            if any(amount not in (*allowed, self.total) for amount in figures):
                return True
        return False

    def may_be_signed(self) -> bool:
        return False
