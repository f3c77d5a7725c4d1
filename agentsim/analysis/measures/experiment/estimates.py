"""Every outcome of a sample, estimated."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from agentsim.analysis.measures.experiment.contrasts import Row, effects_of, interactions_of, means_of
from agentsim.analysis.measures.experiment.design import subgroups_of
from agentsim.analysis.measures.experiment.outcomes import Questions
from agentsim.analysis.measures.experiment.trials import Sample, Trials
from agentsim.errors import InputError
from agentsim.stats.inference import Z_95, Floats, q_values, ratio

EFFECT = ["outcome", "option", "factor", "level", "reference"]


@dataclass(frozen=True)
class Estimates:
    """`trials` are those of the outcomes that have an effect to estimate.

    `one_armed` pairs each factor with the outcomes that were answered at only one of its levels. `refused`
    says why others could not be read.
    """

    sample: Sample
    trials: list[Trials]
    effects: pd.DataFrame
    one_armed: list[tuple[str, str]]
    refused: list[str]

    @classmethod
    def of(cls, sample: Sample, questions: Questions, named: Sequence[str] | None) -> Self:
        names = [one for name in named for one in questions.named(name)] if named else questions.usual()
        kept, rows, one_armed, refused = [], [], [], []
        for name in dict.fromkeys(names):
            try:
                outcomes = questions.outcomes(sample.part, name)
            except InputError as error:
                if named:
                    raise
                refused.append(str(error))
                continue
            for outcome in outcomes:
                trials = sample.trials(outcome, bool(named))
                if own := _wanted(sample, effects_of(trials)):
                    kept.append(trials)
                    rows += own
            one_armed += [(factor, name) for factor in trials.one_armed()]
        return cls(sample, kept, _tested(rows), one_armed, refused)

    def means(self) -> pd.DataFrame:
        return pd.DataFrame([row for own in self.trials for row in _wanted(self.sample, means_of(own))])

    def interactions(self, wanted: bool | Sequence[str] | None) -> pd.DataFrame:
        rows = [row for own in self.trials for row in interactions_of(own, wanted)]
        return _tested(_wanted(self.sample, rows))

    def subgroup_means(self, by: Sequence[str] | None) -> pd.DataFrame:
        return pd.DataFrame(self._in_groups(by, means_of))

    def subgroups(self, by: Sequence[str] | None) -> pd.DataFrame:
        """The effects in each group, and how each differs from that in the first group to have it."""
        table = _tested(self._in_groups(by, effects_of))
        if table.empty:
            return table
        known = table.dropna(subset="low")
        keys = ["attribute", *EFFECT]
        first = table[keys].merge(known.drop_duplicates(keys), on=keys, how="left")
        first.loc[first.group == table.group, ["group", "estimate"]] = np.nan
        return table.assign(compared_with=first.group, **gaps(table, first))

    def _in_groups(self, by: Sequence[str] | None, measure: Callable[[Trials], list[Row]]) -> list[Row]:
        return [
            {"attribute": attribute, "group": group} | row
            for attribute, group, members in subgroups_of(self.sample.part, by)
            for own in self.trials
            for row in _wanted(self.sample, measure(own.among(members)))
        ]


def _wanted(sample: Sample, rows: list[Row]) -> list[Row]:
    named = sample.design.named
    return [row for row in rows if not named or row["factor"] in named or row.get("other_factor") in named]


def _tested(rows: list[Row]) -> pd.DataFrame:
    table = pd.DataFrame(rows)
    if table.empty:
        return table
    in_sds = np.where(table.estimate == 0, 0, ratio(table.estimate, table.sd))
    return table.assign(in_sds=in_sds, q=adjusted(table.p.to_numpy(), table))


def adjusted(p: Floats, table: pd.DataFrame) -> Floats:
    """For the number of tests. The second of two options is the same test as the first."""
    q = q_values(np.where(table.mirrors, np.nan, p))
    is_test = ~np.isnan(q)
    if not is_test.any():
        return q
    return np.where(table.mirrors, np.interp(p, np.sort(p[is_test]), np.sort(q[is_test])), q)


def gaps(one: pd.DataFrame, other: pd.DataFrame) -> dict[str, Floats]:
    """The differences between the same effects in two samples of different respondents."""
    gap = (one.estimate - other.estimate).to_numpy()
    margin = np.asarray(np.hypot(one.high - one.estimate, other.high - other.estimate))
    q = adjusted(2 * ndtr(-Z_95 * np.abs(gap) / margin), one)
    return {"gap": gap, "gap_low": gap - margin, "gap_high": gap + margin, "gap_q": q}
