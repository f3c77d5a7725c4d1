"""A made-up poll, whose personas lean toward the first option and agree too much with each other."""

import numpy as np
import pandas as pd

import agentsim

PEOPLE = 2_000


def shares_around(centre, size, width):
    """`centre` runs from -1 at the first option to 1 at the last."""
    heights = np.exp(-0.5 * ((np.linspace(-1, 1, size) - centre) / width) ** 2)
    return heights / heights.sum()


class Poll:
    def __init__(self, sizes=(4,) * 60, seed=0, personas=60, name="poll"):
        self.rng, self.name = np.random.default_rng(seed), name
        self.truth, answers = {}, {}
        for number, size in enumerate(sizes, 1):
            centre = self.rng.uniform(-0.8, 0.8)
            self.truth[f"q{number}"] = shares_around(centre + self.rng.normal(0, 0.15), size, 0.7)
            answers[f"q{number}"] = self.drawn(shares_around(centre - 0.3, size, 0.3), personas)
        self.answers = pd.DataFrame(answers)

    def drawn(self, shares, count):
        return self.rng.choice(len(shares), count, p=shares) + 1

    def instrument(self, **keys):
        items = [
            {"id": name, "text": f"Is {name} so?", "labels": [f"Option {c}" for c in "abcdefg"[: len(own)]]}
            | keys
            for name, own in self.truth.items()
        ]
        return agentsim.Instrument(name=self.name, items=items)

    def run(self, path, answers=None, **keys):
        table = self.answers if answers is None else answers
        return agentsim.import_answers(table, self.instrument(**keys), path)

    def counts(self, first=None):
        rows = [
            (name, option, round(PEOPLE * share))
            for name, own in list(self.truth.items())[:first]
            for option, share in enumerate(own, 1)
        ]
        return pd.DataFrame(rows, columns=["item", "option", "count"])

    def with_truth(self, shares):
        return shares.assign(
            truth=[self.truth[i][o - 1] for i, o in zip(shares["item"], shares.option, strict=True)]
        )


def distance(shares, column, truth="truth"):
    return (shares[column] - shares[truth]).abs().groupby(shares["item"]).sum().mean() / 2


def coverage(shares):
    return shares.truth.between(shares.low, shares.high).mean()
