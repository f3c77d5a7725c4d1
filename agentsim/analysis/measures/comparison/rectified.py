"""People, their twins and further personas, and the corrected estimates that they give together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.comparison.matching import matched
from agentsim.analysis.measures.groups import groups_of_both, require_attribute, with_group
from agentsim.analysis.measures.items import holds_number
from agentsim.analysis.measures.weights import require_weight_in_either, weights_if_any, with_weight
from agentsim.analysis.snapshot import NotApplicable
from agentsim.model.instrument import Instrument
from agentsim.model.persona import Persona
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, effective_size, exact_interval, mean, ratio
from agentsim.stats.ppi import rectified_mean
from agentsim.stats.reliability import pairwise_covariance
from agentsim.util.tables import column_name

FEWEST = 20
ENOUGH_CHOICES = 10  # normal intervals fall short of their rate on rarer options
_FEWEST_EFFECTIVE = 5

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Samples:
    """`twins` are the personas with a person's id, and `further` the rest. `weight` names an attribute."""

    people: Responses
    twins: Responses
    further: Responses
    weight: str | None

    @classmethod
    def of(cls, part: Responses, people: Responses, weight: str | None, path: Path) -> Self:
        """`path` is the people's run."""
        rows, places = matched(people.personas, part.personas, path)
        twins, further = part.take(places), part.take(np.setdiff1d(np.arange(len(part.personas)), places))
        # A twin may have come under a code. From here on it has its person's own id.
        ids = [people.personas[row].id for row in rows]
        renamed = [
            Persona.as_stored(own, twin.profile, twin.attributes)
            for own, twin in zip(ids, twins.personas, strict=True)
        ]
        twins = replace(twins, personas=renamed)
        if weight:
            people = _with_attribute_of(people, weight, twins.personas)
            require_weight_in_either(weight, people, further)
            people, further = with_weight(people, weight), with_weight(further, weight)
        counts = len(twins.personas), len(further.personas)
        if min(counts) < FEWEST:
            raise NotApplicable(
                f"{FEWEST} or more personas with a person's id and as many without, not "
                f"{counts[0]} and {counts[1]}"
            )
        return cls(people, twins, further, weight)

    def tables(self) -> Tables:
        """`means` and `shares`, each with the rows that enough people answered."""
        place_of = {twin.id: row for row, twin in enumerate(self.twins.personas)}
        twin_of = np.array([place_of.get(person.id, -1) for person in self.people.personas], dtype=np.intp)
        weights, further_weights = (weights_if_any(own, self.weight) for own in (self.people, self.further))
        sides = (_measures(own, self.twins.instrument) for own in (self.people, self.twins, self.further))
        rows: dict[str, list[dict[str, Any]]] = {"means": [], "shares": []}
        for (table, names, real), (_, _, twins), (_, _, others) in zip(*sides, strict=True):
            answered = ~np.isnan(real)
            worth = effective_size(weights[answered])
            if answered.sum() < FEWEST or worth < _FEWEST_EFFECTIVE:
                continue
            paired = np.where(twin_of >= 0, twins[twin_of], np.nan)[answered]
            row = _estimate(real[answered], paired, others, weights[answered], further_weights, table)
            rows[table].append(names | row | ({"effective_people": worth} if self.weight else {}))
        return {name: pd.DataFrame(own) for name, own in rows.items() if own}

    def by_group(self, names: Sequence[str]) -> tuple[Tables, list[str]]:
        """The tables of each group, stacked, and the groups that are too small to have any."""
        people = self.people
        for name in names:
            people = _with_attribute_of(people, name, self.twins.personas)
            require_attribute(people, name, "for the people's groups")
            require_attribute(self.further, name, "for the further personas' groups")
        stacks: dict[str, list[pd.DataFrame]] = {}
        too_small = []
        for name, group, theirs, ours in groups_of_both(people.personas, self.further.personas, names):
            tables = self._among(theirs, ours).tables() if min(len(theirs), len(ours)) >= FEWEST else {}
            if not tables:
                too_small.append(f"{name} = {group}")
            for title, table in tables.items():
                stacks.setdefault(title, []).append(with_group(table, name, group))
        return {title: pd.concat(own, ignore_index=True) for title, own in stacks.items()}, too_small

    def _among(self, people: NDArray[np.intp], further: NDArray[np.intp]) -> Self:
        return replace(self, people=self.people.take(people), further=self.further.take(further))


def _with_attribute_of(part: Responses, name: str, sources: Sequence[Persona]) -> Responses:
    """Respondents who lack the attribute take it from the one of `sources` who has their id."""
    key = column_name(name)
    known = {source.id: source.attributes[key] for source in sources if key in source.attributes}
    personas = [
        Persona(one.id, one.profile, {key: known[one.id], **one.attributes}) if one.id in known else one
        for one in part.personas
    ]
    return replace(part, personas=personas)


def _measures(part: Responses, instrument: Instrument) -> Iterator[tuple[str, dict[str, Any], Floats]]:
    """Each quantity that `instrument` has, with a value for each respondent."""
    for name, column in zip(part.scores.scales, mean(part.scores.mean, axis=1).T, strict=True):
        yield "means", {"kind": "scale", "name": name}, column
    for place, item in enumerate(instrument.items):
        if item.is_scored or holds_number(item):
            yield "means", {"kind": "item", "name": item.id}, part.means[:, place]
        options = zip(instrument.codes_of(item), instrument.labels_of(item), strict=True)
        for option, (code, label) in enumerate(options):
            yield "shares", {"item": item.id, "option": code, "label": label}, part.shares[:, place, option]


def _estimate(
    people: Floats, twins: Floats, others: Floats, weights: Floats, others_weights: Floats, table: str
) -> dict[str, Any]:
    """A persona with no answer predicts the others' mean. Dropping its person would bias the estimate."""
    synthetic, counted = np.concatenate([twins, others]), np.concatenate([weights, others_weights])
    usual = ratio(np.nan_to_num(synthetic) @ counted, ~np.isnan(synthetic) @ counted)
    absent = int(np.isnan(twins).sum())
    twins, others = (np.nan_to_num(own, nan=np.nan_to_num(usual)) for own in (twins, others))
    row: dict[str, Any] = rectified_mean(people, twins, others, weights, others_weights)._asdict()
    row["synthetic_only"] = usual

    share, worth = np.clip(row["human_only"], 0, 1), effective_size(weights)
    is_rare = table == "shares" and round(worth * min(share, 1 - share), 6) < ENOUGH_CHOICES
    if is_rare:  # too few to tune a weight on, so the people's own exact interval stands
        low, high = exact_interval(share, worth)
        row |= {"estimate": share, "weight": 0.0, "low": low, "high": high}
        row |= {"human_low": low, "human_high": high}
    if table == "shares":
        row |= {name: np.clip(value, 0, 1) for name, value in row.items()}
    r = pairwise_covariance(np.column_stack([people, twins]), weights / weights.mean())[1][0, 1]
    return row | {"r": np.nan_to_num(r), "people": len(people), "without_twin": absent, "rough": is_rare}
