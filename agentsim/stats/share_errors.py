"""What the errors of predicted shares imply: intervals, their worth in people, and how to add real people."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from agentsim.stats.inference import Z_95, Floats

_MOST_WORTH = 10_000


def angles(shares: Floats) -> Floats:
    """The scale on which a rare option's errors are about as large as a common one's."""
    return np.asarray(np.arcsin(np.sqrt(np.clip(shares, 0, 1))))


def bound(errors: Floats, rate: float) -> float:
    """The conformal quantile, which a new error stays under at this rate. NaN with too few errors to say."""
    rank = int(np.ceil(rate * (len(errors) + 1) - 1e-9))
    return float(np.sort(errors)[rank - 1]) if rank <= len(errors) else np.nan


def margin(gaps: Floats, items: int) -> float:
    """What 95% of new gaps between angles stay under, from held-out ones on the options of `items` items.

    The options of one item err together, so a quantile of few items is too small. Student's t then leads.
    """
    by_student = stdtrit(items - 1, 0.975) * np.sqrt(np.mean(gaps**2) * (1 + 1 / items))
    return float(np.fmax(bound(np.abs(gaps), 0.95), by_student))


def interval_around(shares: Floats, margins: Floats) -> tuple[Floats, Floats]:
    low, high = (np.sin(np.clip(angles(shares) + side * margins, 0, np.pi / 2)) ** 2 for side in (-1, 1))
    return low, high


def worth(predicted: Floats, known: Floats, people: Floats) -> float:
    """The size of a random sample with the same squared error, net of the `known` shares' own noise.

    That is also the weight, in people, at which the prediction is best combined with a sample.
    """
    spread = known * (1 - known) / (1 - 1 / people)
    error = np.sum((predicted - known) ** 2 - spread / people)
    # A sample cannot show that a prediction is better than the sample itself.
    most = min(float(np.median(people)), _MOST_WORTH)
    return float(min(spread.sum() / error, most)) if error > 0 else most


def sampling_distances(shares: Floats, people: Floats) -> Floats:
    """Each option's part of the distance that a sample of `people` is expected to lie from the truth."""
    return np.asarray(np.sqrt(shares * (1 - shares) / (2 * np.pi * people)))


def people_for(wanted: float, low: ArrayLike, high: ArrayLike) -> Any:
    """How many people give a 95% margin of `wanted`, on the hardest share from `low` to `high`."""
    hardest = np.clip(0.5, low, high)
    return Z_95**2 * hardest * (1 - hardest) / wanted**2


def mean_over_batteries(values: Floats, batteries: Sequence[object]) -> tuple[float, float, float]:
    """The items' mean, and its 95% interval where the items of a battery count as one observation."""
    numbers = {battery: number for number, battery in enumerate(dict.fromkeys(batteries))}
    centre, count = float(values.mean()), len(numbers)
    sums = np.bincount([numbers[battery] for battery in batteries], values - centre)
    reach = float(stdtrit(count - 1, 0.975) * np.sqrt(count / (count - 1) * (sums**2).sum()) / len(values))
    return centre, centre - reach, centre + reach
