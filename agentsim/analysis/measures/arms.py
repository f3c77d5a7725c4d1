"""Answers less what an experiment did to them, so that an arm's effect is not taken for the persona's own."""

from dataclasses import replace

import numpy as np
import pandas as pd

from agentsim.results.responses import Responses
from agentsim.stats.inference import mean
from agentsim.util.tables import column_name

_FEWEST_IN_A_CELL = 4


def within_arms(part: Responses) -> Responses:
    """Each arm's mean is moved to the mean of all. With many small cells, one factor is taken at a time."""
    names = list(map(column_name, part.instrument.between()))
    if not names or not part.personas:
        return part
    levels = pd.DataFrame([[str(one.attributes.get(name)) for name in names] for one in part.personas])
    splits = [levels.groupby(list(levels.columns)).ngroup().to_numpy()]
    if len(levels) < _FEWEST_IN_A_CELL * (splits[0].max() + 1):
        splits = [pd.factorize(levels[column])[0] for column in levels]
    values, spent = part.values, 0
    for arms in splits:
        spent += arms.max()
        if len(levels) < _FEWEST_IN_A_CELL * (spent + 1):
            break  # the arms' means would take the personas' own differences with them
        own = pd.DataFrame(mean(values, axis=1))
        shift = own.groupby(arms).transform("mean") - own.mean()
        values = values - np.nan_to_num(shift.to_numpy())[:, None]
    return replace(part, values=values)
