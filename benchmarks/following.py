"""Whether a local model follows opposite personas: python -m benchmarks.following [MODEL]"""

import sys

import numpy as np

from agentsim import Instrument, Persona, Study

# For each trait, a persona who has little of it and one who has much.
OPPOSITES = {
    "neuroticism": (
        "You are an air traffic controller whom nothing rattles. You are content, and sleep like a log.",
        "You are a clerk who lives in dread. Your spirits are low, and the least thing throws you.",
    ),
    "extraversion": (
        "You are a lighthouse keeper who chose the job for its silence, slow days and solitude.",
        "You are a holiday rep, loud and tireless, who is the life and soul of every gathering.",
    ),
    "openness": (
        "You are a storeman who has eaten the same lunch for thirty years, and thinks galleries and theories "
        "a waste of time.",
        "You are a travelling sculptor who devours philosophy and is forever dreaming up something untried.",
    ),
    "agreeableness": (
        "You are a ruthless debt collector who thinks everyone a crook, and enjoys making them squirm.",
        "You are a humble hospice volunteer who sees the best in everyone and would give away your coat.",
    ),
    "conscientiousness": (
        "You are a drifter who lives in squalor, misses every deadline and acts on any whim.",
        "You are an auditor who plans each hour, files every receipt and has never missed a deadline.",
    ),
}
ITEMS_EACH_WAY = 2


def main(model: str | None = None) -> None:
    ipip, rng = Instrument.load("ipip-neo-120").worded(), np.random.default_rng(1)
    conditions, signs = {}, {}
    for trait, profiles in OPPOSITES.items():
        items = []
        for reverse in (False, True):
            keyed = [ipip.items[place] for place in ipip.key()[trait] if ipip.items[place].reverse == reverse]
            items += [keyed[place] for place in rng.choice(len(keyed), ITEMS_EACH_WAY, replace=False)]
        signs |= {item.id: -1 if item.reverse else 1 for item in items}
        conditions[trait] = {
            "instrument": Instrument(
                name=trait, labels=ipip.labels, instructions=ipip.instructions, items=items
            ),
            "personas": [Persona("low", profiles[0]), Persona("high", profiles[1])],
        }
    table = Study(backend={"kind": "local", "model": model}, conditions=conditions).run().probabilities()
    means = (table.option * table.probability).groupby([table["item"], table.persona]).sum().unstack()
    gaps = (means.high - means.low) * means.index.map(signs)
    print(gaps.round(2).to_string())
    print(f"{(gaps > 0).sum()} of {len(gaps)} items move the right way, by {gaps.mean():.2f} on average")


if __name__ == "__main__":
    main(*sys.argv[1:])
