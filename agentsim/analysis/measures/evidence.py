"""How evidence is weighed and worded."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

ALPHA = 0.05


def p_text(p: float) -> str:
    return f"p = {p:.3f}" if p >= 0.001 else "p < 0.001"


def with_interval(value: float, low: float, high: float, digits: int = 2) -> str:
    if np.isnan(low) or np.isnan(high):
        return f"{value:z.{digits}f}"
    return f"{value:z.{digits}f} (95% interval {low:z.{digits}f} to {high:z.{digits}f})"


def joined_with_and(phrases: Sequence[str]) -> str:
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def row_to_quote(table: pd.DataFrame, size: "pd.Series[float]", preferred: "pd.Series[bool]") -> Any:
    """The row with the largest `size`, among the preferred ones if there are any."""
    candidates = size[preferred] if preferred.any() else size
    return table.loc[candidates.index].iloc[int(candidates.fillna(-np.inf).argmax())]
