"""What an analysis is given: a run's answers at one moment, never pooled."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, Self, get_args

import pandas as pd

from agentsim.analysis.embedding import Embedder, embed
from agentsim.analysis.result import Result
from agentsim.errors import InputError, check_known, listing, unknown
from agentsim.model.condition import Simulated
from agentsim.model.persona import Persona
from agentsim.results import frames
from agentsim.results.loading import responses_of
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.store.reader import Reader

Basis = Literal["draws", "expected"]


class NotApplicable(InputError):
    """The run lacks something, which `need` names."""

    def __init__(self, need: str, analysis: str = "this analysis") -> None:
        super().__init__(f"{analysis} needs {need}")
        self.need = need


@dataclass(frozen=True, repr=False)
class AfterTalk(Responses):
    """The answers of a condition with a discussion. `seats` has each persona's group, by its id."""

    seats: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, part: Responses, seats: Mapping[str, int]) -> Self:
        return cls(**{own.name: getattr(part, own.name) for own in fields(part)}, seats=seats)


@dataclass(frozen=True, repr=False)
class Snapshot:
    """`parts` holds the rating items of each condition and instrument, and `whole` every item."""

    path: Path
    whole: list[Responses]
    parts: list[Responses]
    _vectors: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, store: Reader, path: Path) -> Self:
        whole = []
        for condition in store.conditions():
            members = list(store.members(condition.name))
            parts = [responses_of(store, condition, one, members) for one in condition.instruments if members]
            if isinstance(condition, Simulated) and condition.discussion:
                seats = store.seats(condition.name)
                parts = [AfterTalk.of(part, seats) for part in parts]
            whole += parts
        return cls(path, whole, [ratings for part in whole if (ratings := part.ratings())])

    def select(self, conditions: Sequence[str] | None, instrument: str | None, basis: str = "draws") -> Self:
        if basis not in get_args(Basis):
            raise unknown("basis", basis, get_args(Basis))
        names = conditions or []
        check_known("condition", names, dict.fromkeys(part.condition.name for part in self.whole))
        if instrument:
            check_known(
                "instrument", [instrument], dict.fromkeys(part.instrument.name for part in self.whole)
            )

        def chosen(parts: list[Responses]) -> list[Responses]:
            parts = [
                p
                for p in parts
                if (not names or p.condition.name in names) and instrument in (None, p.instrument.name)
            ]
            return [part.expected() for part in parts] if basis == "expected" else parts

        if basis == "expected" and all(part.probabilities is None for part in self.whole):
            raise InputError('this run stores no probabilities; leave out basis = "expected"')
        return replace(self, whole=chosen(self.whole), parts=chosen(self.parts))

    def with_numbers(self) -> Self:
        """With the number items that belong to scales in `parts` too."""
        return replace(self, parts=[own for part in self.whole if (own := _ratings_and_numbers(part))])

    def number_scales(self) -> list[str]:
        """The scales whose items are numbers. No scale has both numbers and ratings."""
        items = (item for part in self.whole for item in part.instrument.items)
        return list(dict.fromkeys(item.scale for item in items if item.scale and not item.has_options))

    def label(self, part: Responses) -> str:
        """The shortest name that tells a part from the others."""
        several = len({other.instrument.name for other in self.whole}) > 1
        return f"{part.condition.name}, {part.instrument.name}" if several else part.condition.name

    def by_instrument(self) -> list[list[Responses]]:
        """The parts in groups that may be compared: one instrument, with one key and one scale."""
        groups: dict[str, list[Responses]] = {}
        for part in self.parts:
            groups.setdefault(repr((part.instrument.name, part.instrument.structure())), []).append(part)
        return list(groups.values())

    def each(self, function: Callable[[Responses], Result]) -> Result:
        """Analyse each part alone. Tables are stacked, under `condition` and `instrument`."""

        def alone(part: Responses) -> Result:
            result = function(part)
            prefix = self.label(part) if len(self.whole) > 1 else None
            return result.within(prefix, condition=part.condition.name, instrument=part.instrument.name)

        return _merged(alone, [(self.label(part), part) for part in self.parts])

    def each_condition(self, function: Callable[[list[Responses]], Result]) -> Result:
        """Analyse the instruments of each condition together."""
        is_one_of_several = len({part.condition.name for part in self.whole}) > 1

        def together(name: str) -> Result:
            result = function([part for part in self.parts if part.condition.name == name])
            return result.within(name if is_one_of_several else None, condition=name)

        names = dict.fromkeys(part.condition.name for part in self.parts)
        return _merged(together, [(name, name) for name in names])

    def each_instrument(self, function: Callable[[list[Responses]], Result]) -> Result:
        """Analyse the conditions of each instrument together."""
        groups = self.by_instrument()

        def together(parts: list[Responses]) -> Result:
            name = parts[0].instrument.name
            return function(parts).within(name if len(groups) > 1 else None, instrument=name)

        return _merged(together, [(parts[0].instrument.name, parts) for parts in groups])

    def embed(
        self, personas: Sequence[Persona], embedder: Embedder = "minilm", field: str | None = None
    ) -> Floats:
        """A vector for each persona's profile, or for one of its attributes."""
        return embed(personas, embedder, field, self.path, self._vectors)

    def answers(self) -> pd.DataFrame:
        return pd.concat(
            [frames.answers_of(part, frames.extra_columns([part.condition])) for part in self.parts],
            ignore_index=True,
        )

    def scores(self) -> pd.DataFrame:
        tables = [frames.scores_of(p, p.instrument.centre, bool(p.instrument.norms)) for p in self.parts]
        return pd.concat(tables, ignore_index=True)

    def personas(self) -> pd.DataFrame:
        own = {part.condition.name: part.personas for part in self.parts}
        tables = [frames.persona_table(personas).assign(condition=name) for name, personas in own.items()]
        return pd.concat(tables, ignore_index=True)

    def __repr__(self) -> str:
        return f"<Snapshot of {self.path.name}: {listing(map(self.label, self.whole))}>"


def _ratings_and_numbers(part: Responses) -> Responses | None:
    items = part.instrument.items
    numbers = [place for place, item in enumerate(items) if item.scale and not item.has_options]
    if not numbers:
        return part.ratings()
    ratings = [place for place, item in enumerate(items) if item.is_rating]
    return part.only(sorted(ratings + numbers))


def _merged(function: Callable[[Any], Result], labelled: Iterable[tuple[str, Any]]) -> Result:
    results, needs = [], {}
    for label, subject in labelled:
        try:
            results.append(function(subject))
        except NotApplicable as error:
            needs[label] = error.need
    if not results:
        raise NotApplicable(next(iter(needs.values())))
    return Result.merged(
        [
            *results,
            Result([f"{label} is left out: it needs {need}." for label, need in needs.items()], lead=[]),
        ]
    )
