"""Cohorts of personas whose answers have gaps."""

import numpy as np

from agentsim.analysis.measures.structure.cohorts import Fitter
from agentsim.stats.factor_model import FactorModel
from agentsim.stats.inference import Floats

# A fit by FIML costs about six of complete answers. This many fits times items take a few seconds.
_AFFORDABLE = 10_000


def is_affordable(values: Floats, fits: int, kept: int) -> bool:
    """For FIML in `fits` cohorts of `kept` rows. With fewer complete rows than items, it may be very slow."""
    items, complete = values.shape[1], kept * (~np.isnan(values)).all(axis=1).mean()
    return bool(fits * items <= _AFFORDABLE and complete > items)


def fitter_of(
    model: FactorModel, values: Floats, everyone: Floats, seed: int, is_full: bool
) -> tuple[Fitter, list[str]]:
    """A fitter for cohorts of `values`, which are some of `everyone`, and a remark if it cuts FIML short."""
    if is_full or not np.isnan(values).any():
        return Fitter(model, values, seed), []
    remark = (
        "To save time, a cohort gets one round of FIML, which starts from the estimates of all the personas. "
        'All cohorts are treated alike, but CFI may be a little too high. Set missing = "fiml" for full FIML.'
    )
    return Fitter(model.within(everyone), values, seed), [remark]
