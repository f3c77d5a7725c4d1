"""Simulated populations with known truths, as run files."""

import numpy as np
import pandas as pd

from agentsim import Instrument, import_answers

FIVE = ["Never", "Seldom", "Sometimes", "Often", "Always"]


def factor_instrument(factors=3, each=4, **more):
    items = [{"scale": f"f{n % factors}"} for n in range(factors * each)]
    return Instrument(name="sim", labels=FIVE, items=items, **more)


def bfi44(reference):
    key = pd.read_csv(reference / "data/llm/bfi44_key.csv")
    return Instrument(
        name="bfi44",
        labels=FIVE,
        items=[{"scale": row.domain, "reverse": bool(row.reverse)} for row in key.itertuples()],
    )


def answers_from(traits, instrument, rng, repeats=1, noise=0.6, scales=None):
    """Answers (personas, repeats, items) from a trait for each of the instrument's first scales."""
    key, top = instrument.key(), len(instrument.labels)
    true = np.zeros((len(traits), len(instrument.items)))
    for column, name in enumerate(scales or list(key)[: traits.shape[1]]):
        true[:, key[name]] = traits[:, [column]]
    true *= [-1 if item.reverse else 1 for item in instrument.items]
    noisy = true[:, None] + rng.normal(0, noise, (len(traits), repeats, true.shape[1]))
    return np.clip(np.round(noisy + (top + 1) / 2), 1, top)


def table_of(values, condition="default", **attributes):
    personas, repeats, items = values.shape
    table = pd.DataFrame(values.reshape(-1, items), columns=[f"i{n}" for n in range(1, items + 1)])
    own = {"id": [f"p{n}" for n in range(personas)]} | attributes
    keys = {name: np.repeat(column, repeats) for name, column in own.items()}
    return pd.concat(
        [
            table,
            pd.DataFrame({"condition": condition, "repeat": np.tile(np.arange(repeats), personas), **keys}),
        ],
        axis=1,
    )


def run_of(path, instrument, *tables):
    return import_answers(pd.concat(tables), instrument, path)


def grounded(path, seed, strength, personas=150, repeats=3, instrument=None):
    """A run whose traits follow the personas' vectors by `strength`, and those vectors."""
    rng, instrument = np.random.default_rng(seed), instrument or factor_instrument()
    factors = len({item.scale for item in instrument.items})
    vectors = rng.normal(size=(personas, 6))
    mixing = rng.normal(size=(6, factors))
    shared = vectors @ (mixing / np.linalg.norm(mixing, axis=0))
    traits = 0.7 * (strength * shared + np.sqrt(1 - strength**2) * rng.normal(size=(personas, factors)))
    values = answers_from(traits, instrument, rng, repeats)
    table = table_of(
        values,
        profile=[f"Person {n}" for n in range(personas)],
        first=vectors[:, 0],
        coin=rng.choice(["heads", "tails"], personas),
    )
    return run_of(path, instrument, table), vectors + 0.5
