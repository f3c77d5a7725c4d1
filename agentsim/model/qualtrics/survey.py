"""A .qsf file as it is stored: JSON with the questions, the blocks and the flow."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from agentsim.errors import InputError
from agentsim.util.files import read_text

MOST_BYTES = 32 * 2**20
_FIX = "export it again from Qualtrics, with Tools > Import/Export > Export survey"
# Control characters, and halves of emoji, which cannot be saved.
_NO_TEXT = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff]")


class Unsupported(Exception):
    """Something that cannot be reproduced. The message goes on from its name: "Q5 has an image"."""


def malformed(problem: str) -> InputError:
    return InputError(f"it is no whole Qualtrics survey ({problem}); {_FIX}")


@dataclass(frozen=True)
class Part:
    """A piece of the JSON. Qualtrics writes what is empty as null, false, "" or [], numbers often as text,
    and a table whose keys count from 0 as a list."""

    value: object = None
    key: str = ""

    def __bool__(self) -> bool:
        return bool(self.value)

    def __getitem__(self, key: str) -> "Part":
        if isinstance(self.value, dict):
            return Part(self.value.get(key), key)
        if isinstance(self.value, list) and key.isdecimal() and len(key) < 9 and int(key) < len(self.value):
            return Part(self.value[int(key)], key)
        return Part(None, key)

    def __iter__(self) -> Iterator["Part"]:
        if isinstance(self.value, dict):
            return (Part(value, key) for key, value in self.value.items())
        if isinstance(self.value, list):
            return (Part(value, str(place)) for place, value in enumerate(self.value))
        if self.value:
            raise malformed(f"{self.key:.40} is no list")
        return iter(())

    def numbered(self) -> list["Part"]:
        """Its entries whose keys are numbers, in their order."""
        entries = [part for part in self if part.key.isdecimal()]
        return sorted(entries, key=lambda part: (len(part.key), part.key))

    @property
    def text(self) -> str:
        if isinstance(self.value, dict | list) and self.value:
            raise malformed(f"{self.key:.40} is no text")
        if isinstance(self.value, bool) or not isinstance(self.value, str | int | float):
            return ""
        return _NO_TEXT.sub("", str(self.value))

    @property
    def texts(self) -> list[str]:
        return [part.text for part in self]

    @property
    def number(self) -> float | None:
        return number_in(self.text)

    @property
    def count(self) -> int:
        return max(0, int(self.number or 0))

    @property
    def is_on(self) -> bool:
        return str(self.value).lower() in ("true", "on", "1", "yes")


def number_in(text: str) -> float | None:
    """A whole number comes as an `int`."""
    try:
        number = float(text)
    except ValueError:
        return None
    if not math.isfinite(number) or "_" in text:
        return None
    return int(number) if number.is_integer() else number


@dataclass(frozen=True)
class Survey:
    title: str
    language: str
    questions: dict[str, Part]
    blocks: dict[str, Part]
    flow: Part
    options: Part
    has_quotas: bool
    piped: frozenset[str]  # the questions that some text quotes

    def block(self, element: Part) -> Part:
        if element["ID"].text not in self.blocks:
            raise malformed(f"its flow has the block {element['ID'].text:.40}, which it lacks")
        return self.blocks[element["ID"].text]

    def question(self, name: str) -> Part:
        if name not in self.questions:
            raise malformed(f"a block has the question {name:.40}, which it lacks")
        return self.questions[name]

    def questions_in(self, block: Part) -> list[str]:
        return [one["QuestionID"].text for one in block["BlockElements"] if one["Type"].text == "Question"]

    def questions_under(self, element: Part) -> list[str]:
        """Those of an element of the flow, and of all within it."""
        blocks = dict.fromkeys(one["ID"].text for one in elements_of(element) if is_block(one))
        return [name for own in blocks for name in self.questions_in(self.blocks.get(own, Part()))]


def is_text(question: Part) -> bool:
    """A descriptive text, which asks nothing."""
    return question["QuestionType"].text == "DB"


def is_block(element: Part) -> bool:
    return element["Type"].text in ("Block", "Standard", "Default")


def elements_of(element: Part) -> Iterator[Part]:
    """An element of the flow, and all within it, in order."""
    waiting = [element]
    while waiting:
        yield (one := waiting.pop())
        waiting += reversed(list(one["Flow"]))


def survey_of(text: str) -> Survey:
    try:
        whole = Part(json.loads(text))
    except json.JSONDecodeError as error:
        raise malformed(f"its JSON breaks off on line {error.lineno}, at character {error.colno}") from None
    except (RecursionError, ValueError):
        raise malformed("its JSON is nested too deep, or has an endless number") from None
    elements: dict[str, list[Part]] = {}
    for element in whole["SurveyElements"]:
        elements.setdefault(element["Element"].text, []).append(element)
    for kind, what in (("SQ", "questions"), ("BL", "blocks"), ("FL", "flow")):
        if kind not in elements:
            raise malformed(f"it has no {what}")
    return Survey(
        title=whole["SurveyEntry"]["SurveyName"].text,
        language=whole["SurveyEntry"]["SurveyLanguage"].text,
        questions={
            one["Payload"]["QuestionID"].text or one["PrimaryAttribute"].text: one["Payload"]
            for one in elements["SQ"]
        },
        blocks={block["ID"].text: block for one in elements["BL"] for block in one["Payload"]},
        flow=elements["FL"][0]["Payload"],
        options=elements.get("SO", [Part()])[0]["Payload"],
        has_quotas="QO" in elements,
        piped=frozenset(re.findall(r"\$\{q:\\?/\\?/(?:\w{1,9}_)?(QID\d+)", text)),
    )


def survey_text(path: Path) -> str:
    if path.is_file() and path.stat().st_size > MOST_BYTES:
        raise InputError(
            f"{path} is larger than the limit of {MOST_BYTES:,} bytes; empty the survey's trash in "
            "Qualtrics, and export it again"
        )
    return read_text(path, MOST_BYTES)
