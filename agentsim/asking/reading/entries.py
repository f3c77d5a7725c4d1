"""Finding which answer a reply gives to which item, in JSON, lists and tables."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agentsim.asking.reading.loose_json import Cut, Node, Object
from agentsim.asking.reading.options import ANSWER_WORDS, Options
from agentsim.asking.reading.stated import Stated, agreed
from agentsim.asking.reading.text import is_refusal, normalised, plain
from agentsim.model.answers import Missing

ITEM_WORDS = "item|statement|question|q"
ITEM_KEY = re.compile(rf"(?:(?:{ITEM_WORDS})[ _]?)?#?(-?\d{{1,9}})\.?")
_KEYED_LINE = re.compile(
    rf"(?:(?:{ITEM_WORDS}) ?)?[\"(\[#]?(\d{{1,9}})(?:[\")\]]?(?: ?(?:=>|->|[:=])| -(?= )|\.(?!\d))|[)\]])"
    r"|\(([a-z]{1,2})\)|([a-z]{1,2})[.)] "
)
_INLINE_BREAK = re.compile(rf"[,;] ?(?=(?:(?:{ITEM_WORDS}) ?)?\"?\d{{1,9}}\"?(?: ?[:=)]|\. ))")
_ANSWER_FIELD = re.compile(rf"(?:\w+[ _])?(?:{ANSWER_WORDS})(?:[ _]?(?:number|label))?|value|label")
_NUMBER_FIELD = re.compile(rf"(?:{ITEM_WORDS})(?:[ _]?(?:number|no|id))?|id|number|no|n")
REASON_FIELD = re.compile(r"reason(?:s|ing)?|explanation|rationale|why|notes?|comments?")
_CORRECTION_FIELD = re.compile(
    r"(?<![a-z])(?:correct|revis|updat|chang)|^(?:q|item)?\d+(?:[a-z]|[ _-](?:final|new|alt))$"
)
_ANSWER_LINE = re.compile(rf"(?:my |your |final )?(?:{ANSWER_WORDS}) ?[:=]")

OFF_THE_SHEET = 0


class Entry(NamedTuple):
    """What a reply says of one item. `number` counts from 1 on the sheet."""

    number: int
    answer: Stated | None
    reason: str | None = None


class Sheet:
    """The items and options as shown, against which a reply is read."""

    def __init__(self, texts: Sequence[str], options: Options) -> None:
        self.size = len(texts)
        self.options = options
        self._texts = [plain(normalised(text)).rstrip(".?!") for text in texts]

    def json_entries(self, node: Node) -> Iterator[Entry]:
        if isinstance(node, list):
            yield from self._array_entries(node)
        elif isinstance(node, Object):
            fields = [(plain(normalised(key)), value) for key, value in node.pairs]
            numbers = [item_number(key, self._texts) for key, _ in fields]
            if not any(number is not None for number in numbers):
                yield from self._record_entries(fields)
                return
            is_whole = set(range(1, self.size + 1)) <= set(numbers)
            for number, (key, value) in zip(numbers, fields, strict=True):
                if number is not None:
                    yield Entry(number, *self._json_answer(value))
                elif _CORRECTION_FIELD.search(key):
                    yield from self._doubts(key, value)
                elif not is_whole and isinstance(self._json_answer(value)[0], int):
                    # It may be an item's answer under another name, and then the rest may have moved up.
                    yield Entry(OFF_THE_SHEET, Missing.WRONG_KEYS)

    def _doubts(self, key: str, value: Node) -> Iterator[Entry]:
        """A key such as "2_revised" puts its item in doubt, and one such as "correction" all of them."""
        named = [int(number) for number in re.findall(r"\d{1,9}", key)]
        if value not in ("", "null", "true", "false"):
            for number in range(1, self.size + 1):
                if number in named or not named:
                    yield Entry(number, Missing.AMBIGUOUS)

    def _array_entries(self, elements: list[Node]) -> Iterator[Entry]:
        if any(isinstance(element, Object) for element in elements):
            for element in elements:
                yield from self.json_entries(element)
        elif self.size > 1 and len(elements) == self.size and not isinstance(elements[-1], Cut):
            yield from self._in_order([self._json_answer(element)[0] for element in elements])
        elif self.size == 1 and all(isinstance(e, str) and e.lstrip("-").isdigit() for e in elements):
            yield Entry(1, Missing.AMBIGUOUS)

    def _record_entries(self, fields: list[tuple[str, Node]]) -> Iterator[Entry]:
        """An object such as {"item": 3, "answer": 4}, or a wrapper such as {"answers": ...}."""
        named = [
            item_number(plain(normalised(value)), self._texts)
            for key, value in fields
            if _NUMBER_FIELD.fullmatch(key) and isinstance(value, str)
        ]
        numbers = {number for number in named if number is not None}
        answer, reason = self._json_answer(Object(fields))
        if answer is not None and (numbers or self.size == 1):
            number = numbers.pop() if numbers else 1
            yield Entry(number, Missing.AMBIGUOUS if numbers else answer, reason)
            return
        for key, value in fields:
            if re.search(rf"{ANSWER_WORDS}|result|items|data|statements", key):
                yield from self.json_entries(value)

    def _json_answer(self, node: Node) -> tuple[Stated | None, str | None]:
        if isinstance(node, Cut):
            return Missing.CUT_OFF, None
        if isinstance(node, str):
            text = plain(normalised(node))
            if text in ("", "null", "none") and self.options.number_of(text) is None:
                return Missing.SKIPPED, None
            return agreed([self._or_refusal(self.options.stated(text), text)], Missing.UNREADABLE), None
        if isinstance(node, list):
            return agreed(self._json_answer(element)[0] for element in node), None
        answers, reason = [], None
        for key, value in node.pairs:
            if isinstance(value, str) and REASON_FIELD.fullmatch(key.lower()):
                reason = value
            elif isinstance(value, Cut) or (
                _ANSWER_FIELD.fullmatch(key.lower())
                and "confidence" not in key.lower()
                and isinstance(value, str)
            ):
                is_prose = isinstance(value, Cut) and REASON_FIELD.fullmatch(key.lower())
                answers.append(None if is_prose else self._json_answer(value)[0])
        return agreed(answers), reason

    def _in_order(self, answers: list[Stated | None]) -> Iterator[Entry]:
        """Answers without keys, one for each item. 1, 2, 3... may be just the items' numbers."""
        if answers != list(range(1, self.size + 1)):
            yield from (Entry(number, answer) for number, answer in enumerate(answers, 1))

    def lines(self, text: str) -> list[str]:
        """With each entry on a line of its own. An item that is only repeated is joined to its answer."""
        lines: list[str] = []
        is_waiting = False
        for whole in self.options.without_legend(text).split("\n"):
            for line in self._split_inline(whole):
                key = keyed(line)
                if is_waiting and not line:
                    continue
                is_an_item = key is not None and bool(self.echoed(key[1]))
                if is_waiting and not is_an_item and self.options.at(line, 0) is not None:
                    lines[-1] += f" {line}"
                else:
                    lines.append(line)
                is_waiting = key is not None and is_an_item and self.echoed(key[1]) == key[1].strip('".?!: ')
        return lines

    def without_items(self, line: str) -> tuple[set[int], str]:
        """The items whose texts the line quotes, and the line without them."""
        quoted = set()
        for number, text in sorted(enumerate(self._texts, 1), key=lambda item: -len(item[1])):
            if text and text in line:
                line, times = re.subn(rf"(?<!\w){re.escape(text)}(?!\w)", "item", line)
                if times:
                    quoted.add(number)
        return quoted, line

    def line_entries(self, lines: list[str], cut_off: bool) -> list[Entry]:
        """The entries of numbered lines, table rows, or a bare list of the right length."""
        if cut_off:
            # With prose in it, it may be a draft within a thought that the token limit cut.
            *lines, last = lines
            if not all(_is_an_entry(line) for line in lines if line) or (last[6:] and not _is_an_entry(last)):
                return []
        entries = list(self._table_entries(lines)) or self._list_entries(lines)
        if entries or cut_off:
            return entries
        text = "\n".join(lines)
        values = [value for value in re.split(r"[\n,; ]+", text.strip("[]. \n")) if value]
        if len(values) == self.size and all(re.fullmatch(r"-?\d{1,9}", value) for value in values):
            return list(self._in_order([self.options.in_range(int(value)) for value in values]))
        return []

    @staticmethod
    def _split_inline(line: str) -> list[str]:
        parts = _INLINE_BREAK.split(line.strip())
        is_list = all(len(part) <= 50 and _KEYED_LINE.match(part) for part in parts)
        if any(part.count("(") > part.count(")") for part in parts):
            is_list = False
        return parts if is_list else [line.strip()]

    def _list_entries(self, lines: list[str]) -> list[Entry]:
        blocks: list[tuple[str, list[str]]] = []
        adjoining = False
        for line in lines:
            if key := _KEYED_LINE.match(line):
                blocks.append((key[1] or key[2] or key[3], [line[key.end() :].strip(" ,;")]))
                adjoining = True
            elif line and (adjoining or (blocks and _ANSWER_LINE.match(line))):
                blocks[-1][1].append(line)
            else:
                adjoining = False

        numbered = [(int(key), body) for key, body in blocks if key.isdigit()]
        if not numbered:
            numbered = [(_letter_number(key), body) for key, body in blocks]
            # The sheet has no letters, so they can be trusted only if there is one for each item.
            if {number for number, _ in numbered} != set(range(1, self.size + 1)):
                return []
        numbers = [number for number, _ in numbered]
        # "4. Agree" may be item 4's answer, or option 4 as the answer to the item above it.
        as_options = [self._names_option(number, body[0]) for number, body in numbered]
        trust = not all(as_options) and numbers[: self.size] == sorted(set(numbers))
        entries = [
            Entry(number, self._body_answer(number, body) if trust or not option else Missing.AMBIGUOUS)
            for (number, body), option in zip(numbered, as_options, strict=True)
        ]
        if numbers[: self.size] == list(range(1, self.size + 1)):
            # What follows a whole sheet is comment. It counts only where it states an option or a new item.
            comments = entries[self.size :]
            entries[self.size :] = [e for e in comments if isinstance(e.answer, int) or e.number > self.size]
        return entries

    def _names_option(self, number: int, line: str) -> bool:
        label = self.options.labels.get(number, "")
        return bool(label) and line.startswith(label)

    def _body_answer(self, number: int, body: list[str]) -> Stated | None:
        first, *rest = body
        own = self._texts[number - 1] if 1 <= number <= self.size else ""
        if echoed := self.echoed(first):
            if echoed != own:
                return Missing.WRONG_KEYS
            first = first.lstrip('"')[len(own) :].lstrip('".?!:=> ').removeprefix("- ")
        if self.options.at(first, 0) is not None:
            answer = self.options.stated(first)
        elif not echoed and self._rewords_another(first, own):
            return Missing.WRONG_KEYS
        else:
            answer = agreed([self.options.after_statement(first), self.options.stated(first)])
        stating = [line for line in rest if answer is None or _ANSWER_LINE.match(line)]
        return self._or_refusal(agreed([answer, self.options.stated("\n".join(stating))]), first)

    def _rewords_another(self, line: str, own: str) -> bool:
        """Whether the line has most of some other item's words, and fewer of its own item's."""
        words = set(re.findall(r"\w+", line))

        def share(text: str) -> float:
            wanted = set(re.findall(r"\w+", text))
            return len(wanted & words) / max(1, len(wanted))

        best = max(map(share, self._texts))
        return best >= 0.5 and best > share(own)

    def echoed(self, line: str) -> str:
        """The longest item text with which `line` begins."""
        line = line.lstrip('"')
        texts = (t for t in self._texts if line.startswith(t) and not line[len(t) :][:1].isalnum())
        return max(texts, key=len, default="")

    def _table_entries(self, lines: list[str]) -> Iterator[Entry]:
        rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in lines if "|" in line]
        columns = None
        for place, cells in enumerate(rows):
            below = rows[place + 1] if place + 1 < len(rows) else [""]
            if re.fullmatch(r":?-+:?", below[0]):
                if cells[0].isdigit():  # items run across the table, not down it
                    return
                columns = [
                    column
                    for column, name in enumerate(cells)
                    if re.search(rf"{ANSWER_WORDS}|label", name) and "confidence" not in name
                ]
                if not columns and len(cells) > 2:
                    return
            elif key := re.match(rf"{ITEM_KEY.pattern}(?: |$)", cells[0]):
                number = int(key[1])
                chosen = [cells[c] for c in columns or range(1, len(cells)) if c < len(cells)]
                answers = [self._body_answer(number, [cell]) for cell in chosen]
                if any(self.echoed(cell) not in ("", *self._texts[number - 1 : number]) for cell in cells):
                    answers = [Missing.WRONG_KEYS]
                yield Entry(number, agreed(answers))

    @staticmethod
    def _or_refusal(answer: Stated | None, text: str) -> Stated | None:
        return Missing.REFUSAL if answer is None and is_refusal(text) else answer


def item_number(key: str, texts: list[str]) -> int | None:
    """The item that a JSON key names, by its number or by its words."""
    if match := ITEM_KEY.fullmatch(key):
        return int(match[1])
    text = key.rstrip(".?!")
    return texts.index(text) + 1 if texts.count(text) == 1 else None


def keyed(line: str) -> tuple[int, str] | None:
    """The number with which a line begins, and the rest of it."""
    key = _KEYED_LINE.match(line)
    if key is None:
        return None
    return int(key[1]) if key[1] else _letter_number(key[2] or key[3]), line[key.end() :].strip(" ,;")


def _is_an_entry(line: str) -> bool:
    return "|" in line or bool(_KEYED_LINE.match(line) or _ANSWER_LINE.match(line))


def _letter_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = 26 * number + ord(letter) - ord("a") + 1
    return number
