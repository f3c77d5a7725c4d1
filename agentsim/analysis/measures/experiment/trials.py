"""One outcome as a table, with a row for each time that a respondent was asked."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.analysis.measures.experiment.clusters import clusters_of
from agentsim.analysis.measures.experiment.design import Design, Levels, levels_in
from agentsim.analysis.measures.experiment.outcomes import Outcome
from agentsim.analysis.measures.weights import weights_if_any
from agentsim.results.responses import Responses
from agentsim.stats.inference import variance
from agentsim.util.tables import column_name

# No factor's name starts with a space.
VALUE, CLUSTER, WEIGHT, ROW, ANSWERED = " value", " cluster", " weight", " row", " answered"
_ROUNDING = 9


@dataclass(frozen=True)
class Trials:
    """`table` has the columns above, and one for each factor, blank where that made no difference.

    A conjoint's `factors` are its attributes. The instrument's own are then `moderators`: one profile is
    chosen whatever their level, so they can change only what an attribute does. `sd` is that of single
    answers, and `step` the least by which two of them differ.
    """

    outcome: Outcome
    table: pd.DataFrame
    factors: list[str]
    moderators: list[str]
    between: list[str]
    constraints: list[list[str]]
    sd: float
    step: float

    def among(self, members: NDArray[np.bool_]) -> Self:
        return replace(self, table=self.table[members[self.table[ROW]]])

    def one_armed(self) -> list[str]:
        """The factors that have several levels, but answers at only one."""
        answered = self.table.dropna(subset=VALUE)
        return [name for name in self.factors if answered[name].nunique() == 1 < self.table[name].nunique()]

    def unevenly_answered(self) -> Iterator[str]:
        """The factors whose levels differ plainly in how many answered. Those who did are then not alike."""
        for name in self.factors:
            arms = self.table.groupby(name, observed=True)[ANSWERED].agg(["mean", "size"])
            arms = arms[arms["mean"] > 0]  # an arm that was not asked is in no contrast
            if len(arms) > 1:
                ends = arms.sort_values("mean").iloc[[0, -1]]
                share = np.average(ends["mean"], weights=ends["size"])
                by_chance = 2 * np.sqrt(share * (1 - share) * (1 / ends["size"]).sum())
                if np.ptp(ends["mean"]) > max(0.1, by_chance):
                    yield name


class Sample:
    """The respondents of one condition, or the people beside them, with their levels."""

    def __init__(self, part: Responses, design: Design, weight: str | None) -> None:
        self.part, self.design = part, design
        self.clusters, self.remarks = clusters_of(part)
        self.weights = weights_if_any(part, weight)
        self.strangers: dict[str, set[str]] = {}  # by factor, the values that are none of its levels
        self.given = {
            name: self._levels(name, column_name(name), design.factors[name]) for name in design.between
        }
        self._exposures = {
            name: design.reach.exposures(name, self.given)
            for name in design.between
            if design.reach and design.reach.is_used(name) and name not in design.undeclared
        }

    def _levels(self, factor: str, attribute: str, levels: Levels) -> NDArray[np.object_]:
        found, strangers = levels_in(self.part.personas, attribute, levels)
        if strangers:
            self.strangers.setdefault(factor, set()).update(strangers)
        return found

    def _between(self, outcome: Outcome, is_named: bool) -> dict[str, NDArray[np.object_]]:
        """The levels that can have reached an outcome. If none has, one that is named is tested on all."""
        reached = {}
        for name, levels in self.given.items():
            if name in self._exposures and self.design.reach:
                last = self.design.reach.last_place(outcome.items)
                exposed = [members for start, members in self._exposures[name] if start <= last]
                if exposed:
                    reached[name] = np.where(np.any(exposed, axis=0), levels, "")
            elif name not in self.design.unused or not self._exposures:
                reached[name] = levels
        asked_for = self.design.named or []
        if is_named and not reached and not asked_for:
            asked_for = list(self.given)
        return {
            name: reached.get(name, levels)
            for name, levels in self.given.items()
            if name in reached or name in asked_for
        }

    def trials(self, outcome: Outcome, is_named: bool) -> Trials:
        showings, count, conjoint = outcome.showings, len(self.part.personas), outcome.conjoint
        between = self._between(outcome, is_named)
        columns = {name: np.tile(levels, len(showings)) for name, levels in between.items()}
        for name in dict.fromkeys(name for showing in showings for name in showing.levels):
            columns[name] = np.repeat([showing.levels.get(name, "") for showing in showings], count)
        attributes = conjoint.attributes if conjoint else {}
        for name, own in attributes.items():
            columns[name] = np.concatenate([self._levels(name, one.columns[name], own) for one in showings])
        levels = self.design.factors | attributes
        singles = np.concatenate([showing.answers.singles for showing in showings])
        table = pd.DataFrame(
            {
                VALUE: np.concatenate([showing.answers.means for showing in showings]),
                ANSWERED: (~np.isnan(singles)).mean(axis=1),
                ROW: np.tile(np.arange(count), len(showings)),
                CLUSTER: np.tile(self.clusters, len(showings)),
                WEIGHT: np.tile(self.weights, len(showings)),
            }
            | {
                name: _categories(own, self.design.in_order(name, levels[name]))
                for name, own in columns.items()
            }
        )
        others = [name for name in self.design.factors if name in columns and name not in attributes]
        steps = np.diff(np.unique(singles[~np.isnan(singles)].round(_ROUNDING)))
        return Trials(
            outcome,
            table,
            factors=list(attributes) or others,
            moderators=others if conjoint else [],
            between=[name for name in between if name not in attributes],
            constraints=[list(own) for own in conjoint.forbid if len(own) > 1] if conjoint else [],
            sd=float(np.sqrt(variance(singles))),
            step=steps.min() if len(steps) else outcome.bounds[1] - outcome.bounds[0],
        )


def _categories(values: NDArray[np.object_], levels: list[str]) -> "pd.Categorical":
    known = pd.Index(levels, dtype=object)
    return pd.Categorical.from_codes(known.get_indexer(pd.Index(values, dtype=object)), known)
