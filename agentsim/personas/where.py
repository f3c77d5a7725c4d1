"""Conditions on attributes, as in `where = {sex = "female", age = "60+"}`."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from agentsim.errors import InputError, check_known, unknown
from agentsim.model.persona import sex_word
from agentsim.util.tables import cell_text, column_name

_NUMBER = r"(\d+(?:\.\d+)?)"
_RANGE = re.compile(rf"{_NUMBER} ?(?:-|–|to|\.\.) ?{_NUMBER}")
_AT_LEAST = re.compile(rf"{_NUMBER} ?(?:\+|(?:and|or) (?:over|older|more))|>= ?{_NUMBER}")
_AT_MOST = re.compile(rf"<= ?{_NUMBER}")


def span(text: str) -> tuple[float, float] | None:
    """The bounds of "25-34", "65+", ">= 65", "<= 24" or a single number."""
    if match := _RANGE.fullmatch(text):
        return float(match[1]), float(match[2])
    if match := _AT_LEAST.fullmatch(text):
        return float(match[1] or match[2]), math.inf
    if match := _AT_MOST.fullmatch(text):
        return -math.inf, float(match[1])
    if re.fullmatch(r"-?\d+(?:[.,]\d+)?", text):
        return (float(text.replace(",", ".")),) * 2
    return None


class Rule:
    """What one column may hold: a value, a range, or any of a list of them."""

    def __init__(self, column: str, wanted: Any) -> None:
        self.column = column
        self._words: set[str] = set()
        self._spans: list[tuple[float, float]] = []
        self._verdicts: dict[str, bool] = {}
        choices = wanted if isinstance(wanted, list | tuple) else [wanted]
        if len(choices) == 2 and all(type(choice) in (int, float) for choice in choices):
            low, high = choices
            raise InputError(
                f'{column} = [{low}, {high}] is ambiguous; write "{low}-{high}" for the range, or '
                f'["{low}", "{high}"] for just those two'
            )
        for choice in choices:
            if isinstance(choice, Mapping):
                check_known(f"bound on {column}", choice, ["min", "max"])
                bounds = choice.get("min", -math.inf), choice.get("max", math.inf)
                if not all(isinstance(bound, int | float) for bound in bounds):
                    raise InputError(f"the min and max of {column} must be numbers")
                self._spans.append(bounds)
            elif within := span(text := cell_text(choice)):
                self._spans.append(within)
            else:
                self._words.add((sex_word(text) if column == "sex" else text).casefold())

    def allows(self, cell: str) -> bool:
        if cell not in self._verdicts:
            own = span(cell) if self._spans else None
            self._verdicts[cell] = cell.casefold() in self._words or bool(
                own and any(low <= own[0] and own[1] <= high for low, high in self._spans)
            )
        return self._verdicts[cell]

    def check_words(self) -> None:
        """After every cell has been offered: a word that none held is a slip of the pen."""
        if absent := self._words - {cell.casefold() for cell in self._verdicts}:
            raise unknown(self.column, min(absent), sorted(filter(None, self._verdicts)))


def rules_of(where: Mapping[str, Any], columns: Collection[str]) -> list[Rule]:
    rules = []
    for name, wanted in where.items():
        column = "sex" if column_name(name) == "gender" and "gender" not in columns else column_name(name)
        if column not in columns:
            raise unknown("column in where", name, columns)
        rules.append(Rule(column, wanted))
    return rules
