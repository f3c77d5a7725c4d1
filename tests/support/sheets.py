"""Small instruments and readings for the tests of importing."""

import pandas as pd

from agentsim import Instrument

AGREE = ["Strongly disagree", "Disagree", "Neutral", "Agree", "Strongly agree"]
ONE = Instrument(name="one", labels=AGREE, items=[{"id": "t1", "text": "I plan my week."}])
TWO = Instrument(name="two", labels=AGREE, items=["I plan my week.", "I lose my keys."])


def plain(column):
    return [None if pd.isna(value) else value for value in column]


def values(run):
    return plain(run.answers().value)


def attributes(run):
    table = run.personas().iloc[:, 6:]
    return {name: plain(table[name]) for name in table}
