"""What was asked, and of whom: the size of the run in a sentence, and a row for each condition."""

from typing import Any

import pandas as pd

from agentsim.analysis import Snapshot
from agentsim.analysis.measures.pairing import profile_words
from agentsim.results.status import Status
from agentsim.util.text import counted

_WAYS_OF_ASKING = ("method", "items_per_request", "option_order", "item_order")
# The methods record has these, so here they matter only where conditions differ in them.
_DETAILS = ("model", "temperature", *_WAYS_OF_ASKING)


def size_of(run: Snapshot) -> str:
    personas = len({persona.id for part in run.whole for persona in part.personas})
    items = {part.instrument.name: len(part.instrument.items) for part in run.whole}
    conditions = len({part.condition.name for part in run.whole})
    return (
        f"The run has {counted(personas, 'persona')}, {counted(sum(items.values()), 'item')} "
        f"and {counted(conditions, 'condition')}."
    )


def conditions_table(run: Snapshot, status: Status) -> pd.DataFrame:
    rows = []
    for part, tally in zip(run.whole, status.tallies, strict=True):
        row: dict[str, Any] = {
            "condition": part.condition.name,
            "instrument": part.instrument.name,
            "personas": tally.personas,
            "repeats": tally.repeats,
            "profile_words": round(profile_words(part)),
        }
        if simulated := part.simulated:
            row |= {"prompt": simulated.template.name, "model": simulated.model.name}
            row["temperature"] = simulated.model.settings.get("temperature")
            row |= {name: getattr(simulated.asking, name) for name in _WAYS_OF_ASKING}
        row["missing"] = tally.missing.total() - tally.missing["not_shown"]
        row["asked_again"] = tally.asked_again
        rows.append(row)
    table = pd.DataFrame(rows)
    alike = [name for name in _DETAILS if name in table and table[name].nunique(dropna=False) == 1]
    return table.drop(columns=alike)
