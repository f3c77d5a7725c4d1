"""Experiments whose answers follow a planted rule, as personas on a function and as imported people."""

import numpy as np
import pandas as pd
from fielding import Respondents

from agentsim import Instrument, import_answers

SEVEN = [f"Step {letter}" for letter in "abcdefg"]
FACTORS = {"cause": ["closed", "fired"], "search": ["daily", "rarely", "never"]}
VIGNETTE = {
    "factors": FACTORS,
    "labels": SEVEN,
    "items": [{"id": "fair", "text": "{{ factors.cause }} {{ factors.search }}"}],
}


def own(persona):
    """A persona's lasting lean, of -1, 0 or 1."""
    return int(np.random.default_rng(int(persona[1:])).integers(-1, 2))


def fielded(instrument, rule, personas, **more):
    """`rule(persona, text, labels)` gives a label, or the place of one from 1."""

    def choose(persona, text, labels):
        answer = rule(persona, text, labels)
        return answer if isinstance(answer, str) else labels[answer - 1]

    return Respondents(choose).study(instrument, personas, **more).run()


def imported(path, instrument, **columns):
    return import_answers(pd.DataFrame(columns), Instrument(**{"name": "poll", **instrument}), path)


def estimates(result, table="effects", keys=("factor", "level")):
    return result.tables[table].set_index(list(keys)).estimate.round(9).to_dict()
