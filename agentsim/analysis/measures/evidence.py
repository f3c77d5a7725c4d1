"""How evidence is weighed and worded."""

import numpy as np

ALPHA = 0.05


def p_text(p: float) -> str:
    return f"p = {p:.3f}" if p >= 0.001 else "p < 0.001"


def with_interval(value: float, low: float, high: float, digits: int = 2) -> str:
    bounds = (
        "" if np.isnan(low) or np.isnan(high) else f" (95% interval {low:z.{digits}f} to {high:z.{digits}f})"
    )
    return f"{value:z.{digits}f}{bounds}"
