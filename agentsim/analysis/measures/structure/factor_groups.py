"""The groups between which a factor model is compared: people and personas, or those of an attribute."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from agentsim.analysis.measures.comparison.common_items import beside_people
from agentsim.analysis.measures.comparison.shown import shown_items, shown_remark
from agentsim.analysis.measures.groups import groups
from agentsim.analysis.measures.structure.factors import Planned, factor_places, side_name
from agentsim.analysis.snapshot import NotApplicable
from agentsim.errors import listing
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats
from agentsim.stats.invariance_steps import MOST_GROUPS
from agentsim.stats.observed import Missing, spans, usable_rows


class Sides(NamedTuple):
    """Each group's mean answers to the items of `part`. The first group is the reference."""

    part: Responses
    groups: dict[str, Floats]
    remarks: list[str]

    def constant(self, planned: Planned) -> list[str]:
        """The scales' items that were left out since they vary in some groups and not in others."""
        is_constant = np.array([spans(values) < 1e-12 for values in self.groups.values()])
        is_answered = np.array([(~np.isnan(values)).mean(axis=0) >= 0.5 for values in self.groups.values()])
        is_uneven = (is_constant & is_answered).any(axis=0) & ~is_constant.all(axis=0)
        items = self.part.instrument.items
        return [items[p].id for p in np.flatnonzero(is_uneven) if items[p].scale and p not in planned.places]


def with_people(part: Responses, human: Path) -> Sides:
    shown = shown_items(part)
    both = beside_people(human, part, without=shown)
    remarks = [*both.remarks, *shown_remark(part, shown)]
    if part.values.shape[1] > 1:
        remarks.append(
            "Answers are averaged over repeats. That lowers their noise, which all three models allow to "
            "differ between the groups."
        )
    return Sides(both.part, {"people": both.people.means, side_name(part): both.part.means}, remarks)


def by_attribute(part: Responses, by: str, level: str | None, missing: Missing) -> Sides:
    scored = [place for own in factor_places(part, level).values() for place in own]
    is_usable = usable_rows(part.means[:, scored], missing)
    members = {label: own & is_usable for _, label, own in groups(part.personas, [by], 1)}
    sizes = {label: int(own.sum()) for label, own in members.items()}
    largest = sorted(sizes, key=lambda label: -sizes[label])
    enough = [label for label in largest if sizes[label] > len(scored)]
    if len(enough) < 2:
        found = listing(f"{label} ({sizes[label]:,})" for label in largest) or "none"
        raise NotApplicable(
            f"two or more groups of {by} with more personas than items ({len(scored)}), and there are {found}"
        )

    remarks = []
    if small := [f"{label} ({sizes[label]:,})" for label in largest[len(enough) :]]:
        remarks.append(f"Groups with no more personas than items are left out: {listing(small, 8)}.")
    if spare := enough[MOST_GROUPS:]:
        remarks.append(
            f"Only the {MOST_GROUPS} largest groups are compared, which leaves out {listing(spare, 8)}."
        )
    if unknown := int(is_usable.sum()) - sum(sizes.values()):
        remarks.append(f"Personas with no value of {by} are left out: {unknown:,}.")
    kept = {label: part.means[own] for label, own in members.items() if label in enough[:MOST_GROUPS]}
    return Sides(part, kept, remarks)
