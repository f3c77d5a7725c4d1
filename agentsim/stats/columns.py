"""A user's table as an array."""

import numpy as np
import pandas as pd

from agentsim.errors import InputError, check_known
from agentsim.stats.inference import Floats


def numeric_columns(table: pd.DataFrame, names: list[str]) -> Floats:
    # By place, since looking names up in pandas would take a quarter as long as a whole fit.
    places = {name: place for place, name in enumerate(table.columns.tolist())}
    check_known("column", names, places)
    wanted = [places[name] for name in names]
    own, order = (table, wanted) if len(names) == len(places) else (table.iloc[:, wanted], slice(None))
    try:
        return own.to_numpy(dtype=float, na_value=np.nan)[:, order]
    except (TypeError, ValueError):
        raise InputError("some of the items' columns hold text; give numbers") from None
