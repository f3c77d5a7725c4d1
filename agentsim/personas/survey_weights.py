"""Attributes that are plainly survey weights, by their names and their values."""

import re
from collections.abc import Collection, Iterable, Mapping

from agentsim.errors import check_known
from agentsim.model.persona import Persona
from agentsim.util.settings import within
from agentsim.util.tables import column_name

_WEIGHT = re.compile(
    r"weight|wgh?t|wt(?![a-z])|(?<![a-z])wt(?![ap](?![a-z]))|gewicht|poids|ponder|(?<![a-z])peso(?![a-z])"
    r"|(?<![a-z])(?:ipw|factor_?(?:de_?)?exp)"
)
_OF_A_BODY = re.compile(r"body|birth|baby|(?:over|under)weight|loss|gain|kg|kilo|lbs?(?![a-z])|pounds|stone")


def values_by_attribute(personas: Iterable[Persona]) -> dict[str, set[object]]:
    """Of the attributes that could be described to a model."""
    columns: dict[str, set[object]] = {}
    for persona in personas:
        for name, value in persona.described().items():
            columns.setdefault(name, set()).add(value)
    return columns


def survey_weights(columns: Mapping[str, Collection[object]]) -> list[str]:
    """A bare `weight` could be the person's own. Withholding that is the lesser error, and is announced."""
    return [
        name
        for name, values in columns.items()
        if _WEIGHT.search(name)
        and not _OF_A_BODY.search(name)
        and all(isinstance(value, int | float) for value in values)
    ]


def named_or_found(named: Iterable[str] | None, columns: Mapping[str, Collection[object]]) -> list[str]:
    """The weights that a study's key `weight` names or, without that key, those that look like one."""
    if named is None:
        return survey_weights(columns)
    weights = [column_name(name) for name in named if name]
    with within("weight"):
        check_known("attribute", weights, columns)
    return weights
