"""The permutation test of grounding: do similar personas deviate in the same direction?"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from agentsim.analysis.embedding import Embedder
from agentsim.analysis.snapshot import NotApplicable, Snapshot
from agentsim.results.responses import Responses
from agentsim.stats.inference import Floats, mean, p_at_least, q_values
from agentsim.stats.moran import Deviations, Graph, Pci, Shuffles, shuffles

# Each shuffle costs the square of this. A random sample tests the same hypothesis.
MOST_TESTED = 2_000
FEWEST_PROFILES = 10


def embedded(run: Snapshot, part: Responses, embedder: Embedder) -> tuple[Responses, Floats]:
    """The personas that have a profile and answers, with their vectors."""
    has_profile = part.take(np.flatnonzero([bool(persona.profile) for persona in part.personas]))
    vectors = run.embed(has_profile.personas, embedder)
    answering = np.flatnonzero((has_profile.missing == 0).any(axis=(1, 2)))
    if not np.ptp(vectors[answering], axis=0).any():
        raise NotApplicable("personas whose profiles differ")
    return has_profile.take(answering), vectors[answering]


def distinct_rows(part: Responses) -> NDArray[np.intp]:
    """The first persona with each profile.

    One text may always get one reply, however arbitrary, so its copies would pass for neighbours that agree.
    """
    firsts: dict[str | None, int] = {}
    for row, persona in enumerate(part.personas):
        firsts.setdefault(persona.profile, row)
    if len(firsts) < min(FEWEST_PROFILES, len(part.personas)):
        raise NotApplicable(f"{FEWEST_PROFILES} or more personas whose profiles differ, not {len(firsts)}")
    return np.array(list(firsts.values()))


@dataclass(frozen=True)
class Grounding:
    """Global Moran's I beside its shuffles, on the personas at `rows`."""

    rows: NDArray[np.intp]
    observed: Pci
    null: Shuffles
    varies: NDArray[np.bool_]

    @classmethod
    def test(cls, part: Responses, vectors: Floats, k: int, count: int) -> Self:
        means, seed = part.means, part.seed
        rows = np.sort(np.random.default_rng(seed).permutation(distinct_rows(part))[:MOST_TESTED])
        deviations = Deviations(means[rows])
        if not deviations.varies.any():
            raise NotApplicable("answers that differ between personas")
        graph = Graph(vectors[rows], min(len(rows) - 1, max(1, round(k * len(rows) / len(means)))))
        observed = deviations.on(graph)
        if observed.isolated.all():
            raise NotApplicable("personas that have neighbours; raise k")
        return cls(rows, observed, shuffles(deviations, graph, count, seed), deviations.varies)

    @property
    def moran_i(self) -> float:
        return float(mean(self.observed.global_i[self.varies]))

    @property
    def null_i(self) -> Floats:
        return np.asarray(mean(self.null.global_i[:, self.varies], axis=1))

    @property
    def p(self) -> float:
        return float(p_at_least(self.moran_i, self.null_i))

    @property
    def item_p(self) -> Floats:
        return np.where(self.varies, p_at_least(self.observed.global_i, self.null.global_i), np.nan)

    @property
    def item_q(self) -> Floats:
        return q_values(self.item_p)


def top(scores: Floats, count: int, seed: int) -> NDArray[np.intp]:
    """The rows of the highest scores. Ties fall by lot, since a file's order may mean something."""
    order = np.random.default_rng(seed).permutation(len(scores))
    return order[np.argsort(-scores[order], kind="stable")[:count]]


def densities(n: int, k: int) -> list[int]:
    """The paper's sweep of k, 30 to 70% of the personas, with the k in use."""
    return sorted({k, *(min(n - 1, max(1, n * tenths // 10)) for tenths in range(3, 8))})
