"""Answers after a talk with a known effect, without the engine, for many quick analyses."""

from dataclasses import replace

import numpy as np

from agentsim import Study
from agentsim.analysis import Snapshot
from agentsim.model.persona import Persona


class Poll:
    """One run's groups, with answers that can be replaced. A persona's view goes with its party."""

    def __init__(self, path, groups=10, size=6, items=3, noise=0.5, **dealing):
        personas = [Persona(f"p{n}", f"You are {n}.", party="ab"[n % 2]) for n in range(groups * size)]
        self.run = Study(
            instrument={"name": "poll", "labels": list("abcdefg"), "items": [f"Q{n}?" for n in range(items)]},
            personas=personas,
            backend=lambda messages: "4",
            asking={"items_per_request": 1},
            conditions={
                "before": {},
                "after": {"discussion": {"topic": "?", "size": size, "rounds": 1, **dealing}},
            },
        ).run(path)
        self._snapshot, self._noise = self.run.snapshot(), noise
        seats = self.run.turns().set_index("persona").group
        self.groups = seats[[persona.id for persona in personas]].to_numpy()
        self._party = np.resize([-0.8, 0.8], len(personas))[:, None, None]

    def group_means(self, views):
        same = self.groups[:, None] == self.groups
        return np.tensordot(same / same.sum(axis=1, keepdims=True), views, 1)

    def answers(self, seed, effect=lambda views, means: views) -> Snapshot:
        rng, (before, after) = np.random.default_rng(seed), self._snapshot.whole
        views = self._party + rng.normal(size=before.values.shape)
        parts = [
            replace(part, values=np.clip(np.round(4 + own + rng.normal(0, self._noise, own.shape)), 1, 7))
            for part, own in ((before, views), (after, effect(views, self.group_means(views))))
        ]
        return replace(self._snapshot, whole=parts, parts=parts)
