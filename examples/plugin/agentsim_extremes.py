"""An analysis plug-in. After `pip install .` here: agentsim analyze RUN extremes --set width=2"""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

from agentsim.analysis import Needs, Responses, Result, Snapshot, analysis


@analysis(needs=Needs(personas=2), question="Do respondents favour the ends of the scale?")
def extremes(run: Snapshot, *, width: Annotated[int, Field(ge=1)] = 1) -> Result:
    """The share of answers at either end of the scale."""

    def one(part: Responses) -> Result:
        answered = part.places > 0  # a gap is at place 0
        options = np.array([len(part.instrument.labels_of(item)) for item in part.instrument.items])
        given, top = part.places[answered], np.broadcast_to(options, answered.shape)[answered]
        share = np.mean((given <= width) | (given > top - width))
        chance = np.mean(np.minimum(1, 2 * width / top))
        finding = f"{share:.0%} of answers are extreme, against {chance:.0%} at random."
        return Result([finding], {"extremes": pd.DataFrame([{"share": share, "chance": chance}])})

    return run.each(one)
