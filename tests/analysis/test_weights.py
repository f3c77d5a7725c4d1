"""Survey weights."""

import pandas as pd
import pytest
from simulate import factor_instrument, run_of

from agentsim import InputError
from agentsim.analysis.measures.weights import weights_of


def weighted_part(db, weights):
    table = pd.DataFrame({"id": ["a", "b", "c"], "i1": [1, 2, 3], "Post Weight": weights})
    return run_of(db, factor_instrument(1, 1), table).snapshot().parts[0]


def test_weights_come_from_an_attribute_as_its_column_was_named(db):
    part = weighted_part(db, [0, 1.25, 3])
    assert weights_of(part, "Post Weight").tolist() == [0, 1.25, 3]
    assert weights_of(part, None).tolist() == [1, 1, 1]
    with pytest.raises(InputError, match="did you mean 'post_weight'"):
        weights_of(part, "postweight")


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, None, 2], "blank for b"),
        ([1, 2, -1], "of c is negative"),
        ([1, "heavy", 2], "of b is 'heavy', which is no number"),
        ([1, "inf", 2], "no number"),
        ([0, 0, 0], "0 for everyone"),
    ],
)
def test_a_weight_that_cannot_be_one_is_refused(db, weights, message):
    with pytest.raises(InputError, match=message):
        weights_of(weighted_part(db, weights), "post_weight")
