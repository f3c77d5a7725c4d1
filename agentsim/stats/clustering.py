"""Whether k-means can tell personas apart by their scores, which are (personas, repeats, traits)."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import StandardScaler

from agentsim.stats.inference import Floats, jackknife_interval, ratio

Labels = NDArray[np.intp]

_JACKKNIFE_GROUPS = 20
REFITTING = 1.5


def adjusted_rand(one: Labels, other: Labels) -> float:
    """Hubert and Arabie (1985): 1 for the same partition, and 0 on average by chance.

    scikit-learn's takes 15 times as long, and the tests against chance call this thousands of times.
    """

    def pairs(counts: NDArray[np.intp]) -> float:
        return float(counts @ (counts - 1) / 2)

    both = pairs(np.unique(one * (other.max() + 1) + other, return_counts=True)[1])
    first, second = pairs(np.bincount(one)), pairs(np.bincount(other))
    expected = first * second / (len(one) * (len(one) - 1) / 2)
    return float(ratio(both - expected, (first + second) / 2 - expected))


@dataclass(frozen=True)
class Clustering:
    """Standardised scores with a row for each sitting, its persona, and its cluster."""

    points: Floats
    persona: Labels
    cluster: Labels
    centres: Floats

    @classmethod
    def of(cls, scores: Floats, seed: int) -> Self:
        whole = ~np.isnan(scores).any(axis=2)
        points, persona = scores[whole], np.nonzero(whole)[0]
        points = StandardScaler().fit_transform(points)
        starts = 10 if len(points) * len(scores) < 100_000 else 1
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # identical answers leave clusters empty
            means = KMeans(len(scores), n_init=starts, random_state=seed % 2**32).fit(points)
        return cls(points, persona, means.labels_.astype(np.intp), means.cluster_centers_)

    @property
    def ari(self) -> float:
        return adjusted_rand(self.persona, self.cluster)

    @property
    def centre_distance(self) -> float:
        return float(pdist(self.centres).mean())

    def by_chance(self, count: int, seed: int) -> Floats:
        rng = np.random.default_rng(seed)
        return np.array([adjusted_rand(rng.permutation(self.persona), self.cluster) for _ in range(count)])

    def left_out(self) -> Floats:
        """The index with each group of personas left out in turn, the clusters staying as they are."""
        groups = min(_JACKKNIFE_GROUPS, len(self.centres))
        kept = [self.persona % groups != group for group in range(groups)]
        return np.array(
            [adjusted_rand(self.persona[rows], self.cluster[rows]) if groups > 2 else np.nan for rows in kept]
        )

    def interval(self) -> tuple[float, float]:
        """For the index of other personas like these: a jackknife, widened as simulation shows it must be.

        It holds the clusters still, so it misses their own error, and it sees none at all in a perfect index.
        """
        ari = self.ari
        margin = REFITTING * jackknife_interval(0, self.left_out())[1]
        low = min(ari - margin, ari * (1 - 1.5 / len(self.centres)) if ari > 0 else ari)
        return max(low, -0.5), min(ari + margin, 1.0)

    def components(self) -> tuple[Floats, Floats]:
        """The points on the first two principal components, and the share of variance of each."""
        points, shares = np.zeros((len(self.points), 2)), np.zeros(2)
        if np.ptp(self.points, axis=0).any():
            count = min(2, self.points.shape[1])
            fitted = PCA(count).fit(self.points)
            points[:, :count], shares[:count] = (
                fitted.transform(self.points),
                fitted.explained_variance_ratio_,
            )
        return points, shares
