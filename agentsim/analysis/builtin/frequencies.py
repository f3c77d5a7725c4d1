"""How often each option is chosen: the first look at a pretest."""

import numpy as np
import pandas as pd

from agentsim.analysis import Finding, Needs, NotApplicable, Responses, Result, Snapshot, analysis
from agentsim.analysis.measures.clones import design_effect
from agentsim.errors import listing
from agentsim.stats.inference import share_interval

_LOPSIDED, _MANY_ITEMS = 0.9, 0.25  # our judgement
_FEWEST = 10


@analysis(needs=Needs(ratings=False), question="Do the answers spread over the options?")
def frequencies(run: Snapshot) -> Result:
    """The share of each option of each item, unordered choices included."""

    def one(part: Responses) -> Result:
        if not part.shares.size:
            raise NotApplicable("items with options")
        share, low, high = share_interval(part.shares, design_effect(part))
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
        return Result([_judge(table)], {"options": table})

    return run.each(one)


def _judge(table: pd.DataFrame) -> Finding:
    largest = table.groupby("item", sort=False).share.max().dropna()
    lopsided = largest.index[largest >= _LOPSIDED]
    evidence = f"The commonest option takes {largest.median():.0%} of the answers on the median item"
    if len(lopsided):
        evidence += (
            f", and {_LOPSIDED:.0%} or more on {len(lopsided)} of {len(largest)}: {listing(lopsided, 10)}."
        )
    else:
        evidence += f", and under {_LOPSIDED:.0%} on all."
    if table.personas.max() < _FEWEST:
        return Finding("unclear", "There are too few respondents to say", evidence)
    if len(lopsided) > _MANY_ITEMS * len(largest):
        return Finding("fail", "No, on many items nearly everyone picks one option", evidence)
    if len(lopsided):
        return Finding("unclear", "On most items", evidence)
    return Finding("pass", "They do, though random answers would too", evidence)
