"""What an experiment varied: its factors, their references, and each respondent's levels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.experiment.reach import Reach
from agentsim.analysis.measures.groups import groups, has_attribute
from agentsim.errors import InputError, check_known, unknown
from agentsim.model.instrument import Instrument
from agentsim.model.kinds.conjoint import Conjoint
from agentsim.model.persona import Persona
from agentsim.results.levels import level_meant
from agentsim.results.responses import Responses
from agentsim.util.tables import cell_text, column_name

_MOST_ARMS = 20

# A factor's levels: the text of each, by its short name.
Levels = Mapping[str, str]


@dataclass(frozen=True)
class Design:
    """`factors` has them all but a conjoint's attributes. One level of each `between` is a respondent's own.

    `named` are those to report, if the user chose. `reach` is None for imported answers, whose instrument
    is stored without the steps that would show it.
    """

    factors: dict[str, Levels]
    between: list[str]
    undeclared: list[str]
    named: list[str] | None
    references: dict[str, str]
    reach: Reach | None

    @classmethod
    def of(cls, part: Responses, named: Sequence[str] | None, references: Mapping[str, str]) -> Self:
        factors: dict[str, Levels] = dict(part.instrument.factors)
        declared = declared_in(part.instrument)
        own = [spelt(name, declared) for name in named or ()]
        undeclared = [name for name in own if name not in declared and has_attribute(part, name)]
        factors |= {name: _arms_in(part.personas, name) for name in undeclared}
        known = declared | factors
        chosen = {}
        for name, level in references.items():
            if (name := spelt(name, known)) not in known and has_attribute(part, name):
                raise InputError(f"{name!r} is no factor, so it has no reference; set factor={name} too")
            if name in known:
                check_known(f"level of {name}", [level], known[name])
                chosen[name] = level
        reach = None
        if part.simulated:
            whole = next(one for one in part.simulated.instruments if one.name == part.instrument.name)
            reach = Reach(whole, part.simulated.asking) if whole.factors else None
        between = [*part.instrument.between(), *undeclared]
        return cls(factors, between, undeclared, own if named else None, chosen, reach)

    @property
    def unused(self) -> list[str]:
        """The factors that no text or condition names, so that no persona can have seen them."""
        declared = [name for name in self.between if name not in self.undeclared]
        return [name for name in declared if self.reach and not self.reach.is_used(name)]

    def in_order(self, name: str, levels: Levels) -> list[str]:
        """With the reference first."""
        return sorted(levels, key=lambda level: level != self.references.get(name))


def declared_in(instrument: Instrument) -> dict[str, Levels]:
    """Its factors, and the attributes of its conjoints."""
    declared: dict[str, Levels] = dict(instrument.factors)
    for item in instrument.items:
        if isinstance(item, Conjoint):
            for name, levels in item.attributes.items():
                declared[name] = {**declared.get(name, {}), **levels}
    return declared


def check_factors(names: Sequence[str], parts: Sequence[Responses]) -> None:
    """Each must be a factor or an attribute somewhere in the run."""
    declared = dict.fromkeys(name for part in parts for name in declared_in(part.instrument))
    for name in names:
        if spelt(name, declared) not in declared and not any(has_attribute(part, name) for part in parts):
            attributes = (key for part in parts for persona in part.personas for key in persona.attributes)
            raise unknown("factor or attribute", name, declared | dict.fromkeys(attributes))


def spelt(name: str, known: Mapping[str, object]) -> str:
    """As the instrument spells it, or else as an attribute's name."""
    if name in known:
        return name
    return next((own for own in known if column_name(own) == column_name(name)), column_name(name))


def _arms_in(personas: Sequence[Persona], name: str) -> Levels:
    values = {persona.attributes[name] for persona in personas if name in persona.attributes}
    if len(values) > _MOST_ARMS:
        raise InputError(f"{name!r} has {len(values):,} values, too many for arms; name another factor")
    texts = map(cell_text, sorted(values, key=lambda value: (isinstance(value, str), value)))
    return {text: text for text in texts}


def levels_in(
    personas: Sequence[Persona], attribute: str, levels: Levels
) -> tuple[NDArray[np.object_], list[str]]:
    """Each respondent's level or "", and the values that are no level. A file may hold a level's text."""
    cells = pd.Series([persona.attributes.get(attribute, "") for persona in personas], dtype=object)
    found = {cell: level_meant(cell_text(cell), levels) for cell in cells.unique()}
    strangers = [cell_text(cell) for cell, level in found.items() if cell != "" and not level]
    return cells.map(found).to_numpy(dtype=object), strangers


def subgroups_of(part: Responses, by: Sequence[str] | None) -> list[tuple[str, str, NDArray[np.bool_]]]:
    """An attribute that this condition lacks is passed over, since another may have it."""
    return list(groups(part.personas, [name for name in by or () if has_attribute(part, name)], 1))
