"""A table of items never loses its reverse key in silence."""

import pandas as pd
import pytest

from agentsim import InputError, Instrument


def load(**columns):
    table = pd.DataFrame({"text": ["Tidy.", "Messy."], "scale": "order"} | columns)
    return Instrument.from_table(table, name="x", labels=["No", "Yes"])


@pytest.mark.parametrize(
    "columns",
    [
        {"R": ["", "R"]},
        {"recode": [0, 1]},
        {"flip": ["no", "yes"]},
        {"scoring": ["+", "-"]},
        {"omgekeerd": [False, True]},
        {"loading": [1, -1]},
        {"text": ["Tidy.", "Messy. (R)"]},
        {"id": ["o1", "o2r"]},
    ],
)
def test_a_key_under_another_name_is_refused(columns):
    with pytest.raises(InputError, match="would be ignored.*'reverse'"):
        load(**columns)
    assert [item.reverse for item in load(**columns, reverse=["", "true"]).items] == [False, True]


def test_other_columns_are_notes():
    assert len(load(source=["Smith", "Jones"], page=[1, 2], required=["yes", "yes"]).items) == 2
