"""Long answers with what an experiment dealt, without which they could not be analysed or read back."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from agentsim.model.condition import Condition
from agentsim.model.instrument import Instrument
from agentsim.results import frames
from agentsim.results.column_names import factor_name
from agentsim.results.loading import in_chunks
from agentsim.results.responses import Responses
from agentsim.store.reader import Reader
from agentsim.util.tables import cell_text, column_name


def long_answers(store: Reader, conditions: Sequence[Condition]) -> Iterator[pd.DataFrame]:
    instruments = [(condition, one) for condition in conditions for one in condition.instruments]
    names = dict.fromkeys(name for _, instrument in instruments for name in _names(instrument))
    extras = frames.extra_columns(conditions)
    for condition, instrument in instruments:
        for part in in_chunks(store, condition, instrument):
            columns = {name: np.full(part.values.shape, None) for name in names}
            _fill(columns, part)
            yield frames.answers_of(part, extras).assign(
                **{name: own.ravel() for name, own in columns.items()}
            )


def _names(instrument: Instrument) -> Iterator[str]:
    yield from map(factor_name, instrument.factors)
    for item in instrument.items:
        yield from item.assigned_columns().values()


def _fill(columns: dict[str, NDArray[np.object_]], part: Responses) -> None:
    def dealt(attribute: str) -> NDArray[np.object_]:
        levels = [cell_text(persona.attributes.get(attribute)) or None for persona in part.personas]
        return np.array(levels, dtype=object)[:, None]

    for factor in part.instrument.between():
        columns[factor_name(factor)][:] = dealt(column_name(factor))[..., None]
    for place, item in enumerate(part.instrument.items):
        for factor, level in (item.levels or {}).items():
            columns[factor_name(factor)][..., place] = level
        for attribute, column in item.assigned_columns().items():
            columns[column][..., place] = dealt(attribute)
