"""How evidence is weighed and worded."""

from typing import Annotated

import numpy as np
from pydantic import Field

ALPHA = 0.05


Draws = Annotated[int, Field(ge=19, le=100_000)]


def p_text(p: float) -> str:
    return f"p = {p:.3f}" if p >= 0.001 else "p < 0.001"


def with_interval(value: float, low: float, high: float, digits: int = 2) -> str:
    bounds = (
        "" if np.isnan(low) or np.isnan(high) else f" (95% interval {low:z.{digits}f} to {high:z.{digits}f})"
    )
    return f"{value:z.{digits}f}{bounds}"


def named(condition: object, finding: str, is_one_of_several: bool) -> str:
    """A finding after its condition's name, in the form by which the report groups verdicts."""
    return f"{condition}: {finding}" if is_one_of_several else finding
