"""Persona-Conditioned Informativeness: local Moran statistics on a graph of similar personas.

"When Persona Simulations Are Informative", CIKM 2026, doi:10.1145/3799682.3840062.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from agentsim.errors import InputError
from agentsim.stats.inference import Floats, mean, ratio

# Similarities held at once. Up to 2,800 personas, that is all of them.
_BLOCK_CELLS = 8_000_000
# On this grid every dot product of unit vectors is exact, so no tie depends on how BLAS adds.
_GRID = 2.0**26
# From this many personas the shuffles are in single precision, which is twice as fast. It errs by some 1e-8.
_MANY_PERSONAS, _SINGLE_TIE = 500, 1e-7
_COLUMNS_AT_ONCE = 512


class Graph:
    """Mutual k nearest neighbours by cosine, weighted by the cosine clipped at 0.

    Nobody is their own neighbour, and all who tie with the k-th neighbour are kept.
    """

    def __init__(self, embeddings: ArrayLike, k: int | None = None) -> None:
        vectors = np.array(embeddings, dtype=float)
        if vectors.ndim != 2 or len(vectors) < 3 or not np.isfinite(vectors).all():
            raise InputError("embeddings must be finite numbers, a row for each of 3 or more personas")
        self.n = len(vectors)
        self.k = self.n // 2 if k is None else k
        if not 1 <= self.k < self.n:
            raise InputError(f"k must be from 1 to {self.n - 1}, one less than the personas; it is {k}")
        lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
        vectors *= (_GRID / np.where(lengths > 0, lengths, 1))[:, None]
        self._vectors = np.round(vectors, out=vectors)
        self._whole: Floats | None = None
        self._thresholds = np.empty(self.n)
        for rows, similarities in self._similarities():
            kth = np.partition(similarities, self.n - self.k, axis=1)[:, self.n - self.k]
            self._thresholds[rows] = np.maximum(kth, 1)  # on the grid, 1 is the least above 0
            if len(similarities) == self.n:
                self._whole = self._weights(rows, similarities)

    @property
    def is_whole(self) -> bool:
        """Whether the weights are held. If not, each use computes them again."""
        return self._whole is not None

    @cached_property
    def _single(self) -> Floats:
        return np.asarray(self._whole, dtype=np.float32)

    def _similarities(self) -> Iterator[tuple[slice, Floats]]:
        step = max(1, _BLOCK_CELLS // self.n)
        for start in range(0, self.n, step):
            rows = slice(start, start + step)
            similarities = self._vectors[rows] @ self._vectors.T
            np.fill_diagonal(similarities[:, start:], -(_GRID**2) * 2)
            yield rows, similarities

    def _weights(self, rows: slice, similarities: Floats) -> Floats:
        mutual = similarities >= self._thresholds
        mutual &= similarities >= self._thresholds[rows, None]
        similarities *= mutual
        return similarities

    def weighted_sums(self, values: Floats) -> Floats:
        """For each persona, the weighted sum of its neighbours' rows of `values`."""
        if self._whole is not None:
            return (self._single if values.dtype == np.float32 else self._whole) @ values
        return np.vstack([self._weights(*block) @ values for block in self._similarities()])


@dataclass(frozen=True, repr=False)
class Pci:
    """Arrays of (personas, items). `z` is the centred answer, and `lag` the neighbours' mean `z`."""

    local: Floats
    z: Floats
    lag: Floats
    isolated: NDArray[np.bool_]

    @cached_property
    def scores(self) -> Floats:
        """Each persona's mean, over its answered items, of the local statistic clipped at 0."""
        return np.asarray(mean(np.maximum(self.local, 0), axis=1))

    @cached_property
    def global_i(self) -> Floats:
        """Moran's I of each item, over the personas that have neighbours."""
        return np.asarray(mean(self.local[~self.isolated], axis=0))

    @property
    def quadrants(self) -> NDArray[np.str_]:
        """The sides of the mean that the persona and its neighbours are on; blank if on neither."""
        high = np.where(self.lag > 0, "high-high", "high-low")
        low = np.where(self.lag > 0, "low-high", "low-low")
        return np.where(np.abs(self.local) > 0, np.where(self.z > 0, high, low), "")

    def __repr__(self) -> str:
        return "<Pci of {:,} personas and {:,} items>".format(*self.local.shape)


class Deviations:
    """Answers centred by item. Missing ones stay missing: filling them in would shrink PCI."""

    def __init__(self, responses: ArrayLike) -> None:
        values = np.asarray(responses, dtype=float)
        if values.ndim != 2 or np.isinf(values).any():
            raise InputError("responses must be numbers, with a row for each persona")
        self.has_gaps = bool(np.isnan(values).any())
        # Not by variance: a constant such as 4.1 has some after rounding.
        self.varies = np.fmax.reduce(values) - np.fmin.reduce(values) > 1e-12 * np.fmax.reduce(np.abs(values))
        self.z = (values - mean(values, axis=0)) * self.varies
        self._spread = np.where(self.varies, mean(self.z**2, axis=0), 1)

    def on(self, graph: Graph) -> Pci:
        return self.dealt(graph, [slice(None)])[0]

    def dealt(
        self, graph: Graph, orders: Sequence[NDArray[np.intp] | slice], precision: type = np.float64
    ) -> list[Pci]:
        """For each order, the statistics with persona `order[i]` at node `i`, in one pass over the graph."""
        n, items = self.z.shape
        if n != graph.n:
            raise InputError(f"there are {n} rows of responses for {graph.n} of embeddings")
        own = np.hstack([np.nan_to_num(self.z), ~np.isnan(self.z)]) if self.has_gaps else self.z
        columns: Floats = np.hstack([*(own[order] for order in orders), np.ones((n, 1))], dtype=precision)
        sums = graph.weighted_sums(columns)
        results, totals = [], sums[:, -1:]
        for order, block in zip(orders, np.hsplit(sums[:, :-1], len(orders)), strict=True):
            z, weights = self.z[order], block[:, items:] if self.has_gaps else totals
            lag = block[:, :items] / np.where(weights > 0, weights, 1)
            results.append(Pci(z * lag / self._spread, z, lag, totals[:, 0] == 0))
        return results


def pci(responses: ArrayLike, embeddings: ArrayLike, k: int | None = None) -> Pci:
    """PCI of `responses` (personas, items) on the graph of `embeddings`. `k` is n/2 by default."""
    return Deviations(responses).on(Graph(embeddings, k))


class Shuffles(NamedTuple):
    """A row for each shuffle: each item's global I, and each persona's mean local I and PCI."""

    global_i: Floats
    signed: Floats
    scores: Floats


def shuffles(deviations: Deviations, graph: Graph, count: int, seed: int) -> Shuffles:
    """The null of no grounding: the same graph, with the personas dealt to its nodes at random."""
    rng = np.random.default_rng(seed)
    null = Shuffles(np.empty((count, len(deviations.varies))), *np.empty((2, count, graph.n)))
    answered = (~np.isnan(deviations.z)).sum(axis=1)
    precision = np.float32 if graph.is_whole and graph.n >= _MANY_PERSONAS else np.float64

    def dealt() -> Iterator[tuple[NDArray[np.intp], Pci]]:
        columns = _COLUMNS_AT_ONCE if graph.is_whole else _BLOCK_CELLS // graph.n
        at_once = max(1, columns // len(deviations.varies))
        for start in range(0, count, at_once):
            orders = [rng.permutation(graph.n) for _ in range(min(at_once, count - start))]
            yield from zip(orders, deviations.dealt(graph, orders, precision), strict=True)

    for draw, (order, result) in enumerate(dealt()):
        local = np.nan_to_num(result.local) if deviations.has_gaps else result.local
        linked = (
            (~np.isnan(result.local[~result.isolated])).sum(axis=0)
            if deviations.has_gaps
            else (~result.isolated).sum()
        )
        null.global_i[draw] = ratio(local.sum(axis=0), linked)
        null.signed[draw, order] = ratio(local.sum(axis=1), answered[order])
        null.scores[draw, order] = ratio(np.maximum(local, 0).sum(axis=1), answered[order])
    if precision is np.float32:  # a shuffle that ties with the observed value must still count against it
        observed = deviations.on(graph).global_i
        np.copyto(null.global_i, observed, where=np.abs(null.global_i - observed) < _SINGLE_TIE)
    return null
