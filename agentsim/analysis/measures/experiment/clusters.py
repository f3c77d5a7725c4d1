"""Who counts as one respondent in the error of an effect."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from agentsim.analysis.measures.independence import talk_groups, talk_remarks
from agentsim.results.responses import Responses
from agentsim.stats.inference import Rows

_FEWEST_PROFILES = 5  # fewer are no sample of a population


def clusters_of(part: Responses) -> tuple[Rows, list[str]]:
    """Each respondent's cluster, and remarks. A cluster holds copies of one profile, and those who talked."""
    count, groups, remarks = len(part.personas), talk_groups(part), talk_remarks([part])
    clusters = np.arange(count) if groups is None else groups
    if not part.simulated:
        return clusters, remarks
    copies, profiles = pd.factorize(np.array([persona.profile or "" for persona in part.personas]))
    if len(profiles) == count:
        return clusters, remarks
    joined = copies if groups is None else _joined(copies, groups)
    if joined.max() + 1 >= _FEWEST_PROFILES:
        remark = f"The {count:,} personas have {len(profiles):,} different profiles. Copies count as one."
        return joined, [*remarks, remark]
    remark = (
        "The personas have too few different profiles to stand for a population, so the intervals hold only "
        "for asking these same profiles again."
    )
    return clusters, [*remarks, remark]


def _joined(copies: Rows, groups: Rows) -> Rows:
    """Groups that hold copies of one profile become one cluster."""
    holds = csr_array((np.ones(len(groups)), (groups, copies)))
    return np.asarray(connected_components(holds @ holds.T)[1][groups], dtype=np.intp)
