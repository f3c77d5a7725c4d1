"""How often each option is chosen: the first look at a pretest."""

import numpy as np
import pandas as pd

from agentsim.analysis import Needs, NotApplicable, Responses, Result, Snapshot, analysis
from agentsim.errors import listing
from agentsim.stats.inference import mean_interval

_LOPSIDED = 0.9


@analysis(needs=Needs(ratings=False))
def frequencies(run: Snapshot) -> Result:
    """The share of each option of each item, unordered choices included."""

    def one(part: Responses) -> Result:
        if not part.shares.size:
            raise NotApplicable("items with options")
        share, low, high = np.clip(mean_interval(part.shares), 0, 1)
        answering = (~np.isnan(part.shares[..., 0])).sum(axis=0)
        table = pd.DataFrame(
            [
                (
                    item.id,
                    part.instrument.codes_of(item)[option],
                    label,
                    answering[place],
                    share[place, option],
                    low[place, option],
                    high[place, option],
                )
                for place, item in enumerate(part.instrument.items)
                for option, label in enumerate(part.instrument.labels_of(item))
            ],
            columns=["item", "option", "label", "personas", "share", "low", "high"],
        )
        lopsided, items = table["item"][table.share >= _LOPSIDED], table["item"].nunique()
        finding = (
            f"One option takes {_LOPSIDED:.0%} of the answers or more on {len(lopsided)} of {items} items: "
            f"{listing(lopsided, 10)}."
            if len(lopsided)
            else f"No item has an option that takes {_LOPSIDED:.0%} of the answers."
        )
        return Result([finding], {"options": table})

    return run.each(one)
