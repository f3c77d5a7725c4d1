"""The attributes of personas, and the subgroups that they make."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import check_known, unknown
from agentsim.model.persona import Persona
from agentsim.model.traits import TARGET
from agentsim.results.responses import Responses
from agentsim.util.tables import column_name

_MOST_GROUPS = 20


def has_attribute(part: Responses, name: str) -> bool:
    key = column_name(name)
    return any(key in persona.attributes for persona in part.personas)


def require_attribute(part: Responses, name: str, purpose: str) -> None:
    """Other conditions of the run may have it, so its lack leaves out just this one."""
    if not has_attribute(part, name):
        known = dict.fromkeys(key for persona in part.personas for key in persona.attributes)
        hint = unknown("attribute", name, known) if known else "they have no attributes"
        raise NotApplicable(f"the attribute {name!r}, {purpose} ({hint})")


def groups(
    personas: Sequence[Persona],
    names: Sequence[str] | None,
    smallest: int,
    ages: Sequence[int] = (30, 45, 60),
    assigned: Collection[str] = (),
) -> Iterator[tuple[str, str, NDArray[np.bool_]]]:
    """Each attribute, group and its members. By default, every one with few values that is not `assigned`."""
    if names is None:  # planted levels are the researcher's doing, and mark no group of people
        described = dict.fromkeys(name for persona in personas for name in persona.described())
        chosen = [name for name in described if not name.startswith(TARGET) and name not in assigned]
    else:
        chosen = list(dict.fromkeys(map(column_name, names)))
        known = dict.fromkeys(name for persona in personas for name in persona.attributes)
        check_known("attribute", chosen, known)
    for name in chosen:
        values: list[Any] = [persona.attributes.get(name) for persona in personas]
        numbers = [value for value in values if isinstance(value, int | float)]
        if name == "age" and numbers:
            values = _banded(values, ages)
        elif len(set(numbers)) > _MOST_GROUPS:
            values = _banded(
                values, np.unique(np.quantile(numbers, [0.25, 0.5, 0.75], method="nearest")).tolist()
            )
        labels = np.array(["" if value is None else str(value) for value in values], dtype=object)
        distinct = sorted(set(labels) - {""}, key=_order)
        if names is not None or 1 < len(distinct) <= _MOST_GROUPS:
            for label in distinct:
                if (members := labels == label).sum() >= smallest:
                    yield name, label, members


def groups_of_both(
    one: Sequence[Persona], other: Sequence[Persona], names: Sequence[str]
) -> Iterator[tuple[str, str, NDArray[np.intp], NDArray[np.intp]]]:
    """Each attribute and group, with its rows in either sample. Numbers are cut alike in both."""
    for name, label, members in groups([*one, *other], names, 1):
        yield name, label, np.flatnonzero(members[: len(one)]), np.flatnonzero(members[len(one) :])


def with_group(table: pd.DataFrame, attribute: str | None, group: str) -> pd.DataFrame:
    """With two first columns that say whose figures these are."""
    return table.assign(attribute=attribute, group=group)[["attribute", "group", *table]]


def _order(label: str) -> tuple[bool, float, str]:
    """The lowest band first, and 2 before 10."""
    number = re.match(r"-?\d+(\.\d+)?", label)
    return not label.startswith("under"), float(number[0]) if number else np.inf, label


def _banded(values: list[Any], cuts: Sequence[float]) -> list[str | None]:
    names = [
        f"under {cuts[0]:g}",
        *(f"{a:g} to under {b:g}" for a, b in pairwise(cuts)),
        f"{cuts[-1]:g} and over",
    ]
    return [names[sum(v >= cut for cut in cuts)] if isinstance(v, int | float) else None for v in values]
